// The samples over time, or for the heap's events the bytes that were live.
// A drag chooses a range of slots, and a click clears it.

class Timeline {
  constructor(profile, onRange) {
    this.profile = profile;
    this.hint = "";
    this.container = byId("bars");
    this.bars = Array.from({ length: profile.slotCount }, () => element("div", ""));
    this.container.replaceChildren(...this.bars);
    byId("duration").textContent = timeText(profile.slotCount * profile.slotNanoseconds);

    let start = null;
    const rangeTo = (event) => {
      const CLICK_PIXELS = 3;
      if (Math.abs(event.clientX - start.clientX) < CLICK_PIXELS) return null;
      return d3.extent([this.slotAt(start), this.slotAt(event)]);
    };
    this.container.addEventListener("pointerdown", (event) => (start = event));
    addEventListener("pointermove", (event) => start && this.showRange(rangeTo(event)));
    addEventListener("pointerup", (event) => {
      if (start) onRange(rangeTo(event));
      start = null;
    });
  }

  slotAt({ clientX }) {
    const { left, width } = this.container.getBoundingClientRect();
    const slot = Math.floor(((clientX - left) / width) * this.bars.length);
    return Math.min(Math.max(slot, 0), this.bars.length - 1);
  }

  showRange(range) {
    const timeOf = (slot) => timeText(slot * this.profile.slotNanoseconds);
    this.bars.forEach((bar, slot) => (bar.className = isInRange(slot, range) ? "" : "outside"));
    byId("range").textContent =
      range ? `${timeOf(range[0])} to ${timeOf(range[1] + 1)}` : this.hint;
  }

  draw(event, contexts, range) {
    const periods = new Float64Array(this.bars.length);
    const showsLive = event.isBytes && this.profile.liveBytes.length > 0;
    if (showsLive) periods.set(this.profile.liveBytes.slice(0, periods.length));
    else for (const { slot, period } of contexts) periods[slot] += period;
    const most = d3.max(periods);
    this.hint = showsLive ? `Live heap, at most ${sizeText(most)}` : "Drag to choose a range";
    this.bars.forEach((bar, slot) => {
      bar.style.height = periods[slot] ? `max(1px, ${percentText(periods[slot] / most)})` : "0";
    });
    this.showRange(range);
  }
}

const isInRange = (slot, range) => !range || (slot >= range[0] && slot <= range[1]);
