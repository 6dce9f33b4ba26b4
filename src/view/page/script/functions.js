// The table of functions. A row has a frame, and its amounts by itself and with its callees.

function changeColumn(title, compareRow) {
  return {
    title,
    className: "number",
    key: (row) => Math.abs(compareRow(row).change),
    cell(row) {
      const { change, isNoise } = compareRow(row);
      const kind = isNoise ? "noise" : change > 0 ? "grew" : "shrank";
      return element("td", `number ${kind}`, (isNoise ? "~ " : "") + changeText(change));
    },
  };
}

class FunctionsPanel {
  static title = "Functions";
  static suits = (_profile) => true;

  constructor(page) {
    this.page = page;
    const shareOf = (amounts) => ratio(amounts[PERIOD], page.selection.whole[PERIOD]);
    const totalText = (row) =>
      (page.selection.hasExactTotals ? "" : "≥ ") + percentText(shareOf(row.total));
    const numbers = page.profile.isComparison
      ? [
          changeColumn("Change", (row) => row.selfChange),
          shareColumn("Before", (row) => row.selfChange.before),
          shareColumn("After", (row) => row.selfChange.after),
          changeColumn("With callees", (row) => row.totalChange),
        ]
      : [
          shareColumn("Self", (row) => shareOf(row.self)),
          shareColumn("Total", (row) => shareOf(row.total), totalText),
          {
            ...numberColumn("Amount", (row) => row.self[PERIOD]),
            cell: (row) => this.amountCell(row),
          },
        ];
    this.table = new Table(
      [
        ...numbers,
        frameColumn("Function"),
        textColumn("Object", (row) => row.frame.object, "object"),
      ],
      { onChoose: (row) => page.show(row.frame), whenEmpty: "No function matches." },
    );
    this.element = this.table.element;
  }

  get countsSamples() {
    const { event } = this.page.selection;
    return !event.isBytes && !event.isWait;
  }

  amountCell({ self }) {
    const { event } = this.page.selection;
    return element(
      "td",
      "number",
      this.countsSamples ? countText(self[SAMPLES]) : periodText(event, self[PERIOD]),
    );
  }

  makeRows() {
    const {
      profile,
      selection: { byFrame, compare },
    } = this.page;
    return profile.frames
      .filter(
        (frame) =>
          frame.kind !== "label" &&
          byFrame.some((sum) => sum.total[frame.id]) &&
          !this.page.isHidden(frame),
      )
      .map((frame) => {
        const self = byFrame.map((sum) => sum.self[frame.id]);
        const total = byFrame.map((sum) => sum.total[frame.id]);
        return {
          frame,
          self,
          total,
          selfChange: compare && compare(self),
          totalChange: compare && compare(total),
        };
      })
      .sort((a, b) => b.total[PERIOD] - a.total[PERIOD]);
  }

  draw(changed) {
    const { matches, chosen, profile, selection } = this.page;
    if (!profile.isComparison)
      this.table.headings[2].firstChild.textContent = this.countsSamples
        ? "Samples"
        : selection.event.isBytes
          ? "Size"
          : "Time";
    if (changed.selection) this.rows = this.makeRows();
    if (changed.selection || changed.search)
      this.table.draw(this.rows.filter(({ frame }) => !matches || matches[frame.id]));
    this.table.mark(({ frame }) => frame === chosen);
  }
}
