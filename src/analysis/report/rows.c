#include "analysis/profile/event_traits.h"
#include "analysis/report/call_tree.h"
#include "analysis/report/row_builder.h"
#include "analysis/waits/parallelism.h"
#include "analysis/waits/wait_records.h"
#include "base/pages.h"

enum { LOOKAHEAD = 16 };

static uint32_t table_leader(const struct profile *profile, struct event_grouping grouping,
                             uint32_t event)
{
    /* A waker did not spend the time that it is credited with, so it stays out of the others'
     * table. */
    if (grouping.all_together)
        return event_is_of_wakers(profile->events.items[event].event) ? event : 0;
    return grouping.groups ? profile->events.items[event].leader : event;
}

struct error *rows_choose_events(const struct profile *profile, struct event_grouping grouping,
                                 size_t index, u32_vec *events)
{
    for (uint32_t leader = 0; leader < profile->events.count; leader++) {
        bool has_samples = false;
        events->count = 0;
        for (uint32_t i = leader; i < profile->events.count; i++) {
            const struct profile_event *event = &profile->events.items[i];
            bool may_be_empty = !grouping.skip_empty && !event_is_dummy(event->event) &&
                                event_is_listed(event->event, profile->options.events);
            if (table_leader(profile, grouping, i) != leader ||
                (!event->total.samples && !may_be_empty))
                continue;
            has_samples |= event->total.samples > 0;
            TRY_ALLOC(VEC_PUSH(events, i));
        }
        if (has_samples && index-- == 0)
            return NULL;
    }
    events->count = 0;
    return NULL;
}

static bool walks_stacks(const struct rows *rows)
{
    return rows->options.graphs || rows->options.layout->children;
}

bool rows_expand_inlines(const struct rows *rows)
{
    enum inlining inlining = rows->options.inlining;
    for (size_t i = 0; i < rows->events.count; i++) {
        const struct profile_event *event = &rows->profile->events.items[rows->events.items[i]];
        if (inlining == INLINING_ALL ? event->has_stacks
                                     : inlining == INLINING_UNWOUND && event->has_user_stacks)
            return walks_stacks(rows);
    }
    return false;
}

static bool has_source_keys(const struct layout *layout)
{
    return layout_find(layout, COLUMN_SOURCE_LINE) || layout_find(layout, COLUMN_SOURCE_FILE);
}

static bool shows_lines(const struct rows *rows)
{
    return has_source_keys(rows->options.layout) ||
           (rows->options.graphs && rows->options.graph_key != GRAPH_BY_FUNCTION);
}

static bool has_address_keys(const struct layout *layout)
{
    return has_source_keys(layout) || layout_find(layout, COLUMN_SYMBOL_OFFSET) ||
           layout_find(layout, COLUMN_SYMBOL_SIZE);
}

bool rows_show_addresses(const struct rows_options *options)
{
    return has_address_keys(options->layout) ||
           (options->graphs && options->graph_key != GRAPH_BY_FUNCTION);
}

bool rows_need_addresses(const struct rows_options *options, bool has_user_stacks)
{
    bool has_inlines = options->inlining == INLINING_ALL ||
                       (options->inlining == INLINING_UNWOUND && has_user_stacks);
    return rows_show_addresses(options) ||
           ((options->graphs || options->layout->children) && has_inlines);
}

static void row_builder_cleanup(struct row_builder *builder)
{
    vec_cleanup(&builder->member_of_event);
    vec_cleanup(&builder->key_of_entry);
    vec_cleanup(&builder->place_of_site);
    vec_cleanup(&builder->place_of_function);
    vec_cleanup(&builder->object_names);
    vec_cleanup(&builder->first_of_place);
    vec_cleanup(&builder->first_of_context);
    table_cleanup(&builder->later_rows);
    output_cleanup(&builder->scratch);
}

static struct error *builder_start(struct row_builder *builder)
{
    struct rows *rows = builder->rows;
    const struct profile *profile = rows->profile;
    const struct layout *layout = rows->options.layout;
    rows->places_are_functions = !has_address_keys(layout);
    rows->context_keys.width = MAX(layout->context_keys, 1);
    rows->place_keys.width = MAX(layout->place_keys, 1);
    TRY_ALLOC(VEC_RESIZE(&builder->member_of_event, profile->events.count) &&
              VEC_RESIZE(&builder->place_of_site, profile->sites.count) &&
              VEC_RESIZE(&builder->place_of_function, profile->functions.count) &&
              VEC_RESIZE(&builder->object_names, profile->modules.count) &&
              VEC_RESIZE(&rows->totals, rows->events.count));
    /* Room that is not used costs nothing, while growing would copy the rows. */
    size_t likely_rows = layout->numbers ? profile->entries.count : profile->functions.count * 4;
    TRY_ALLOC(VEC_RESERVE(&rows->all, likely_rows) && VEC_RESERVE(&rows->sums, likely_rows));
    for (uint32_t i = 0; i < rows->events.count; i++) {
        builder->member_of_event.items[rows->events.items[i]] = i + 1;
        if (!rows->options.relative)
            rows->totals.items[i] = profile->events.items[rows->events.items[i]].total;
    }
    return builder_key_entries(builder);
}

static struct error *sum_entry(struct row_builder *builder, const struct profile_entry *entry,
                               uint32_t context_key, uint32_t *row)
{
    struct rows *rows = builder->rows;
    const struct profile *profile = rows->profile;
    *row = NO_ROW;
    if (!context_key)
        return NULL;
    uint32_t place = NO_PLACE;
    TRY(builder_site_place(builder, entry->site, &place));
    TRY(builder_row(builder, context_key - 1, place, row));
    size_t member =
        builder->member_of_event.items[profile->contexts.items[entry->context].event] - 1;
    /* A caller's share includes the callees that are not shown. */
    if (rows->options.relative && (*row != NO_ROW || rows->options.layout->children))
        tally_add(&rows->totals.items[member], entry->tally);
    if (*row == NO_ROW)
        return NULL;
    struct row_sums *sums = row_sums(rows, *row, member);
    tally_add(&sums->self, entry->tally);
    if (profile->sites.items[entry->site].frame.function->in_kernel)
        sums->kernel += entry->tally.period;
    if (!rows->options.layout->has_measures || !entry->tally.samples)
        return NULL;
    struct measure *measure = VEC_SLOT(&rows->measures, *row * rows->events.count + member);
    TRY_ALLOC(measure);
    measure->has_histogram = layout_find(rows->options.layout, COLUMN_PERCENTILE);
    TRY_ALLOC(
        measure_add(measure, entry->tally.period / entry->tally.samples, entry->tally.samples));
    return NULL;
}

struct error *builder_sum_entries(struct row_builder *builder)
{
    struct rows *rows = builder->rows;
    TRY_ALLOC(VEC_RESIZE(&rows->of_entry, rows->profile->entries.count));
    const uint32_t *keys = builder->key_of_entry.items;
    for (size_t i = 0, count = rows->profile->entries.count; i < count; i++) {
        if (i + LOOKAHEAD < count && keys[i + LOOKAHEAD])
            prefetch(&builder->first_of_context.items[keys[i + LOOKAHEAD] - 1]);
        TRY(sum_entry(builder, &rows->profile->entries.items[i], keys[i],
                      &rows->of_entry.items[i]));
    }
    return NULL;
}

static struct error *sum_rows(void *context)
{
    struct row_builder *builder = context;
    struct rows *rows = builder->rows;
    return walks_stacks(rows) ? call_tree_new(builder, &rows->calls) : builder_sum_entries(builder);
}

static struct error *make_rows(struct rows *rows)
{
    AUTO(row_builder) struct row_builder builder = {.rows = rows};
    TRY(builder_start(&builder));
    size_t least = MIN(rows->numbered_keys.count, rows->all.capacity);
    TRY(pages_populate_during(
        rows->profile->workers,
        (struct bytes){(void *)rows->all.items, least * sizeof *rows->all.items},
        (struct bytes){(void *)rows->sums.items, least * sizeof *rows->sums.items}, sum_rows,
        &builder));
    return rows->options.hierarchy ? rows_add_levels(rows) : NULL;
}

/* Rows are numbered in the order of the entries, whatever those weigh. */
static struct error *make_latency_rows(struct rows *rows)
{
    struct profile weighed = *rows->profile;
    AUTO(vec) entry_vec entries = {0};
    TRY_ALLOC(VEC_APPEND(&entries, weighed.entries.items, weighed.entries.count));
    unsigned key = profile_key_index(&weighed.options, &parallelism_key);
    VEC_EACH (entry, &entries)
        entry->tally.period /= strtoull(profile_labels(&weighed, entry->context)[key], NULL, 10);
    weighed.entries = entries;
    struct rows *latency = rows->latency = calloc(1, sizeof *latency);
    TRY_ALLOC(latency && VEC_APPEND(&latency->events, rows->events.items, rows->events.count));
    latency->profile = &weighed;
    latency->options = rows->options;
    struct error *error = make_rows(latency);
    latency->profile = NULL;
    for (size_t i = 0; !error && !rows->options.relative && i < rows->events.count; i++)
        latency->totals.items[i].period = weighed.events.items[rows->events.items[i]].latency;
    return error;
}

struct error *rows_new(struct profile *profile, const u32_vec *events,
                       const struct rows_options *options, struct rows **out)
{
    AUTO(rows) struct rows *rows = calloc(1, sizeof *rows);
    TRY_ALLOC(rows && VEC_APPEND(&rows->events, events->items, events->count));
    rows->profile = profile;
    rows->options = *options;
    if (rows_expand_inlines(rows))
        TRY(profile_add_sources(profile));
    else if (shows_lines(rows))
        TRY(profile_add_lines(profile));
    TRY(make_rows(rows));
    if (options->layout->has_latency)
        TRY(make_latency_rows(rows));
    TRY(rows_sort(rows));
    if (options->hierarchy)
        TRY(rows_nest(rows));
    *out = TAKE(rows);
    return NULL;
}

void rows_free(struct rows *rows)
{
    if (!rows)
        return;
    rows_free(rows->latency);
    call_tree_free(rows->calls);
    vec_cleanup(&rows->events);
    vec_cleanup(&rows->totals);
    vec_cleanup(&rows->all);
    vec_cleanup(&rows->sums);
    vec_cleanup(&rows->shown);
    vec_cleanup(&rows->of_entry);
    tuples_cleanup(&rows->context_keys);
    tuples_cleanup(&rows->place_keys);
    tuples_cleanup(&rows->numbered_keys);
    for (size_t i = 0; i < COLUMNS_MAX; i++) {
        vec_cleanup(&rows->keys[i].sorted);
        vec_cleanup(&rows->keys[i].ranks);
    }
    VEC_EACH (measure, &rows->measures)
        measure_cleanup(measure);
    vec_cleanup(&rows->measures);
    vec_cleanup(&rows->links);
    interner_cleanup(&rows->texts);
    free(rows);
}

uint64_t row_value(const struct rows *rows, uint32_t row, size_t member,
                   const struct column *column)
{
    const struct row_sums *sums =
        row_sums(column_is_latency(column) ? rows->latency : rows, row, member);
    size_t index = row * rows->events.count + member;
    switch (column->kind) {
    case COLUMN_AMOUNT:
        return row_weight(rows, row, member);
    case COLUMN_MAXIMUM:
        return index < rows->measures.count ? rows->measures.items[index].maximum : 0;
    case COLUMN_PERCENTILE:
        return index < rows->measures.count
                   ? measure_percentile(&rows->measures.items[index], column->percentile)
                   : 0;
    case COLUMN_CHILDREN:
    case COLUMN_CHILDREN_LATENCY:
        return sums->children;
    case COLUMN_KERNEL_SHARE:
        return sums->kernel;
    case COLUMN_USER_SHARE:
        return sums->self.period - sums->kernel;
    case COLUMN_SAMPLES:
        return sums->self.samples;
    default:
        return sums->self.period;
    }
}

double row_share(const struct rows *rows, uint32_t row, size_t member, const struct column *column)
{
    const struct rows *weighed = column_is_latency(column) ? rows->latency : rows;
    return percent_of(row_value(rows, row, member, column), weighed->totals.items[member].period);
}

uint64_t row_weight(const struct rows *rows, uint32_t row, size_t member)
{
    const struct row_sums *sums = row_sums(rows, row, member);
    return rows->options.layout->children ? sums->children : sums->self.period;
}

double row_percent(const struct rows *rows, uint32_t row, size_t member)
{
    return percent_of(row_weight(rows, row, member), rows->totals.items[member].period);
}

size_t row_main_member(const struct rows *rows, uint32_t row)
{
    size_t best = 0;
    for (size_t member = 1; member < rows->events.count; member++)
        if ((rows->options.equal_events || !row_weight(rows, row, best)) &&
            row_percent(rows, row, member) > row_percent(rows, row, best))
            best = member;
    return best;
}

const struct profile_function *row_function(const struct rows *rows, uint32_t row)
{
    const struct column *column = layout_find(rows->options.layout, COLUMN_SYMBOL);
    return column ? row_key(rows, row, column) : NULL;
}
