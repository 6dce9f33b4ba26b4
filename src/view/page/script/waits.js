// Where the chosen threads were blocked in the chosen range, the critical path, and the stalls.

const lifeText = ({ comm, tid }) => `${comm} ${tid}`;
const causeText = ({ cause, object }) => [cause, object].filter(Boolean).join(" ");
const siteText = (site) => causeText(site) + (site.frame ? ` in ${site.frame}` : "");

function stackColumn(title, placeOf) {
  return {
    ...textColumn(title, (row) => placeOf(row).frame ?? ""),
    cell: (row) =>
      Object.assign(element("td", "", placeOf(row).frame ?? ""), {
        title: placeOf(row).stack.join("\n"),
      }),
  };
}

class WaitsPanel {
  static title = "Waits";
  static suits = (profile) => profile.lives.length > 0;

  constructor(page) {
    this.page = page;
    this.table = new Table(
      [
        shareColumn(
          "Blocked",
          (row) => row.share,
          (row) => timeText(row.time),
        ),
        numberColumn("Waits", (row) => row.count),
        numberColumn("Longest", (row) => row.longest, timeText),
        textColumn("Cause", (row) => causeText(row.site), "object"),
        stackColumn("Where", (row) => row.site),
        textColumn("Mostly woken by", (row) => row.waker, "object"),
      ],
      { onChoose: (row) => this.showSite(row.site), whenEmpty: "No thread was blocked here." },
    );
    this.element = this.table.element;
  }

  showSite(site) {
    const { events, frames } = this.page.profile;
    this.page.change({
      event: events.find((event) => event.isOffCpu)?.name ?? this.page.state.event,
    });
    const { total } = this.page.selection.byFrame[PERIOD];
    const frame = d3.greatest(
      frames.filter(({ name }) => name === site.frame),
      ({ id }) => total[id],
    );
    if (frame) this.page.show(frame, true);
  }

  draw(changed) {
    if (!changed.selection) return;
    const { profile, selection } = this.page;
    const bySite = new Map();
    for (const { intervals } of profile.lives.filter((life) => selection.threads.takes(life))) {
      intervals.each(...selection.nanoseconds, (i, start, end) => {
        const site = intervals.states[i] === BLOCKED && profile.siteOf.get(intervals.sites[i]);
        if (!site) return;
        if (!bySite.has(site))
          bySite.set(site, { site, time: 0, count: 0, longest: 0, wakers: new Map() });
        const row = bySite.get(site),
          waker = profile.lifeOf.get(intervals.others[i])?.comm ?? "";
        row.time += end - start;
        row.count++;
        row.longest = Math.max(row.longest, end - start);
        row.wakers.set(waker, (row.wakers.get(waker) ?? 0) + end - start);
      });
    }
    const whole = d3.sum(bySite.values(), (row) => row.time);
    this.table.draw(
      Array.from(bySite.values(), (row) => ({
        ...row,
        share: ratio(row.time, whole),
        waker: d3.greatest(row.wakers, ([, time]) => time)[0],
      })),
    );
  }
}

class CriticalPathPanel {
  static title = "Critical path";
  static suits = (profile) => profile.lives.length > 1 && profile.criticalPath.count > 0;

  constructor(page) {
    this.page = page;
    this.table = new Table(
      [
        shareColumn(
          "On the path",
          (row) => row.share,
          (row) => timeText(d3.sum(row.times)),
        ),
        ...["Running", "Runnable", "Blocked"].map((title, state) =>
          numberColumn(title, (row) => row.times[state], timeText),
        ),
        textColumn("Thread", (row) => lifeText(row.life)),
      ],
      {
        onChoose: (row) => page.change({ threads: THREAD_KEYS.thread(row.life) }),
        whenEmpty: "The path does not pass through here.",
      },
    );
    this.element = this.table.element;
  }

  draw(changed) {
    if (!changed.selection) return;
    const {
      profile: { criticalPath, lifeOf },
      selection,
    } = this.page;
    const byLife = new Map();
    let whole = 0;
    criticalPath.each(...selection.nanoseconds, (i, start, end) => {
      const life = lifeOf.get(criticalPath.others[i]);
      whole += end - start;
      if (!life || !selection.threads.takes(life)) return;
      if (!byLife.has(life)) byLife.set(life, [0, 0, 0]);
      byLife.get(life)[criticalPath.states[i]] += end - start;
    });
    this.table.draw(
      Array.from(byLife, ([life, times]) => ({ life, times, share: ratio(d3.sum(times), whole) })),
    );
  }
}

class StallsPanel {
  static title = "Stalls";
  static suits = (profile) => profile.description.stalls.length > 0;

  constructor(page) {
    const { profile } = page;
    this.page = page;
    this.stalls = profile.description.stalls.map((stall) => ({
      ...stall,
      life: profile.lifeOf.get(stall.life + 1),
    }));
    const show = ({ life, start, end }) =>
      page.change({
        threads: THREAD_KEYS.thread(life),
        range: rangeText(profile, [
          Math.floor(start / profile.slotNanoseconds),
          Math.ceil(end / profile.slotNanoseconds),
        ]),
      });
    this.table = new Table(
      [
        numberColumn("Length", (stall) => stall.end - stall.start, timeText),
        numberColumn("Start", (stall) => stall.start, secondsText),
        textColumn("Event loop", (stall) => lifeText(stall.life), "object"),
        stackColumn("Mostly in", (stall) => stall),
      ],
      { onChoose: show, whenEmpty: "None of the longest stalls is here." },
    );
    this.element = this.table.element;
  }

  draw(changed) {
    const {
      threads,
      nanoseconds: [from, until],
    } = this.page.selection;
    if (changed.selection)
      this.table.draw(
        this.stalls.filter(
          ({ life, start, end }) => threads.takes(life) && start < until && end > from,
        ),
      );
  }
}
