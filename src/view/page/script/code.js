// The source lines and instructions of the hottest functions, with their shares of the function.

const lineText = (line) => (line ? `${line.file}:${line.number}` : "");

function lineColumn(className) {
  return {
    title: "Line",
    className,
    cell: ({ line }) =>
      Object.assign(element("td", className, line?.number ?? ""), { title: lineText(line) }),
  };
}

class CodePanel {
  static title = "Code";
  static suits = (profile) => profile.description.code.length > 0;

  constructor(page) {
    this.page = page;
    this.listings = page.profile.description.code;
    const share = shareColumn(
      "Share",
      (row) => row.share,
      (row) => (row.share ? percentText(row.share) : ""),
    );
    const hasText = this.listings.some(({ lines }) => lines.some((line) => line.text !== null));
    const inlinedText = ({ line }) => (line.inlined ? `in ${line.inlined}` : "");
    this.lines = new Table(
      [
        share,
        textColumn("File", ({ line }) => line.file, "object"),
        lineColumn("narrow"),
        hasText
          ? textColumn("Source", (row) => row.line.text ?? inlinedText(row), "code")
          : textColumn("Source (add it with --source)", inlinedText, "quiet"),
      ],
      {
        isSorted: false,
        onChoose: ({ line }) => this.showLine(line),
        whenEmpty: "There are no source lines. Build with -g.",
      },
    );
    this.instructions = new Table(
      [
        share,
        textColumn("Address", (row) => row.address, "address code"),
        textColumn("Instruction", (row) => row.text, "code"),
        lineColumn("narrow quiet"),
      ],
      { isSorted: false },
    );
    this.list = element("select", "");
    this.list.ariaLabel = "Function";
    this.list.addEventListener("change", () =>
      page.show(page.profile.frames[this.listings[this.list.value].frame]),
    );
    this.note = element("span", "quiet");
    this.tables = element("div", "beside", this.lines.element, this.instructions.element);
    this.element = element(
      "div",
      "stacked",
      element("div", "bar", this.list, this.note),
      this.tables,
    );
  }

  // Gives the selection's period for each instruction of all listings.
  sumPeriods() {
    const {
      profile: { codeSamples, slotOf },
      selection,
    } = this.page;
    const { contexts, instructions, periods } = codeSamples;
    const [first, last] = selection.range ?? [0, Infinity];
    const sums = new Float64Array(d3.sum(this.listings, (listing) => listing.instructions.length));
    for (const { start, end } of selection.runs)
      for (let i = d3.bisectLeft(contexts, start); contexts[i] < end; i++)
        if (slotOf[contexts[i]] >= first && slotOf[contexts[i]] < last)
          sums[instructions[i]] += periods[i];
    return sums;
  }

  periodOf({ frame, first, instructions }) {
    return instructions.length
      ? d3.sum(this.periods.subarray(first, first + instructions.length))
      : this.page.selection.byFrame[PERIOD].self[frame];
  }

  draw(changed) {
    if (!changed.selection && !changed.function) return;
    const {
      chosen,
      selection,
      profile: { frames },
    } = this.page;
    if (changed.selection) this.periods = this.sumPeriods();
    const ranked = d3.sort(this.listings, (each) => -this.periodOf(each));
    const listing = ranked.find(({ frame }) => frame === chosen?.id) ?? ranked[0];
    this.list.replaceChildren(
      ...ranked.map(
        (each) =>
          new Option(
            `${percentText(ratio(this.periodOf(each), selection.whole[PERIOD]))}  ${frames[each.frame].name}`,
            this.listings.indexOf(each),
            false,
            each === listing,
          ),
      ),
    );
    this.note.textContent = this.note.title = joined(
      chosen && chosen.id !== listing.frame && `The page has no code of ${chosen.name}`,
      listing.problem,
    );
    this.tables.hidden = !listing.instructions.length;
    this.drawListing(listing);
  }

  drawListing(listing) {
    const whole = this.periodOf(listing);
    this.rows = listing.instructions.flatMap(([index, address, text, line], i) => {
      const row = {
        address: address.slice(2),
        text,
        line: listing.lines[line],
        share: ratio(this.periods[listing.first + i], whole),
      };
      const followsGap = i && listing.instructions[i - 1][0] + 1 < index;
      return followsGap ? [{ address: "…", text: "", share: 0 }, row] : [row];
    });
    const shares = d3.rollups(
      this.rows.filter((row) => row.line),
      (rows) => d3.sum(rows, (row) => row.share),
      (row) => row.line,
    );
    const lines = d3.sort(
      shares.map(([line, share]) => ({ line, share })),
      (row) => row.line.file,
      (row) => row.line.number,
    );
    this.lines.draw(lines);
    this.instructions.draw(this.rows);
    this.lines.reveal(d3.maxIndex(lines, (row) => row.share));
    this.instructions.reveal(d3.maxIndex(this.rows, (row) => row.share));
  }

  showLine(line) {
    for (const table of [this.lines, this.instructions]) table.mark((row) => row.line === line);
    this.instructions.reveal(d3.maxIndex(this.rows, (row) => (row.line === line ? row.share : -1)));
  }
}
