// What the timeline, the heat map and the lanes share: drawing, and choosing a range of slots.

const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);

// Clears a canvas, and returns a pen that draws in CSS pixels.
function startPainting(canvas, width, height) {
  const MOST_PIXELS = 32000;
  const scale = Math.min(devicePixelRatio, MOST_PIXELS / width);
  Object.assign(canvas, { width: width * scale, height: height * scale });
  Object.assign(canvas.style, { width: `${width}px`, height: `${height}px` });
  const pen = canvas.getContext("2d");
  pen.scale(scale, scale);
  return pen;
}

function pointIn(target, { clientX, clientY }) {
  const { left, top } = target.getBoundingClientRect();
  return { x: clientX - left, y: clientY - top };
}

// Fills `axis` with round times for the nanoseconds from `start` to `end`.
function drawAxis(axis, start, end, leastStep = 1e6) {
  const PIXELS_PER_TICK = 110,
    LAST_PLACE = 0.96;
  const scale = d3.scaleLinear([start, end], [0, 1]);
  const ticks = scale.ticks(
    Math.min(axis.clientWidth / PIXELS_PER_TICK, (end - start) / leastStep),
  );
  axis.replaceChildren(
    ...ticks
      .filter((time) => scale(time) < LAST_PLACE)
      .map((time) => {
        const tick = element("span", "", secondsText(time));
        tick.style.left = percentText(scale(time));
        return tick;
      }),
  );
}

// `rangeAt` gives the slots under a pointer. `preview` is called during a drag, and `choose` after
// it. `click` is called in place of both if the pointer did not move.
function followDrags(target, { rangeAt, preview, choose, click }) {
  const CLICK_PIXELS = 3;
  let start = null;
  const rangeTo = (event) => {
    const distance = Math.hypot(event.clientX - start.clientX, event.clientY - start.clientY);
    return distance < CLICK_PIXELS ? null : d3.extent([...rangeAt(start), ...rangeAt(event)]);
  };
  target.addEventListener("pointerdown", (event) => (start = event.button ? null : event));
  target.addEventListener("pointerleave", hideTooltip);
  addEventListener("pointermove", (event) => start && rangeTo(event) && preview(rangeTo(event)));
  addEventListener("pointerup", (event) => {
    if (!start) return;
    const range = rangeTo(event);
    start = null;
    if (range) choose(range);
    else click(event);
  });
}

// An arrow key moves the range by its number of slots in `steps()`, or with Shift moves its end.
function followArrows(target, page, steps) {
  const move = ({ key, shiftKey }) => {
    const { range } = page.selection,
      { slotCount } = page.profile;
    const step = steps()[key];
    if (!range) return page.chooseRange([0, Math.min(...Object.values(steps()).map(Math.abs))]);
    const [start, end] = range;
    if (shiftKey) return page.chooseRange([start, clamp(end + step, start + 1, slotCount)]);
    const shift = clamp(step, -start, slotCount - end);
    return page.chooseRange([start + shift, end + shift]);
  };
  onKeys(target, {
    ...Object.fromEntries(Object.keys(steps()).map((key) => [key, move])),
    Escape: () => page.chooseRange(null),
  });
}
