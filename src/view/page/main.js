// Joins the controls to the graph, the timeline and the table.

const MOST_THREADS_LISTED = 500;

const exactPattern = (name) => `^${name.replace(/[.*+?^${}()|[\]\\]/g, "\\$&")}$`;

// Names are full of brackets, so a search matches as plain text or as a regular expression.
function matcherFor(search) {
  const ignoresCase = search === search.toLowerCase();
  const hasText = (name) => (ignoresCase ? name.toLowerCase() : name).includes(search);
  try {
    const pattern = new RegExp(search, ignoresCase && !search.startsWith("^") ? "i" : "");
    const isBracketed = /^\[[^\]]*\]?$/.test(search); // such as [unnamed]
    return (name) => hasText(name) || (!isBracketed && pattern.test(name));
  } catch {
    return hasText;
  }
}

class Page {
  constructor(profile) {
    this.profile = profile;
    this.zoom = [];
    this.range = null;
    this.inverted = false;
    this.isComparison = profile.compared.length > 0;
    this.graph = new Graph((zoom) => this.change({ zoom }, this.drawGraph));
    this.timeline = new Timeline(profile, (range) => this.change({ range }, this.select));
    this.table = new FunctionTable(this.isComparison ? COMPARISON_COLUMNS : PROFILE_COLUMNS,
                                   (frame) => this.toggleSearch(exactPattern(frame.name)));
    byId("timeline").hidden = profile.slotCount < 2;
    byId("thread").hidden = this.isComparison;
    byId("side").hidden = !this.isComparison;
    this.listChoices();
    this.listThreads();
    this.drawLegend();
    this.listen();
    this.select();
  }

  get event() { return Number(byId("event").value); }
  get side() { return Number(byId("side").value); }

  change(state, redraw) {
    Object.assign(this, state);
    redraw.call(this);
  }

  listChoices() {
    const { events, contexts, compared, firstEvent } = this.profile;
    for (const id of new Set(contexts.map((context) => context.event)))
      byId("event").add(new Option(events[id].name, id, false, id === firstEvent));
    compared.forEach((name, side) => {
      const text = `Widths ${side ? "after" : "before"}: ${name}`;
      byId("side").add(new Option(text, side, false, true));
    });
  }

  // The busiest commands, if there are several, and then the busiest threads.
  listThreads() {
    const contexts = this.profile.contexts.filter((context) => context.event === this.event);
    const periodOf = (group) => d3.sum(group, (context) => context.period);
    const whole = periodOf(contexts);
    const list = byId("thread");
    list.replaceChildren(new Option("All threads", "0"));
    this.threadFilters = [(_thread) => true];
    const addGroup = (label, keyOf, nameOf) => {
      const groups = d3.rollups(contexts, periodOf, (context) => keyOf(context.thread));
      if (groups.length < 2) return;
      const options = Object.assign(element("optgroup", ""), { label });
      const busiest = d3.sort(groups, ([, each]) => -each).slice(0, MOST_THREADS_LISTED);
      for (const [key, period] of busiest) {
        options.append(new Option(`${nameOf(key)}  ${percentText(ratio(period, whole))}`,
                                  String(this.threadFilters.length)));
        this.threadFilters.push((thread) => keyOf(thread) === key);
      }
      list.append(options);
    };
    addGroup("Commands", (thread) => thread.comm, (comm) => comm);
    addGroup("Threads", (thread) => thread, ({ comm, pid, tid }) => `${comm} ${pid}/${tid}`);
  }

  drawLegend() {
    const kinds = new Set(this.profile.frames.map((frame) => frame.kind));
    const items = this.isComparison
      ? [["grew", "larger share"], ["shrank", "smaller share"],
         ["same", "within sampling noise (~)"]]
      : ["user", "kernel", "generated", "inlined", "unnamed", "cut"]
        .filter((kind) => kinds.has(kind)).map((kind) => [kind, kind]);
    const hint = this.profile.isPruned
      ? "The middle of rare stacks is joined into [other], " +
        "so totals and matches are at least as shown"
      : "Click a frame to zoom";
    byId("legend").replaceChildren(
      ...items.map(([colour, text]) => element("span", "", swatch(colour), text)),
      element("span", "hint", hint));
  }

  listen() {
    const on = (id, type, action) => byId(id).addEventListener(type, action);
    on("event", "change", () => {
      this.listThreads();
      this.select();
    });
    on("thread", "change", () => this.select());
    on("side", "change", () => this.select());
    on("invert", "click", () => this.invert());
    on("list", "click", () => {
      byId("functions").hidden = !byId("functions").hidden;
      byId("list").setAttribute("aria-pressed", !byId("functions").hidden);
      this.drawGraph();
    });
    on("reset", "click", () => this.reset());
    on("search", "input", () => this.search());
    addEventListener("resize", () => this.drawGraph());
    addEventListener("keydown", (event) => {
      if (event.key === "Escape") this.reset();
      const isTyping = document.activeElement.matches("input, select");
      if (isTyping || event.ctrlKey || event.metaKey) return;
      if (event.key === "i") this.invert();
      if (event.key === "/") {
        event.preventDefault();
        byId("search").focus();
      }
    });
  }

  invert() {
    byId("invert").setAttribute("aria-pressed", !this.inverted);
    this.change({ inverted: !this.inverted, zoom: [] }, this.drawGraph);
  }

  reset() {
    byId("search").value = "";
    this.change({ zoom: [], range: null }, this.select);
  }

  toggleSearch(search) {
    byId("search").value = byId("search").value === search ? "" : search;
    this.search();
  }

  // Sums the samples of the chosen event, threads and range, and draws everything.
  select() {
    const { profile } = this;
    const takesThread = this.threadFilters[byId("thread").value];
    const contexts =
      profile.contexts.filter(({ event, thread }) => event === this.event && takesThread(thread));
    this.timeline.draw(profile.events[this.event], contexts, this.range);
    const chosen = contexts.filter(({ slot }) => isInRange(slot, this.range));
    const sides = this.isComparison
      ? [0, 1].map((side) => chosen.filter(({ thread }) => thread.recording === side)) : [chosen];
    this.sums = sides.flatMap((side) =>
      [profile.sum(profile.periodOf, side), profile.sum(profile.samplesOf, side)]);
    this.whole = this.sums.map((sum) => sum.total[0]);
    this.compare = this.isComparison &&
      ((amounts) => compareShares(amounts, this.whole, profile.noiseDeviations));
    this.rows = this.makeRows();
    byId("summary").textContent = sides.map((_, side) => {
      const { period, samples } = sideOf(this.whole, side);
      return `${samplesText(samples)} · ${periodText(profile.events[this.event], period)}`;
    }).join("  →  ");
    this.drawGraph();
    this.search();
  }

  makeRows() {
    const { whole, compare } = this;
    const sums = this.sums.map((sum) => this.profile.sumByFrame(sum));
    return this.profile.frames
      .filter(({ id, kind }) => kind !== "label" && sums.some((sum) => sum.total[id]))
      .map((frame) => {
        const self = sums.map((sum) => sum.self[frame.id]);
        const total = sums.map((sum) => sum.total[frame.id]);
        const changes = compare && { selfChange: compare(self), totalChange: compare(total) };
        return { frame, self, total, whole, ...changes };
      });
  }

  drawGraph() {
    const { profile, sums, zoom, inverted, side, matches, compare } = this;
    const root = inverted ? CallerBranch.root(profile, sums) : new CalleeBranch(profile, sums);
    const event = profile.events[this.event];
    this.graph.draw({ root, zoom, inverted, side, matches, compare, event });
    this.offerReset();
  }

  search() {
    const search = byId("search").value;
    const isMatch = matcherFor(search);
    const isFound = ({ name, kind }) => Number(kind !== "label" && isMatch(name));
    this.matches = search ? Uint8Array.from(this.profile.frames, isFound) : null;
    byId("matched").textContent = "";
    if (search) {
      const periods = sideOf(this.sums, this.side).period;
      const share = ratio(this.profile.sumMatching(periods, this.matches), periods.total[0]);
      byId("matched").textContent = `${percentText(share)} matched`;
    }
    this.graph.recolour(this.matches);
    this.table.draw(this.rows.filter(({ frame }) => !search || this.matches[frame.id]));
    this.offerReset();
  }

  offerReset() {
    byId("reset").disabled = !this.zoom.length && !this.range && !byId("search").value;
  }
}

function followTheme() {
  const show = (isDark) => {
    document.documentElement.dataset.theme = isDark ? "dark" : "light";
    byId("theme").textContent = isDark ? "Light" : "Dark";
  };
  const system = matchMedia("(prefers-color-scheme: dark)");
  show(system.matches);
  system.addEventListener("change", () => show(system.matches));
  byId("theme").addEventListener("click", () =>
    show(document.documentElement.dataset.theme !== "dark"));
}

followTheme();
unpack(byId("numbers").textContent).then((numbers) => {
  new Page(new Profile(JSON.parse(byId("description").textContent), numbers));
  document.body.dataset.ready = "true";
});
