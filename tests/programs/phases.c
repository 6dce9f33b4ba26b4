/*
 * phases WORD...: runs the named phases in turn. "first", "second" and "third" each burn 0.2 s of
 * CPU time in a function of that name. "wait" prints a line and waits for one. "mark" calls mark().
 */
#include <stdio.h>
#include <string.h>
#include <time.h>

static volatile unsigned long sink;

static inline __attribute__((always_inline)) void burn(void)
{
    for (clock_t end = clock() + CLOCKS_PER_SEC / 5; clock() < end;)
        for (int i = 0; i < 500000; i++)
            sink++;
}

#define PHASE(name)                                                                                \
    __attribute__((noipa)) void name(void)                                                         \
    {                                                                                              \
        burn();                                                                                    \
    }
PHASE(first)
PHASE(second)
PHASE(third)

__attribute__((noipa)) void mark(void)
{
    sink++;
}

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        if (!strcmp(argv[i], "wait") && (puts("waiting") < 0 || fflush(stdout) || getchar() < 0))
            return 1;
        if (!strcmp(argv[i], "first"))
            first();
        else if (!strcmp(argv[i], "second"))
            second();
        else if (!strcmp(argv[i], "third"))
            third();
        else if (!strcmp(argv[i], "mark"))
            mark();
    }
    return 0;
}
