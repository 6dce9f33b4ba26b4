// A sortable table, whose rows can be chosen by pointer or keyboard. A column has a title, a class,
// the `key` that sorts it (none if the rows keep their order) and a function that makes a cell.

const ROWS_AT_A_TIME = 200;

function textColumn(title, textOf, className = "") {
  return {
    title,
    className,
    isText: true,
    key: textOf,
    cell: (row) => Object.assign(element("td", className, textOf(row)), { title: textOf(row) }),
  };
}

function numberColumn(title, key, format = countText) {
  return {
    title,
    className: "number",
    key,
    cell: (row) => element("td", "number", format(key(row))),
  };
}

function shareColumn(title, shareOf, textOf = (row) => percentText(shareOf(row))) {
  return {
    title,
    className: "number",
    key: shareOf,
    cell(row) {
      const cell = element("td", textOf(row) ? "number share" : "number", textOf(row));
      cell.style.setProperty("--share", percentText(shareOf(row)));
      return cell;
    },
  };
}

function frameColumn(title) {
  return {
    ...textColumn(title, (row) => row.frame.name),
    cell: ({ frame }) =>
      Object.assign(element("td", "", swatch(frame.kind), frame.name), {
        title: [frame.name, frame.why].filter(Boolean).join("\n"),
      }),
  };
}

class Table {
  constructor(columns, { onChoose = null, isSorted = true, whenEmpty = "" } = {}) {
    this.columns = columns;
    this.onChoose = onChoose;
    this.sortedBy = isSorted ? columns[0] : null;
    this.descending = true;
    this.whenEmpty = whenEmpty;
    this.isChosen = (_row) => false;
    this.headings = columns.map((column) =>
      element(
        "th",
        column.className,
        isSorted
          ? button(column.title, () => this.sortBy(column))
          : element("span", "", column.title),
      ),
    );
    this.body = element("tbody", onChoose ? "choices" : "");
    this.more = Object.assign(
      button("", () => this.showMore()),
      { className: "more" },
    );
    this.empty = element("p", "quiet", whenEmpty);
    this.element = element(
      "div",
      "table",
      element("table", "", element("thead", "", element("tr", "", ...this.headings)), this.body),
      this.more,
      this.empty,
    );
    onKeys(this.body, {
      ArrowUp: ({ target }) => target.previousSibling?.focus(),
      ArrowDown: ({ target }) => {
        if (!target.nextSibling) this.showMore();
        target.nextSibling?.focus();
      },
      Enter: ({ target }) => target.click(),
      " ": ({ target }) => target.click(),
    });
  }

  sortBy(column) {
    this.descending = column === this.sortedBy ? !this.descending : !column.isText;
    this.sortedBy = column;
    this.draw(this.rows);
  }

  // Rows that tie keep their order.
  draw(rows) {
    const order = this.descending ? d3.descending : d3.ascending;
    const keys = this.sortedBy && rows.map(this.sortedBy.key);
    this.rows = rows;
    this.sorted = keys
      ? d3
          .range(rows.length)
          .sort((a, b) => order(keys[a], keys[b]))
          .map((i) => rows[i])
      : rows;
    this.headings.forEach((heading, i) => {
      const direction = this.descending ? "descending" : "ascending";
      d3.select(heading).attr("aria-sort", this.columns[i] === this.sortedBy ? direction : null);
    });
    this.empty.hidden = rows.length > 0;
    this.body.replaceChildren();
    this.showMore(keys ? ROWS_AT_A_TIME : rows.length);
  }

  showMore(count = ROWS_AT_A_TIME) {
    const shown = this.body.children.length;
    for (const row of this.sorted.slice(shown, shown + count)) {
      const line = element("tr", "", ...this.columns.map((column) => column.cell(row)));
      if (this.onChoose) {
        line.tabIndex = this.body.children.length ? -1 : 0;
        line.addEventListener("click", () => this.onChoose(row));
      }
      this.body.append(line);
    }
    const left = this.sorted.length - this.body.children.length;
    this.more.hidden = !left;
    this.more.textContent = `Show more (${countText(left)} left)`;
    this.mark(this.isChosen);
  }

  mark(isChosen) {
    this.isChosen = isChosen;
    [...this.body.children].forEach((line, i) =>
      line.classList.toggle("chosen", isChosen(this.sorted[i])),
    );
  }

  // Scrolls a row to the middle.
  reveal(index) {
    const line = this.body.children[index];
    if (line) this.element.scrollTop = line.offsetTop - this.element.clientHeight / 2;
  }
}
