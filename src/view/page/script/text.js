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

function button(text, onClick, title = "") {
  const made = Object.assign(element("button", "", text), { title });
  made.addEventListener("click", onClick);
  return made;
}

const joined = (...parts) => parts.filter(Boolean).join(" · ");
const clamp = (value, least, most) => Math.max(least, Math.min(value, most));
const ratio = (part, whole) => (whole ? part / whole : 0);
const percentText = (share) => `${(100 * share).toFixed(2)}%`;
const changeText = (change) => (change > 0 ? "+" : "") + percentText(change);
const countText = (count) => count.toLocaleString("en-US");
const counted = (count, noun) => `${countText(count)} ${noun}${count === 1 ? "" : "s"}`;
const secondsText = (nanoseconds) => `${Number((nanoseconds / 1e9).toFixed(3))} s`;

function timeText(nanoseconds) {
  const units = [
    { size: 1e9, unit: "s" },
    { size: 1e6, unit: "ms" },
    { size: 1e3, unit: "µs" },
  ];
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
  return event.isTime ? timeText(period) : counted(period, "event");
}

// A wait is counted where it begins, so a range may hold time and no wait.
const amountText = (event, { period, samples }) =>
  joined(
    (samples || !period) && counted(samples, event.isWait ? "wait" : "sample"),
    periodText(event, period),
  );

function hideTooltip() {
  byId("tooltip").hidden = true;
}

function showTooltip({ clientX, clientY }, name, ...lines) {
  const GAP = 14;
  const tooltip = byId("tooltip");
  tooltip.hidden = false;
  tooltip.replaceChildren(
    element("div", "name", name),
    ...lines
      .filter(Boolean)
      .map((line) => (typeof line === "string" ? element("div", "", line) : line)),
  );
  const { offsetWidth, offsetHeight } = tooltip;
  const fitsBelow = clientY + GAP + offsetHeight < innerHeight;
  const top = fitsBelow ? clientY + GAP : clientY - GAP - offsetHeight;
  tooltip.style.left = `${clamp(clientX + GAP, 0, innerWidth - offsetWidth - GAP)}px`;
  tooltip.style.top = `${Math.max(top, 0)}px`;
}

// Calls the action for a key, if there is one and no shortcut of the browser's is meant.
function onKeys(target, actions) {
  target.addEventListener("keydown", (event) => {
    if (!Object.hasOwn(actions, event.key) || event.ctrlKey || event.metaKey || event.altKey)
      return;
    event.preventDefault();
    event.stopPropagation();
    actions[event.key](event);
  });
}
