/* Lets the old samples of a live profile fade, so that its memory follows the recent ones. */
#include "analysis/profile/collector_internal.h"

enum { EIGHTHS = 8, KEPT_EIGHTHS = 7 }; /* So much is kept at each refresh, as in perf top. */

/* What rounding takes from one tally goes to the next, so that single samples fade out too. */
static struct tally decayed(struct tally tally, unsigned eighths, uint64_t *carry)
{
    if (!tally.samples)
        return tally;
    uint64_t scaled = tally.samples * eighths + *carry;
    *carry = scaled % EIGHTHS;
    uint64_t samples = scaled / EIGHTHS;
    double share = (double)samples / (double)tally.samples;
    return share < 1 ? (struct tally){samples, (uint64_t)((double)tally.period * share)} : tally;
}

/* Leaves the new id of each stack that is still used in the `first_callee` of the old. */
static struct error *copy_used_stacks(struct profile *profile, struct profile *old)
{
    struct stack_node *stacks = old->stacks.items;
    for (size_t i = 0; i < old->stacks.count; i++)
        stacks[i].first_callee = 0;
    VEC_EACH (entry, &old->entries)
        for (uint32_t at = entry->stack; entry->tally.samples && at && !stacks[at].first_callee;
             at = stacks[at].caller)
            stacks[at].first_callee = at;
    TRY_ALLOC(stack_table_reserve(&profile->stacks, 0, 0));
    for (size_t i = 1; i < old->stacks.count; i++) {
        if (!stacks[i].first_callee)
            continue;
        stacks[i].first_callee = stacks[stacks[i].caller].first_callee;
        TRY_ALLOC(stack_table_enter(&profile->stacks, stacks[i].site, &stacks[i].first_callee));
    }
    return NULL;
}

static struct error *copy_used(struct profile *profile, struct profile *old)
{
    AUTO(table) struct table index = {0};
    TRY(copy_used_stacks(profile, old));
    VEC_EACH (entry, &old->entries) {
        if (!entry->tally.samples)
            continue;
        struct profile_context context = old->contexts.items[entry->context];
        TRY(profile_intern_thread(profile, old->threads.items[context.thread], &context.thread));
        TRY(profile_intern_context(profile, context, profile_labels(old, entry->context),
                                   &entry->context));
        entry->stack = old->stacks.items[entry->stack].first_callee;
        size_t count = profile->options.number_count;
        if (count && entry->numbers) {
            TRY_ALLOC(VEC_APPEND(&profile->numbers, entry_numbers(old, entry), count));
            entry->numbers = (uint32_t)(profile->numbers.count / count);
        }
        uint32_t *first = entry->stack ? &profile->stacks.items[entry->stack].value : NULL;
        TRY_ALLOC(profile->options.single_samples
                      ? entry_append(&profile->entries, *entry)
                      : entry_count(&profile->entries, &index, first, *entry));
        tally_add(&profile->events.items[context.event].total, entry->tally);
    }
    return NULL;
}

struct error *profile_decay(struct profile *profile, unsigned eighths)
{
    uint64_t carry = 0;
    VEC_EACH (entry, &profile->entries) {
        struct tally *total =
            &profile->events.items[profile->contexts.items[entry->context].event].total;
        total->samples -= entry->tally.samples;
        total->period -= entry->tally.period;
        entry->tally = decayed(entry->tally, eighths, &carry);
    }
    /* What is left of the totals is what the filters refused. */
    VEC_EACH (event, &profile->events)
        event->total = decayed(event->total, eighths, &(uint64_t){0});

    struct profile old = *profile;
    memset(&profile->stacks, 0, sizeof profile->stacks);
    memset(&profile->threads, 0, sizeof profile->threads);
    memset(&profile->contexts, 0, sizeof profile->contexts);
    memset(&profile->labels, 0, sizeof profile->labels);
    memset(&profile->entries, 0, sizeof profile->entries);
    memset(&profile->numbers, 0, sizeof profile->numbers);
    tuples_cleanup(&profile->index->threads);
    tuples_cleanup(&profile->index->contexts);
    struct error *error = copy_used(profile, &old);
    profile_free_counts(&old);
    return error;
}

struct error *collector_refresh(struct collector *collector, enum fading fading)
{
    if (fading != FADE_NONE)
        TRY(profile_decay(collector->profile, fading == FADE_ALL ? 0 : KEPT_EIGHTHS));
    return collector_drain(collector);
}
