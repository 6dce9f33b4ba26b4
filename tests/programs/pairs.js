// outer_N calls only inner_N. Arguments: CPU seconds, and the turns of the inner loop.
function inner_0(x, turns) {
    for (let i = 0; i < turns; i++) x = Math.imul(x, 31) + i | 0;
    return x;
}
function inner_1(x, turns) {
    for (let i = 0; i < turns; i++) x = Math.imul(x, 37) ^ i;
    return x;
}
function outer_0(x, turns) {
    return inner_0(x, turns) + 1;
}
function outer_1(x, turns) {
    return inner_1(x, turns) + 2;
}
function round(x, turns) {
    for (let i = 0; i < 1e6; i += turns) x = outer_0(x, turns) + outer_1(x, turns) | 0;
    return x;
}
function größe_数(seconds, turns) {
    round(1, turns);
    require('fs').writeSync(1, 'warm\n');
    while (process.cpuUsage().user < seconds * 1e6) {
        round(1, turns);
        globalThis.gc?.();
    }
}
größe_数(Number(process.argv[2]), Number(process.argv[3] ?? 1e4));
