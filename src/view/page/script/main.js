// Holds the state, and redraws what a change of it affects.

const PANEL_TYPES = {
  functions: FunctionsPanel,
  code: CodePanel,
  waits: WaitsPanel,
  path: CriticalPathPanel,
  stalls: StallsPanel,
  heap: HeapPanel,
  sharing: SharingPanel,
  names: NamesPanel,
};

class Page {
  constructor(profile) {
    this.profile = profile;
    this.keys = new FrameKeys(profile.frames);
    this.hasTimes = profile.slotNanoseconds > 0 && profile.slotCount > 1;
    this.events = this.chooseEvents();
    this.panelTypes = Object.fromEntries(
      Object.entries(PANEL_TYPES).filter(([, type]) => type.suits(profile)),
    );
    this.panels = {};
    this.isTyping = false;
    this.picture = new Picture(this);
    this.timeline = new Timeline(this);
    this.heatMap = new HeatMap(this);
    this.lanes = new Lanes(this);
    this.controls = new Controls(this);
    this.draw(readAddress());
    addEventListener("hashchange", () => {
      this.isTyping = false;
      this.draw(readAddress());
    });
    addEventListener("resize", () => this.draw(this.state, true));
  }

  // A comparison needs samples on both sides. That nothing on the heap is live is an answer.
  chooseEvents() {
    const { events, runs, isComparison } = this.profile;
    const sides = d3.rollup(
      runs,
      (some) => new Set(some.map((run) => run.thread.recording)).size,
      (run) => run.event,
    );
    const shown = events.filter((event) =>
      isComparison ? sides.get(event) === 2 : sides.has(event) || event.isBytes,
    );
    return shown.length ? shown : events;
  }

  get side() {
    return Number(this.profile.isComparison && this.state.side !== "before");
  }
  get hidden() {
    return this.state.hide.split(".").filter((kind) => Object.hasOwn(HIDDEN_KINDS, kind));
  }
  get tab() {
    return this.state.tab || "functions";
  }
  get strip() {
    return this.state.strip || (this.profile.lives.length > 1 ? "thread" : "none");
  }

  // The letters of one search are one step of the history.
  change(update, joinsLastStep = false) {
    const keys = Object.keys(update).filter((key) => update[key] !== this.state[key]);
    if (!keys.length) return;
    const isTyping = keys.join() === "search" && update.search !== "";
    const state = { ...this.state, ...update };
    writeAddress(state, joinsLastStep || (isTyping && this.isTyping));
    this.isTyping = isTyping;
    this.draw(state);
  }

  chooseRange(range) {
    this.change({ range: rangeText(this.profile, range) });
    this.drawTimes(); // This removes the preview of a drag that changed nothing.
  }

  // Takes the graph to a function.
  show(frame, joinsLastStep = false) {
    this.change(this.picture.stateShowing(frame), joinsLastStep);
  }

  reshape(changed) {
    const { tree } = this.profile;
    const tests = this.hidden.map((kind) => HIDDEN_KINDS[kind]);
    this.isHidden = (frame) => tests.some((test) => test(frame));
    if (changed.hide) this.tree = tests.length ? tree.without(this.isHidden) : tree;
    // Only the graph is folded: the functions in a cycle would lose some of their totals.
    this.drawnTree = this.state.fold ? this.tree.folded() : this.tree;
  }

  select(changed) {
    const { profile, state, events } = this;
    const first = profile.events[profile.description.firstEvent];
    const event =
      events.find(({ name }) => name === state.event) ??
      (events.includes(first) ? first : events[0]);
    const isKnown =
      state.threads &&
      Object.keys(THREAD_KEYS).some((kind) =>
        profile.groups(kind).some(({ key }) => key === state.threads),
      );
    const threads = new ThreadChoice(isKnown ? state.threads : "");
    this.selection = new SampleSelection(
      profile,
      this.tree,
      event,
      threads,
      rangeOf(profile, state.range),
    );
    this.picture.select(
      this.drawnTree,
      state.fold ? this.selection.sumsIn(this.drawnTree) : this.selection.sums,
    );
    if (this.hasTimes && (changed.event || changed.threads))
      this.periodsBySlot = profile.overTime(this.selection.runs);
  }

  draw(state, isResized = false) {
    /** @type {Record<string, boolean>} */
    const changed = Object.fromEntries(
      STATE_KEYS.map((key) => [key, state[key] !== this.state?.[key]]),
    );
    const any = (...keys) => keys.some((key) => changed[key]);
    this.state = state;
    changed.selection = any("event", "threads", "range", "hide", "fold");
    changed.layout = isResized || any("strip", "tab");
    if (any("hide", "fold")) this.reshape(changed);
    if (changed.selection) this.select(changed);
    if (changed.search)
      this.matches = state.search ? findMatches(this.profile.frames, state.search) : null;
    this.chosen = this.keys.frameOf(state.function);
    this.controls.draw(changed);
    if (any("selection", "layout")) this.drawTimes();
    document.body.classList.toggle("no-panel", !Object.hasOwn(this.panelTypes, this.tab));
    const movesCentre = state.view === "both" && changed.function;
    if (movesCentre || any("selection", "layout", "side", "view", ...ZOOM_KEYS))
      this.picture.draw();
    else this.picture.mark();
    if (Object.hasOwn(this.panelTypes, this.tab)) this.drawPanel(changed);
  }

  drawTimes() {
    if (!this.hasTimes) return;
    const hasLanes = this.strip === "thread" || this.strip === "process";
    byId("lane-strip").hidden = !hasLanes;
    byId("heat-strip").hidden = this.strip !== "heat";
    byId("overview").hidden = this.strip === "heat";
    byId("overview").classList.toggle("over-lanes", hasLanes);
    byId("axis").hidden = hasLanes && !this.selection.range; // The lanes' axis is then the same.
    if (hasLanes) this.lanes.draw(this.strip);
    if (this.strip === "heat") this.heatMap.draw();
    this.timeline.draw();
  }

  // A panel is made when it is first shown, and is not kept up to date while it is hidden.
  drawPanel(changed) {
    const panel = (this.panels[this.tab] ??= new this.panelTypes[this.tab](this));
    if (changed.tab) byId("panel").replaceChildren(panel.element);
    panel.draw({ ...changed, selection: changed.selection || changed.tab });
  }
}

function followTheme(onChange) {
  const show = (isDark) => {
    document.documentElement.dataset.theme = isDark ? "dark" : "light";
    byId("theme").textContent = isDark ? "Light" : "Dark";
    onChange();
  };
  const system = matchMedia("(prefers-color-scheme: dark)");
  show(system.matches);
  system.addEventListener("change", () => show(system.matches));
  byId("theme").addEventListener("click", () =>
    show(document.documentElement.dataset.theme !== "dark"),
  );
}

function showProblem(text) {
  Object.assign(byId("problem"), { textContent: text, hidden: false });
}

async function start() {
  let page = null;
  followTheme(() => page?.drawTimes());
  if (!byId("end")) {
    showProblem("This file is cut short, so its profile cannot be shown. Copy or write it again.");
    return;
  }
  const reader = new NumberReader(await unpack(byId("numbers").textContent));
  const profile = new Profile(JSON.parse(byId("description").textContent), reader);
  byId("problem").hidden = true;
  document.body.classList.remove("loading");
  page = new Page(profile);
}

addEventListener("error", ({ message }) => showProblem(`The page has failed: ${message}`));
start()
  .catch((error) => showProblem(`This file is damaged, or the page has failed: ${error}`))
  .finally(() => (document.body.dataset.ready = "true"));
