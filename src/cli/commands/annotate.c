/* locus annotate: the instructions and source lines of functions, with their samples. */
#include "cli/commands/annotate.h"
#include "base/workers.h"

#include "cli/browse.h"
#include "cli/filter_options.h"
#include "cli/profile_input.h"
#include "cli/suggest.h"
#include "debuginfo/source_functions.h"
#include "machine/aliases.h"
#include "view/text/listing_text.h"
#include "view/text/listing_types.h"

#include <fnmatch.h>

struct annotate_options {
    struct input_options input;
    struct filter_spec filter;
    struct display_options display;
    struct listing_options listing;
    struct listing_style style;
    const char *symbol;
    const char *data_type; /* It is empty for all types, and NULL for code. */
    bool skip_missing, skip_empty;
};

static struct error *parse_percent_type(void *field, const char *argument)
{
    static const char *const types[] = {"local-period", "local-hits", "global-period",
                                        "global-hits"};
    struct listing_style *style = field;
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        if (!strcmp(argument, types[i])) {
            style->percent_of_all = strstr(argument, "global");
            style->percent_of_hits = strstr(argument, "hits");
            return NULL;
        }
    }
    return error_new(ERROR_USAGE,
                     "'%s' is not local-period, local-hits, global-period or global-hits",
                     argument);
}

static struct error *parse_syntax(void *field, const char *argument)
{
    bool *is_intel = field;
    *is_intel = !strcmp(argument, "intel");
    if (!*is_intel && strcmp(argument, "att") != 0)
        return error_new(ERROR_USAGE, "'%s' is not att or intel", argument);
    return NULL;
}

static struct error *parse_data_type(void *field, const char *argument)
{
    *(const char **)field = argument ?: "";
    return NULL;
}

#define FIELD(name) offsetof(struct annotate_options, name)

static const struct option_spec annotate_specs[] = {
    {'s', "symbol", OPTION_STRING, FIELD(symbol), "NAME",
     "the function (default: all, hottest first)"},
    {0, "data-type", OPTION_CUSTOM, FIELD(data_type), "[TYPE]",
     "show data types, or that one, with the samples of each field", parse_data_type},
    {0, "type", OPTION_STRING, FIELD(data_type), "TYPE", "the same as --data-type=TYPE"},
    {'d', "dsos", OPTION_STRING, FIELD(filter.dsos), "NAMES", "only functions in these objects"},
    {0, "percent-limit", OPTION_REAL, FIELD(display.percent_limit), "PERCENT",
     "leave out functions with a smaller share"},
    {0, "skip-missing", OPTION_FLAG, FIELD(skip_missing), NULL,
     "say nothing of functions whose code cannot be had"},
    {0, "skip-empty", OPTION_FLAG, FIELD(skip_empty), NULL, "leave out events with no samples"},
    {0, "group", OPTION_TRISTATE, FIELD(display.groups), NULL,
     "a column for each event (default: for the events of a group)"},
    {'n', "show-nr-samples", OPTION_FLAG, FIELD(display.samples), NULL, "show numbers of samples"},
    {0, "show-total-period", OPTION_FLAG, FIELD(display.period), NULL, "show sums of periods"},
    {0, "percent-type", OPTION_CUSTOM, FIELD(style), "TYPE",
     "local-period (default), local-hits, global-period or global-hits", parse_percent_type},
    {0, "no-source", OPTION_FLAG, FIELD(style.no_source), NULL,
     "show no source between instructions"},
    {'l', "print-line", OPTION_FLAG, FIELD(style.line_numbers), NULL,
     "add its file and line to each sampled instruction"},
    {'P', "full-paths", OPTION_FLAG, FIELD(style.full_paths), NULL, "show whole source paths"},
    {0, "asm-raw", OPTION_FLAG, FIELD(style.raw_bytes), NULL, "show each instruction's bytes"},
    {'M', "disassembler-style", OPTION_CUSTOM, FIELD(listing.intel_syntax), "att|intel",
     "the syntax of x86 code", parse_syntax},
    {0, "prefix", OPTION_STRING, FIELD(listing.paths.prefix), "FOLDER",
     "look for sources below it"},
    {0, "prefix-strip", OPTION_NUMBER, FIELD(listing.paths.prefix_strip), "N",
     "with --prefix, drop the first N parts of source paths"},
    {0, "source-map", OPTION_STRINGS, FIELD(listing.paths.mappings), "OLD=NEW",
     "sources that were compiled in folder OLD are in NEW; may be repeated"},
    {0, "stdio", OPTION_FLAG, FIELD(display.stdio), NULL,
     "print text (default: if not on a terminal)"},
    {0, "tui", OPTION_FLAG, FIELD(display.tui), NULL,
     "browse the function, or the hottest one (default: on a terminal)"},
    {0, "stdio-color", OPTION_CUSTOM, FIELD(display.colour), "[always|never|auto]",
     "colour in the text", colour_parse},
    {0, "stdio2", OPTION_FLAG, FIELD(style.offsets), NULL,
     "print text with offsets in place of addresses, and no zeros"},
    {0},
};

/* One run of the command. */
struct annotator {
    const struct annotate_options *options;
    const struct notes *notes;
    const char *symbol;
    bool is_loose; /* `symbol` is a pattern, or lacks scopes, as in `locus probe` */
    struct suggestion suggestion;
    struct profile *profile;
    bool interactive;
    struct listing_options listing;
    struct listing_style style;
    struct output out;
    listing_index index;
    struct source_files files;
    struct table told; /* the modules that a problem has been named for */
    size_t matched, shown;
};

static void annotator_cleanup(struct annotator *run)
{
    output_cleanup(&run->out);
    table_cleanup(&run->told);
    vec_cleanup(&run->index);
    source_files_cleanup(&run->files);
}

static struct error *check_options(const struct annotate_options *options,
                                   const struct invocation *invocation)
{
    const struct source_paths *paths = &options->listing.paths;
    if (invocation->argc + (options->symbol != NULL) > 1)
        return error_new(ERROR_USAGE, "name one function, or several with -S A,B");
    if (paths->prefix_strip && !paths->prefix)
        return error_new(ERROR_USAGE, "--prefix-strip needs --prefix");
    VEC_EACH (mapping, &paths->mappings)
        if (!strchr(*mapping, '='))
            return error_new(ERROR_USAGE, "--source-map takes OLD=NEW, not '%s'", *mapping);
    return NULL;
}

static bool is_same_name(const void *wanted, const char *name)
{
    return !strcmp(wanted, name);
}

/* Go joins a package, a receiver and a function with dots: "net/http.(*conn).serve". */
static bool ends_go_name(const char *pattern, const char *name)
{
    for (const char *at = name; (at = strpbrk(at, "./"));)
        if (!strcmp(pattern, ++at) || fnmatch(pattern, at, 0) == 0)
            return true;
    return false;
}

static bool is_chosen(const struct annotator *run, const struct function_tally *each)
{
    const struct function *function = each->function->symbol;
    if (run->is_loose)
        return function && (symbol_name_matches(run->symbol, function->raw_name) ||
                            ends_go_name(run->symbol, function->raw_name));
    if (run->symbol)
        return !strcmp(profile_function_name(each->function), run->symbol) ||
               (function && function_has_name(function, is_same_name, run->symbol));
    uint64_t total = run->profile->events.items[run->listing.first_event].total.period;
    return function && 100.0 * (double)each->tally.period >=
                           run->options->display.percent_limit * (double)total;
}

static struct error *tell_once(struct annotator *run, const struct profile_function *function,
                               const char *verdict, const char *problem)
{
    if (table_get(&run->told, (uintptr_t)function->module))
        return NULL;
    TRY_ALLOC(table_put(&run->told, (uintptr_t)function->module, 1));
    TRY(output_flush(&run->out));
    note(run->notes, NOTE_WARNING, "%s %s in %s: %s", verdict, profile_function_name(function),
         function->module->module->name, problem);
    return NULL;
}

struct attempt {
    const struct profile_function *function;
    struct output text;
    char *source_problem;
    struct error *error;
};

/* These functions are disassembled side by side, and then printed in turn. */
struct batch {
    struct annotator *run;
    struct attempt attempts[64];
    size_t count;
};

static void batch_cleanup(struct batch *batch)
{
    for (; batch->count; batch->count--) {
        output_cleanup(&batch->attempts[batch->count - 1].text);
        free(batch->attempts[batch->count - 1].source_problem);
        error_free(batch->attempts[batch->count - 1].error);
    }
}

static struct error *build_listing(void *context, UNUSED unsigned worker, size_t index)
{
    struct batch *batch = context;
    struct attempt *attempt = &batch->attempts[index];
    struct annotator *run = batch->run;
    struct listing_options options = run->listing;
    options.index = &run->index;
    options.files = &run->files;
    AUTO(listing) struct listing listing = {0};
    if ((attempt->error = listing_build(run->profile, attempt->function, &options, &listing)))
        return NULL;
    if (listing.source_problem)
        TRY_ALLOC(attempt->source_problem = strdup(listing.source_problem));
    listing_print(&attempt->text, &(struct listing_view){run->profile, &listing, run->style});
    return output_flush(&attempt->text);
}

static struct error *print_function(struct annotator *run, struct attempt *attempt)
{
    const struct profile_function *function = attempt->function;
    struct error *error = TAKE(attempt->error);
    if (error && (error->kind == ERROR_NOT_FOUND || error->kind == ERROR_UNSUPPORTED)) {
        struct error *failure = run->options->skip_missing
                                    ? NULL
                                    : tell_once(run, function, "cannot annotate", error->message);
        error_free(error);
        return failure;
    }
    TRY(error);
    if (attempt->source_problem)
        TRY(tell_once(run, function, "the source of", attempt->source_problem));
    if (run->interactive) {
        struct browser_options browser = {.profile = run->profile,
                                          .listing = run->listing,
                                          .listing_style = run->style,
                                          .annotate_only = function};
        TRY(browse(&browser, NULL, NULL, run->notes, &run->interactive));
    }
    run->shown++;
    if (run->interactive)
        return NULL;
    if (!run->out.name)
        run->out = paged_stdout();
    output_bytes(&run->out, attempt->text.data, attempt->text.size);
    return NULL;
}

static struct error *print_batch(struct annotator *run, struct batch *batch)
{
    TRY(workers_run(session_workers(run->profile->sessions.items[0]), batch->count, build_listing,
                    batch));
    for (size_t i = 0; i < batch->count; i++)
        TRY(print_function(run, &batch->attempts[i]));
    batch_cleanup(batch);
    return output_flush(&run->out);
}

static struct error *print_events(struct annotator *run)
{
    AUTO(batch) struct batch batch = {run};
    AUTO(vec) function_tally_vec functions = {0};
    TRY(listing_functions(run->profile, &run->listing, &functions));
    VEC_EACH (each, &functions) {
        if (run->is_loose)
            suggestion_consider(&run->suggestion, profile_function_name(each->function));
        if (is_chosen(run, each) && !(run->interactive && run->shown)) {
            run->matched++;
            batch.attempts[batch.count++] = (struct attempt){each->function};
        }
        if (batch.count == (run->interactive ? 1 : COUNT_OF(batch.attempts)))
            TRY(print_batch(run, &batch));
    }
    return print_batch(run, &batch);
}

/* How many events from `first` on are shown side by side. */
static uint32_t column_count(const struct annotator *run, uint32_t first)
{
    const struct profile_event *events = run->profile->events.items;
    enum tristate groups = run->options->display.groups;
    uint32_t count = 1;
    while (groups != TRISTATE_NO && count < LISTING_EVENTS_MAX &&
           first + count < run->profile->events.count &&
           (groups == TRISTATE_YES || events[first + count].leader == events[first].leader) &&
           (!run->options->skip_empty || events[first + count].total.samples))
        count++;
    return count;
}

static struct error *print_all_events(struct annotator *run)
{
    const struct profile *profile = run->profile;
    for (uint32_t first = 0; first < profile->events.count; first += run->listing.event_count) {
        bool is_skipped = run->options->skip_empty && !profile->events.items[first].total.samples;
        run->listing.first_event = first;
        run->listing.event_count = is_skipped ? 1 : column_count(run, first);
        TRY(print_events(run));
    }
    return NULL;
}

static struct error *explain_nothing_shown(const struct annotator *run)
{
    if (run->matched)
        return error_new(ERROR_NOT_FOUND, "nothing could be annotated");
    if (run->suggestion.best)
        return error_new(ERROR_NOT_FOUND, "no sample is in a function named %s. Did you mean %s?",
                         run->symbol, run->suggestion.best);
    if (run->symbol)
        return error_new(ERROR_NOT_FOUND,
                         "no sample is in a function named %s; `locus report` lists those that "
                         "have some.\nAn inlined function is shown in the one that holds its code.",
                         run->symbol);
    return error_new(ERROR_NOT_FOUND, "no function has samples that the options let through");
}

struct error *annotate_types(struct invocation *invocation, const struct input_options *input,
                             const struct filter_spec *chosen, const char *wanted,
                             double percent_limit)
{
    AUTO(session) struct session *session = NULL;
    AUTO(filter) struct filter *filter = NULL;
    AUTO(type_heat) struct type_heat heat = {0};
    TRY(input_open(input, invocation, &session));
    TRY(filter_new(chosen, session, &filter));
    TRY(type_heat_find(session, filter, wanted, &heat));
    AUTO(output) struct output out = paged_stdout();
    type_heat_print(&heat, percent_limit, &out);
    return output_flush(&out);
}

static struct error *annotate_run(struct invocation *invocation)
{
    const struct annotate_options *options = invocation->options;
    TRY(check_options(options, invocation));
    if (options->data_type) {
        struct filter_spec chosen = options->filter;
        chosen.symbols = invocation->argc ? invocation->argv[0] : options->symbol ?: chosen.symbols;
        return annotate_types(invocation, &options->input, &chosen,
                              *options->data_type ? options->data_type : NULL,
                              options->display.percent_limit);
    }
    struct display display;
    TRY(display_choose(&options->display, &options->filter, (struct recorded_fields){0}, "symbol",
                       &display));
    AUTO(profile_input) struct profile_input input = {0};
    TRY(profile_input_open(&input, &options->input, invocation));
    TRY(profile_input_read(&input, &(struct profile_options){options->filter}, invocation->notes));

    AUTO(annotator)
    struct annotator run = {
        .options = options,
        .notes = invocation->notes,
        .symbol = invocation->argc ? invocation->argv[0] : options->symbol,
        .profile = input.profile,
        .interactive = display.interactive && !options->style.offsets,
        .listing = options->listing,
        .style = options->style,
        .files = {PTHREAD_MUTEX_INITIALIZER},
    };
    TRY(listing_index_fill(run.profile, &run.index));
    run.listing.paths.symfs = options->input.symfs;
    run.listing.no_source_text = options->style.no_source;
    run.style.color = display.style.colour;
    run.style.figure = options->display.period    ? FIGURE_PERIOD
                       : options->display.samples ? FIGURE_SAMPLES
                                                  : FIGURE_PERCENT;
    TRY(print_all_events(&run));
    if (run.symbol && !run.matched) {
        run.is_loose = true;
        run.suggestion = (struct suggestion){run.symbol, strlen(run.symbol)};
        TRY(print_all_events(&run));
    }
    return run.shown ? NULL : explain_nothing_shown(&run);
}

static const struct option_group groups[] = {
    {"Annotation", annotate_specs, 0},
    {"Choosing samples", filter_option_specs, FIELD(filter)},
    {"Input", input_option_specs, FIELD(input)},
    {0},
};

static const struct command annotate = {
    .name = "annotate",
    .summary = "Show a function's instructions and source lines with their samples",
    .usage = "[OPTIONS] [FUNCTION]",
    .description =
        "Disassembles a function, or each one that has samples, and shows every instruction's "
        "share beside its source line. A summary of the hottest lines comes first. If no function "
        "has exactly the name, it is taken as a shell pattern, which may leave out C++ scopes "
        "and Go packages.\n\n"
        "It reads x86-64, i386, aarch64 and s390x code from the recorded files, from a jitdump, "
        "and from the kernel's vmlinux and module files. A timer's sample usually falls on the "
        "instruction after the slow one.",
    .examples = "locus annotate parse_line\n"
                "locus annotate --stdio --percent-limit 5 -M intel\n"
                "locus annotate --source-map /build/src=$HOME/src parse_line\n"
                "locus annotate --data-type='struct node'\n"
                "locus annotate -k vmlinux tcp_sendmsg",
    .groups = groups,
    .options_size = sizeof(struct annotate_options),
    .run = annotate_run,
};
REGISTER_COMMAND(annotate);
