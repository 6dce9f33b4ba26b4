// The page's data. An entry is the samples of one node in one context. A context is an event, a
// thread and a slot of time, and a run is all the contexts of one event and thread.

class Profile {
  constructor(description, reader) {
    const { texts, frames, events, lives, sites, compared, slotCount } = description;
    this.description = description;
    this.slotNanoseconds = description.slotNanoseconds;
    this.isPruned = description.isPruned;
    this.hasTotalsByThread = description.hasTotalsByThread;
    this.noiseDeviations = description.noiseDeviations;
    this.isComparison = compared.length > 0;
    this.events = events.map((event) => ({ ...event, isWait: event.isOffCpu || event.isWakeup }));
    this.threads = description.threads.map((thread) => ({
      ...thread,
      samples: 0,
      start: Infinity,
      end: 0,
    }));
    this.frames = frames.map(([name, kind, object, why, inKernel], id) => ({
      id,
      name,
      kind,
      object: texts[object],
      why: texts[why],
      inKernel,
    }));
    const nodeCount = reader.next();
    const callerOf = reader.column(Uint32Array, nodeCount, (node) => node - reader.next());
    const frameOf = reader.column(Uint32Array, nodeCount, () => reader.next());
    this.readContexts(reader);
    this.tree = new Tree(this.frames, callerOf, frameOf, this.readEntries(reader));
    this.slotCount = Math.max(slotCount, (d3.max(this.slotOf) ?? 0) + 1);
    this.totals = reader.column(Float64Array, TOTAL_FIELDS * reader.next(), () => reader.next());
    this.readCodeSamples(reader);
    this.lives = lives.map((life) => {
      const intervals = new Intervals(reader, false);
      return {
        ...life,
        recording: 0,
        intervals,
        start: intervals.starts[0],
        end: intervals.ends.at(-1),
      };
    });
    this.criticalPath = new Intervals(reader, true);
    this.lifeOf = new Map(this.lives.map((life) => [life.index + 1, life]));
    this.siteOf = new Map(sites.map((site) => [site.id, site]));
    this.groupsByKind = {};
  }

  readContexts(reader) {
    const count = reader.next();
    this.slotOf = new Uint32Array(count);
    this.firstEntryOf = new Uint32Array(count + 1);
    this.runs = [];
    for (let context = 0, slot = 0, run = null; context < count; context++) {
      const event = this.events[reader.next()],
        thread = this.threads[reader.next()];
      if (run?.event !== event || run.thread !== thread)
        this.runs.push((run = { event, thread, start: context, end: context, period: 0 }));
      run.end++;
      this.slotOf[context] = slot += reader.signed();
      this.firstEntryOf[context + 1] = this.firstEntryOf[context] + reader.next();
    }
  }

  // Returns the node of each.
  readEntries(reader) {
    const { firstEntryOf } = this;
    const count = firstEntryOf.at(-1);
    let node = 0;
    const nodeOf = reader.column(Uint32Array, count, () => (node += reader.signed()));
    this.samplesOf = reader.column(Float64Array, count, () => reader.next());
    this.periodOf = new Float64Array(count);
    for (const run of this.runs) {
      const { thread } = run;
      thread.start = Math.min(thread.start, this.slotOf[run.start] * this.slotNanoseconds);
      thread.end = Math.max(thread.end, (this.slotOf[run.end - 1] + 1) * this.slotNanoseconds);
      for (let i = firstEntryOf[run.start]; i < firstEntryOf[run.end]; i++) {
        this.periodOf[i] = this.samplesOf[i] * run.event.usualPeriod + reader.signed();
        run.period += this.periodOf[i];
        thread.samples += this.samplesOf[i];
      }
    }
    return nodeOf;
  }

  readCodeSamples(reader) {
    const count = reader.next();
    let context = 0;
    this.codeSamples = {
      contexts: reader.column(Uint32Array, count, () => (context += reader.next())),
      instructions: reader.column(Uint32Array, count, () => reader.next()),
      periods: reader.column(Float64Array, count, () => reader.next()),
    };
  }

  // Visits the exact totals of a pruned tree's frames.
  eachTotal(visit) {
    const { totals, events, threads } = this;
    for (let at = 0; at < totals.length; at += TOTAL_FIELDS)
      visit(
        events[totals[at]],
        threads[totals[at + 1]],
        totals[at + 2],
        totals[at + 3],
        totals[at + 4],
      );
  }

  groups(kind) {
    return (this.groupsByKind[kind] ??= groupThreads(this, kind));
  }

  // Gives the number of slots that an entry covers, from its own on. A wait comes in a piece for
  // each slot, or for every few if it is very long, and one thread's waits do not overlap.
  slotsCovered(event, entry) {
    return event.isOffCpu ? Math.ceil(this.periodOf[entry] / this.slotNanoseconds) || 1 : 1;
  }

  // Gives the period of each slot.
  overTime(runs) {
    const { slotOf, firstEntryOf, periodOf, slotCount } = this;
    const periods = new Float64Array(slotCount);
    for (const { event, start, end } of runs) {
      for (let context = start; context < end; context++) {
        for (let i = firstEntryOf[context]; i < firstEntryOf[context + 1]; i++) {
          const count = this.slotsCovered(event, i);
          const after = Math.min(slotOf[context] + count, slotCount);
          for (let slot = slotOf[context]; slot < after; slot++)
            periods[slot] += periodOf[i] / count;
        }
      }
    }
    return periods;
  }
}

const TOTAL_FIELDS = 5;
