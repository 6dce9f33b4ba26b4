// Keeps the view in the address, so that it can be reloaded and shared, and Back undoes a step.
// The state is a set of texts. Each is empty by default.

const ZOOM_KEYS = ["zoom", "invertedZoom", "callersZoom", "calleesZoom"];
const STATE_KEYS = [
  "event",
  "threads",
  "range",
  "side",
  "view",
  "hide",
  "fold",
  "function",
  "search",
  "strip",
  "tab",
  ...ZOOM_KEYS,
];

function readAddress() {
  const given = new URLSearchParams(location.hash.slice(1));
  return Object.fromEntries(STATE_KEYS.map((key) => [key, given.get(key) ?? ""]));
}

function writeAddress(state, replaces) {
  const hash = `#${new URLSearchParams(Object.entries(state).filter(([, value]) => value))}`;
  // Browsers refuse changes that come too quickly, and the view must follow all the same.
  try {
    history[replaces ? "replaceState" : "pushState"](null, "", hash);
  } catch (error) {
    if (error.name !== "SecurityError") throw error;
  }
}

// Frames are named by a hash, which still holds when the page is written anew.
class FrameKeys {
  constructor(frames) {
    this.frames = frames;
    this.frameOfHash = null;
  }

  index() {
    if (this.frameOfHash) return;
    this.frameOfHash = new Map();
    this.hashes = this.frames.map((frame) => {
      let hash = 0;
      for (const text of [frame.name, frame.object, frame.kind])
        for (let i = 0; i < text.length; i++)
          hash = Math.imul(hash ^ text.charCodeAt(i), 0x1000193);
      for (hash >>>= 2; this.frameOfHash.has(hash);) hash++;
      this.frameOfHash.set(hash, frame);
      return hash;
    });
  }

  keyOf(frame) {
    this.index();
    return this.hashes[frame.id].toString(36);
  }

  frameOf(key) {
    if (key) this.index();
    return key ? this.frameOfHash.get(parseInt(key, 36)) : undefined;
  }

  // A zoom is a path of frames, and perhaps a `spread`: some of the last one's children, by rank.
  zoomText({ path, spread = null }) {
    return (
      path.map((frame) => this.keyOf(frame)).join(".") + (spread ? `_${spread.join("_")}` : "")
    );
  }

  zoomOf(text) {
    const [path, ...spread] = text.split("_");
    return {
      path: path
        .split(".")
        .map((key) => this.frameOf(key))
        .filter(Boolean),
      spread: spread.length === 2 ? spread.map(Number) : null,
    };
  }
}

const rangeText = (profile, range) =>
  range?.map((slot) => (slot * profile.slotNanoseconds) / 1e9).join("-") ?? "";

function rangeOf({ slotNanoseconds, slotCount }, text) {
  const [start, end] = text
    .split("-")
    .map((seconds) => clamp(Math.round((Number(seconds) * 1e9) / slotNanoseconds), 0, slotCount));
  return start < end ? [start, end] : null;
}
