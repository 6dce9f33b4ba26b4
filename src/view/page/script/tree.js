// The tree of stacks. A node is a frame and the node of its caller, which comes earlier.
// Node 0 is the root. `nodeOf` gives the node of each of the profile's entries.

class Tree {
  constructor(frames, callerOf, frameOf, nodeOf) {
    this.frames = frames;
    this.callerOf = callerOf;
    this.frameOf = frameOf;
    this.nodeOf = nodeOf;
    this.nodeCount = callerOf.length;
    this.linkCallees();
    this.markRecursion();
  }

  linkCallees() {
    this.firstCallee = new Uint32Array(this.nodeCount);
    this.nextSibling = new Uint32Array(this.nodeCount);
    for (let node = this.nodeCount - 1; node; node--) {
      this.nextSibling[node] = this.firstCallee[this.callerOf[node]];
      this.firstCallee[this.callerOf[node]] = node;
    }
  }

  // Finds the nodes whose frame is also among their callers, which a total must not count again.
  markRecursion() {
    const { callerOf, frameOf, firstCallee, nextSibling } = this;
    const open = new Uint32Array(this.frames.length);
    this.isRecursive = new Uint8Array(this.nodeCount);
    for (let node = firstCallee[0]; node;) {
      this.isRecursive[node] = Number(open[frameOf[node]]++ > 0);
      if (firstCallee[node]) {
        node = firstCallee[node];
        continue;
      }
      for (; node; node = callerOf[node]) {
        open[frameOf[node]]--;
        if (nextSibling[node]) break;
      }
      node = nextSibling[node];
    }
  }

  // Returns a new tree. `place(node, caller, builder)` gives a node's place, given its caller's.
  reshaped(place) {
    const builder = new TreeBuilder(this.nodeCount);
    const moved = new Uint32Array(this.nodeCount);
    for (let node = 1; node < this.nodeCount; node++)
      moved[node] = place(node, moved[this.callerOf[node]], builder);
    const { callerOf, frameOf, count } = builder;
    return new Tree(
      this.frames,
      callerOf.subarray(0, count),
      frameOf.subarray(0, count),
      this.nodeOf.map((node) => moved[node]),
    );
  }

  // A hidden frame's own samples go to its caller.
  without(isHidden) {
    const hidden = Uint8Array.from(this.frames, (frame) => Number(isHidden(frame)));
    return this.reshaped((node, caller, builder) =>
      hidden[this.frameOf[node]] ? caller : builder.enter(caller, this.frameOf[node]),
    );
  }

  // A call of a function that is already on the stack goes back to that call.
  folded() {
    return this.reshaped((node, caller, builder) => {
      const frame = this.frameOf[node];
      for (let at = this.isRecursive[node] ? caller : 0; at; at = builder.callerOf[at])
        if (builder.frameOf[at] === frame) return at;
      return builder.enter(caller, frame);
    });
  }

  // Takes each node's own amount, and adds its amount with its callees.
  accumulate(self) {
    const { callerOf } = this;
    const total = self.slice();
    for (let node = this.nodeCount - 1; node; node--) total[callerOf[node]] += total[node];
    return { self, total };
  }

  // The same for each frame.
  sumByFrame({ self, total }) {
    const { frameOf, isRecursive } = this;
    const count = this.frames.length;
    const sums = { self: new Float64Array(count), total: new Float64Array(count) };
    for (let node = 1; node < this.nodeCount; node++) {
      sums.self[frameOf[node]] += self[node];
      if (!isRecursive[node]) sums.total[frameOf[node]] += total[node];
    }
    return sums;
  }

  // How much of a sum is in stacks that hold a frame for which `matches` is true.
  sumMatching({ self }, matches) {
    const { callerOf, frameOf } = this;
    const isBelowMatch = new Uint8Array(this.nodeCount);
    let sum = 0;
    for (let node = 1; node < this.nodeCount; node++) {
      isBelowMatch[node] = isBelowMatch[callerOf[node]] || matches[frameOf[node]];
      if (isBelowMatch[node]) sum += self[node];
    }
    return sum;
  }

  // The calls of a frame that are not inside another of its calls.
  outermostCalls(frame) {
    const nodes = [];
    for (let node = 1; node < this.nodeCount; node++)
      if (this.frameOf[node] === frame.id && !this.isRecursive[node]) nodes.push(node);
    return nodes;
  }

  // The frames from the root to a node.
  pathTo(node) {
    const path = [];
    for (; node; node = this.callerOf[node]) path.push(this.frames[this.frameOf[node]]);
    return path.reverse();
  }
}

// Finds nodes by caller and frame in typed arrays: a Map is too slow for a million.
class TreeBuilder {
  constructor(mostNodes) {
    this.count = 1;
    this.callerOf = new Uint32Array(mostNodes);
    this.frameOf = new Uint32Array(mostNodes);
    this.bits = Math.ceil(Math.log2(2 * mostNodes));
    this.slots = new Uint32Array(2 ** this.bits);
  }

  enter(caller, frame) {
    const { slots, callerOf, frameOf } = this;
    let at = Math.imul(Math.imul(caller, 0x85ebca6b) + frame, 0x9e3779b1) >>> (32 - this.bits);
    for (; slots[at]; at = (at + 1) & (slots.length - 1))
      if (callerOf[slots[at]] === caller && frameOf[slots[at]] === frame) return slots[at];
    callerOf[this.count] = caller;
    frameOf[this.count] = frame;
    return (slots[at] = this.count++);
  }
}
