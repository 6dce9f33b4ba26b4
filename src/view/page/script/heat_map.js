// A column for each second, read from top to bottom. A short stall or burst, which the timeline
// averages away, is a few cells of another shade.

const HEAT_ROWS = 50,
  HEAT_CELL_HEIGHT = 2.5,
  HEAT_CELL_NANOSECONDS = 20e6;

class HeatMap {
  constructor(page) {
    const { slotNanoseconds, slotCount } = page.profile;
    this.page = page;
    this.canvas = byId("heat");
    this.cellSlots = Math.max(Math.round(HEAT_CELL_NANOSECONDS / slotNanoseconds), 1);
    this.cellCount = Math.ceil(slotCount / this.cellSlots);
    this.columns = Math.ceil(this.cellCount / HEAT_ROWS);
    followDrags(this.canvas, {
      rangeAt: (pointer) => this.slotsAt(pointer),
      preview: (range) => this.draw(range),
      choose: (range) => page.chooseRange(range),
      click: (pointer) => page.chooseRange(page.selection.range ? null : this.slotsAt(pointer)),
    });
    const cell = this.cellSlots,
      column = cell * HEAT_ROWS;
    followArrows(this.canvas, page, () => ({
      ArrowUp: -cell,
      ArrowDown: cell,
      ArrowLeft: -column,
      ArrowRight: column,
    }));
    this.canvas.addEventListener("mousemove", (pointer) => {
      const slots = this.slotsAt(pointer);
      showTooltip(
        pointer,
        slots.map((slot) => secondsText(slot * slotNanoseconds)).join(" to "),
        periodText(page.selection.event, this.periodIn(slots)),
      );
    });
  }

  slotsOf(cell) {
    return [
      cell * this.cellSlots,
      Math.min((cell + 1) * this.cellSlots, this.page.profile.slotCount),
    ];
  }

  slotsAt(pointer) {
    const { x, y } = pointIn(this.canvas, pointer);
    const row = clamp(Math.floor(y / HEAT_CELL_HEIGHT), 0, HEAT_ROWS - 1);
    const column = Math.floor((x / this.canvas.clientWidth) * this.columns);
    return this.slotsOf(clamp(column * HEAT_ROWS + row, 0, this.cellCount - 1));
  }

  periodIn(slots) {
    const [start, end] = slots;
    let period = 0;
    for (let slot = start; slot < end; slot++) period += this.page.periodsBySlot[slot];
    return period;
  }

  draw(range = this.page.selection.range) {
    const LEAST_COLUMN_PIXELS = 4,
      LEAST_SHADE = 0.12;
    const scroller = byId("heat-scroller");
    const width = Math.max(scroller.clientWidth, this.columns * LEAST_COLUMN_PIXELS);
    const pen = startPainting(this.canvas, width, HEAT_ROWS * HEAT_CELL_HEIGHT);
    const periods = Float64Array.from({ length: this.cellCount }, (_, cell) =>
      this.periodIn(this.slotsOf(cell)),
    );
    const most = d3.max(periods),
      [inside, outside] = [colour("accent"), colour("quiet")];
    const left = (column) => Math.round((column * width) / this.columns);
    const top = (row) => Math.round(row * HEAT_CELL_HEIGHT);
    periods.forEach((period, cell) => {
      const [start, end] = this.slotsOf(cell);
      const isInside = !range || (end > range[0] && start < range[1]);
      if (!period && !(range && isInside)) return;
      const column = Math.floor(cell / HEAT_ROWS),
        row = cell % HEAT_ROWS;
      pen.fillStyle = isInside ? inside : outside;
      pen.globalAlpha =
        (LEAST_SHADE + (1 - LEAST_SHADE) * ratio(period, most)) * (isInside ? 1 : 0.5);
      pen.fillRect(
        left(column),
        top(row),
        left(column + 1) - left(column) - 1,
        top(row + 1) - top(row),
      );
    });
    const columnTime = HEAT_ROWS * this.cellSlots * this.page.profile.slotNanoseconds;
    byId("heat-end").textContent = `+${timeText(columnTime)}`;
    byId("heat-axis").style.width = `${width}px`;
    drawAxis(byId("heat-axis"), 0, this.columns * columnTime, columnTime);
  }
}
