#include "analysis/diff/comparison.h"

#include <math.h>

static double fraction(struct share share)
{
    return share.whole.period ? (double)share.part.period / (double)share.whole.period : 0;
}

/* Of a share that rests on its own few samples, however heavy they are. */
static double own_variance(struct share share)
{
    double part = fraction(share);
    return share.part.samples ? part * part * (1 - part) / (double)share.part.samples : 0;
}

/* The test of two proportions. Where periods vary, the shares' own variances can be the larger. */
bool change_is_noise(struct change change)
{
    double count_before = (double)change.before.whole.samples;
    double count_after = (double)change.after.whole.samples;
    if (!change.before.whole.samples || !change.after.whole.samples)
        return true;
    double pooled =
        (fraction(change.before) * count_before + fraction(change.after) * count_after) /
        (count_before + count_after);
    double variance = fmax(pooled * (1 - pooled) * (1 / count_before + 1 / count_after),
                           own_variance(change.before) + own_variance(change.after));
    return fabs(fraction(change.after) - fraction(change.before)) <=
           NOISE_DEVIATIONS * sqrt(variance);
}

double change_cost_percent(struct change change)
{
    double growth = (double)change.after.part.period - (double)change.before.part.period;
    return change.before.whole.period ? 100 * growth / (double)change.before.whole.period : 0;
}

/* The number of samples is taken to be a Poisson count, and each has the mean period. */
static double period_variance(struct tally tally)
{
    return tally.samples ? (double)tally.period * (double)tally.period / (double)tally.samples : 0;
}

bool change_cost_is_noise(struct change change)
{
    struct tally before = change.before.part, after = change.after.part;
    return fabs((double)after.period - (double)before.period) <=
           NOISE_DEVIATIONS * sqrt(period_variance(before) + period_variance(after));
}

const char *event_stack_kind(const struct event *event)
{
    const struct perf_event_attr *attr = &event->attr;
    if (attr->branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK)
        return "stacks from branch records";
    if (attr_is_unwound(attr))
        return "unwound stacks";
    return attr->sample_type & PERF_SAMPLE_CALLCHAIN ? "frame-pointer stacks" : "no stacks";
}

struct change comparison_total_change(const struct comparison *comparison, size_t recording)
{
    const struct tally *totals = comparison->totals.items;
    return (struct change){{totals[0], totals[0]}, {totals[recording], totals[recording]}};
}

struct change comparison_change(const struct comparison *comparison,
                                const struct comparison_row *row, size_t recording)
{
    const struct tally *tallies = &comparison->tallies.items[row->tallies];
    return (struct change){{tallies[0], comparison->totals.items[0]},
                           {tallies[recording], comparison->totals.items[recording]}};
}

bool comparison_value(const struct comparison *comparison, struct change change, double *value)
{
    const struct comparison_options *options = &comparison->options;
    double before = (double)change.before.part.period;
    double after = (double)change.after.part.period;
    if (options->method == METHOD_RATIO) {
        *value = change.before.part.period ? after / before : 0;
        return change.before.part.period && change.after.whole.samples;
    }
    *value = options->method == METHOD_WEIGHTED
                 ? after * (double)options->weight_after - before * (double)options->weight_before
                 : change_points(change);
    return change.after.whole.samples && (change.before.part.samples || change.after.part.samples);
}

static double sort_value(const struct comparison *comparison, const struct comparison_row *row)
{
    struct change change = comparison_change(comparison, row, comparison->options.order);
    if (!comparison->options.order)
        return share_percent(change.before);
    double value = 0;
    if (!comparison_value(comparison, change, &value))
        return -INFINITY;
    return comparison->options.method == METHOD_DELTA_ABS ? fabs(value) : value;
}

static int compare_rows(const void *left, const void *right)
{
    const struct comparison_row *a = left;
    const struct comparison_row *b = right;
    int order = COMPARE(b->sort_value, a->sort_value);
    for (size_t key = 0; !order && key < KEY_COUNT; key++)
        order = strcmp(a->texts[key], b->texts[key]);
    return order ? order : COMPARE(a->tallies, b->tallies);
}

struct row_index {
    struct interner objects;
    struct tuples ids;
    struct table known; /* From a thread and a function, it gives a row's id plus 1. */
    u64_vec last_entry; /* For each row, this is the last entry that it counted, plus 1. */
};

static void row_index_cleanup(struct row_index *index)
{
    interner_cleanup(&index->objects);
    tuples_cleanup(&index->ids);
    table_cleanup(&index->known);
    vec_cleanup(&index->last_entry);
}

static bool has_key(const struct comparison_options *options, enum comparison_key key)
{
    for (unsigned i = 0; i < options->key_count; i++)
        if (options->keys[i] == key)
            return true;
    return false;
}

static struct error *find_or_add_row(struct comparison *comparison, const struct frame_set *frames,
                                     struct row_index *index, const char *comm,
                                     const struct profile_function *function, uint32_t *id)
{
    const struct comparison_options *options = &comparison->options;
    const struct named_frame *frame = &frames->all.items[frames->of_function.items[function->id]];
    bool by_symbol = has_key(options, KEY_SYMBOL);
    const char *object = by_symbol ? frame->object : module_lasting_name(function->module->module);
    struct comparison_row row = {{[KEY_COMM] = comm,
                                  [KEY_OBJECT] = has_key(options, KEY_OBJECT) ? object : "",
                                  [KEY_SYMBOL] = by_symbol ? frame->name : ""},
                                 function,
                                 comparison->tallies.count};
    /* The other two texts are interned already. */
    const char *interned = intern(&index->objects, row.texts[KEY_OBJECT]);
    uint64_t words[KEY_COUNT] = {(uintptr_t)comm, (uintptr_t)interned,
                                 by_symbol ? (uintptr_t)frame->name : 0};
    index->ids.width = COUNT_OF(words);
    TRY_ALLOC(interned && tuples_intern(&index->ids, words, id));
    if (*id == comparison->rows.count)
        TRY_ALLOC(VEC_PUSH(&comparison->rows, row) && VEC_PUSH(&index->last_entry, 0) &&
                  VEC_RESIZE(&comparison->tallies, row.tallies + comparison->totals.count));
    return NULL;
}

/* A recursive function is on a stack many times, but counts its samples once. */
static struct error *count_site(struct comparison *comparison, const struct frame_set *frames,
                                struct row_index *index, const struct profile_entry *entry,
                                uint32_t site)
{
    const struct profile *profile = comparison->profile;
    const struct profile_function *function = profile->sites.items[site].frame.function;
    if (!function->module)
        return NULL;
    uint32_t thread_id = profile->contexts.items[entry->context].thread;
    const struct profile_thread *thread = &profile->threads.items[thread_id];
    bool by_comm = has_key(&comparison->options, KEY_COMM);
    uint64_t key = pack_pair(by_comm ? thread_id : 0, function->id);
    uint32_t id = (uint32_t)table_get(&index->known, key) - 1;
    if (id == UINT32_MAX) {
        TRY(find_or_add_row(comparison, frames, index, by_comm ? thread->comm : "", function, &id));
        TRY_ALLOC(table_put(&index->known, key, (uint64_t)id + 1));
    }
    uint64_t mark = (uint64_t)(entry - profile->entries.items) + 1;
    if (!index->last_entry.items || index->last_entry.items[id] == mark)
        return NULL;
    tally_add(&comparison->tallies.items[comparison->rows.items[id].tallies + thread->recording],
              entry->tally);
    index->last_entry.items[id] = mark;
    return NULL;
}

static struct error *count_entry(struct comparison *comparison, const struct frame_set *frames,
                                 struct row_index *index, const struct profile_entry *entry)
{
    const struct profile *profile = comparison->profile;
    uint32_t thread = profile->contexts.items[entry->context].thread;
    tally_add(&comparison->totals.items[profile->threads.items[thread].recording], entry->tally);
    TRY(count_site(comparison, frames, index, entry, entry->site));
    for (uint32_t stack = comparison->options.children ? entry->stack : STACK_EMPTY;
         stack != STACK_EMPTY; stack = profile->stacks.items[stack].caller)
        TRY(count_site(comparison, frames, index, entry, profile->stacks.items[stack].site));
    return NULL;
}

struct error *comparison_fill(struct comparison *comparison, const struct profile *profile,
                              const struct frame_set *frames, uint32_t event,
                              const struct comparison_options *options)
{
    *comparison = (struct comparison){.profile = profile, .options = *options, .event = event};
    AUTO(row_index) struct row_index index = {0};
    TRY_ALLOC(VEC_RESIZE(&comparison->totals, profile->sessions.count));
    VEC_EACH (entry, &profile->entries)
        if (profile->contexts.items[entry->context].event == event)
            TRY(count_entry(comparison, frames, &index, entry));
    size_t kept = 0;
    VEC_EACH (row, &comparison->rows)
        if (!options->baseline_only || comparison->tallies.items[row->tallies].samples)
            comparison->rows.items[kept++] = *row;
    comparison->rows.count = kept;
    VEC_EACH (row, &comparison->rows)
        row->sort_value = sort_value(comparison, row);
    VEC_SORT(&comparison->rows, compare_rows);
    return NULL;
}

bool comparison_has_both_sides(const struct comparison *comparison)
{
    for (size_t i = 1; i < comparison->totals.count; i++)
        if (comparison->totals.items[i].samples)
            return comparison->totals.items[0].samples > 0;
    return false;
}

void comparison_cleanup(struct comparison *comparison)
{
    vec_cleanup(&comparison->rows);
    vec_cleanup(&comparison->tallies);
    vec_cleanup(&comparison->totals);
}
