/*
 * find() is inlined in five callers, which run it 1, 10, 100, 1000 and 2000 times. Each run makes
 * three passes of its loop. The tests count lines from the top of each function: add none inside.
 */
#include <stdio.h>
#include <stdlib.h>

struct item {
    long key;
    const char *label;
    char tag[8];
    unsigned kind : 3, state : 5;
    struct item *next;
};

volatile long passes, found;
struct item items[3] = {
    {1, "one", "a", 1, 11, &items[1]},
    {2, "two", "b", 2, 12, &items[2]},
    {3, "three", "c", 3, 13, NULL},
};
struct item *volatile head = items;

static inline __attribute__((always_inline)) struct item *find(struct item *list, long key)
{
    /* A line with no code. */
    for (struct item *at = list; at; at = at->next) {
        passes++;
        if (at->key == key) {
            found++;
            return at;
        }
    }
    return NULL;
}

#define CALLER(name)                                                                               \
    __attribute__((noinline)) long name(long key);                                                 \
    long name(long key)                                                                            \
    {                                                                                              \
        return find(head, key)->key + __LINE__;                                                    \
    }
CALLER(first)
CALLER(second)
CALLER(third)
CALLER(fourth)
CALLER(fifth)

__attribute__((noinline)) long describe(const struct item *item, int count, const char *text);
long describe(const struct item *item, int count, const char *text)
{
    long sum = item->key + count + text[0];
    found += sum;
    return sum;
}

int main(int argc, char **argv)
{
    long key = argc > 1 ? strtol(argv[1], NULL, 10) : 3;
    long sum = first(key);
    for (int i = 0; i < 10; i++)
        sum += second(key);
    for (int i = 0; i < 100; i++)
        sum += third(key);
    for (int i = 0; i < 1000; i++)
        sum += fourth(key);
    for (int i = 0; i < 2000; i++)
        sum += fifth(key);
    printf("%ld %ld\n", sum, describe(head->next, argc - 8, argc > 2 ? argv[2] : "hello"));
    return 0;
}
