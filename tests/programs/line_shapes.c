/*
 * Lines in the shapes that an optimiser copies or scatters. A line that ends in "passes N" runs N
 * times.
 */
#include <stdio.h>

volatile long sink, other;
volatile int seven = 7;

#define NOINLINE __attribute__((noinline))
#define INLINE static inline __attribute__((always_inline))
#define THRICE(value)                                                                              \
    do {                                                                                           \
        sink = (value);                                                                            \
        other = (value) + 1;                                                                       \
        sink = (value) + 2;                                                                        \
    } while (0)

NOINLINE static long opaque(long value)
{
    sink = value;
    return sink;
}

INLINE long twice_in_one_caller(long value)
{
    sink = value; /* passes 21 */
    if (value & 1)
        other = value; /* passes 10 */
    return value + 1;
}

NOINLINE static void unrolled(void)
{
    for (int i = 0; i < 4; i++) {
        sink = i;  /* passes 28 */
        opaque(i); /* passes 28 */
    }
}

NOINLINE static void in_parts(long value)
{
    THRICE(value);                                /* passes 7 */
    other = opaque(value) + opaque(value + 1);    /* passes 7 */
    sink = value > 3 ? opaque(1) : opaque(2) * 3; /* passes 7 */
    if (value > 1 && opaque(value) > 4)           /* passes 7 */
        other = opaque(9);                        /* passes 2 */
}

NOINLINE static void threaded(long value)
{
    if (value & 1)
        opaque(1); /* passes 3 */
    sink = value;  /* passes 7 */
    if (value & 1)
        opaque(2); /* passes 3 */
    else
        other = 5; /* passes 4 */
}

NOINLINE static void switched(long value)
{
    switch (value) {
    case 0:
    case 5:
        sink = 10; /* passes 2 */
        break;
    case 1:
        other = 11; /* passes 1 */
        break;
    case 2:
        sink = opaque(12); /* passes 1 */
        break;
    case 3:
        other = opaque(13) + 1; /* passes 1 */
        break;
    case 4:
        sink = other; /* passes 1 */
        break;
    }
    other++; /* passes 7 */
}

NOINLINE static void nested(int count)
{
    for (int i = 0; i < count; i++) {
        other = i; /* passes 7 */
        for (int j = 0; j < i; j++) {
            if (opaque(j) == 4) /* passes 20 */
                break;
            sink += j; /* passes 18 */
        }
    }
}

INLINE void count_down(long value)
{
    do
        sink = value;
    while (--value > 0);
}

INLINE int next(int index)
{
    other = index;
    return index + 1;
}

NOINLINE static void only_calls(long value)
{
    count_down(value); /* passes 7 */
    for (int i = 0; i < 3; i = next(i))
        sink = i; /* passes 21 */
    for (int i = 0; i < value; i++) {
        count_down(i); /* passes 21 */
        opaque(i);
    }
}

int main(void)
{
    long sum = 0;
    for (int i = 0; i < seven; i++) {
        sum += twice_in_one_caller(i);
        sum += twice_in_one_caller(i + 1);
        sum += twice_in_one_caller(i * 3);
        unrolled();
        in_parts(i);
        threaded(i);
        switched(i);
        only_calls(i);
    }
    nested(seven);
    printf("%ld\n", sum);
    return 0;
}
