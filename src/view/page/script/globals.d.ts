// What the page has besides its own scripts, for `tools/lint`.
declare const d3: any;
declare const flamegraph: any;
declare var DecompressionStream: any;
