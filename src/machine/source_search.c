#include "machine/source_search.h"

#include "base/sort.h"
#include "base/table.h"
#include "base/workers.h"

enum { LEAST_PER_TASK = 128, TASKS_PER_WORKER = 8 };

struct search {
    source_finder *find;
    void *context;
    /* In order of module and address, tasks seldom wait for the same compilation unit. */
    VEC(struct keyed) order;
    u32_vec firsts; /* It has one location of each module. */
    size_t task_size;
};

static void search_cleanup(struct search *search)
{
    vec_cleanup(&search->order);
    vec_cleanup(&search->firsts);
}

static bool starts_module(const struct search *search, const struct keyed *item)
{
    return item == search->order.items || pair_high(item->key) != pair_high(item[-1].key);
}

static struct error *run_task(void *context, UNUSED unsigned worker, size_t task)
{
    const struct search *search = context;
    /* Opening a module's DWARF may take longer than all else, so those start first. */
    if (task < search->firsts.count)
        return search->find(search->context, search->firsts.items[task]);
    size_t start = (task - search->firsts.count) * search->task_size;
    for (size_t i = start; i < MIN(start + search->task_size, search->order.count); i++)
        if (!starts_module(search, &search->order.items[i]))
            TRY(search->find(search->context, search->order.items[i].value));
    return NULL;
}

struct error *source_search_run(const location_vec *locations, unsigned workers,
                                source_finder *find, void *context)
{
    AUTO(search) struct search search = {find, context};
    for (size_t i = 0; i < locations->count; i++) {
        const struct location *at = locations->items[i];
        if (at && at->module->kind != MODULE_UNKNOWN)
            TRY_ALLOC(
                VEC_PUSH(&search.order,
                         (struct keyed){pack_pair(at->module->id, (uint32_t)at->address), i}));
    }
    TRY_ALLOC(sort_keyed(search.order.items, search.order.count));
    VEC_EACH (item, &search.order)
        if (starts_module(&search, item))
            TRY_ALLOC(VEC_PUSH(&search.firsts, (uint32_t)item->value));
    search.task_size = MAX(search.order.count / workers / TASKS_PER_WORKER, LEAST_PER_TASK);
    return workers_run(workers, search.firsts.count + howmany(search.order.count, search.task_size),
                       run_task, &search);
}
