// Chooses the boxes of a flame graph: only the frames that are wide enough at the current zoom.

const LEAST_PIXELS = 3,
  MOST_BOXES = 1500;
// An [other] is at most this part of the width, so each click on one magnifies its frames.
const WIDEST_GROUP = 1 / 12;
const ALL_FRAME = { name: "all", kind: "label" };

class Boxes {
  constructor(root, zoom, side, width) {
    this.side = side;
    this.root = this.top = null;
    const branches = root.follow(zoom.path, side);
    if (zoom.spread && branches.length > zoom.path.length) {
      const group = new NarrowBranch(branches.at(-1), side, zoom.spread);
      if (group.members.length) branches.push(group);
    }
    for (const branch of branches) {
      if (this.top) this.top.fade = true;
      this.top = this.add(branch, this.top);
      this.root ??= this.top;
    }
    this.pixel = this.top.value / width;
    this.widestGroup = this.top.value * WIDEST_GROUP;
    if (this.top.value) this.addVisible();
  }

  add(branch, parent) {
    const box = {
      name: "",
      value: branch.periodOn(this.side),
      frame: branch.frame ?? ALL_FRAME,
      branch,
      parent,
      children: [],
      depth: parent ? parent.depth + 1 : 0,
      fade: false,
    };
    parent?.children.push(box);
    return box;
  }

  // Cuts the children from rank `first` on into groups, none of which is too narrow or too wide.
  groupsOf(children, first) {
    const groups = [];
    let sum = 0;
    for (let rank = first; rank < children.length; rank++) {
      if (!groups.length || sum >= this.widestGroup) {
        groups.push([rank, rank]);
        sum = 0;
      }
      sum += children[rank].periodOn(this.side);
      groups.at(-1)[1]++;
    }
    if (groups.length > 1 && sum < LEAST_PIXELS * this.pixel) {
      groups.pop();
      groups.at(-1)[1] = children.length;
    }
    return groups;
  }

  addChildren(box) {
    const least = LEAST_PIXELS * this.pixel;
    const children = box.branch.children(this.side);
    const firstNarrow = children.findIndex((child) => child.periodOn(this.side) < least);
    const wide = firstNarrow < 0 ? children : children.slice(0, firstNarrow);
    for (const child of d3.sort(wide, (each) => each.frame.name)) this.add(child, box);
    const owner = box.branch.spread ? box.parent.branch : box.branch;
    const offset = box.branch.spread?.[0] ?? 0;
    for (const ranks of this.groupsOf(children, wide.length)) {
      const group = new NarrowBranch(
        owner,
        this.side,
        ranks.map((rank) => rank + offset),
      );
      if (group.periodOn(this.side) < least && box !== this.top) continue;
      // The zoomed frame's last few children could be reached in no other way.
      const added = this.add(group, box);
      added.value = Math.max(added.value, least);
    }
    box.value = Math.max(
      box.value,
      d3.sum(box.children, (child) => child.value),
    );
  }

  // The widest boxes are opened first. Those that the limit leaves closed get one [other].
  addVisible() {
    const WIDE_PART = 1 / 20; // Deep stacks that are this wide may exceed the limit.
    const byWidth = d3.bisector((box) => box.value);
    const closed = [this.top];
    for (let count = 0; closed.length;) {
      const box = closed.pop();
      if (count < (box.value < WIDE_PART * this.top.value ? 1 : 3) * MOST_BOXES) {
        this.addChildren(box);
      } else {
        const rest = new NarrowBranch(box.branch, this.side, [0, Infinity]);
        if (rest.periodOn(this.side) >= LEAST_PIXELS * this.pixel) this.add(rest, box);
      }
      count += box.children.length;
      for (const child of box.children.filter(({ branch }) => !branch.spread))
        closed.splice(byWidth.left(closed, child.value), 0, child);
    }
  }
}

// The zoom that puts a box at the top.
function zoomTo(box) {
  const path = [];
  for (let at = box; at.parent; at = at.parent) if (!at.branch.spread) path.push(at.frame);
  return { path: path.reverse(), spread: box.branch.spread };
}
