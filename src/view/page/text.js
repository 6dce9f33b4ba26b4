// Making elements and formatting numbers. Names are only ever set as text, never as markup.

/** @type {(id: string) => any} */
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
  const units = [{ size: 1e9, unit: "s" }, { size: 1e6, unit: "ms" }, { size: 1e3, unit: "µs" }];
  const { size, unit } = units.find((each) => nanoseconds >= each.size) ?? units.at(-1);
  return nanoseconds ? `${Number((nanoseconds / size).toPrecision(4))} ${unit}` : "0 s";
}

function sizeText(bytes) {
  const units = ["B", "KiB", "MiB", "GiB", "TiB"];
  const power = Math.min(Math.floor(Math.log2(Math.max(bytes, 1)) / 10), units.length - 1);
  return `${Number((bytes / 1024 ** power).toPrecision(4))} ${units[power]}`;
}

function periodText(event, period) {
  if (event.isBytes) return sizeText(period);
  return event.isTime ? timeText(period) : `${countText(period)} events`;
}
