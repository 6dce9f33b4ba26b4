#include "profile/memory_summary.h"

#include "base/table.h"
#include "base/workers.h"
#include "perfdata/data_source.h"

struct summing {
    struct filter *filter;
    struct part {
        struct memory_summary summary;
        struct table level_numbers; /* from a data source to an index in `levels`, plus 1 */
    } parts[WORKERS_MAX];
};

static void summing_cleanup(struct summing *summing)
{
    for (size_t i = 0; i < COUNT_OF(summing->parts); i++) {
        memory_summary_cleanup(&summing->parts[i].summary);
        table_cleanup(&summing->parts[i].level_numbers);
    }
    filter_cleanup(&summing->filter);
}

static struct error *add_level(struct part *part, const struct level_summary *more)
{
    uint64_t number = table_get(&part->level_numbers, more->data_source);
    if (!number) {
        TRY_ALLOC(VEC_PUSH(&part->summary.levels, *more) &&
                  table_put(&part->level_numbers, more->data_source, part->summary.levels.count));
        return NULL;
    }
    struct level_summary *level = &part->summary.levels.items[number - 1];
    level->samples += more->samples;
    level->weight += more->weight;
    level->longest = MAX(level->longest, more->longest);
    return NULL;
}

static struct error *add_hit(void *context, const struct hit *hit)
{
    struct summing *summing = context;
    struct part *part = &summing->parts[hit->worker];
    struct access access;
    if (!filter_takes(summing->filter, hit))
        return NULL;
    TRY(hit_address(hit, &access));
    part->summary.coverage.samples[access.inference] += access.is_inferred;
    if (access.is_inferred || !hit->sample.weight)
        return NULL;
    uint64_t source = data_source_bits(access.data_source, DATA_SOURCE_OPERATION) |
                      data_source_bits(access.data_source, DATA_SOURCE_LEVEL);
    return add_level(part,
                     &(struct level_summary){source, 1, hit->sample.weight, hit->sample.weight});
}

static int compare_levels(const void *first, const void *second)
{
    const struct level_summary *a = first, *b = second;
    return a->weight != b->weight ? COMPARE(b->weight, a->weight)
                                  : COMPARE(a->data_source, b->data_source);
}

struct error *memory_summarize(struct session *session, const struct filter_spec *chosen,
                               struct memory_summary *out)
{
    AUTO(summing) struct summing summing = {0};
    TRY(filter_new(chosen, session, &summing.filter));
    TRY(session_scan(session, add_hit, &summing));
    struct part *all = &summing.parts[0];
    for (unsigned i = 1; i < session_workers(session); i++) {
        coverage_add(&all->summary.coverage, &summing.parts[i].summary.coverage);
        VEC_EACH (level, &summing.parts[i].summary.levels)
            TRY(add_level(all, level));
    }
    *out = all->summary;
    all->summary = (struct memory_summary){0};
    VEC_SORT(&out->levels, compare_levels);
    out->levels.count = MIN(out->levels.count, LEVELS_MAX);
    return NULL;
}
