/* Burns CPU time in functions that are inlined into each other. Tests find the marked lines. */
#include <time.h>

#define INLINE static inline __attribute__((always_inline))

volatile unsigned long sink;

INLINE void innermost(int count)
{
    /* clang-format off */
    for (int i = 0; i < count; i++) sink += i; /* HOT */
    /* clang-format on */
}

INLINE void middle(int count)
{
    innermost(count); /* CALLS_INNERMOST */
    sink = 0;
}

__attribute__((noinline)) void worker(int count)
{
    middle(count); /* CALLS_MIDDLE */
    sink = clock();
}

INLINE void driver(int count)
{
    worker(count); /* CALLS_WORKER */
}

int main(int argc, char **argv)
{
    do
        driver(argc * 200000); /* CALLS_DRIVER */
    while (clock() < CLOCKS_PER_SEC / 10);
    return !argv;
}
