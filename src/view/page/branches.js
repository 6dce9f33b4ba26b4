// The two trees that can be drawn. A branch has a frame and amounts, and finds its children only
// when it is wide enough to be seen. `sums` has the result of Profile.sum for each amount.

// From callers to callees.
class CalleeBranch {
  constructor(profile, sums, node = 0) {
    this.profile = profile;
    this.sums = sums;
    this.node = node;
    this.frame = node ? profile.frames[profile.frameOf[node]] : null;
    this.amounts = sums.map((sum) => sum.total[node]);
  }

  children() {
    const { profile, sums } = this;
    const found = [];
    for (let node = profile.firstCallee[this.node]; node; node = profile.nextSibling[node])
      if (sums.some((sum) => sum.total[node])) found.push(new CalleeBranch(profile, sums, node));
    return found;
  }
}

// From sampled functions to their callers. Each of the `sampled` nodes has got as far up its stack
// as the same item of `next`.
class CallerBranch {
  constructor(profile, sums, frame) {
    this.profile = profile;
    this.sums = sums;
    this.frame = frame;
    this.sampled = [];
    this.next = [];
    this.amounts = sums.map(() => 0);
  }

  static root(profile, sums) {
    const root = new CallerBranch(profile, sums, null);
    const counts = sums.filter((_, i) => i % AMOUNTS_PER_SIDE === SAMPLES).map((sum) => sum.self);
    for (let node = 1; node < profile.nodeCount; node++)
      if (counts[0][node] || counts[counts.length - 1][node]) root.add(node, node);
    return root;
  }

  add(sampled, next) {
    this.sampled.push(sampled);
    this.next.push(next);
    for (let i = 0; i < this.sums.length; i++) this.amounts[i] += this.sums[i].self[sampled];
  }

  children() {
    const { profile, sums, sampled, next } = this;
    const byFrame = new Map();
    for (let i = 0; i < next.length; i++) {
      if (!next[i]) continue;
      const id = profile.frameOf[next[i]];
      let child = byFrame.get(id);
      if (!child) byFrame.set(id, (child = new CallerBranch(profile, sums, profile.frames[id])));
      child.add(sampled[i], profile.callerOf[next[i]]);
    }
    return [...byFrame.values()];
  }
}
