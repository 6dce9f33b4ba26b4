#include "cli/display_options.h"

#include "analysis/memory/access.h"
#include "analysis/memory/memory_keys.h"
#include "analysis/profile/event_traits.h"
#include "analysis/waits/parallelism.h"
#include "base/clock.h"
#include "session/ranges.h"
#include "view/text/report_json.h"
#include "view/text/report_text.h"

#include <ctype.h>
#include <langinfo.h>
#include <locale.h>

#define FIELD(name) offsetof(struct display_options, name)

static const double DEFAULT_GRAPH_THRESHOLD = 0.5;
static const uint64_t DEFAULT_TIME_QUANTUM = 100 * NS_PER_MS;
static const char DEFAULT_PARENT[] = "^sys_|^do_page_fault"; /* It is perf's. */
static const char BRANCH_SORT[] = "comm,dso_from,symbol_from,symbol_to,cycles";

struct error *colour_parse(void *field, const char *argument)
{
    enum tristate *colour = field;
    if (!argument || !strcmp(argument, "always"))
        *colour = TRISTATE_YES;
    else if (!strcmp(argument, "never"))
        *colour = TRISTATE_NO;
    else if (!strcmp(argument, "auto"))
        *colour = TRISTATE_UNSET;
    else
        return error_new(ERROR_USAGE, "'%s' is not always, never or auto", argument);
    return NULL;
}

const struct option_spec display_option_specs[] = {
    {'s', "sort", OPTION_STRING, FIELD(sort), "KEYS",
     "by comm, pid, tid, tgid, dso, sym, symoff, cpu, time, srcline, srcfile, trace and others"},
    {'F', "fields", OPTION_STRING, FIELD(fields), "KEYS",
     "the columns: overhead, overhead_children, sample, period, amount, period_max, period_p50, "
     "period_p90, period_p99 or any sort key"},
    {'n', "show-nr-samples", OPTION_FLAG, FIELD(samples), NULL, "add the number of samples"},
    {0, "show-total-period", OPTION_FLAG, FIELD(period), NULL, "add the sum of periods"},
    {0, "show-cpu-utilization", OPTION_FLAG, FIELD(cpu_modes), NULL,
     "add the shares of kernel and user mode"},
    {'w', "column-widths", OPTION_STRING, FIELD(widths), "WIDTHS", "of each column; 0 fits it"},
    {'t', "field-separator", OPTION_STRING, FIELD(separator), "TEXT",
     "put TEXT between columns, and do not pad them"},
    {0, "children", OPTION_TRISTATE, FIELD(children), NULL,
     "count callees in their callers (default: with call stacks)"},
    {'g', "call-graph", OPTION_CUSTOM, FIELD(graph), "[STYLE]",
     "how to show graphs; any of these, with commas: graph|fractal|flat|folded|none, "
     "THRESHOLD[,LIMIT], caller|callee, function|address|srcline, percent|period|count",
     graph_request_parse},
    {'G', "inverted", OPTION_FLAG, FIELD(inverted), NULL, "call graphs go from caller to callee"},
    {0, "max-stack", OPTION_NUMBER, FIELD(max_stack), "N", "use only the innermost N frames"},
    {0, "inline", OPTION_TRISTATE, FIELD(inlines), NULL,
     "show inlined functions in stacks (default: in those unwound with DWARF)"},
    {0, "percent-limit", OPTION_REAL, FIELD(percent_limit), "PERCENT",
     "leave out smaller rows and branches"},
    {0, "percentage", OPTION_STRING, FIELD(percentage), "absolute|relative",
     "shares are of all samples, or of those that the filters leave"},
    {0, "symbol-filter", OPTION_STRING, FIELD(symbol_filter), "TEXT",
     "only functions with TEXT in their name"},
    {'U', "hide-unresolved", OPTION_FLAG, FIELD(hide_unnamed), NULL, "leave out unnamed rows"},
    {0, "group", OPTION_TRISTATE, FIELD(groups), NULL, "show a group's events side by side"},
    {0, "group-sort-idx", OPTION_NUMBER, FIELD(leading_member), "N",
     "sort by this event of a group, counted from 0"},
    {0, "skip-empty", OPTION_FLAG, FIELD(skip_empty), NULL,
     "leave out a group's events that have no samples"},
    {'H', "hierarchy", OPTION_FLAG, FIELD(hierarchy), NULL,
     "nest the rows by their sort keys, as text"},
    {0, "ignore-callees", OPTION_STRING, FIELD(ignored_callees), "REGEX",
     "count what these functions call as their own"},
    {'p', "parent", OPTION_STRING, FIELD(parent), "REGEX",
     "also sort by the innermost caller that matches"},
    {'x', "exclude-other", OPTION_FLAG, FIELD(needs_parent), NULL,
     "only samples with such a caller"},
    {'b', "branch-stack", OPTION_TRISTATE, FIELD(branches), NULL,
     "count the recorded branches (default: if there are any)"},
    {0, "mem-mode", OPTION_FLAG, FIELD(mem_mode), NULL, "sort by data addresses, weighed by cost"},
    {0, "latency", OPTION_FLAG, FIELD(latency), NULL,
     "sort by share of the elapsed time, not of CPU time"},
    {0, "parallelism", OPTION_STRING, FIELD(parallelism), "LEVELS",
     "only samples taken while so many threads ran, such as 1,4-8"},
    {0, "time-quantum", OPTION_STRING, FIELD(time_quantum), "TIME",
     "the step of the time key (default 100ms)"},
    {0, "ns", OPTION_FLAG, FIELD(nanoseconds), NULL, "show times in nanoseconds"},
    {0, "full-source-path", OPTION_FLAG, FIELD(whole_source_paths), NULL,
     "show source files with their folders"},
    {0, "stdio", OPTION_FLAG, FIELD(stdio), NULL, "print text (default: if not on a terminal)"},
    {0, "tui", OPTION_FLAG, FIELD(tui), NULL, "open the browser (default: on a terminal)"},
    {0, "stdio-color", OPTION_CUSTOM, FIELD(colour), "[always|never|auto]", "colour in the text",
     colour_parse},
    {0},
};

/* The index of the first of `words` that starts with `length` bytes of `text`, or -1. */
static int find_word(const char *const *words, const char *text, size_t length)
{
    for (int i = 0; words[i]; i++)
        if (!strncmp(words[i], text, length))
            return i;
    return -1;
}

static bool parse_graph_word(struct graph_request *request, const char *text, size_t length)
{
    static const char *const FORMS[] = {"none", "graph", "fractal", "flat", "folded", NULL};
    static const char *const ORDERS[] = {"caller", "callee", NULL};
    static const char *const KEYS[] = {"function", "srcline", "address", NULL};
    static const char *const VALUES[] = {"percent", "period", "count", NULL};
    int form = find_word(FORMS, text, length);
    int order = find_word(ORDERS, text, length);
    int key = find_word(KEYS, text, length);
    int value = find_word(VALUES, text, length);
    if (form >= 0) {
        request->has_form = true;
        request->style.form = form;
    } else if (order >= 0) {
        request->has_order = true;
        request->style.callers_first = order == 0;
    } else if (key >= 0) {
        request->key = key;
    } else if (value >= 0) {
        request->style.value = value;
    }
    return form >= 0 || order >= 0 || key >= 0 || value >= 0;
}

/* The first number is the threshold, and the second the limit. */
static bool parse_graph_number(struct graph_request *request, const char *text, size_t length,
                               bool is_first)
{
    char *end = NULL;
    if (is_first)
        request->style.threshold = strtod(text, &end);
    else
        request->style.limit = strtoull(text, &end, 10);
    request->has_threshold = true;
    return end == text + length && request->style.threshold <= 100;
}

struct error *graph_request_parse(void *field, const char *argument)
{
    struct graph_request *request = field;
    request->given = true;
    unsigned numbers = 0;
    for (const char *at = argument; at && *(at += strspn(at, ","));) {
        size_t length = strcspn(at, ",");
        bool is_number = isdigit((unsigned char)*at) || *at == '.';
        if (is_number ? !parse_graph_number(request, at, length, !numbers++)
                      : !parse_graph_word(request, at, length))
            return error_new(
                ERROR_USAGE,
                "'%.*s' is not a call graph's form (graph, fractal, flat, folded, none), "
                "threshold,\norder (caller, callee), key (function, address, srcline) "
                "or value (percent, period, count)",
                (int)length, at);
        at += length;
    }
    return NULL;
}

struct error *recorded_fields_add(struct recorded_fields *fields, const struct session *session,
                                  const struct display_options *options)
{
    const struct recording_header *header = recording_header(session_recording(session));
    for (size_t i = 0; i < header->events.count; i++) {
        const struct event *event = header->events.items[i];
        const struct perf_event_attr *attr = &event->attr;
        if (event_is_dummy(event) || !event_is_listed(event, options->events))
            continue;
        fields->stacks |= event_has_stacks(event);
        fields->user_stacks |= attr_is_unwound(attr);
        fields->branches |= (attr->sample_type & PERF_SAMPLE_BRANCH_STACK) &&
                            !(attr->branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK);
        fields->inferred_addresses |= event_infers_addresses(event);
        fields->groups |= event->leader != event->index;
        fields->off_cpu |= event_is_off_cpu(event);
        fields->amounts |= event_measures_amounts(event);
        bool has_payload = attr->type == PERF_TYPE_TRACEPOINT &&
                           attr->sample_type & PERF_SAMPLE_RAW && header->tracing_data.size;
        fields->payloads |= has_payload;
        fields->no_payloads |= !has_payload;
    }
    fields->latency |= header_asks_for_latency(header);
    bool has_log = machine_heap_history(session_machine(session))->has_log;
    return options->mem_mode
               ? memory_default_keys(session_recording(session), has_log, &fields->memory_sort)
               : NULL;
}

static void choose_output(const struct display_options *options, struct display *display)
{
    const char *term = getenv("TERM");
    const char *no_colour = getenv("NO_COLOR");
    bool on_terminal = isatty(STDOUT_FILENO) && term && *term && strcmp(term, "dumb") != 0;
    display->style.colour = options->colour ? options->colour == TRISTATE_YES
                                            : on_terminal && !(no_colour && *no_colour);
    display->interactive = on_terminal && !options->stdio && !options->hierarchy &&
                           (options->tui || !options->separator);
    display->style.separator = options->separator;
    /* Text is always UTF-8. The browser draws only what the terminal's own locale has. */
    setlocale(LC_CTYPE, "");
    if (!display->interactive && strcmp(nl_langinfo(CODESET), "UTF-8") != 0)
        setlocale(LC_CTYPE, "C.UTF-8");
}

static void choose_graph(const struct display_options *options, bool has_stacks,
                         struct display *display)
{
    const struct graph_request *request = &options->graph;
    struct graph_style *style = &display->style.graph;
    *style = request->style;
    if (!request->has_form)
        style->form = GRAPH_TREE;
    if (!has_stacks)
        style->form = GRAPH_NONE;
    if (!request->has_order)
        style->callers_first = options->inverted || display->layout.children;
    if (!request->has_threshold)
        style->threshold =
            options->percent_limit ? options->percent_limit : DEFAULT_GRAPH_THRESHOLD;
    display->rows.graphs = style->form != GRAPH_NONE;
    display->rows.graph_key = request->key;
    display->profile.stacks |= display->rows.graphs;
}

static struct error *choose_rows(const struct display_options *options, struct display *display)
{
    const char *percentage = options->percentage ? options->percentage : "absolute";
    if (strcmp(percentage, "absolute") != 0 && strcmp(percentage, "relative") != 0)
        return error_new(ERROR_USAGE, "--percentage takes absolute or relative, not '%s'",
                         percentage);
    if (!(options->percent_limit >= 0 && options->percent_limit <= 100))
        return error_new(ERROR_USAGE, "--percent-limit takes 0 to 100, not %g",
                         options->percent_limit);
    display->rows = (struct rows_options){
        .layout = &display->layout,
        .zoom = {.search = options->symbol_filter, .hide_unnamed = options->hide_unnamed},
        .inlining = options->inlines == TRISTATE_YES  ? INLINING_ALL
                    : options->inlines == TRISTATE_NO ? INLINING_NONE
                                                      : INLINING_UNWOUND,
        .percent_limit = options->percent_limit,
        .hierarchy =
            options->hierarchy && display->layout.context_keys + display->layout.place_keys > 0,
        .leading_member = options->leading_member,
        .relative = !strcmp(percentage, "relative"),
        .whole_source_paths = options->whole_source_paths,
        .nanoseconds = options->nanoseconds,
    };
    return NULL;
}

static struct error *choose_layout(const struct display_options *options,
                                   struct recorded_fields recorded, const char *default_sort,
                                   struct display *display)
{
    struct layout_spec spec = {
        .sort = options->sort,
        .fields = options->fields,
        .widths = options->widths,
        .default_sort = recorded.payloads && !recorded.no_payloads ? "trace" : default_sort,
        .children = recorded.stacks && options->children != TRISTATE_NO && !options->hierarchy,
        .amount = recorded.amounts && !options->mem_mode,
        .parent = options->parent && !options->needs_parent,
        .samples = options->samples,
        .period = options->period,
        .cpu_modes = options->cpu_modes,
        .branches = display->profile.branches,
        .latency = options->latency   ? LATENCY_FIRST
                   : recorded.latency ? LATENCY_BESIDE
                                      : LATENCY_NONE,
    };
    if (spec.branches || options->mem_mode) {
        spec.default_sort = spec.branches ? BRANCH_SORT : recorded.memory_sort;
        spec.children = false;
    }
    display->layout_spec = spec;
    TRY(layout_parse(&spec, &display->layout));
    /* As in perf, a column is dropped if the filter leaves it one value. */
    for (unsigned i = 0; i < display->layout.count && !options->fields && !options->hierarchy;
         i++) {
        struct column *column = &display->layout.columns[i];
        const char *list = filter_list_for(&display->profile.filter, column->kind);
        column->hidden = list && *list && !strchr(list, ',') && !strstr(list, "://") &&
                         display->layout.context_keys + display->layout.place_keys > 1 &&
                         !display->interactive;
    }
    if (options->hierarchy && display->layout.children)
        return error_new(ERROR_USAGE, "--hierarchy has no column overhead_children");
    layout_request(&display->layout, &display->profile);
    bool wants_parent = options->needs_parent;
    for (unsigned i = 0; i < display->layout.count; i++)
        wants_parent |= !strcmp(display->layout.columns[i].name, "parent");
    if (wants_parent && !options->parent)
        display->profile.parent = DEFAULT_PARENT;
    if ((wants_parent || options->ignored_callees) && !recorded.stacks)
        return error_new(ERROR_USAGE,
                         "%s needs call stacks, and the samples have none; record with -g",
                         wants_parent ? "--parent" : "--ignore-callees");
    return NULL;
}

static struct error *check_request(const struct display_options *options,
                                   struct recorded_fields recorded)
{
    if (options->hierarchy && (options->children == TRISTATE_YES || options->tui))
        return error_new(ERROR_USAGE, "--hierarchy and %s exclude each other",
                         options->tui ? "--tui" : "--children");
    if (options->branches == TRISTATE_YES && options->mem_mode)
        return error_new(ERROR_USAGE, "-b and --mem-mode exclude each other");
    if (options->branches == TRISTATE_YES && !recorded.branches)
        return error_new(ERROR_USAGE, "-b: the samples have no branches; record with -b");
    return NULL;
}

struct error *display_choose(const struct display_options *options,
                             const struct filter_spec *filter, struct recorded_fields recorded,
                             const char *default_sort, struct display *out)
{
    TRY(check_request(options, recorded));
    *out = (struct display){
        .profile = {.filter = *filter,
                    .max_frames = (uint32_t)MIN(options->max_stack, PROFILE_MAX_FRAMES + 1),
                    .time_quantum = DEFAULT_TIME_QUANTUM,
                    .parallelism = options->parallelism,
                    .keep_pmus_apart = true,
                    .branches =
                        recorded.branches && options->branches != TRISTATE_NO && !options->mem_mode,
                    .counts_blocks = true,
                    .events = options->events,
                    .parent = options->parent,
                    .needs_parent = options->needs_parent,
                    .ignored_callees = options->ignored_callees,
                    .period_is_weight = options->mem_mode && !recorded.inferred_addresses},
        .grouping = {.groups = options->groups != TRISTATE_NO,
                     .all_together = options->groups
                                         ? options->groups == TRISTATE_YES && !recorded.groups
                                         : recorded.off_cpu,
                     .skip_empty = options->skip_empty},
    };
    if (options->time_quantum)
        TRY(duration_parse("--time-quantum", options->time_quantum, &out->profile.time_quantum));
    recorded.stacks &= !out->profile.branches;
    choose_output(options, out);
    TRY(choose_layout(options, recorded, default_sort, out));
    TRY(choose_rows(options, out));
    choose_graph(options, recorded.stacks, out);
    out->rows.equal_events =
        recorded.off_cpu && out->grouping.all_together && !options->leading_member;
    /* The browser zooms into threads, and annotates. */
    out->profile.by_thread |= out->interactive;
    out->profile.whole_functions =
        !out->interactive && !rows_need_addresses(&out->rows, recorded.user_stacks);
    out->profile.shows_lines = layout_find(&out->layout, COLUMN_SOURCE_LINE) ||
                               layout_find(&out->layout, COLUMN_SOURCE_FILE);
    out->profile.shows_addresses = rows_show_addresses(&out->rows);
    return NULL;
}

struct error *display_print(const struct display *display, struct profile *profile,
                            struct json *json, struct output *out)
{
    AUTO(vec) u32_vec events = {0};
    for (size_t i = 0;; i++) {
        TRY(rows_choose_events(profile, display->grouping, i, &events));
        if (!events.count)
            return NULL;
        AUTO(rows) struct rows *rows = NULL;
        TRY(rows_new(profile, &events, &display->rows, &rows));
        TRY(json ? report_json_event(rows, &display->style, json)
                 : report_text_table(rows, &display->style, out));
    }
}
