/* What `make demo` profiles: a sort and a hash, of which the sort is much the dearer. */
#include <stdint.h>
#include <stdio.h>
#include <time.h>

enum { COUNT = 400, HASH_PASSES = 12 };

static uint32_t numbers[COUNT];

__attribute__((noinline)) static void shuffle(uint32_t seed)
{
    for (int i = 0; i < COUNT; i++)
        numbers[i] = seed = seed * 1664525 + 1013904223;
}

__attribute__((noinline)) static void insertion_sort(void)
{
    for (int i = 1; i < COUNT; i++) {
        uint32_t number = numbers[i];
        int at = i;
        for (; at > 0 && numbers[at - 1] > number; at--)
            numbers[at] = numbers[at - 1];
        numbers[at] = number;
    }
}

__attribute__((noinline)) static uint32_t checksum(uint32_t hash)
{
    for (int pass = 0; pass < HASH_PASSES; pass++)
        for (int i = 0; i < COUNT; i++)
            hash = (hash ^ numbers[i]) * 16777619;
    return hash;
}

__attribute__((noinline)) static uint32_t run_batch(uint32_t hash)
{
    for (int round = 0; round < 100; round++) {
        shuffle(hash);
        insertion_sort();
        hash = checksum(hash);
    }
    return hash;
}

int main(void)
{
    uint32_t hash = 1;
    for (clock_t end = clock() + CLOCKS_PER_SEC; clock() < end;)
        hash = run_batch(hash);
    printf("checksum %08x\n", hash);
    return 0;
}
