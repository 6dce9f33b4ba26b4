// The flame graph. d3-flame-graph gets only the frames that are wide enough at the current zoom.

const ROW_HEIGHT = 20, LEAST_PIXELS = 3, MOST_BOXES = 3000;
const LIBRARY_SPARE_ROWS = 2; // which it adds to the height, for a title
const ALL_FRAME = { name: "all", kind: "label" };

// Siblings that are drawn as one. Its frame remembers theirs, so that it can be zoomed into.
class NarrowBranch {
  constructor(parent, members, frame) {
    this.members = members;
    this.frame = frame ?? {
      name: "[other]", kind: "label", hides: members.map((member) => member.frame),
      why: `${countText(members.length)} too narrow to draw. Click to spread them out.`,
    };
    this.amounts = parent.amounts.map((_, i) => d3.sum(members, (member) => member.amounts[i]));
  }

  children() {
    return this.members;
  }
}

function childWith(branch, frame) {
  if (!frame.hides) return branch.children().find((child) => child.frame === frame);
  const hidden = new Set(frame.hides);
  const members = branch.children().filter((child) => hidden.has(child.frame));
  return new NarrowBranch(branch, members, frame);
}

class Graph {
  constructor(onZoom) {
    this.onZoom = onZoom;
    this.container = byId("graph");
    this.container.addEventListener("mousemove", (event) => this.hover(event));
    this.container.addEventListener("mouseleave", () => (byId("tooltip").hidden = true));
  }

  boxOf(branch, parent) {
    const frame = branch.frame ?? ALL_FRAME;
    const value = sideOf(branch.amounts, this.view.side).period;
    const box = { name: frame.name || " ", value, frame, branch, parent, children: [] };
    parent?.children.push(box);
    return box;
  }

  // Follows the zoom as far as the chosen samples go, and returns its last box.
  addZoomedPath(root) {
    let box = root;
    for (const frame of this.view.zoom) {
      const branch = childWith(box.branch, frame);
      if (!branch || !sideOf(branch.amounts, this.view.side).period) break;
      box.fade = true;
      box = this.boxOf(branch, box);
    }
    return box;
  }

  // Returns the boxes whose own children are still to be added.
  addChildren(box, least) {
    const isWide = (branch) => sideOf(branch.amounts, this.view.side).period >= least;
    const children = box.branch.children();
    const added = d3.sort(children.filter(isWide), (child) => child.frame.name)
      .map((child) => this.boxOf(child, box));
    if (children.length > added.length) {
      const narrow = new NarrowBranch(box.branch, children.filter((child) => !isWide(child)));
      if (isWide(narrow)) this.boxOf(narrow, box);
    }
    return added;
  }

  addVisible(top, width) {
    if (!top.value) return;
    for (let pixels = LEAST_PIXELS; pixels < width; pixels *= 2) {
      top.children = [];
      const boxes = [top];
      for (let i = 0; i < boxes.length && boxes.length <= MOST_BOXES; i++)
        boxes.push(...this.addChildren(boxes[i], (top.value * pixels) / width));
      if (boxes.length <= MOST_BOXES) return;
    }
  }

  colourOf({ frame, branch }) {
    const { matches, compare } = this.view;
    const isMatch = (each) => matches?.[each.id];
    if (isMatch(frame)) return "var(--match)";
    if (frame.hides?.some(isMatch)) return "color-mix(in srgb, var(--match) 40%, var(--same))";
    if (compare) {
      const { before, after, change, isNoise } = compare(branch.amounts);
      if (isNoise) return "var(--same)";
      const strength = 30 + (70 * Math.abs(change)) / Math.max(before, after);
      const colour = change > 0 ? "grew" : "shrank";
      return `color-mix(in srgb, var(--${colour}) ${strength}%, var(--same))`;
    }
    if (frame.kind === "label") return "var(--label-frame)";
    // Neighbours are easier to tell apart in slightly different shades.
    const shade = 100 - ((frame.id * 7) % 5) * 5;
    return `color-mix(in srgb, var(--${frame.kind}) ${shade}%, var(--panel))`;
  }

  draw(view) {
    this.view = view;
    byId("tooltip").hidden = true;
    const width = this.container.clientWidth;
    const root = this.boxOf(view.root, null);
    const top = this.addZoomedPath(root);
    this.addVisible(top, width);
    this.chart?.destroy();
    this.chart = flamegraph.default().width(width).cellHeight(ROW_HEIGHT).transitionDuration(0)
      .inverted(view.inverted).label(() => "")
      .setColorMapper((node) => this.colourOf(node.data))
      .onClick((node) => this.onZoom(zoomTo(node.data)));
    d3.select(this.container).datum(root).call(this.chart);
    // The library sizes its rectangles in a later frame, which a screenshot need not wait for.
    for (const group of this.container.querySelectorAll("g"))
      group.querySelector("rect").setAttribute("width", group.getAttribute("width"));
    this.fitHeight(width, view.inverted);
    this.scrollTo(top, view.inverted);
  }

  fitHeight(width, inverted) {
    const spare = LIBRARY_SPARE_ROWS * ROW_HEIGHT;
    const height = this.chart.height() - spare;
    d3.select(this.container).select("svg").attr("height", height)
      .attr("viewBox", [0, inverted ? 0 : spare, width, height]);
  }

  // Where not all fits, skips most of the trunk: the callers that nearly all samples share.
  scrollTo(top, inverted) {
    const TRUNK_SHARE = 0.8, TRUNK_PART_OF_VIEW = 0.25;
    const isTrunk = (box) => box.value > TRUNK_SHARE * top.value;
    let fork = top;
    while (fork.children.some(isTrunk)) fork = fork.children.find(isTrunk);
    const { scrollHeight, clientHeight } = this.container;
    const shownRows = Math.round((TRUNK_PART_OF_VIEW * clientHeight) / ROW_HEIGHT);
    // The inverted view starts with what matters most, so only its zoomed path is skipped.
    const hidden = Math.max(zoomTo(inverted ? top : fork).length - shownRows, 0) * ROW_HEIGHT;
    this.container.scrollTop = inverted ? hidden : scrollHeight - clientHeight - hidden;
  }

  recolour(matches) {
    this.view.matches = matches;
    d3.select(this.container).selectAll("rect").attr("fill", (node) => this.colourOf(node.data));
  }

  describe({ frame, branch }) {
    const { event, side, root, compare } = this.view;
    const { period, samples } = sideOf(branch.amounts, side);
    const share = percentText(ratio(period, sideOf(root.amounts, side).period));
    const lines = [element("div", "name", frame.name)];
    if (frame.kind !== "label")
      lines.push(element("div", "quiet", [frame.object, frame.kind].filter(Boolean).join(" · ")));
    const amounts = [share, samplesText(samples), periodText(event, period)];
    lines.push(element("div", "", amounts.join(" · ")));
    if (compare) {
      const { before, after, change, isNoise } = compare(branch.amounts);
      lines.push(element("div", "", `${percentText(before)} before, ${percentText(after)} after: `,
                         changeText(change), isNoise ? ", within sampling noise" : ""));
    }
    if (frame.why) lines.push(element("div", "why", frame.why));
    return lines;
  }

  hover({ target, clientX, clientY }) {
    const GAP = 14;
    const tooltip = byId("tooltip");
    const group = target.closest("g");
    tooltip.hidden = !group;
    if (!group) return;
    tooltip.replaceChildren(...this.describe(d3.select(group).datum().data));
    const { offsetWidth, offsetHeight } = tooltip;
    const fitsBelow = clientY + GAP + offsetHeight < innerHeight;
    const left = Math.min(clientX + GAP, innerWidth - offsetWidth - GAP);
    tooltip.style.left = `${Math.max(left, 0)}px`;
    tooltip.style.top = `${fitsBelow ? clientY + GAP : clientY - GAP - offsetHeight}px`;
  }
}

// The frames from the root to a box.
function zoomTo(box) {
  const frames = [];
  for (; box.parent; box = box.parent) frames.push(box.frame);
  return frames.reverse();
}
