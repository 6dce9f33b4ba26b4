/* Spends 150 ms of CPU time in main > outer > middle (inlined) > inner, and touches `table`. */
#include <time.h>

enum { SPINS = 2000000, TABLE_SIZE = 1 << 20, PAGE = 4096 };

volatile char table[TABLE_SIZE] = {1};

__attribute__((noinline)) void inner(void)
{
    for (volatile int spin = 0; spin < SPINS; spin++) /* the hot line */
        continue;
}

static inline __attribute__((always_inline)) void middle(void)
{
    inner(); /* the inlined call */
    table[0] = 2;
}

__attribute__((noinline)) void outer(void)
{
    while (clock() < CLOCKS_PER_SEC * 15 / 100)
        middle();
}

int main(void)
{
    for (int i = 0; i < TABLE_SIZE; i += PAGE)
        table[i] = 1;
    outer();
    return table[1];
}
