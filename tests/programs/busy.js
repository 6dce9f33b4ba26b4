function fib(n) {
    return n < 2 ? n : fib(n - 1) + fib(n - 2);
}

const start = process.cpuUsage();
while (process.cpuUsage(start).user < 400000)
    fib(27);
