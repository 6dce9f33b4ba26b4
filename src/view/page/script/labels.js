// Fits a name into a frame. What tells C++, Rust and Java names apart is at their end.

const LABEL_FONT = "12px system-ui, sans-serif";
const labelPen = Object.assign(document.createElement("canvas").getContext("2d"), {
  font: LABEL_FONT,
});

// Turns "f<int>(char)" into "f<…>(…)". The brackets of operators are left alone.
function withoutArguments(name) {
  let short = "",
    depth = 0;
  for (const [part] of name.matchAll(/operator(?:\(\)|[-<>=]+)|->|[<(][>)]|[^]/g)) {
    if (depth && (part === ">" || part === ")")) depth--;
    if (!depth) short += part;
    if ((part === "<" || part === "(") && !depth++) short += "…";
  }
  return depth ? name : short;
}

// Yields ever shorter forms of a frame's name.
function* shortenings({ name, kind }) {
  yield name;
  const isDotted = kind === "generated" && /^[\w$]+([./][\w$<>]+)+(\(|$)/.test(name);
  if (!isDotted && !name.includes("::")) return;
  const short = withoutArguments(name);
  yield short;
  for (const match of short.matchAll(isDotted ? /[./]/g : /::/g))
    yield `…${short.slice(match.index + match[0].length)}`;
}

function fitLabel(frame, pixels) {
  let label = "";
  for (label of shortenings(frame)) if (labelPen.measureText(label).width <= pixels) return label;
  return label.replace(/^…/, ""); // The browser cuts its end.
}
