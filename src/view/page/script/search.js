// Names are full of brackets and operators. So a search is plain text if any name holds it, and
// only otherwise a regular expression. Lower case matches either case.

function patternFor(search) {
  const looksLikeName = /^\[[^\]]*\]?$|\(\)|^\||\|$|\|\||operator\W/.test(search);
  const ignoresCase = !/\p{Lu}/u.test(search.replace(/\\./g, ""));
  try {
    return looksLikeName ? null : new RegExp(search, ignoresCase ? "i" : "");
  } catch {
    return null;
  }
}

// Returns a 1 for each frame that matches.
function findMatches(frames, search) {
  const mark = (isMatch) => new Uint8Array(frames.map(({ name }) => Number(isMatch(name))));
  const ignoresCase = search === search.toLowerCase();
  const asText = mark((name) => (ignoresCase ? name.toLowerCase() : name).includes(search));
  const pattern = asText.includes(1) ? null : patternFor(search);
  return pattern ? mark((name) => pattern.test(name)) : asText;
}
