// The samples of the chosen event, threads and range, summed for the graph and the tables.

// Amounts are arrays of a period and a number of samples; in a comparison, of each recording.
const PERIOD = 0,
  SAMPLES = 1,
  AMOUNTS_PER_SIDE = 2;

function sideOf(amounts, side) {
  const at = side * AMOUNTS_PER_SIDE;
  return { period: amounts[at + PERIOD], samples: amounts[at + SAMPLES] };
}

// The rule is that of change_is_noise in comparison.c.
function compareShares(amounts, whole, noiseDeviations) {
  const [before, after] = [0, 1].map((side) => {
    const part = sideOf(amounts, side),
      all = sideOf(whole, side);
    const share = ratio(part.period, all.period);
    const variance = ratio(share * share * (1 - share), part.samples);
    return { share, count: all.samples, variance };
  });
  const pooled = ratio(
    before.share * before.count + after.share * after.count,
    before.count + after.count,
  );
  const ifAlike = pooled * (1 - pooled) * (ratio(1, before.count) + ratio(1, after.count));
  const variance = Math.max(before.variance + after.variance, ifAlike);
  const change = after.share - before.share;
  const isNoise = Math.abs(change) <= noiseDeviations * Math.sqrt(variance);
  return { before: before.share, after: after.share, change, isNoise };
}

const HIDDEN_KINDS = {
  kernel: (frame) => frame.inKernel,
  inlined: (frame) => frame.kind === "inlined",
  native: (frame) => !frame.inKernel && frame.kind !== "generated" && frame.kind !== "label",
};

class SampleSelection {
  // `range` is [first slot, slot after the last], or null. `threads` is a ThreadChoice.
  constructor(profile, tree, event, threads, range) {
    this.profile = profile;
    this.tree = tree;
    this.event = event;
    this.threads = threads;
    this.range = range;
    this.frameSums = null;
    this.runs = profile.runs.filter((run) => run.event === event && threads.takes(run.thread));
    this.sides = profile.isComparison
      ? [0, 1].map((side) => this.runs.filter((run) => run.thread.recording === side))
      : [this.runs];
    this.sums = this.sumsIn(tree);
    this.whole = this.sums.map((sum) => sum.total[0]);
    this.compare =
      profile.isComparison &&
      ((amounts) => compareShares(amounts, this.whole, profile.noiseDeviations));
    // A pruned tree lacks callers. The totals that make up for that are of all times.
    this.hasExactTotals =
      !profile.isPruned || (!range && (profile.hasTotalsByThread || !threads.key));
  }

  get nanoseconds() {
    return this.range?.map((slot) => slot * this.profile.slotNanoseconds) ?? [0, Infinity];
  }

  // Gives the result of Tree.accumulate for each amount.
  sumsIn(tree) {
    const { periodOf, samplesOf, slotOf, firstEntryOf } = this.profile;
    const [first, last] = this.range ?? [0, Infinity];
    const { nodeOf } = tree;
    return this.sides.flatMap((runs) => {
      const periods = new Float64Array(tree.nodeCount),
        samples = new Float64Array(tree.nodeCount);
      for (const run of runs) {
        for (let context = run.start; context < run.end; context++) {
          const slot = slotOf[context];
          if (slot >= last) break;
          if (slot < first && !this.event.isOffCpu) continue;
          for (let i = firstEntryOf[context]; i < firstEntryOf[context + 1]; i++) {
            const count = this.profile.slotsCovered(this.event, i);
            const inRange = Math.min(slot + count, last) - Math.max(slot, first);
            if (inRange > 0) periods[nodeOf[i]] += periodOf[i] * (inRange / count);
            if (slot >= first) samples[nodeOf[i]] += samplesOf[i];
          }
        }
      }
      return [tree.accumulate(periods), tree.accumulate(samples)];
    });
  }

  // Gives each frame's own and total amounts.
  get byFrame() {
    return (this.frameSums ??= this.sumByFrame());
  }

  sumByFrame() {
    const sums = this.sums.map((sum) => this.tree.sumByFrame(sum));
    if (!this.profile.isPruned || !this.hasExactTotals) return sums;
    for (const sum of sums) sum.total.fill(0);
    this.profile.eachTotal((event, thread, frame, period, samples) => {
      if (event !== this.event || !this.threads.takes(thread)) return;
      const at = this.profile.isComparison ? thread.recording * AMOUNTS_PER_SIDE : 0;
      sums[at + PERIOD].total[frame] += period;
      sums[at + SAMPLES].total[frame] += samples;
    });
    return sums;
  }

  // The share of the samples that have a match anywhere in their stack.
  shareMatching(matches, side) {
    const periods = sideOf(this.sums, side).period;
    let period = this.tree.sumMatching(periods, matches),
      isExact = true;
    if (this.profile.isPruned) {
      const totals = sideOf(this.byFrame, side).period.total.filter(
        (total, id) => total && matches[id],
      );
      period = Math.max(period, d3.max(totals) ?? 0);
      isExact = this.hasExactTotals && totals.length < 2;
    }
    return { share: ratio(period, periods.total[0]), isExact };
  }
}
