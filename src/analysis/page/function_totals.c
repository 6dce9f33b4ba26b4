#include "analysis/page/function_totals.h"

struct frame_sum {
    struct tally tally;
    size_t last_entry; /* This is 1 + the entry that was last added, or 0. */
};

struct counter {
    const struct paths *paths;
    struct function_totals *totals;
    VEC(struct frame_sum) sums;
    u32_vec touched;
};

static void counter_cleanup(struct counter *counter)
{
    vec_cleanup(&counter->sums);
    vec_cleanup(&counter->touched);
}

/* A sample counts once for a frame, however deep the recursion. */
static struct error *add_entry(struct counter *counter, size_t entry)
{
    const struct stack_node *nodes = counter->paths->nodes.items;
    struct tally tally = counter->paths->profile->entries.items[entry].tally;
    for (uint32_t node = counter->paths->of_entry.items[entry]; node; node = nodes[node].caller) {
        struct frame_sum *sum = &counter->sums.items[nodes[node].site];
        if (sum->last_entry == entry + 1)
            continue;
        TRY_ALLOC(sum->last_entry || VEC_PUSH(&counter->touched, nodes[node].site));
        sum->last_entry = entry + 1;
        tally_add(&sum->tally, tally);
    }
    return NULL;
}

static struct error *add_rows(struct counter *counter, const struct profile_context *context)
{
    VEC_EACH (frame, &counter->touched) {
        struct function_total row = {context->event, context->thread, *frame,
                                     counter->sums.items[*frame].tally};
        TRY_ALLOC(VEC_PUSH(&counter->totals->rows, row));
        counter->sums.items[*frame] = (struct frame_sum){0};
    }
    counter->touched.count = 0;
    return NULL;
}

static bool share_rows(const struct counter *counter, const struct profile_context *a,
                       const struct profile_context *b)
{
    const struct profile_thread *threads = counter->paths->profile->threads.items;
    return a->event == b->event && (counter->totals->by_thread ? a->thread == b->thread
                                                               : threads[a->thread].recording ==
                                                                     threads[b->thread].recording);
}

/* Stops early once there are more than `limit` rows. */
static struct error *count_rows(struct counter *counter, size_t limit)
{
    const struct profile *profile = counter->paths->profile;
    const struct profile_entry *entries = profile->entries.items;
    counter->totals->rows.count = 0;
    for (size_t i = 0; i < profile->entries.count && counter->totals->rows.count <= limit; i++) {
        const struct profile_context *context = &profile->contexts.items[entries[i].context];
        TRY(add_entry(counter, i));
        if (i + 1 == profile->entries.count ||
            !share_rows(counter, context, &profile->contexts.items[entries[i + 1].context]))
            TRY(add_rows(counter, context));
    }
    return NULL;
}

struct error *function_totals_count(const struct paths *paths, size_t limit,
                                    struct function_totals *totals)
{
    AUTO(counter) struct counter counter = {paths, totals};
    TRY_ALLOC(VEC_RESIZE(&counter.sums, paths->frames.all.count));
    totals->by_thread = true;
    TRY(count_rows(&counter, limit));
    totals->by_thread = totals->rows.count <= limit;
    return totals->by_thread ? NULL : count_rows(&counter, SIZE_MAX);
}
