/* locus diff: how each function's share differs between recordings. */
#include "cli/commands/flame.h"
#include "cli/filter_options.h"
#include "view/text/cells.h"
#include "view/text/comparison_text.h"

#include <errno.h>
#include <math.h>

struct diff_options {
    struct input_options input;
    struct filter_spec filter;
    struct comparison_options comparison;
    struct comparison_style style;
    const char *flame, *event;
    double fail_above; /* infinite unless it is given */
    bool json;
};

static struct error *parse_keys(void *field, const char *argument)
{
    static const struct {
        const char *name;
        enum comparison_key key;
    } names[] = {{"comm", KEY_COMM}, {"dso", KEY_OBJECT}, {"symbol", KEY_SYMBOL}};
    struct comparison_options *options = field;
    unsigned seen = 0;
    options->key_count = 0;
    for (const char *at = argument;; at++) {
        size_t length = strcspn(at, ",");
        size_t i = 0;
        while (i < COUNT_OF(names) && (!length || strncmp(names[i].name, at, length) != 0))
            i++;
        if (i == COUNT_OF(names))
            return error_new(ERROR_USAGE, "diff sorts by comm, dso and symbol, not by '%.*s'",
                             (int)length, at);
        if (!(seen & 1U << i))
            options->keys[options->key_count++] = names[i].key;
        seen |= 1U << i;
        at += length;
        if (!*at)
            return NULL;
    }
}

static bool parse_weights(const char *text, struct comparison_options *options)
{
    char *comma = NULL;
    char *end = NULL;
    options->weight_before = strtoll(text, &comma, 10);
    if (comma == text || *comma != ',')
        return false;
    options->weight_after = strtoll(comma + 1, &end, 10);
    return end != comma + 1 && !*end;
}

static struct error *parse_method(void *field, const char *argument)
{
    static const char WEIGHTED[] = "wdiff:";
    struct comparison_options *options = field;
    if (!strcmp(argument, "delta-abs"))
        options->method = METHOD_DELTA_ABS;
    else if (!strcmp(argument, "delta"))
        options->method = METHOD_DELTA;
    else if (!strcmp(argument, "ratio"))
        options->method = METHOD_RATIO;
    else if (!strncmp(argument, WEIGHTED, strlen(WEIGHTED)) &&
             parse_weights(argument + strlen(WEIGHTED), options))
        options->method = METHOD_WEIGHTED;
    else
        return error_new(ERROR_USAGE,
                         "diff computes delta-abs, delta, ratio or wdiff:A,B, not '%s'", argument);
    return NULL;
}

static struct error *parse_limit(void *field, const char *argument)
{
    double *limit = field;
    char *end = NULL;
    *limit = strtod(argument, &end);
    if (end == argument || (*end && strcmp(end, "%") != 0) || !isfinite(*limit) || *limit < 0)
        return error_new(ERROR_USAGE, "the limit is a percentage such as 2.5, not '%s'", argument);
    return NULL;
}

#define FIELD(name) offsetof(struct diff_options, name)

static const struct option_spec diff_specs[] = {
    {0, "fail-above", OPTION_CUSTOM, FIELD(fail_above), "PERCENT",
     "exit with 1 if a cost grew by more than this share of the baseline", parse_limit},
    {0, "children", OPTION_FLAG, FIELD(comparison.children), NULL,
     "count what a function calls as part of it"},
    {0, "flame", OPTION_STRING, FIELD(flame), "FILE",
     "also draw a differential flame graph: a page, or FILE.svg"},
    {0, "json", OPTION_FLAG, FIELD(json), NULL, "print the rows as JSON"},
    {'e', "event", OPTION_STRING, FIELD(event), "EVENT", "only this event"},
    {'c', "compute", OPTION_CUSTOM, FIELD(comparison), "METHOD",
     "delta-abs (default), delta, ratio or wdiff:A,B", parse_method},
    {'s', "sort", OPTION_CUSTOM, FIELD(comparison), "KEYS",
     "some of comm, dso and symbol (default dso,symbol)", parse_keys},
    {'o', "order", OPTION_NUMBER, FIELD(comparison.order), "N",
     "sort by the Nth difference (default 1), or by the baseline for 0"},
    {'b', "baseline-only", OPTION_FLAG, FIELD(comparison.baseline_only), NULL,
     "only the rows that the baseline has"},
    {'p', "period", OPTION_FLAG, FIELD(style.periods), NULL, "show the periods too"},
    {'t', "field-separator", OPTION_STRING, FIELD(style.separator), "TEXT",
     "put TEXT between columns, and no padding"},
    {'C', NULL, OPTION_STRING, FIELD(filter.comms), "NAMES", "the same as --comms"},
    {'d', NULL, OPTION_STRING, FIELD(filter.dsos), "NAMES", "the same as --dsos"},
    {0},
};

static struct error *choose_recordings(const struct invocation *invocation)
{
    struct diff_options *options = invocation->options;
    string_vec *paths = &options->input.paths;
    for (int i = 0; i < invocation->argc; i++)
        TRY_ALLOC(VEC_PUSH(paths, invocation->argv[i]));
    TRY_ALLOC(paths->count || VEC_PUSH(paths, "perf.data.old"));
    TRY_ALLOC(paths->count > 1 || VEC_PUSH(paths, "perf.data"));
    if (options->comparison.order >= paths->count)
        return error_new(ERROR_USAGE, "with %zu recordings, --order is at most %zu", paths->count,
                         paths->count - 1);
    if (options->flame && paths->count > 2)
        return error_new(ERROR_USAGE, "--flame compares two recordings, not %zu", paths->count);
    if (options->flame && !strcmp(options->flame, "-"))
        return error_new(ERROR_USAGE, "--flame needs a file: the table goes to standard output");
    if (options->flame)
        TRY(flame_check_path(options->flame));
    return NULL;
}

struct comparisons {
    struct frame_set frames;
    VEC(struct comparison) of_events;
};

static void comparisons_cleanup(struct comparisons *all)
{
    VEC_EACH (comparison, &all->of_events)
        comparison_cleanup(comparison);
    vec_cleanup(&all->of_events);
    frame_set_cleanup(&all->frames);
}

/* A recording with nothing to compare must not pass for one with no regression. */
static struct error *require_common_events(const struct comparisons *all, const string_vec *paths)
{
    for (size_t i = 1; i < paths->count; i++) {
        bool is_compared = false;
        VEC_EACH (comparison, &all->of_events)
            is_compared |= comparison->totals.items[i].samples > 0;
        if (!is_compared)
            return error_new(ERROR_NOT_FOUND,
                             "no event has samples in both %s and %s; record both with the same -e",
                             paths->items[0], paths->items[i]);
    }
    return NULL;
}

/* A recording's first real event stands for it, since one flag sets all their stacks. */
static const char *stack_kind_of(const struct session *session)
{
    const struct recording_header *header = recording_header(session_recording(session));
    VEC_EACH (event, &header->events)
        if (!event_is_dummy(*event))
            return event_stack_kind(*event);
    return event_stack_kind(header->events.items[0]);
}

static void warn_of_unlike_sides(const struct invocation *invocation,
                                 const struct profile_input *input, const struct comparisons *all)
{
    const char *const *paths = ((struct diff_options *)invocation->options)->input.paths.items;
    const char *baseline = stack_kind_of(input->sessions.items[0]);
    for (size_t i = 1; i < input->sessions.count; i++) {
        const char *kind = stack_kind_of(input->sessions.items[i]);
        if (strcmp(kind, baseline) != 0)
            note(invocation->notes, NOTE_WARNING,
                 "%s has %s, but %s has %s, so their callers and overhead differ.\n"
                 "Record both with the same --call-graph.",
                 paths[0], baseline, paths[i], kind);
        VEC_EACH (comparison, &all->of_events)
            if (!comparison->totals.items[i].samples)
                note(invocation->notes, NOTE_INFO, "%s has no samples of %s to compare", paths[i],
                     comparison_event_name(comparison));
    }
}

static struct error *compare(const struct invocation *invocation, const struct profile *profile,
                             struct comparisons *all)
{
    const struct diff_options *options = invocation->options;
    uint32_t chosen = ALL_EVENTS;
    if (options->event)
        TRY(picture_find_event(profile, options->event, &chosen));
    TRY(frame_set_fill(&all->frames, profile, MATCH_ACROSS_BUILDS));
    for (uint32_t event = 0; event < profile->events.count; event++) {
        if (!profile->events.items[event].total.samples || (options->event && event != chosen))
            continue;
        TRY_ALLOC(VEC_RESIZE(&all->of_events, all->of_events.count + 1));
        struct comparison *added = &VEC_LAST(&all->of_events);
        TRY(comparison_fill(added, profile, &all->frames, event, &options->comparison));
        if (comparison_has_both_sides(added))
            continue;
        note(invocation->notes, NOTE_INFO, "%s is left out: only one side has samples of it",
             profile->events.items[event].event->name);
        comparison_cleanup(added);
        all->of_events.count--;
    }
    return require_common_events(all, &options->input.paths);
}

static struct error *print(const struct diff_options *options, const struct comparisons *all)
{
    AUTO(output)
    struct output out =
        options->json ? output_to(STDOUT_FILENO, "standard output") : paged_stdout();
    if (options->json) {
        comparisons_json(all->of_events.items, all->of_events.count, &out);
        return output_flush(&out);
    }
    struct comparison_style style = options->style;
    style.no_headings = options->input.quiet;
    VEC_EACH (comparison, &all->of_events) {
        output_string(&out, comparison == all->of_events.items ? "" : "\n");
        TRY(comparison_text(comparison, &style, &out));
    }
    return output_flush(&out);
}

static struct error *judge(struct invocation *invocation, const struct comparison *comparison,
                           size_t recording, const char *name, struct change change)
{
    const struct diff_options *options = invocation->options;
    if (change_cost_percent(change) <= options->fail_above || change_cost_is_noise(change))
        return NULL;
    const struct event *event = comparison->profile->events.items[comparison->event].event;
    AUTO(output) struct output amounts = {0};
    amount_text(change.before.part.period, event_period_unit(event), 0, &amounts);
    output_string(&amounts, " to ");
    amount_text(change.after.part.period, event_period_unit(event), 0, &amounts);
    TRY_ALLOC(output_text(&amounts));
    note(invocation->notes, NOTE_WARNING,
         "%s grew from %s of %s in %s: by %.2f%% of the baseline's total, over the limit of %g%%",
         name, amounts.data, event->name, options->input.paths.items[recording],
         change_cost_percent(change), options->fail_above);
    invocation->exit_status = EXIT_FAILURE;
    return NULL;
}

static struct error *judge_event(struct invocation *invocation, const struct comparison *comparison)
{
    for (size_t i = 1; i < comparison->totals.count; i++) {
        TRY(judge(invocation, comparison, i, "the total", comparison_total_change(comparison, i)));
        VEC_EACH (row, &comparison->rows) {
            size_t key = KEY_SYMBOL;
            while (key && !*row->texts[key])
                key--;
            TRY(judge(invocation, comparison, i, row->texts[key],
                      comparison_change(comparison, row, i)));
        }
    }
    return NULL;
}

static struct error *run_diff(struct invocation *invocation)
{
    const struct diff_options *options = invocation->options;
    AUTO(kept_notes) struct kept_notes notes = {0};
    AUTO(profile_input) struct profile_input input = {0};
    AUTO(comparisons) struct comparisons all = {0};
    kept_notes_start(&notes, invocation);
    TRY(choose_recordings(invocation));
    TRY(profile_input_open(&input, &options->input, invocation));
    struct profile_options wanted = {.filter = options->filter,
                                     .stacks = options->flame || options->comparison.children,
                                     .by_recording = true};
    TRY(picture_input_read(&input, wanted, TRISTATE_NO, invocation->notes));
    TRY(compare(invocation, input.profile, &all));
    warn_of_unlike_sides(invocation, &input, &all);
    if (options->flame)
        TRY(flame_write_comparison(input.profile, all.of_events.items->event, &notes,
                                   &options->input, options->flame));
    struct error *error = print(options, &all);
    VEC_EACH (comparison, &all.of_events) {
        struct error *failure = judge_event(invocation, comparison);
        if (failure) {
            error_free(error);
            return failure;
        }
    }
    /* A reader that closes the pipe early, as head does, must not hide the verdict. */
    if (error && error->errno_value == EPIPE && invocation->exit_status)
        error_free(TAKE(error));
    return error;
}

static const struct command diff_command = {
    .name = "diff",
    .summary = "Compare recordings by function",
    .usage = "[OPTIONS] [BASELINE [RECORDING...]]",
    .description =
        "Shows each function's share of BASELINE (default perf.data.old), and how its share of "
        "each RECORDING (default perf.data) differs. Functions are matched by name and object, so "
        "a rebuild or a change of address does not matter. A ~ follows a difference that is within "
        "sampling noise.",
    .examples = "locus diff\n"
                "locus diff before.data after.data --flame diff.html\n"
                "locus diff main.data branch.data --fail-above 2",
    .groups = (const struct option_group[]){{"Comparison", diff_specs, 0},
                                            {"Input", input_option_specs, FIELD(input)},
                                            {"Filters", filter_option_specs, FIELD(filter)},
                                            {0}},
    .options_size = sizeof(struct diff_options),
    .defaults =
        &(const struct diff_options){
            .comparison = {.keys = {KEY_OBJECT, KEY_SYMBOL}, .key_count = 2, .order = 1},
            .fail_above = INFINITY,
        },
    .run = run_diff,
};
REGISTER_COMMAND(diff_command);
