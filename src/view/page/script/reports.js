// The reports of `c2c report` and `explain`. They are of the whole recording.

function drawnTable(columns, rows) {
  const table = new Table(columns, { isSorted: false });
  table.draw(rows);
  return table.element;
}

const paragraph = (text, className = "") => element("p", className, text);

class SharingPanel {
  static title = "Shared lines";
  static suits = (profile) => Boolean(profile.description.sharing);

  constructor(page) {
    const { lines, samples, source } = page.profile.description.sharing;
    const table = new Table(
      [
        shareColumn("Samples", (line) => ratio(line.samples, samples)),
        textColumn("Verdict", (line) => line.verdict.replace("-", " "), "verdict"),
        textColumn(source === "inferred" ? "Cache line (inferred)" : "Cache line", (line) =>
          joined(line.symbol, line.type),
        ),
      ],
      { onChoose: (line) => show(line), whenEmpty: "Threads contend for no cache line." },
    );
    const details = element("div", "prose");
    const show = (line) => {
      table.mark((each) => each === line);
      details.replaceChildren(...SharingPanel.describe(line));
    };
    table.draw(lines);
    if (lines.length) show(lines[0]);
    this.element = element("div", "beside", table.element, details);
  }

  static describe(line) {
    const placeText = (code) =>
      joined(
        code.function ?? code.object,
        code.file && lineText({ file: code.file.split("/").at(-1), number: code.line }),
      );
    const codeAt = ({ offset }) =>
      line.code.filter((code) => code.offset === offset).map(placeText);
    const nameText = ({ name, inferred, allocation }) =>
      joined(
        name && name + (inferred ? " (inferred)" : ""),
        allocation && `allocated by ${placeText(allocation)}`,
      );
    return [
      ...[line.note, ...line.padding.map(({ advice }) => advice)]
        .filter(Boolean)
        .map((text) => paragraph(text)),
      drawnTable(
        [
          { ...numberColumn("Offset", (field) => field.offset), className: "number narrow" },
          { ...numberColumn("Writes", (field) => field.writes), className: "number narrow" },
          textColumn("Field", nameText),
          textColumn("Threads", (field) => field.tids.join(" "), "object"),
          textColumn("Code", (field) => [...new Set(codeAt(field))].join(", "), "wraps"),
        ],
        line.fields,
      ),
    ];
  }

  draw() {}
}

const EXPLAINED_PARTS = {
  unnamed: "No name",
  unnamed_callers: "Unnamed caller",
  cut_stacks: "Cut stack",
  unread_runtimes: "Runtime not read",
  folded: "Shared code",
};

class NamesPanel {
  static title = "Names";
  static suits = (profile) => profile.description.explained.length > 0;

  constructor(page) {
    const { explained } = page.profile.description;
    const samples = d3.sum(explained, (each) => each.samples);
    const rows = Object.entries(EXPLAINED_PARTS).flatMap(([key, problem]) =>
      explained.flatMap((each) => each[key]).map((row) => ({ ...row, problem })),
    );
    const unnamed = d3.sum(
      explained.flatMap((each) => each.unnamed),
      (row) => row.samples,
    );
    const summary = unnamed
      ? `${percentText(unnamed / samples)} of all ${counted(samples, "sample")} have no name.`
      : `Each of the ${counted(samples, "sample")} has a name.`;
    const table = drawnTable(
      [
        shareColumn(
          "Samples",
          (row) => ratio(row.samples ?? 0, samples),
          (row) => (row.samples ? percentText(row.samples / samples) : ""),
        ),
        textColumn("Problem", (row) => joined(row.problem, row.reason), "object wraps"),
        textColumn(
          "Where",
          (row) => joined(row.symbol, row.object, row.runtime, row.detail),
          "object wraps",
        ),
        textColumn(
          "What to do",
          (row) => row.fix ?? `It is also ${row.other_names.join(", ")}.`,
          "wraps",
        ),
      ],
      rows,
    );
    this.element = element("div", "prose", paragraph(summary), rows.length ? table : "");
  }

  draw() {}
}
