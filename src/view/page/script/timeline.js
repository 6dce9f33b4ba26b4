// The samples over time, or for the heap's events the bytes that were live.

class Timeline {
  constructor(page) {
    const KEY_STEPS = 50;
    const { slotCount } = page.profile;
    this.page = page;
    this.canvas = byId("bars");
    followDrags(this.canvas, {
      rangeAt: (pointer) => {
        const part = pointIn(this.canvas, pointer).x / this.canvas.clientWidth;
        const slot = clamp(Math.floor(part * slotCount), 0, slotCount - 1);
        return [slot, slot + 1];
      },
      preview: (range) => this.draw(range),
      choose: (range) => page.chooseRange(range),
      click: () => page.chooseRange(null),
    });
    const step = Math.ceil(slotCount / KEY_STEPS);
    followArrows(this.canvas, page, () => ({ ArrowLeft: -step, ArrowRight: step }));
  }

  draw(range = this.page.selection.range) {
    const HEIGHT = 34,
      LEAST_BAR_PIXELS = 4;
    const {
      profile: { slotCount, slotNanoseconds, description },
      selection,
    } = this.page;
    const showsLive = selection.event.isBytes && description.liveBytes.length > 0;
    const values = showsLive ? description.liveBytes : this.page.periodsBySlot;
    const width = Math.max(byId("overview").clientWidth, 1);
    const step = Math.ceil((slotCount * LEAST_BAR_PIXELS) / width);
    const bars = d3
      .range(0, slotCount, step)
      .map((slot) => (showsLive ? d3.max : d3.mean)(values.slice(slot, slot + step)) ?? 0);
    const most = d3.max(bars),
      x = d3.scaleLinear([0, slotCount], [0, width]);
    const pen = startPainting(this.canvas, width, HEIGHT);
    pen.fillStyle = colour("user");
    bars.forEach((value, i) => {
      const left = Math.round(x(i * step)),
        height = value && Math.max((HEIGHT * value) / most, 1);
      pen.fillRect(left, HEIGHT - height, Math.round(x((i + 1) * step)) - left - 1, height);
    });
    if (range) {
      const [left, right] = range.map(x);
      Object.assign(pen, {
        fillStyle: colour("panel"),
        strokeStyle: colour("accent"),
        globalAlpha: 0.7,
      });
      pen.fillRect(0, 0, left, HEIGHT);
      pen.fillRect(right, 0, width, HEIGHT);
      pen.globalAlpha = 1;
      pen.strokeRect(left + 0.5, 0.5, Math.max(right - left - 1, 1), HEIGHT - 1);
    }
    drawAxis(byId("axis"), 0, slotCount * slotNanoseconds);
    const [start, end] = range?.map((slot) => slot * slotNanoseconds) ?? [];
    byId("range").textContent =
      joined(
        range && `${secondsText(start)} to ${secondsText(end)} (${timeText(end - start)})`,
        showsLive && `Live heap, at most ${sizeText(d3.max(values))}`,
      ) || "Drag to choose a range";
  }
}
