// Unpacks what flame_page.c wrote, and sums the samples that the user has chosen.

async function unpack(base64) {
  const text = atob(base64.trim());
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  return new Uint8Array(await new Response(stream).arrayBuffer());
}

class NumberReader {
  constructor(bytes) {
    this.bytes = bytes;
    this.at = 0;
  }

  // LEB128. JavaScript's shifts would stop at 32 bits.
  next() {
    let value = 0;
    for (let scale = 1; ; scale *= 128) {
      const byte = this.bytes[this.at++];
      value += (byte & 127) * scale;
      if (!(byte & 128)) return value;
    }
  }

  signed() {
    const value = this.next();
    return value % 2 ? -(value + 1) / 2 : value / 2;
  }

  column(Type, count, read) {
    const column = new Type(count);
    for (let i = 0; i < count; i++) column[i] = read(i);
    return column;
  }
}

// A node is a stack: a frame, and the node of its caller, which comes earlier. Node 0 is the root.
// An entry is the samples of one node in one context: an event, a thread and a slot of time.
class Profile {
  constructor(description, bytes) {
    Object.assign(this, description);
    this.events = description.events;
    this.threads = description.threads;
    this.liveBytes = description.liveBytes;
    const { texts } = description;
    this.frames = description.frames.map(([name, kind, object, why], id) =>
      ({ id, name, kind, object: texts[object], why: texts[why] }));
    const reader = new NumberReader(bytes);
    this.readNodes(reader);
    this.readEntries(reader);
    this.linkCallees();
    this.markRecursion();
  }

  readNodes(reader) {
    this.nodeCount = reader.next();
    this.callerOf = reader.column(Uint32Array, this.nodeCount, (node) => node - reader.next());
    this.frameOf = reader.column(Uint32Array, this.nodeCount, () => reader.next());
  }

  readEntries(reader) {
    let end = 0;
    this.contexts = reader.column(Array, reader.next(), () => ({
      event: reader.next(), thread: this.threads[reader.next()], slot: reader.next(),
      start: end, end: (end += reader.next()), samples: 0, period: 0,
    }));
    let node = 0;
    this.nodeOf = reader.column(Uint32Array, end, () => (node += reader.signed()));
    this.samplesOf = reader.column(Float64Array, end, () => reader.next());
    this.periodOf = new Float64Array(end);
    this.slotCount = 1;
    for (const context of this.contexts) {
      const { usualPeriod } = this.events[context.event];
      for (let i = context.start; i < context.end; i++) {
        this.periodOf[i] = this.samplesOf[i] * usualPeriod + reader.signed();
        context.samples += this.samplesOf[i];
        context.period += this.periodOf[i];
      }
      this.slotCount = Math.max(this.slotCount, context.slot + 1);
    }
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

  // One measure, `samplesOf` or `periodOf`, for each node: its own, and with its callees.
  sum(measure, contexts) {
    const { nodeOf, callerOf } = this;
    const self = new Float64Array(this.nodeCount);
    for (const { start, end } of contexts)
      for (let i = start; i < end; i++) self[nodeOf[i]] += measure[i];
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
}

// Amounts are arrays of a period and a number of samples; in a comparison, of each recording.
const PERIOD = 0, SAMPLES = 1, AMOUNTS_PER_SIDE = 2;

function sideOf(amounts, side) {
  const at = side * AMOUNTS_PER_SIDE;
  return { period: amounts[at + PERIOD], samples: amounts[at + SAMPLES] };
}

// The rule is that of change_is_noise in comparison.c.
function compareShares(amounts, whole, noiseDeviations) {
  const [before, after] = [0, 1].map((side) => {
    const part = sideOf(amounts, side), all = sideOf(whole, side);
    const share = ratio(part.period, all.period);
    const variance = ratio(share * share * (1 - share), part.samples);
    return { share, count: all.samples, variance };
  });
  const pooled =
    ratio(before.share * before.count + after.share * after.count, before.count + after.count);
  const ifAlike = pooled * (1 - pooled) * (ratio(1, before.count) + ratio(1, after.count));
  const variance = Math.max(before.variance + after.variance, ifAlike);
  const change = after.share - before.share;
  const isNoise = Math.abs(change) <= noiseDeviations * Math.sqrt(variance);
  return { before: before.share, after: after.share, change, isNoise };
}
