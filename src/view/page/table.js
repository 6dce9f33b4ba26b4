// The table of functions. A row has a frame, and its amounts by itself and with its callees.

const ROWS_AT_A_TIME = 200;

function shareColumn(title, shareOf) {
  return {
    title, className: "number", key: shareOf,
    cell(row) {
      const cell = element("td", "number share", percentText(shareOf(row)));
      cell.style.setProperty("--share", percentText(shareOf(row)));
      return cell;
    },
  };
}

function changeColumn(title, compareRow) {
  return {
    title, className: "number", key: (row) => Math.abs(compareRow(row).change),
    cell(row) {
      const { change, isNoise } = compareRow(row);
      const kind = isNoise ? "noise" : change > 0 ? "grew" : "shrank";
      return element("td", `number ${kind}`, (isNoise ? "~ " : "") + changeText(change));
    },
  };
}

const NAME_COLUMNS = [
  {
    title: "Function", className: "", isText: true, key: (row) => row.frame.name,
    cell({ frame }) {
      const cell = element("td", "", swatch(frame.kind), frame.name);
      cell.title = [frame.name, frame.why].filter(Boolean).join("\n");
      return cell;
    },
  },
  {
    title: "Object", className: "object", isText: true, key: (row) => row.frame.object,
    cell: (row) => element("td", "object", row.frame.object),
  },
];

const PROFILE_COLUMNS = [
  shareColumn("Self", (row) => ratio(row.self[PERIOD], row.whole[PERIOD])),
  shareColumn("Total", (row) => ratio(row.total[PERIOD], row.whole[PERIOD])),
  {
    title: "Samples", className: "number", key: (row) => row.self[SAMPLES],
    cell: (row) => element("td", "number", countText(row.self[SAMPLES])),
  },
  ...NAME_COLUMNS,
];

const COMPARISON_COLUMNS = [
  changeColumn("Change", (row) => row.selfChange),
  shareColumn("Before", (row) => row.selfChange.before),
  shareColumn("After", (row) => row.selfChange.after),
  changeColumn("With callees", (row) => row.totalChange),
  ...NAME_COLUMNS,
];

class FunctionTable {
  constructor(columns, onChoose) {
    this.columns = columns;
    this.onChoose = onChoose;
    this.sortedBy = columns[0];
    this.descending = true;
    this.headings = columns.map((column) => {
      const button = element("button", "", column.title);
      button.addEventListener("click", () => this.sortBy(column));
      return element("th", column.className, button);
    });
    document.querySelector("thead tr").replaceChildren(...this.headings);
    this.body = document.querySelector("tbody");
    byId("more").addEventListener("click", () => this.showMore());
  }

  sortBy(column) {
    this.descending = column === this.sortedBy ? !this.descending : !column.isText;
    this.sortedBy = column;
    this.draw(this.rows);
  }

  draw(rows) {
    const { key } = this.sortedBy;
    const order = this.descending ? d3.descending : d3.ascending;
    this.rows = rows.toSorted((a, b) => order(key(a), key(b)) || b.total[PERIOD] - a.total[PERIOD]);
    this.headings.forEach((heading, i) => {
      const direction = this.descending ? "descending" : "ascending";
      d3.select(heading).attr("aria-sort", this.columns[i] === this.sortedBy ? direction : null);
    });
    this.body.replaceChildren();
    this.showMore();
  }

  showMore() {
    const shown = this.body.children.length;
    for (const row of this.rows.slice(shown, shown + ROWS_AT_A_TIME)) {
      const line = element("tr", "", ...this.columns.map((column) => column.cell(row)));
      line.addEventListener("click", () => this.onChoose(row.frame));
      this.body.append(line);
    }
    const left = this.rows.length - this.body.children.length;
    byId("more").hidden = !left;
    byId("more").textContent = `Show more (${countText(left)} left)`;
  }
}
