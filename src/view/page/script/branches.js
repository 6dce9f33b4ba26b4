// The trees that can be drawn. A branch has a frame and amounts, and finds its children only when
// it is wide enough to be seen. `sums` has the result of Tree.accumulate for each amount.

class Branch {
  constructor(tree, frame, nodes, measures) {
    this.tree = tree;
    this.frame = frame;
    this.nodes = nodes;
    this.measures = measures;
    this.ranked = [];
    this.amounts = measures.map((measure) => {
      let sum = 0;
      for (let i = 0; i < nodes.length; i++) sum += measure[nodes[i]];
      return sum;
    });
  }

  /** @returns {Branch[]} */
  findChildren() {
    return [];
  }

  periodOn(side) {
    return this.amounts[side * AMOUNTS_PER_SIDE + PERIOD];
  }

  // The widest comes first.
  children(side) {
    return (this.ranked[side] ??= this.findChildren()
      .filter((child) => child.periodOn(side))
      .sort((a, b) => b.periodOn(side) - a.periodOn(side) || a.frame.id - b.frame.id));
  }

  // Returns the branches along a path of frames, as far as it has samples.
  follow(path, side) {
    /** @type {Branch[]} */
    const branches = [this];
    for (const frame of path) {
      const child = branches
        .at(-1)
        .children(side)
        .find((each) => each.frame === frame);
      if (!child) break;
      branches.push(child);
    }
    return branches;
  }
}

// From callers to callees. Its nodes are calls of one frame.
class CalleeBranch extends Branch {
  static root(tree, sums, frame = null) {
    const nodes = frame ? tree.outermostCalls(frame) : [0];
    return new CalleeBranch(
      tree,
      frame,
      nodes,
      sums.map((sum) => sum.total),
    );
  }

  findChildren() {
    const { tree, measures } = this;
    const byFrame = new Map();
    for (const caller of this.nodes) {
      for (let node = tree.firstCallee[caller]; node; node = tree.nextSibling[node]) {
        if (!measures[PERIOD][node] && !measures[measures.length - AMOUNTS_PER_SIDE][node])
          continue;
        const id = tree.frameOf[node];
        if (!byFrame.get(id)?.push(node)) byFrame.set(id, [node]);
      }
    }
    return Array.from(
      byFrame,
      ([id, nodes]) => new CalleeBranch(tree, tree.frames[id], nodes, measures),
    );
  }
}

// From functions to their callers. Each of its nodes has got as far up its stack as the same item
// of `next`.
class CallerBranch extends Branch {
  constructor(tree, frame, nodes, measures, next) {
    super(tree, frame, nodes, measures);
    this.next = next;
  }

  static ofSampled(tree, sums) {
    const measures = sums.map((sum) => sum.self);
    const before = measures[PERIOD],
      after = measures.at(-AMOUNTS_PER_SIDE),
      nodes = [];
    for (let node = 0; node < tree.nodeCount; node++)
      if (before[node] || after[node]) nodes.push(node);
    return new CallerBranch(tree, null, nodes, measures, nodes);
  }

  static ofFrame(tree, sums, frame) {
    const nodes = tree.outermostCalls(frame);
    return new CallerBranch(
      tree,
      frame,
      nodes,
      sums.map((sum) => sum.total),
      nodes.map((node) => tree.callerOf[node]),
    );
  }

  findChildren() {
    const { tree, nodes, next, measures } = this;
    const byFrame = new Map();
    for (let i = 0; i < next.length; i++) {
      if (!next[i]) continue;
      const id = tree.frameOf[next[i]];
      let group = byFrame.get(id);
      if (!group) byFrame.set(id, (group = { nodes: [], next: [] }));
      group.nodes.push(nodes[i]);
      group.next.push(tree.callerOf[next[i]]);
    }
    return Array.from(
      byFrame,
      ([id, group]) => new CallerBranch(tree, tree.frames[id], group.nodes, measures, group.next),
    );
  }
}

// Siblings that are drawn as one: the children of `parent` with the ranks in `spread`.
class NarrowBranch extends Branch {
  constructor(parent, side, spread) {
    super(parent.tree, null, [], []);
    this.spread = spread;
    this.members = parent.children(side).slice(...spread);
    this.frame = {
      name: "[other]",
      kind: "label",
      why: `${counted(this.members.length, "frame")} with no room to be drawn. Click to spread them out.`,
    };
    this.amounts = parent.amounts.map((_, i) =>
      d3.sum(this.members, (member) => member.amounts[i]),
    );
  }

  children() {
    return this.members;
  }
}
