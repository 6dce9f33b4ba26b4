// `burn` is called from inlined code, which half of the time waits to be deoptimised.
function burn(milliseconds, abandons) {
    if (abandons) %DeoptimizeFunction(outer);
    if (!milliseconds) return 0;
    const end = process.cpuUsage().user + 1000 * milliseconds;
    while (process.cpuUsage().user < end) for (let i = 0; i < 1e4; i++);
    return 1;
}
function first(milliseconds, abandons) {
    return burn(milliseconds, abandons) + 1;
}
function second(x) {
    return Math.sqrt(x) > 3 ? String(x).length : x;
}
function middle(milliseconds, abandons) {
    return first(milliseconds, abandons) + second(milliseconds);
}
function outer(milliseconds, abandons) {
    return middle(milliseconds, abandons) + second(20);
}
%NeverOptimizeFunction(burn);
for (const f of [first, second, middle, outer]) %PrepareFunctionForOptimization(f);
for (let i = 0; i < 1000; i++) outer(0, false);
process.execArgv.includes('--maglev') ? %OptimizeMaglevOnNextCall(outer)
                                      : %OptimizeFunctionOnNextCall(outer);
outer(200, false);
outer(200, true);
