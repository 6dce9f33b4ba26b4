// Threads, the ways to choose them, and their states over time.

const RUNNING = 0,
  RUNNABLE = 1,
  BLOCKED = 2;
const STATE_NAMES = ["running", "runnable", "blocked"];

// Each gives the key by which a thread is chosen together with others.
const THREAD_KEYS = {
  command: ({ comm }) => `command:${comm}`,
  process: ({ recording, pid }) => `process:${pid}${recording ? `@${recording}` : ""}`,
  thread: ({ recording, tid }) => `thread:${tid}${recording ? `@${recording}` : ""}`,
};

class ThreadChoice {
  constructor(key) {
    this.key = key;
    this.keyOf = THREAD_KEYS[key.split(":")[0]];
  }

  takes(thread) {
    return !this.key || this.keyOf(thread) === this.key;
  }
}

// Groups the threads that have samples, and the lives of those that have states, by one of the
// keys. A group is named after its first thread, and they come in order of appearance.
function groupThreads(profile, kind) {
  const groups = d3.group([...profile.lives, ...profile.threads], THREAD_KEYS[kind]);
  const described = Array.from(groups, ([key, members]) => {
    const leader = members.find(({ pid, tid }) => pid === tid) ?? members[0];
    const namesakes = members.filter(({ tid }) => tid === leader.tid);
    const { comm, pid, tid } =
      namesakes.find((each) => each.intervals) ?? d3.greatest(namesakes, (each) => each.samples);
    const name = { command: comm, process: `${comm} ${pid}`, thread: `${comm} ${pid}/${tid}` }[
      kind
    ];
    return {
      key,
      name,
      lives: members.filter((each) => each.intervals),
      threads: members.filter((each) => !each.intervals),
      start: d3.min(members, (each) => each.start),
      end: d3.max(members, (each) => each.end),
    };
  });
  return d3.sort(described, (group) => group.start);
}

// Stretches of time in order, each with a state. Those of a thread have a site and a waker when it
// is blocked, and those of the critical path have a thread. Both are a life's index plus 1.
class Intervals {
  constructor(reader, isPath) {
    const count = (this.count = reader.next());
    this.starts = new Float64Array(count);
    this.ends = new Float64Array(count);
    this.states = new Uint8Array(count);
    this.sites = new Uint32Array(count);
    this.others = new Uint32Array(count);
    for (let i = 0, end = 0; i < count; i++) {
      this.starts[i] = end + reader.signed();
      this.ends[i] = end = this.starts[i] + reader.next();
      this.states[i] = reader.next();
      if (isPath) {
        this.others[i] = reader.next() + 1;
      } else if (this.states[i] === BLOCKED) {
        this.sites[i] = reader.next();
        this.others[i] = reader.next();
      }
    }
  }

  // Calls `visit(index, start, end)` for the part of each interval that lies between two times.
  each(from, until, visit) {
    const { starts, ends, count } = this;
    for (let i = d3.bisectRight(ends, from); i < count && starts[i] < until; i++)
      visit(i, Math.max(starts[i], from), Math.min(ends[i], until));
  }
}
