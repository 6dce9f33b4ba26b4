// The middle of the page: the graph, the inverted graph, or one function's callers and callees.
// The first two each have a zoom, and each shows only the samples that the other's zoom takes.

class Picture {
  constructor(page) {
    this.page = page;
    this.main = new Graph(byId("graph"), (box) => this.choose(box, this.zoomKey));
    this.callers = new Graph(byId("callers"), (box) => this.choose(box, "callersZoom"));
    this.roots = new Map();
  }

  get view() {
    return this.page.state.view;
  }
  get zoomKey() {
    return { inverted: "invertedZoom", both: "calleesZoom" }[this.view] ?? "zoom";
  }
  get otherZoomKey() {
    return { zoom: "invertedZoom", invertedZoom: "zoom" }[this.zoomKey];
  }

  zoomOf(key) {
    const { path, spread } = this.page.keys.zoomOf(this.page.state[key] ?? "");
    return { path: path.filter((frame) => !this.page.isHidden(frame)), spread };
  }

  choose(box, zoomKey) {
    const { keys } = this.page;
    const isCode = box.frame.kind !== "label";
    if (this.view === "both" && isCode) return this.page.change(this.stateShowing(box.frame));
    const zoom = { [zoomKey]: keys.zoomText(zoomTo(box)) };
    return this.page.change(isCode ? { ...this.stateChoosing(box.frame), ...zoom } : zoom);
  }

  stateChoosing(frame) {
    return { function: this.page.keys.keyOf(frame), callersZoom: "", calleesZoom: "" };
  }

  // Returns the state that chooses a function, and zooms to its widest call.
  stateShowing(frame) {
    if (this.view === "both") return this.stateChoosing(frame);
    const { tree, sums } = this;
    const { self, total } = sideOf(sums, this.page.side).period;
    const call = d3.greatest(tree.outermostCalls(frame), (node) => total[node]) ?? 0;
    let path = total[call] ? tree.pathTo(call) : [];
    if (this.view === "inverted" && path.length) {
      const isSampled = self.some((period, node) => period && tree.frameOf[node] === frame.id);
      const leaf = isSampled
        ? call
        : d3.maxIndex(this.within(call)[this.page.side * AMOUNTS_PER_SIDE].self);
      path = tree
        .pathTo(leaf)
        .slice(path.length - 1)
        .reverse();
    }
    return {
      ...this.stateChoosing(frame),
      [this.otherZoomKey]: "",
      [this.zoomKey]: this.page.keys.zoomText({ path }),
    };
  }

  // Gives the sums of only the nodes that have a 1 in `kept`.
  masked(kept) {
    return this.sums.map(({ self }) =>
      this.tree.accumulate(self.map((own, node) => own * kept[node])),
    );
  }

  within(top) {
    const kept = new Uint8Array(this.tree.nodeCount).fill(1, top, top + 1);
    for (let node = top + 1; node < kept.length; node++)
      kept[node] = kept[this.tree.callerOf[node]];
    return this.masked(kept);
  }

  select(tree, sums) {
    this.tree = tree;
    this.sums = sums;
    this.roots.clear();
  }

  // Branches remember their children, so the latest roots are kept.
  rootOf(isInverted, otherPath) {
    const MOST_ROOTS = 4;
    const key = `${isInverted} ${this.page.side} ${otherPath.map((frame) => frame.id)}`;
    if (this.roots.has(key)) return this.roots.get(key);
    let { sums } = this;
    if (otherPath.length) {
      const { nodes } = this.rootOf(!isInverted, []).follow(otherPath, this.page.side).at(-1);
      const kept = new Uint8Array(this.tree.nodeCount);
      for (const node of nodes) kept[node] = 1;
      sums = isInverted ? this.within(nodes[0]) : this.masked(kept);
    }
    if (this.roots.size >= MOST_ROOTS) this.roots.clear();
    const root = isInverted
      ? CallerBranch.ofSampled(this.tree, sums)
      : CalleeBranch.root(this.tree, sums);
    this.roots.set(key, root);
    return root;
  }

  // Without a chosen function, the one with the most samples of its own is in the middle.
  get centre() {
    const { chosen, selection, side, profile } = this.page;
    return chosen ?? profile.frames[d3.maxIndex(sideOf(selection.byFrame, side).period.self)];
  }

  draw() {
    const { page, tree, sums } = this;
    const isBoth = this.view === "both",
      isInverted = this.view === "inverted";
    const otherPath = this.zoomOf(this.otherZoomKey).path;
    const root = isBoth
      ? CalleeBranch.root(tree, sums, this.centre)
      : this.rootOf(isInverted, otherPath);
    const isEmpty = !root.periodOn(page.side);
    byId("picture").classList.toggle("both", isBoth);
    byId("graph").hidden = isEmpty;
    byId("callers").hidden = isEmpty || !isBoth;
    byId("empty").hidden = !isEmpty;
    byId("empty").textContent = isEmpty ? this.whyEmpty() : "";
    byId("within").hidden = !otherPath.length;
    byId("within").textContent = otherPath.length
      ? `Only ${isInverted ? "within" : "samples in"} ${otherPath.at(isInverted ? -1 : 0).name}`
      : "";
    if (isEmpty) return;
    this.main.draw({ page, root, zoom: this.zoomOf(this.zoomKey), hangs: isBoth || isInverted });
    if (isBoth) {
      this.callers.draw({
        page,
        root: CallerBranch.ofFrame(tree, sums, this.centre),
        zoom: this.zoomOf("callersZoom"),
        hangs: false,
        hidesRoot: true,
      });
      this.callers.scroll(false);
    }
    this.main.scroll(this.zoomKey === "zoom");
  }

  whyEmpty() {
    const {
      selection: { event, range, threads, whole },
      side,
    } = this.page;
    if (sideOf(whole, side).period)
      return `${this.centre.name} is in none of the stacks that are shown.`;
    return (
      `There are no samples of ${event.name}${threads.key ? " in the chosen threads" : ""}` +
      `${range ? " in this range of time" : ""}.`
    );
  }

  mark() {
    for (const graph of [this.main, this.callers]) if (graph.view) graph.mark();
  }
}
