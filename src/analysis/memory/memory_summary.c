#include "analysis/memory/memory_summary.h"

#include "base/workers.h"
#include "perfdata/data_source.h"

static struct error *add_level(struct memory_summary *summary, const struct level_summary *more)
{
    uint64_t number = table_get(&summary->level_numbers, more->data_source);
    if (!number) {
        TRY_ALLOC(VEC_PUSH(&summary->levels, *more) &&
                  table_put(&summary->level_numbers, more->data_source, summary->levels.count));
        return NULL;
    }
    struct level_summary *level = &summary->levels.items[number - 1];
    level->samples += more->samples;
    level->weight += more->weight;
    level->longest = MAX(level->longest, more->longest);
    return NULL;
}

struct error *memory_summary_add(struct memory_summary *summary, const struct hit *hit)
{
    const struct sample *sample = &hit->sample;
    struct access access;
    TRY(hit_address(hit, &access));
    coverage_count(&summary->coverage, hit, &access);
    if (!sample->weight || !event_measures_addresses(sample->event))
        return NULL;
    uint64_t source = data_source_bits(sample->data_source, DATA_SOURCE_OPERATION) |
                      data_source_bits(sample->data_source, DATA_SOURCE_LEVEL);
    return add_level(summary, &(struct level_summary){source, 1, sample->weight, sample->weight});
}

struct error *memory_summary_merge(struct memory_summary *sum, const struct memory_summary *part)
{
    coverage_add(&sum->coverage, &part->coverage);
    VEC_EACH (level, &part->levels)
        TRY(add_level(sum, level));
    return NULL;
}

static int compare_levels(const void *first, const void *second)
{
    const struct level_summary *a = first, *b = second;
    return a->weight != b->weight ? COMPARE(b->weight, a->weight)
                                  : COMPARE(a->data_source, b->data_source);
}

void memory_summary_finish(struct memory_summary *summary)
{
    VEC_SORT(&summary->levels, compare_levels);
    summary->levels.count = MIN(summary->levels.count, LEVELS_MAX);
}

struct summing {
    struct filter *filter;
    struct memory_summary parts[WORKERS_MAX];
};

static void summing_cleanup(struct summing *summing)
{
    for (size_t i = 0; i < COUNT_OF(summing->parts); i++)
        memory_summary_cleanup(&summing->parts[i]);
    filter_cleanup(&summing->filter);
}

static struct error *add_if_chosen(void *context, const struct hit *hit)
{
    struct summing *summing = context;
    return filter_takes(summing->filter, hit)
               ? memory_summary_add(&summing->parts[hit->worker], hit)
               : NULL;
}

struct error *memory_summarize(struct session *session, const struct filter_spec *chosen,
                               struct memory_summary *out)
{
    AUTO(summing) struct summing summing = {0};
    TRY(filter_new(chosen, session, &summing.filter));
    TRY(session_scan(session, GRAIN_ADDRESS, add_if_chosen, &summing));
    for (unsigned i = 0; i < session_workers(session); i++)
        TRY(memory_summary_merge(out, &summing.parts[i]));
    memory_summary_finish(out);
    return NULL;
}
