/* report_work [MILLISECONDS]: two threads with known stacks; with no argument, until killed. */
#define _GNU_SOURCE
#include <pthread.h>
#include <stdlib.h>
#include <time.h>

enum { STEPS = 400000 };

static volatile unsigned sink;
static long limit_ms;

static inline __attribute__((always_inline)) void folded_in(void)
{
    for (unsigned i = 0; i < STEPS; i++)
        sink += i; /* the hot line */
}

__attribute__((noinline)) static void leaf(void)
{
    folded_in();
}

__attribute__((noinline)) static void descend(int depth)
{
    volatile char ballast[256] = {0};
    if (depth)
        descend(depth - 1);
    else
        leaf();
    sink += ballast[0];
}

static void *work(void *name)
{
    pthread_setname_np(pthread_self(), name);
    while (!limit_ms || clock() / (CLOCKS_PER_SEC / 1000) < limit_ms)
        descend(8);
    return NULL;
}

int main(int argc, char **argv)
{
    limit_ms = argc > 1 ? strtol(argv[1], NULL, 10) : 0;
    pthread_t other;
    if (pthread_create(&other, NULL, work, "second"))
        return 1;
    work("first");
    return pthread_join(other, NULL);
}
