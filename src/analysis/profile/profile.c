#include "analysis/profile/collector.h"
#include "analysis/profile/index.h"
#include "base/workers.h"

#include <math.h>

enum { SITE_WORDS = 2, THREAD_WORDS = 2, CONTEXT_WORDS = 3, LOOKAHEAD = 8 };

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

void profile_free_counts(struct profile *profile)
{
    stack_table_cleanup(&profile->stacks);
    vec_cleanup(&profile->threads);
    vec_cleanup(&profile->contexts);
    vec_cleanup(&profile->labels);
    vec_cleanup(&profile->numbers);
    vec_cleanup(&profile->entries);
}

void profile_free(struct profile *profile)
{
    if (!profile)
        return;
    struct profile_index *index = profile->index;
    if (index) {
        tuples_cleanup(&index->threads);
        tuples_cleanup(&index->contexts);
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
    profile_free_counts(profile);
    vec_cleanup(&profile->events);
    vec_cleanup(&profile->modules);
    vec_cleanup(&profile->functions);
    vec_cleanup(&profile->sites);
    vec_cleanup(&profile->sessions);
    free(profile);
}

/* Recordings that are counted at the same time. */
struct group {
    struct session *const *sessions;
    struct collector *collectors[WORKERS_MAX];
    size_t count;
    uint64_t samples;
};

static void group_cleanup(struct group *group)
{
    for (size_t i = 0; i < group->count; i++)
        collector_free(group->collectors[i]);
}

/* Workers of one recording share its tables, so it is quicker to give each its own recording. */
static struct error *count_recording(void *context, UNUSED unsigned worker, size_t index)
{
    const struct group *group = context;
    struct session *session = group->sessions[index];
    struct visitor visitor = collector_visitor(group->collectors[index]);
    double share = (double)session_totals(session)->samples / (double)MAX(group->samples, 1);
    if (group->count > 1)
        visitor.workers = MAX((unsigned)lround(share * session_workers(session)), 1);
    return session_visit(session, &visitor);
}

static struct error *add_group(struct profile *profile, struct session *const *sessions,
                               size_t count)
{
    AUTO(group) struct group group = {sessions, .count = count};
    for (size_t i = 0; i < count; i++) {
        TRY(collector_new(profile, sessions[i], &group.collectors[i]));
        group.samples += session_totals(sessions[i])->samples;
    }
    TRY(workers_run((unsigned)count, count, count_recording, &group));
    for (size_t i = 0; i < count; i++) {
        TRY(profile_index_build_ids(profile));
        TRY(collector_drain(group.collectors[i]));
    }
    return NULL;
}

struct error *profile_add(struct profile *profile, struct session *const *sessions, size_t count)
{
    /* An observer keeps state by the worker's number, which is the same in every session. */
    size_t step = count && !profile->options.observe ? session_workers(*sessions) : 1;
    for (size_t first = 0; first < count; first += step)
        TRY(add_group(profile, sessions + first, MIN(step, count - first)));
    return NULL;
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
        if (i + 2 * LOOKAHEAD < profile->entries.count) {
            prefetch(&profile->sites.items[entry[2 * LOOKAHEAD].site]);
            prefetch(profile->sites.items[entry[LOOKAHEAD].site].frame.function);
        }
        if (site->filtered_out)
            continue;
        share.samples += entry->tally.samples;
        share.unnamed += site->frame.function->kind == FRAME_UNNAMED ? entry->tally.samples : 0;
    }
    return share;
}
