// The lists, buttons and keys that change the page's state, and the texts around the graph.

const VIEWS = { "": "Flame", inverted: "Inverted", both: "Callers and callees" };
const STRIPS = { none: "Timeline", thread: "Threads", process: "Processes", heat: "Heat map" };
const THREAD_GROUPS = { command: "Commands", process: "Processes", thread: "Threads" };
const CLEARED = Object.fromEntries(
  ["range", "threads", "search", "function", ...ZOOM_KEYS].map((key) => [key, ""]),
);

// Fills a row with a button for each title, and returns a function that shows which are pressed.
function buttonRow(id, titles, onPress) {
  const buttons = Object.entries(titles).map(([value, title]) =>
    Object.assign(
      button(title, () => onPress(value)),
      { value },
    ),
  );
  byId(id).replaceChildren(...buttons);
  return (...pressed) =>
    buttons.forEach((each) => each.setAttribute("aria-pressed", pressed.includes(each.value)));
}

const legendItems = (items) => items.map(([name, text]) => element("span", "", swatch(name), text));

class Controls {
  constructor(page) {
    const { profile } = page;
    this.page = page;
    this.kinds = new Set(profile.frames.map((frame) => frame.kind));
    const hideable = Object.keys(HIDDEN_KINDS).filter((kind) =>
      kind === "native" ? this.kinds.has("generated") : profile.frames.some(HIDDEN_KINDS[kind]),
    );
    const tabs = Object.entries(page.panelTypes).map(([key, type]) => [key, type.title]);
    this.showView = buttonRow("views", VIEWS, (view) => page.change({ view }));
    this.showStrip = buttonRow("strips", STRIPS, (strip) => page.change({ strip }));
    this.showTab = buttonRow("tabs", Object.fromEntries(tabs), (tab) =>
      page.change({ tab: tab === page.tab ? "none" : tab }),
    );
    this.showHidden = buttonRow(
      "hide",
      Object.fromEntries(hideable.map((kind) => [kind, kind])),
      (kind) =>
        page.change({
          hide: hideable.filter((each) => page.hidden.includes(each) !== (each === kind)).join("."),
        }),
    );
    byId("hiding").hidden = !hideable.length;
    byId("timeline").hidden = !page.hasTimes;
    byId("thread").hidden = profile.isComparison;
    byId("side").hidden = !profile.isComparison;
    byId("event").append(...page.events.map(({ name }) => new Option(name, name)));
    byId("side").append(
      ...profile.description.compared.map(
        (name, side) =>
          new Option(`Widths ${side ? "after" : "before"}: ${name}`, side ? "" : "before"),
      ),
    );
    this.drawNotices();
    this.listen();
  }

  listen() {
    const { page } = this;
    const on = (id, type, update) =>
      byId(id).addEventListener(type, () => page.change(update(byId(id).value)));
    on("event", "change", (event) => ({ event }));
    on("thread", "change", (threads) => ({ threads }));
    on("side", "change", (side) => ({ side }));
    on("search", "input", (search) => ({ search }));
    on("fold", "click", () => ({ fold: page.state.fold ? "" : "recursion" }));
    on("within", "click", () => ({ [page.picture.otherZoomKey]: "" }));
    on("reset", "click", () => CLEARED);
    onKeys(byId("search"), {
      Escape: ({ target }) => (target.value ? page.change({ search: "" }) : target.blur()),
    });
    for (const field of document.querySelectorAll("input, select"))
      field.addEventListener("keydown", (event) => event.stopPropagation());
    const toggle = (view) => () => page.change({ view: page.state.view === view ? "" : view });
    onKeys(window, {
      Escape: () => page.change(CLEARED),
      i: toggle("inverted"),
      c: toggle("both"),
      "/": () => byId("search").focus(),
    });
  }

  drawNotices() {
    const { profile } = this.page;
    const pruned =
      "The page is too small for every stack, so the middle of rare ones is joined into " +
      "[other]. The table's totals are exact unless they are marked ≥.";
    const notices = [...profile.description.notices, ...(profile.isPruned ? [pruned] : [])];
    byId("notices").replaceChildren(...notices.map((text) => element("div", "", text)));
    byId("notices").hidden = !notices.length;
  }

  // Lists every command, process and thread, the busiest first.
  listThreads() {
    const { profile, selection } = this.page;
    const runs = profile.runs.filter((run) => run.event === selection.event);
    const periods = new Map(runs.map((run) => [run.thread, run.period]));
    const whole = d3.sum(periods.values());
    byId("thread").replaceChildren(new Option("All threads", ""));
    for (const [kind, label] of Object.entries(THREAD_GROUPS)) {
      const options = Object.assign(element("optgroup", ""), { label });
      const groups = profile.groups(kind).map((group) => ({
        ...group,
        period: d3.sum(group.threads, (thread) => periods.get(thread)),
      }));
      for (const { key, name, period } of d3.sort(groups, (group) => -group.period))
        options.append(new Option(`${name}  ${percentText(ratio(period, whole))}`, key));
      byId("thread").append(options);
    }
  }

  drawLegends() {
    const { profile, strip, state } = this.page;
    const items = profile.isComparison
      ? [
          ["grew", "larger share"],
          ["shrank", "smaller share"],
          ["same", "within sampling noise (~)"],
        ]
      : ["user", "kernel", "generated", "inlined", "unnamed", "cut"]
          .filter((kind) => this.kinds.has(kind))
          .map((kind) => [kind, kind]);
    byId("legend").replaceChildren(...legendItems(items));
    byId("hint").textContent =
      state.view === "both"
        ? "Callers are above and callees below. Click one to go there."
        : "Click a frame to zoom";
    const states = [
      ...STATE_NAMES.map((name) => [name, name]),
      ["critical", "critical path"],
      ["wakeup", "wake-up"],
    ];
    byId("lane-legend").replaceChildren(
      ...legendItems(profile.lives.length && strip in THREAD_KEYS ? states : []),
    );
  }

  draw(changed) {
    const { state, selection, matches, side, profile } = this.page;
    if (changed.event && !profile.isComparison) this.listThreads();
    byId("event").value = selection.event.name;
    byId("thread").value = selection.threads.key;
    byId("side").value = state.side;
    if (byId("search").value !== state.search) byId("search").value = state.search;
    byId("fold").setAttribute("aria-pressed", Boolean(state.fold));
    byId("reset").disabled = Object.keys(CLEARED).every((key) => !state[key]);
    this.showView(state.view);
    this.showStrip(this.page.strip);
    this.showTab(this.page.tab);
    this.showHidden(...this.page.hidden);
    this.drawLegends();
    byId("summary").textContent = selection.sides
      .map((_, i) => amountText(selection.event, sideOf(selection.whole, i)))
      .join("  →  ");
    const found = matches && selection.shareMatching(matches, side);
    byId("matched").textContent = found
      ? `${found.isExact ? "" : "≥ "}${percentText(found.share)} matched`
      : "";
  }
}
