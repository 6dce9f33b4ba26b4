// Making elements and formatting numbers. Names are only ever set as text, never as markup.

const byId = (id) => document.getElementById(id);

function element(tag, className, ...contents) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...contents);
  return made;
}

function swatch(colour) {
  const made = element("span", "swatch");
  made.style.background = `var(--${colour})`;
  return made;
}

const ratio = (part, whole) => (whole ? part / whole : 0);
const percentText = (share) => `${(100 * share).toFixed(2)}%`;
const changeText = (change) => (change > 0 ? "+" : "") + percentText(change);
const countText = (count) => count.toLocaleString("en-US");
const samplesText = (count) => `${countText(count)} sample${count === 1 ? "" : "s"}`;

function timeText(nanoseconds) {
  const [size, unit] = [[1e9, "s"], [1e6, "ms"]].find(([least]) => nanoseconds >= least)
    ?? [1e3, "µs"];
  return nanoseconds ? `${Number((nanoseconds / size).toPrecision(4))} ${unit}` : "0 s";
}

const periodText = (event, period) =>
  event.isTime ? timeText(period) : `${countText(period)} events`;
