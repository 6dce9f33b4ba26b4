/* Each use_X function spends its time on data of one kind, whose name is known by construction. */
#include <stdlib.h>
#include <sys/prctl.h>
#include <time.h>

enum { BATCH = 20000, MILLISECONDS = 30, PAGE = 4096, NODES = 64 };
enum { PAGES = 1024 }; /* so many that they are mapped afresh, and fault at their first use */

struct per_cpu {
    long hits, misses;
};

struct stats {
    long total;
    struct per_cpu per_cpu[4];
    int grid[3][5];
    union {
        int as_number;
        float as_real;
    };
} stats;

typedef struct {
    long key, count;
} entry;

struct node {
    long value;
    struct node *next;
    struct stats *owner;
};

static _Thread_local struct per_cpu mine;
static struct node *volatile first_node;

/* The work is atomic, so that samples fall right after it on any CPU. */
#define REPEAT(target)                                                                             \
    for (int i = 0; i < BATCH; i++)                                                                \
    __atomic_fetch_add(&(target), 1, __ATOMIC_RELAXED)
#define USE __attribute__((noinline)) void

USE use_element(void)
{
    REPEAT(stats.per_cpu[3].hits);
}

USE use_grid(void)
{
    REPEAT(stats.grid[2][1]);
}

USE use_union(void)
{
    REPEAT(stats.as_number);
}

USE use_static(void)
{
    static struct per_cpu hidden;
    REPEAT(hidden.misses);
}

USE use_thread_local(void)
{
    REPEAT(mine.misses);
}

USE use_parameter(struct node *node)
{
    REPEAT(node->next);
}

USE use_chain(void)
{
    REPEAT(first_node->owner->total);
}

USE use_heap_array(entry *entries)
{
    REPEAT(entries[i % NODES].count);
}

/* Nothing says what this points to. */
USE use_untyped(void *memory)
{
    REPEAT(((long *)memory)[1]);
}

#define FOR_A_WHILE(call)                                                                          \
    for (clock_t end = clock() + MILLISECONDS * CLOCKS_PER_SEC / 1000; clock() < end;)             \
    call

int main(void)
{
    /* With a huge page, the allocator's first write could take the only fault. */
    prctl(PR_SET_THP_DISABLE, 1L, 0L, 0L, 0L);
    /* Read through a volatile, so that no compiler knows where the memory came from. */
    char *volatile memory = calloc(PAGES, PAGE);
    first_node = (struct node *)memory;
    first_node->owner = (struct stats *)(memory + PAGE);
    FOR_A_WHILE(use_element());
    FOR_A_WHILE(use_grid());
    FOR_A_WHILE(use_union());
    FOR_A_WHILE(use_static());
    FOR_A_WHILE(use_thread_local());
    FOR_A_WHILE(use_parameter(first_node));
    FOR_A_WHILE(use_chain());
    FOR_A_WHILE(use_heap_array((entry *)(memory + 2 * PAGE)));
    FOR_A_WHILE(use_untyped(memory + 2 * PAGE));
    free(memory);
    return 0;
}
