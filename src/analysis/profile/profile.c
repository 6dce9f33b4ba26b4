#include "analysis/profile/collector.h"
#include "analysis/profile/index.h"

enum { SITE_WORDS = 2, THREAD_WORDS = 2, CONTEXT_WORDS = 3, EIGHTHS = 8 };

struct error *profile_new(const struct profile_options *options, struct profile **out)
{
    AUTO(profile) struct profile *profile = calloc(1, sizeof *profile);
    TRY_ALLOC(profile && (profile->index = calloc(1, sizeof *profile->index)));
    profile->options = *options;
    profile->workers = 1;
    profile->index->sites.width = SITE_WORDS;
    profile->index->threads.width = THREAD_WORDS;
    profile->index->contexts.width = CONTEXT_WORDS + options->key_count;
    TRY_ALLOC(stack_table_reserve(&profile->stacks, 0, 0));
    *out = TAKE(profile);
    return NULL;
}

static void free_counts(struct profile *profile)
{
    stack_table_cleanup(&profile->stacks);
    vec_cleanup(&profile->threads);
    vec_cleanup(&profile->contexts);
    vec_cleanup(&profile->labels);
    vec_cleanup(&profile->entries);
}

static void forget_counts(struct profile_index *index)
{
    tuples_cleanup(&index->threads);
    tuples_cleanup(&index->contexts);
}

void profile_free(struct profile *profile)
{
    if (!profile)
        return;
    struct profile_index *index = profile->index;
    if (index) {
        forget_counts(index);
        tuples_cleanup(&index->sites);
        vec_cleanup(&index->site_of_function);
        set_cleanup(&index->modules);
        set_cleanup(&index->functions);
        table_cleanup(&index->modules_by_build_id);
        output_cleanup(&index->scratch);
        interner_cleanup(&index->texts);
        arena_cleanup(&index->arena);
        free(index);
    }
    free_counts(profile);
    vec_cleanup(&profile->events);
    vec_cleanup(&profile->modules);
    vec_cleanup(&profile->functions);
    vec_cleanup(&profile->sites);
    vec_cleanup(&profile->sessions);
    free(profile);
}

struct error *profile_add(struct profile *profile, struct session *session)
{
    AUTO(collector) struct collector *collector = NULL;
    TRY(collector_new(profile, session, &collector));
    struct visitor visitor = collector_visitor(collector);
    TRY(session_visit(session, &visitor));
    return collector_drain(collector);
}

struct error *profile_intern_thread(struct profile *profile, struct profile_thread thread,
                                    uint32_t *id)
{
    TRY_ALLOC(thread.comm = intern(&profile->index->texts, thread.comm));
    uint64_t words[THREAD_WORDS] = {pack_pair(interned_id(thread.comm), thread.recording),
                                    pack_pair((uint32_t)thread.pid, (uint32_t)thread.tid)};
    TRY_ALLOC(tuples_intern(&profile->index->threads, words, id));
    TRY_ALLOC(*id < profile->threads.count || VEC_PUSH(&profile->threads, thread));
    return NULL;
}

struct error *profile_intern_context(struct profile *profile, struct profile_context context,
                                     const char *const *labels, uint32_t *id)
{
    uint64_t words[CONTEXT_WORDS + SAMPLE_KEYS_MAX] = {pack_pair(context.event, context.thread),
                                                       (uint32_t)context.cpu, context.time};
    size_t label_count = profile->options.key_count;
    for (size_t i = 0; i < label_count; i++)
        words[CONTEXT_WORDS + i] = (uintptr_t)labels[i];
    TRY_ALLOC(tuples_intern(&profile->index->contexts, words, id));
    if (*id == profile->contexts.count)
        TRY_ALLOC(VEC_PUSH(&profile->contexts, context) &&
                  VEC_APPEND(&profile->labels, labels, label_count));
    return NULL;
}

struct unnamed_share profile_unnamed_share(const struct profile *profile)
{
    struct unnamed_share share = {0};
    for (size_t i = 0; i < profile->entries.count; i++) {
        const struct profile_entry *entry = &profile->entries.items[i];
        const struct profile_site *site = &profile->sites.items[entry->site];
        if (site->filtered_out)
            continue;
        share.samples += entry->tally.samples;
        share.unnamed += site->frame.function->kind == FRAME_UNNAMED ? entry->tally.samples : 0;
    }
    return share;
}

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
        TRY_ALLOC(entry_count(&profile->entries, &index,
                              entry->stack ? &profile->stacks.items[entry->stack].value : NULL,
                              *entry));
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
    forget_counts(profile->index);
    struct error *error = copy_used(profile, &old);
    free_counts(&old);
    return error;
}
