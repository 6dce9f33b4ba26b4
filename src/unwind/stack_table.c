#include "unwind/stack_table.h"

void stack_table_cleanup(struct stack_table *table)
{
    table_cleanup(&table->later_callees);
    vec_cleanup(table);
}

bool stack_table_reserve(struct stack_table *table, size_t stacks, size_t branches)
{
    return (table->count || VEC_RESIZE(table, 1)) && VEC_RESERVE(table, table->count + stacks) &&
           table_reserve(&table->later_callees, table->later_callees.count + branches);
}

bool stack_table_append(struct stack_table *table, uint32_t site, uint32_t *stack)
{
    uint32_t caller = *stack;
    *stack = (uint32_t)table->count;
    if (table->count >= INT32_MAX ||
        !VEC_PUSH(table, (struct stack_node){.caller = caller, .site = site}))
        return false;
    if (table->items[caller].first_callee)
        return table_put(&table->later_callees, pack_pair(caller, site), *stack);
    table->items[caller].first_callee = *stack;
    return true;
}

struct error *stack_table_intern(struct stack_table *table, const struct stack *stack, uint32_t *id)
{
    *id = STACK_EMPTY;
    TRY_ALLOC(stack_table_reserve(table, 0, 0));
    TRY_ALLOC(!stack_is_cut(stack->end) || stack_table_enter(table, cut_site(stack->end), id));
    for (uint32_t i = stack->count; i--;)
        TRY_ALLOC(stack_table_enter(table, stack->frames[i].location_id, id));
    return NULL;
}

struct frame stack_table_frame(const struct stack_table *table, const struct machine *machine,
                               uint32_t id)
{
    uint32_t site = table->items[id].site;
    if (stack_site_end(site))
        return (struct frame){.type = FRAME_TRUNCATION};
    return frame_at(machine_location(machine, site), 0);
}
