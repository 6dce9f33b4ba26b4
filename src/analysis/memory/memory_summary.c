#include "analysis/memory/memory_summary.h"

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

static struct error *add_hit(struct memory_summary *summary, const struct hit *hit)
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

static struct error *merge(struct memory_summary *sum, const struct memory_summary *part)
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

struct error *memory_survey_add(void *survey, const struct hit *hit)
{
    return add_hit(&((struct memory_survey *)survey)->parts[hit->worker], hit);
}

struct error *memory_survey_finish(struct memory_survey *survey, const struct memory_summary **out)
{
    struct memory_summary *sum = survey->parts;
    for (size_t i = 1; i < COUNT_OF(survey->parts); i++)
        TRY(merge(sum, &survey->parts[i]));
    VEC_SORT(&sum->levels, compare_levels);
    sum->levels.count = MIN(sum->levels.count, LEVELS_MAX);
    *out = sum;
    return NULL;
}

void memory_survey_cleanup(struct memory_survey *survey)
{
    for (size_t i = 0; i < COUNT_OF(survey->parts); i++) {
        vec_cleanup(&survey->parts[i].levels);
        table_cleanup(&survey->parts[i].level_numbers);
    }
}
