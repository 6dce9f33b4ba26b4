/* A little of all that linkers lay out differently: a static function, library calls, an ifunc. */
#include <stdio.h>
#include <stdlib.h>

#ifndef HIDDEN
#define HIDDEN hidden_work
#endif

static __attribute__((noinline)) int HIDDEN(int count)
{
    return puts(getenv("HOME")) + count;
}

__attribute__((noinline)) int exported_work(int count)
{
    return HIDDEN(count) + rand();
}

static int (*choose(void))(int)
{
    return exported_work;
}

static int chosen_work(int count) __attribute__((ifunc("choose")));

int main(int argc, char **argv)
{
    return chosen_work(argc) + atoi(argv[0]);
}
