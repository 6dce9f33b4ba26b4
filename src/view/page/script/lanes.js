// A lane for each thread or process, over the chosen range. It shows states if the recording has
// context switches, and else samples. Only the lanes that are scrolled into view are drawn.

const LANE_HEIGHT = 18,
  LANE_PADDING = 3,
  MOST_LANES_SHOWN = 7,
  MOST_WAKEUPS = 150;

class Lanes {
  constructor(page) {
    this.page = page;
    this.scroller = byId("lanes");
    this.canvas = byId("lane-canvas");
    this.scroller.addEventListener("scroll", () => this.paint());
    this.canvas.addEventListener("mousemove", (pointer) => this.describe(pointer));
    followDrags(this.canvas, {
      rangeAt: (pointer) => {
        const slot = Math.floor(this.timeAt(pointer) / page.profile.slotNanoseconds);
        return [slot, slot + 1];
      },
      preview: (range) => this.paint(range),
      choose: (range) => page.chooseRange(range),
      click: (pointer) => this.toggle(this.laneAt(pointer)),
    });
    onKeys(this.scroller, {
      ArrowUp: () => this.step(-1),
      ArrowDown: () => this.step(1),
      Escape: () => page.change({ threads: "" }),
    });
  }

  toggle(lane) {
    if (lane) this.page.change({ threads: lane.key === this.page.state.threads ? "" : lane.key });
  }

  step(by) {
    const at = this.lanes.findIndex(({ key }) => key === this.page.state.threads);
    this.page.change({ threads: this.lanes[clamp(at + by, 0, this.lanes.length - 1)]?.key ?? "" });
  }

  timeAt(pointer) {
    const [start, end] = this.x.domain();
    return clamp(this.x.invert(pointIn(this.canvas, pointer).x), start, end - 1);
  }

  laneAt(pointer) {
    return this.lanes[
      Math.floor((pointIn(this.canvas, pointer).y + this.scroller.scrollTop) / LANE_HEIGHT)
    ];
  }

  draw(kind) {
    const { profile, selection, state } = this.page;
    const [from, until] = selection.nanoseconds;
    this.lanes = profile
      .groups(kind)
      .filter(({ key, start, end }) => key === state.threads || (start < until && end > from));
    this.rowOf = new Map(this.lanes.flatMap((lane, row) => lane.lives.map((life) => [life, row])));
    this.runsOf = d3.group(
      profile.runs.filter((run) => run.event === selection.event),
      (run) => run.thread,
    );
    this.height = Math.min(profile.groups(kind).length, MOST_LANES_SHOWN) * LANE_HEIGHT;
    this.scroller.style.height = `${this.height}px`;
    byId("lane-names").style.height = `${this.lanes.length * LANE_HEIGHT}px`;
    const top = this.lanes.findIndex(({ key }) => key === state.threads) * LANE_HEIGHT;
    if (top >= 0)
      this.scroller.scrollTop = clamp(
        this.scroller.scrollTop,
        top + LANE_HEIGHT - this.height,
        top,
      );
    const times = (selection.range ?? [0, profile.slotCount]).map(
      (slot) => slot * profile.slotNanoseconds,
    );
    this.width = this.scroller.clientWidth - byId("lane-names").offsetWidth;
    this.x = d3.scaleLinear(times, [0, this.width]);
    byId("lane-axis").style.width = `${this.width}px`;
    drawAxis(byId("lane-axis"), times[0], times[1]);
    this.paint();
  }

  yOf(row) {
    return row * LANE_HEIGHT - this.scroller.scrollTop;
  }

  paint(dragged = null) {
    const { profile, selection } = this.page;
    const first = Math.floor(this.scroller.scrollTop / LANE_HEIGHT);
    const shown = this.lanes.slice(first, first + MOST_LANES_SHOWN + 1);
    const pen = startPainting(this.canvas, this.width, this.height);
    const isTaken = (lane) =>
      [...lane.lives, ...lane.threads].some((each) => selection.threads.takes(each));
    const levels = shown.map((lane) =>
      lane.lives.length ? this.statesOf(lane) : this.samplesOf(lane),
    );
    const most = d3.max(levels, ([level]) => d3.max(level));
    shown.forEach((lane, i) => {
      pen.globalAlpha = isTaken(lane) ? 1 : 0.3;
      this.paintLevels(pen, levels[i], lane.lives.length ? 1 : most, this.yOf(first + i));
    });
    byId("lane-names").replaceChildren(
      ...shown.map((lane, i) => {
        const name = Object.assign(element("div", isTaken(lane) ? "" : "quiet", lane.name), {
          title: lane.name,
        });
        name.classList.toggle("chosen", lane.key === selection.threads.key);
        name.style.top = `${(first + i) * LANE_HEIGHT}px`;
        name.addEventListener("click", () => this.toggle(lane));
        return name;
      }),
    );
    this.paintWakeups(pen, shown.filter(isTaken));
    this.paintCriticalPath(pen);
    if (!dragged) return;
    const [left, right] = dragged.map((slot) => this.x(slot * profile.slotNanoseconds));
    Object.assign(pen, { fillStyle: colour("accent"), globalAlpha: 0.25 });
    pen.fillRect(left, 0, right - left, this.height);
  }

  // Adds `level` to the pixels between two times, in proportion to how much of each they cover.
  cover(pixels, start, end, level) {
    const left = this.x(start),
      right = Math.min(this.x(end), pixels.length);
    for (let x = Math.floor(left); x < right; x++)
      pixels[x] += level * (Math.min(right, x + 1) - Math.max(left, x));
  }

  // For each state, gives the mean number of threads that are in it at each pixel.
  statesOf(lane) {
    const levels = STATE_NAMES.map(() => new Float64Array(this.width));
    for (const { intervals } of lane.lives)
      intervals.each(...this.x.domain(), (i, start, end) =>
        this.cover(levels[intervals.states[i]], start, end, 1),
      );
    return levels;
  }

  samplesOf(lane) {
    const { profile, selection } = this.page;
    const periods = profile.overTime(
      lane.threads.flatMap((thread) => this.runsOf.get(thread) ?? []),
    );
    const pixels = new Float64Array(this.width),
      length = profile.slotNanoseconds;
    const [first, last] = selection.range ?? [0, profile.slotCount];
    for (let slot = first; slot < last; slot++)
      if (periods[slot]) this.cover(pixels, slot * length, (slot + 1) * length, periods[slot]);
    return [pixels];
  }

  // Stacks the levels from the lane's foot, until it is full.
  paintLevels(pen, levels, full, top) {
    const height = LANE_HEIGHT - 2 * LANE_PADDING;
    const used = new Float64Array(this.width);
    levels.forEach((level, state) => {
      pen.fillStyle = colour(STATE_NAMES[state]);
      level.forEach((value, x) => {
        const more = value && Math.min(Math.max((height * value) / full, 1), height - used[x]);
        if (more > 0) pen.fillRect(x, top + LANE_PADDING + height - (used[x] += more), 1, more);
      });
    });
  }

  // Draws a line from the waker, for the wake-ups that ended the longest waits.
  paintWakeups(pen, lanes) {
    const wakeups = [];
    for (const life of lanes.flatMap((lane) => lane.lives)) {
      const { starts, ends, others } = life.intervals,
        to = this.rowOf.get(life);
      life.intervals.each(...this.x.domain(), (i, _, end) => {
        const from = others[i]
          ? (this.rowOf.get(this.page.profile.lifeOf.get(others[i])) ?? to)
          : to;
        if (from !== to && end === ends[i])
          wakeups.push({ from, to, end, length: end - starts[i] });
      });
    }
    Object.assign(pen, {
      strokeStyle: colour("text"),
      fillStyle: colour("text"),
      globalAlpha: 0.45,
    });
    for (const { from, to, end } of wakeups
      .sort((a, b) => b.length - a.length)
      .slice(0, MOST_WAKEUPS)) {
      const x = Math.round(this.x(end)),
        [start, stop] = [from, to].map((row) => this.yOf(row + 0.5));
      pen.fillRect(x, start, 1, stop - start);
      pen.fillRect(x - 1, stop - 1.5, 3, 3);
    }
  }

  paintCriticalPath(pen) {
    const { criticalPath, lifeOf } = this.page.profile;
    const covered = new Map(); // A long path has many segments in each pixel.
    Object.assign(pen, { fillStyle: colour("critical"), globalAlpha: 1 });
    criticalPath.each(...this.x.domain(), (i, start, end) => {
      const row = this.rowOf.get(lifeOf.get(criticalPath.others[i]));
      const left = Math.floor(this.x(start)),
        right = Math.ceil(this.x(end));
      if (row === undefined || covered.get(row) >= right) return;
      covered.set(row, right);
      pen.fillRect(left, this.yOf(row + 1) - LANE_PADDING, right - left, 2);
    });
  }

  describe(pointer) {
    const { profile } = this.page;
    const lane = this.laneAt(pointer),
      time = this.timeAt(pointer),
      lines = [];
    if (!lane) return hideTooltip();
    for (const life of lane.lives) {
      const { starts, ends, states, sites, others } = life.intervals;
      life.intervals.each(time, time + 1, (i) => {
        const site = states[i] === BLOCKED && profile.siteOf.get(sites[i]);
        const waker = profile.lifeOf.get(others[i]);
        let isCritical = false;
        profile.criticalPath.each(
          time,
          time + 1,
          (step) => (isCritical = profile.criticalPath.others[step] === life.index + 1),
        );
        lines.push(
          joined(
            lane.lives.length > 1 && lifeText(life),
            `${STATE_NAMES[states[i]]} for ${timeText(ends[i] - starts[i])}`,
            site && siteText(site),
            waker && `woken by ${lifeText(waker)}`,
            isCritical && "on the critical path",
          ),
        );
      });
    }
    const MOST_LINES = 8;
    return showTooltip(
      pointer,
      lane.name,
      element("div", "quiet", `at ${secondsText(time)}`),
      ...lines.slice(0, MOST_LINES),
      lines.length > MOST_LINES && "…",
    );
  }
}
