/*
 * Interns call stacks as a tree, and hands out ids that an analysis may keep, as from a wait to its
 * wake-up. Equal stacks get one id. Ids depend on the order of arrival, so never sort output by id.
 */
#pragma once

#include "unwind/stack.h"

enum { STACK_EMPTY = 0 };

/* The innermost frame of a stack. A stack's id is above its caller's. */
struct stack_node {
    uint32_t caller;       /* This is STACK_EMPTY for an outermost frame. */
    uint32_t site;         /* See FIRST_CUT_SITE. An owner may use ids of its own instead. */
    uint32_t first_callee; /* Most stacks have one callee, which then needs no hashing. */
    uint32_t value;        /* It starts as 0, and is for the table's owner to use. */
};

/* A zeroed table is empty. It serves one thread. The VEC_ macros can read its nodes, by id. */
struct stack_table {
    struct stack_node *items;
    size_t count, capacity;
    struct table later_callees;
};

void stack_table_cleanup(struct stack_table *table);

/* Gives the id of a stack. One that was cut gains an outermost frame that says why. */
struct error *stack_table_intern(struct stack_table *table, const struct stack *stack,
                                 uint32_t *id);

/*
 * Returns the innermost frame of a stack other than STACK_EMPTY, with no virtual address. For
 * FRAME_TRUNCATION, stack_site_end says why. Call it while no other thread resolves addresses.
 */
struct frame stack_table_frame(const struct stack_table *table, const struct machine *machine,
                               uint32_t id);

static inline uint32_t stack_table_caller(const struct stack_table *table, uint32_t id)
{
    return table->items[id].caller;
}

/* A site is a location's id, or one of the highest numbers for the reason of a cut. */
#define FIRST_CUT_SITE (UINT32_MAX - STACK_END_COUNT)

static inline uint32_t cut_site(enum stack_end end)
{
    return FIRST_CUT_SITE + end;
}

static inline enum stack_end stack_site_end(uint32_t site)
{
    return site >= FIRST_CUT_SITE ? (enum stack_end)(site - FIRST_CUT_SITE) : STACK_AS_RECORDED;
}

/* The functions below build stacks a frame at a time. They return false when memory runs out. */

/* Makes room for `stacks` more, of which `branches` are not their caller's first callee. */
MUST_USE bool stack_table_reserve(struct stack_table *table, size_t stacks, size_t branches);
MUST_USE bool stack_table_append(struct stack_table *table, uint32_t site, uint32_t *stack);

/* Moves `*stack` to its callee at `site`, which is added if new. Reserve at least once before. */
MUST_USE static inline bool stack_table_enter(struct stack_table *table, uint32_t site,
                                              uint32_t *stack)
{
    uint32_t callee = table->items[*stack].first_callee;
    if (callee && table->items[callee].site != site)
        callee = (uint32_t)table_get(&table->later_callees, pack_pair(*stack, site));
    if (UNLIKELY(!callee))
        return stack_table_append(table, site, stack);
    *stack = callee;
    return true;
}

/* Lets memory fetch what stack_table_enter will read. */
static inline void stack_table_prefetch(const struct stack_table *table, uint32_t stack,
                                        uint32_t site)
{
    prefetch(&table->items[stack]);
    table_prefetch(&table->later_callees, pack_pair(stack, site));
}
