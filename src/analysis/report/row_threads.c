#include "analysis/report/row_threads.h"

#include "analysis/report/call_tree.h"

static struct error *add_share(thread_share_vec *shares, struct table *index, uint64_t key,
                               struct thread_share more)
{
    uint64_t found = table_get(index, key);
    if (found && found <= shares->count) {
        shares->items[found - 1].period += more.period;
        shares->items[found - 1].thread_count += more.thread_count;
        return NULL;
    }
    TRY_ALLOC(VEC_PUSH(shares, more) && table_put(index, key, shares->count));
    return NULL;
}

static int compare_shares(const void *first, const void *second)
{
    const struct thread_share *a = first;
    const struct thread_share *b = second;
    int order = COMPARE(b->period, a->period);
    order = order ? order : COMPARE(a->zoom.by_thread, b->zoom.by_thread);
    order = order ? order : COMPARE(a->zoom.tid, b->zoom.tid);
    return order ? order : strcmp(a->zoom.comm, b->zoom.comm);
}

static bool entry_is_in_row(const struct rows *rows, size_t entry, uint32_t row)
{
    return rows->of_entry.items[entry] == row ||
           (rows->calls && call_of_row(rows->calls, rows->calls->of_entry.items[entry], row));
}

static struct error *add_names(thread_share_vec *shares)
{
    AUTO(vec) thread_share_vec names = {0};
    AUTO(table) struct table index = {0};
    VEC_EACH (share, shares)
        TRY(add_share(&names, &index, (uintptr_t)share->zoom.comm,
                      (struct thread_share){{.comm = share->zoom.comm}, share->period, 1}));
    VEC_EACH (name, &names)
        TRY_ALLOC(name->thread_count == 1 || VEC_PUSH(shares, *name));
    return NULL;
}

struct error *row_threads(const struct rows *rows, uint32_t row, thread_share_vec *out)
{
    const struct profile *profile = rows->profile;
    AUTO(table) struct table index = {0};
    for (size_t i = 0; i < profile->entries.count; i++) {
        if (!entry_is_in_row(rows, i, row))
            continue;
        const struct profile_entry *entry = &profile->entries.items[i];
        uint32_t id = profile->contexts.items[entry->context].thread;
        const struct profile_thread *thread = &profile->threads.items[id];
        struct zoom zoom = {.comm = thread->comm, .by_thread = true, .tid = thread->tid};
        TRY(add_share(out, &index, id, (struct thread_share){zoom, entry->tally.period}));
    }
    TRY(add_names(out));
    VEC_SORT(out, compare_shares);
    return NULL;
}
