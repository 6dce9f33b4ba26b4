#include "analysis/report/layout.h"

#include "analysis/memory/memory_keys.h"
#include "analysis/report/code_keys.h"
#include "analysis/report/trace_key.h"
#include "analysis/waits/parallelism.h"

#include <ctype.h>

enum { KEY_NAME_MAX = 128, WIDTH_MAX = 4096 };

/* A prefix of a name is enough, and the first that it fits is taken. */
static const struct column BUILT_IN[] = {
    {COLUMN_OVERHEAD, "overhead", "Overhead"},
    {COLUMN_CHILDREN, "overhead_children", "Children"},
    {COLUMN_KERNEL_SHARE, "overhead_sys", "sys"},
    {COLUMN_USER_SHARE, "overhead_us", "usr"},
    {COLUMN_THREAD, "pid", "    Pid:Command"},
    {COLUMN_THREAD, "tid", "    Tid:Command"},
    {COLUMN_PROCESS, "tgid", "   Tgid:Command"},
    {COLUMN_COMM, "comm", "Command"},
    {COLUMN_OBJECT, "dso", "Shared Object"},
    {COLUMN_SYMBOL, "symbol", "Symbol"},
    {COLUMN_CPU, "cpu", "CPU"},
    {COLUMN_TIME, "time", "Time"},
    {COLUMN_SOURCE_LINE, "srcline", "Source:Line"},
    {COLUMN_SOURCE_FILE, "srcfile", "Source File"},
    {COLUMN_SYMBOL_OFFSET, "symoff", "Symbol Offset"},
    {COLUMN_SYMBOL_SIZE, "symbol_size", "Symbol size"},
    {COLUMN_SAMPLES, "samples", "Samples"},
    {COLUMN_PERIOD, "period", "Period"},
    {COLUMN_LATENCY, "latency", "Latency"},
    {COLUMN_CHILDREN_LATENCY, "latency_children", "Latency"},
    {COLUMN_AMOUNT, "amount", "Amount"},
    {COLUMN_MAXIMUM, "period_max", "Max"},
    {COLUMN_PERCENTILE, "period_p50", "p50", .percentile = 50},
    {COLUMN_PERCENTILE, "period_p90", "p90", .percentile = 90},
    {COLUMN_PERCENTILE, "period_p99", "p99", .percentile = 99},
};

static const struct sample_key *(*const KEY_FINDERS[])(const char *name) = {
    code_key_find,
    trace_key_find,
    memory_key_find,
    parallelism_key_find,
};

static struct error *find_column(const char *option, const char *name, struct column *out)
{
    for (size_t i = 0; i < COUNT_OF(KEY_FINDERS); i++) {
        const struct sample_key *key = KEY_FINDERS[i](name);
        if (key) {
            *out = (struct column){COLUMN_LABEL, key->name, key->title, key};
            return NULL;
        }
    }
    for (size_t i = 0; i < COUNT_OF(BUILT_IN); i++)
        if (!strncmp(BUILT_IN[i].name, name, strlen(name))) {
            *out = BUILT_IN[i];
            return NULL;
        }
    return error_new(ERROR_USAGE,
                     "%s has no key '%s'\nThe usual ones are comm, pid, tid, dso, sym, cpu, time, "
                     "srcline and srcfile; `man locus-report` lists all.",
                     option, name);
}

struct column_list {
    struct column items[COLUMNS_MAX];
    unsigned count;
};

static unsigned index_in(const struct column_list *list, const struct column *column)
{
    unsigned i = 0;
    while (i < list->count &&
           (list->items[i].kind != column->kind || list->items[i].key != column->key ||
            list->items[i].percentile != column->percentile))
        i++;
    return i;
}

static bool has_kind(const struct column_list *list, enum column_kind kind)
{
    return index_in(list, &(struct column){kind}) < list->count;
}

static struct error *add_column(struct column_list *list, const struct column *column)
{
    if (index_in(list, column) < list->count)
        return NULL;
    if (list->count == COLUMNS_MAX)
        return error_new(ERROR_USAGE, "a report has at most %d columns", COLUMNS_MAX);
    list->items[list->count++] = *column;
    return NULL;
}

static struct error *add_all(struct column_list *list, const struct column_list *more)
{
    for (unsigned i = 0; i < more->count; i++)
        TRY(add_column(list, &more->items[i]));
    return NULL;
}

static const char SEPARATORS[] = ", {}";

static struct error *add_named(struct column_list *list, const char *option, const char *text)
{
    while (text && *(text += strspn(text, SEPARATORS))) {
        size_t length = strcspn(text, SEPARATORS);
        char name[KEY_NAME_MAX] = {0};
        for (size_t i = 0; i < MIN(length, sizeof name - 1); i++)
            name[i] = (char)tolower((unsigned char)text[i]);
        struct column column;
        TRY(find_column(option, name, &column));
        TRY(add_column(list, &column));
        text += length;
    }
    return NULL;
}

/* Whether a list replaces the default, and does not add to it. */
static bool is_whole(const char *list)
{
    return list && *list != '+';
}

static const char *keys_of(const char *list)
{
    return list && *list == '+' ? list + 1 : list;
}

/* Returns the key "overhead" or "overhead_children", with its latency if that is shown. */
static const char *share_keys(const struct layout_spec *spec, bool of_children)
{
    static const char *const KEYS[][2] = {
        [LATENCY_NONE] = {"overhead", "overhead_children"},
        [LATENCY_BESIDE] = {"overhead,latency", "overhead_children,latency_children"},
        [LATENCY_FIRST] = {"latency,overhead", "latency_children,overhead_children"}};
    return KEYS[spec->latency][of_children];
}

static struct error *parse_sort(const struct layout_spec *spec, struct column_list *sort)
{
    const char *named = keys_of(spec->sort);
    if (named && !named[strspn(named, SEPARATORS)])
        return error_new(ERROR_USAGE, "--sort names no key; give some, as in --sort dso,sym");
    struct column_list keys = {0};
    if (!is_whole(spec->sort) && (spec->sort || !is_whole(spec->fields)))
        TRY(add_named(&keys, "--sort", spec->default_sort));
    TRY(add_named(&keys, "--sort", keys_of(spec->sort)));
    TRY(add_named(&keys, "--sort", spec->parent ? "parent" : NULL));
    if (!is_whole(spec->fields)) {
        bool has_share = has_kind(&keys, COLUMN_OVERHEAD) || has_kind(&keys, COLUMN_LATENCY) ||
                         has_kind(&keys, COLUMN_CHILDREN_LATENCY);
        if (spec->children && !has_kind(&keys, COLUMN_CHILDREN) && !has_share)
            TRY(add_named(sort, "--sort", share_keys(spec, true)));
        if (!has_share)
            TRY(add_named(sort, "--sort", share_keys(spec, false)));
    }
    return add_all(sort, &keys);
}

static struct error *parse_fields(const struct layout_spec *spec, struct column_list *fields)
{
    if (!is_whole(spec->fields)) {
        TRY(add_named(fields, "--fields", spec->children ? share_keys(spec, true) : NULL));
        TRY(add_named(fields, "--fields", share_keys(spec, false)));
        TRY(add_named(fields, "--fields", spec->cpu_modes ? "overhead_sys,overhead_us" : NULL));
        TRY(add_named(fields, "--fields", spec->amount ? "amount" : NULL));
        TRY(add_named(fields, "--fields", spec->samples ? "samples" : NULL));
        TRY(add_named(fields, "--fields", spec->period ? "period" : NULL));
    }
    return add_named(fields, "--fields", keys_of(spec->fields));
}

static struct error *parse_widths(const char *text, struct layout *layout)
{
    const char *at = text;
    for (unsigned i = 0; at && *at; i++) {
        char *end = NULL;
        unsigned long width = strtoul(at, &end, 10);
        if (end == at || width > WIDTH_MAX || (*end && *end != ','))
            return error_new(ERROR_USAGE, "-w takes widths up to %d, such as 10,0,20, not '%s'",
                             WIDTH_MAX, text);
        if (i < layout->count)
            layout->columns[i].width = (unsigned)width;
        at = end + (*end != 0);
    }
    return NULL;
}

static struct error *place_columns(const struct column_list *fields, bool branches,
                                   struct layout *layout)
{
    unsigned labels = 0;
    layout->children =
        has_kind(fields, COLUMN_CHILDREN) || has_kind(fields, COLUMN_CHILDREN_LATENCY);
    layout->has_latency =
        has_kind(fields, COLUMN_LATENCY) || has_kind(fields, COLUMN_CHILDREN_LATENCY);
    for (; layout->count < fields->count; layout->count++) {
        struct column *column = &layout->columns[layout->count];
        *column = fields->items[layout->count];
        if (column->key && column->key->needs_branches && !branches)
            return error_new(ERROR_USAGE, "the key %s needs a recording made with -b, and -b here",
                             column->name);
        if (column->key && (column->label = labels++) + layout->has_latency == SAMPLE_KEYS_MAX)
            return error_new(ERROR_USAGE, "a report has at most %d keys of data and branches",
                             SAMPLE_KEYS_MAX);
        if (column_number_format(column))
            column->number = layout->numbers++;
        layout->has_measures |= column->kind == COLUMN_MAXIMUM || column->kind == COLUMN_PERCENTILE;
        if (column->kind == COLUMN_OVERHEAD && layout->children)
            column->title = "Self";
        if (!column_is_sum(column))
            column->slot =
                column_is_of_place(column) ? layout->place_keys++ : layout->context_keys++;
    }
    return NULL;
}

struct error *layout_parse(const struct layout_spec *spec, struct layout *out)
{
    struct column_list sort = {0};
    struct column_list fields = {0};
    TRY(parse_sort(spec, &sort));
    TRY(parse_fields(spec, &fields));
    TRY(add_all(&fields, &sort));
    TRY(add_all(&sort, &fields));
    if (!fields.count)
        return error_new(ERROR_USAGE, "--fields names no column");
    *out = (struct layout){0};
    TRY(place_columns(&fields, spec->branches, out));
    for (unsigned i = 0; i < sort.count; i++)
        out->order[i] = (uint8_t)index_in(&fields, &sort.items[i]);
    return parse_widths(spec->widths, out);
}

const struct column *layout_find(const struct layout *layout, enum column_kind kind)
{
    for (unsigned i = 0; i < layout->count; i++)
        if (layout->columns[i].kind == kind)
            return &layout->columns[i];
    return NULL;
}

const char *filter_list_for(const struct filter_spec *filter, enum column_kind kind)
{
    if (kind == COLUMN_COMM)
        return filter->comms;
    return kind == COLUMN_OBJECT ? filter->dsos : kind == COLUMN_SYMBOL ? filter->symbols : NULL;
}

void layout_request(const struct layout *layout, struct profile_options *options)
{
    options->by_thread |= layout_find(layout, COLUMN_THREAD) || layout_find(layout, COLUMN_PROCESS);
    options->by_cpu |= !!layout_find(layout, COLUMN_CPU);
    options->stacks |= layout->children;
    options->keep_filtered_sites = layout->children;
    if (!layout_find(layout, COLUMN_TIME))
        options->time_quantum = 0;
    options->single_samples = layout->has_measures;
    options->number_count = layout->numbers;
    options->key_count = 0;
    for (unsigned i = 0; i < layout->count; i++)
        if (layout->columns[i].key)
            options->keys[options->key_count++] = layout->columns[i].key;
    if (layout->has_latency && profile_key_index(options, &parallelism_key) == options->key_count)
        options->keys[options->key_count++] = &parallelism_key;
}

static bool fit_column(struct column *column, const struct profile_options *options)
{
    if (column->kind == COLUMN_CPU)
        return options->by_cpu;
    if (column->kind == COLUMN_TIME)
        return options->time_quantum;
    if (column->kind == COLUMN_MAXIMUM || column->kind == COLUMN_PERCENTILE)
        return options->single_samples;
    if (column_is_latency(column))
        return profile_key_index(options, &parallelism_key) < options->key_count;
    column->number = 0;
    for (column->label = 0; column->label < options->key_count; column->label++) {
        if (options->keys[column->label] == column->key)
            return true;
        column->number += options->keys[column->label]->number != NUMBER_NONE;
    }
    return !column->key;
}

struct error *layout_fit(struct layout *layout, const struct profile_options *options)
{
    for (unsigned i = 0; i < layout->count; i++)
        if (!fit_column(&layout->columns[i], options))
            return error_new(ERROR_USAGE,
                             "the samples were not told apart by %s; start again with --sort %s",
                             layout->columns[i].name, layout->columns[i].name);
    return NULL;
}
