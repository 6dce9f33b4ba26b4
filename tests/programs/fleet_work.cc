// fleet_work MILLISECONDS: spends that much CPU time in stacks of many shapes, with inlined code.
#include <cstdint>
#include <cstdlib>
#include <ctime>

static volatile uint64_t sink;

static inline __attribute__((always_inline)) uint64_t mix(uint64_t x)
{
    return (x ^ x >> 29) * 6364136223846793005U + 1;
}

namespace app
{
__attribute__((noinline)) uint64_t spin(uint64_t x)
{
    for (int i = 0; i < 20000; i++)
        x = mix(x);
    return x;
}

// One callee is taken seven times in eight, so a few stacks are hot and there is a long tail.
template <int Depth, int Side> __attribute__((noinline)) uint64_t stage(uint64_t x)
{
    if constexpr (Depth == 0)
        x = spin(x);
    else
        x = x >> 61 ? stage<Depth - 1, 0>(mix(x)) : stage<Depth - 1, 1>(mix(x));
    sink = Side;
    return x;
}
} // namespace app

int main(int argc, char **argv)
{
    long milliseconds = argc > 1 ? strtol(argv[1], nullptr, 10) : 0;
    for (uint64_t x = 1; clock() < milliseconds * (CLOCKS_PER_SEC / 1000);)
        x = app::stage<16, 0>(x);
}
