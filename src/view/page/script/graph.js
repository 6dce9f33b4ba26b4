// Draws one flame graph with d3-flame-graph, and follows the pointer and the keys in it.

const ROW_HEIGHT = 20,
  LABEL_MARGIN = 10,
  LEAST_LABELLED_PIXELS = 35;
const LIBRARY_SPARE_ROWS = 2; // It adds these to the height, for a title.

const boxOfElement = (target) => target.closest("g") && d3.select(target.closest("g")).datum().data;

class Graph {
  constructor(container, onChoose) {
    this.container = container;
    this.onChoose = onChoose;
    container.addEventListener("mousemove", (event) =>
      this.describe(boxOfElement(event.target), event),
    );
    container.addEventListener("mouseleave", hideTooltip);
    container.addEventListener("focusout", hideTooltip);
    // The library would zoom by itself, into boxes that are too coarse.
    container.addEventListener(
      "click",
      (event) => {
        event.stopPropagation();
        if (boxOfElement(event.target)) onChoose(boxOfElement(event.target));
      },
      true,
    );
    const withBox = (action) => (event) => action(boxOfElement(event.target) ?? this.boxes.top);
    const outwards = withBox((box) =>
      this.focus(d3.greatest(box.children, (child) => child.value)),
    );
    const inwards = withBox((box) => this.focus(box.parent));
    onKeys(container, {
      ArrowUp: (event) => (this.view.hangs ? inwards : outwards)(event),
      ArrowDown: (event) => (this.view.hangs ? outwards : inwards)(event),
      ArrowLeft: withBox((box) => this.focus(this.neighbour(box, -1))),
      ArrowRight: withBox((box) => this.focus(this.neighbour(box, 1))),
      Enter: withBox(onChoose),
      " ": withBox(onChoose),
    });
  }

  // `view` has the root branch and its zoom, the page, and whether the graph hangs from its root
  // or leaves it out.
  draw(view) {
    this.view = view;
    const hadFocus = this.container.contains(document.activeElement);
    const width = this.container.clientWidth;
    const { root, top } = (this.boxes = new Boxes(view.root, view.zoom, view.page.side, width));
    this.all = [root];
    for (const box of this.all) {
      const pixels = box.fade ? width : (width * box.value) / top.value;
      box.name =
        (pixels >= LEAST_LABELLED_PIXELS && fitLabel(box.frame, pixels - LABEL_MARGIN)) || " ";
      this.all.push(...box.children);
    }
    this.chart?.destroy();
    this.chart = flamegraph
      .default()
      .width(width)
      .cellHeight(ROW_HEIGHT)
      .transitionDuration(0)
      .inverted(view.hangs)
      .label(() => "")
      .setColorMapper((node) => this.colourOf(node.data));
    d3.select(this.container).datum(root).call(this.chart);
    for (const group of this.container.querySelectorAll("g")) this.finishBox(group);
    this.mark();
    this.fitHeight(width);
    hideTooltip();
    if (hadFocus) top.element?.focus({ preventScroll: true });
  }

  finishBox(group) {
    const box = Object.assign(boxOfElement(group), { element: group });
    const share = ratio(box.branch.periodOn(this.view.page.side), this.wholePeriod);
    d3.select(group)
      .attr("data-name", box.frame.name)
      .attr("role", "button")
      .attr("aria-label", `${box.frame.name}, ${percentText(share)}`)
      .attr("tabindex", box === this.boxes.top ? 0 : -1);
    // The library sizes its rectangles in a later frame, which a screenshot need not wait for.
    group.querySelector("rect").setAttribute("width", group.getAttribute("width"));
  }

  get wholePeriod() {
    return sideOf(this.view.page.selection.whole, this.view.page.side).period;
  }

  colourOf({ frame, branch }) {
    const {
      matches,
      selection: { compare },
    } = this.view.page;
    if (matches?.[frame.id]) return "var(--match)";
    if (matches && branch.members?.some((member) => matches[member.frame.id]))
      return "color-mix(in srgb, var(--match) 40%, var(--same))";
    if (compare) {
      const { before, after, change, isNoise } = compare(branch.amounts);
      if (isNoise) return "var(--same)";
      const strength = Math.round(30 + 70 * (Math.abs(change) / Math.max(before, after)));
      return `color-mix(in srgb, var(--${change > 0 ? "grew" : "shrank"}) ${strength}%, var(--same))`;
    }
    if (frame.kind === "label") return "var(--label-frame)";
    // Neighbours are easier to tell apart in slightly different shades.
    const shade = 100 - ((frame.id * 7) % 5) * 5;
    return `color-mix(in srgb, var(--${frame.kind}) ${shade}%, var(--panel))`;
  }

  // Shows the search's matches, and the chosen function.
  mark() {
    d3.select(this.container)
      .selectAll("rect")
      .attr("fill", (node) => this.colourOf(node.data))
      .classed("chosen", (node) => node.data.frame === this.view.page.chosen);
  }

  fitHeight(width) {
    const spare = LIBRARY_SPARE_ROWS * ROW_HEIGHT;
    const height = this.chart.height() - spare - (this.view.hidesRoot ? ROW_HEIGHT : 0);
    d3.select(this.container)
      .select("svg")
      .attr("height", height)
      .attr("viewBox", [0, this.view.hangs ? 0 : spare, width, height]);
  }

  // Where not all fits, keeps the zoomed frame in sight. With no zoom and `skipsTrunk`, skips most
  // of the callers that nearly all samples share.
  scroll(skipsTrunk) {
    const TRUNK_SHARE = 0.8,
      TRUNK_PART_OF_VIEW = 0.25;
    const { top } = this.boxes;
    const isTrunk = (box) => box.value > TRUNK_SHARE * top.value;
    let fork = top;
    while (skipsTrunk && !top.depth && fork.children.some(isTrunk))
      fork = fork.children.find(isTrunk);
    const { scrollHeight, clientHeight } = this.container;
    const shownRows = Math.round((TRUNK_PART_OF_VIEW * clientHeight) / ROW_HEIGHT);
    const hidden = Math.max(fork.depth - shownRows, 0) * ROW_HEIGHT;
    this.container.scrollTop = this.view.hangs ? hidden : scrollHeight - clientHeight - hidden;
  }

  // The boxes are listed by depth, and then from left to right.
  neighbour(box, step) {
    const other = this.all[this.all.indexOf(box) + step];
    return other?.depth === box.depth ? other : null;
  }

  focus(box) {
    if (!box?.element) return;
    box.element.focus();
    const { left, bottom } = box.element.getBoundingClientRect();
    this.describe(box, { clientX: left, clientY: bottom });
  }

  describe(box, pointer) {
    if (!box) return hideTooltip();
    const { frame, branch } = box;
    const {
      side,
      selection: { event, compare },
    } = this.view.page;
    const amount = sideOf(branch.amounts, side);
    const change = compare && compare(branch.amounts);
    return showTooltip(
      pointer,
      frame.name,
      frame.kind !== "label" && element("div", "quiet", joined(frame.object, frame.kind)),
      joined(percentText(ratio(amount.period, this.wholePeriod)), amountText(event, amount)),
      change &&
        `${percentText(change.before)} before, ${percentText(change.after)} after: ` +
          changeText(change.change) +
          (change.isNoise ? ", within sampling noise" : ""),
      frame.why && element("div", "why", frame.why),
    );
  }
}
