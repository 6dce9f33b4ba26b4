/*
 * A program or a library whose one function is named by -DNAME.
 * As a program: spins in it, or with EXPECT set, expects that pattern in place of its name.
 */
#include "phase.h"

#ifndef NAME
#define NAME spinner
#endif
#define QUOTE(text) #text
#define TEXT_OF(macro) QUOTE(macro)

void NAME(long count);

__attribute__((noinline)) void NAME(long count)
{
    while (count--)
        __asm__ volatile("");
}

int main(void)
{
    const char *expected = getenv("EXPECT");
    await_profiler();
    phase(expected ? expected : TEXT_OF(NAME), NAME);
    return 0;
}
