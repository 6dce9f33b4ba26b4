// The heap's three events side by side, by the function that allocated.

const HEAP_COLUMNS = {
  "heap-live": "Live at the end",
  "heap-peak": "At the peak",
  "heap-allocated": "Allocated",
};

class HeapPanel {
  static title = "Heap";
  static suits = (profile) =>
    !profile.isComparison && profile.events.some((event) => event.isBytes);

  constructor(page) {
    const { events, tree, description } = page.profile;
    const allocators = new Set(description.allocators);
    this.page = page;
    this.tree = tree.without(({ id, kind }) => kind === "inlined" || allocators.has(id));
    this.events = Object.keys(HEAP_COLUMNS).map((name) =>
      events.find((event) => event.name === name),
    );
    this.table = new Table(
      [
        ...Object.values(HEAP_COLUMNS).map((title, i) =>
          shareColumn(
            title,
            (row) => row.shares[i],
            (row) => sizeText(row.sizes[i]),
          ),
        ),
        frameColumn("Allocated by"),
        textColumn("Object", (row) => row.frame.object, "object"),
      ],
      { onChoose: (row) => this.show(row.frame), whenEmpty: "Nothing was allocated here." },
    );
    this.element = this.table.element;
  }

  show(frame) {
    const isOfHeap = this.page.selection.event.isBytes;
    if (!isOfHeap) this.page.change({ event: this.events.at(-1).name });
    this.page.show(frame, !isOfHeap);
  }

  draw(changed) {
    const {
      profile,
      selection: { threads, range },
      chosen,
    } = this.page;
    if (changed.selection) {
      const parts = this.events.map(
        (event) => new SampleSelection(profile, this.tree, event, threads, range),
      );
      const rows = profile.frames.filter(({ id }) =>
        parts.some((part) => part.byFrame[PERIOD].self[id]),
      );
      this.table.draw(
        d3.sort(
          rows.map((frame) => {
            const sizes = parts.map((part) => part.byFrame[PERIOD].self[frame.id]);
            return {
              frame,
              sizes,
              shares: sizes.map((size, i) => ratio(size, parts[i].whole[PERIOD])),
            };
          }),
          (row) => -row.sizes.at(-1),
        ),
      );
    }
    this.table.mark(({ frame }) => frame === chosen);
  }
}
