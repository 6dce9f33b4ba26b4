/* locus c2c report: the cache lines that threads contend for. */
#include "cli/browse.h"
#include "cli/filter_options.h"
#include "cli/input.h"
#include "view/text/sharing_view.h"

struct c2c_options {
    struct input_options input;
    struct filter_spec filter;
    const char *display, *coalesce;
    struct display_options output; /* Only its choice of text or browser is used. */
    bool stacks;
    bool json, stats, show_all, no_source, double_lines, no_effect;
    int node_info;
};

#define FIELD(name) offsetof(struct c2c_options, name)

static struct error *parse_stacks(void *field, const char *argument)
{
    *(bool *)field = !argument || strncmp(argument, "none", strlen("none")) != 0;
    return NULL;
}

static const struct option_spec c2c_specs[] = {
    {0, "json", OPTION_FLAG, FIELD(json), NULL, "Print the shared lines as JSON"},
    {0, "stats", OPTION_FLAG, FIELD(stats), NULL, "Print only the totals"},
    {'d', "display", OPTION_STRING, FIELD(display), "KIND",
     "Rank by HITMs (tot, lcl or rmt) or by peer"},
    {'c', "coalesce", OPTION_STRING, FIELD(coalesce), "KEYS",
     "A row for each tid, pid, iaddr or dso (default tid,iaddr)"},
    {'g', "call-graph", OPTION_CUSTOM, FIELD(stacks), "[STYLE]",
     "Show each row's most frequent call stacks; the style is none, or is ignored", parse_stacks},
    {0, "show-all", OPTION_FLAG, FIELD(show_all), NULL,
     "Also list lines with a tiny share, or with no HITM"},
    {0, "double-cl", OPTION_FLAG, FIELD(double_lines), NULL, "Take lines to be 128 bytes long"},
    {'N', "node-info", OPTION_COUNT, FIELD(node_info), NULL, "List each row's CPUs"},
    {0, "no-source", OPTION_FLAG, FIELD(no_source), NULL, "Leave out source lines"},
    {0, "stdio", OPTION_FLAG, FIELD(output.stdio), NULL,
     "Print text (default: if not on a terminal)"},
    {0, "tui", OPTION_FLAG, FIELD(output.tui), NULL, "Browse the lines (default: on a terminal)"},
    {0, "full-symbols", OPTION_FLAG, FIELD(no_effect), NULL, "No effect: names are never cut"},
    {0},
};

/* The position of a word among four, or -1. */
static int find_word(const char *const words[static 4], const char *word, size_t length)
{
    for (int i = 0; i < 4; i++)
        if (strlen(words[i]) == length && !strncmp(words[i], word, length))
            return i;
    return -1;
}

static struct error *choose(const struct c2c_options *options, struct sharing_options *out)
{
    /* In the order of enum ranking, and of the ROWS_BY bits. */
    static const char *const rankings[] = {"tot", "lcl", "rmt", "peer"};
    static const char *const row_keys[] = {"tid", "pid", "iaddr", "dso"};
    int ranking = find_word(rankings, options->display, strlen(options->display));
    if (ranking < 0)
        return error_new(ERROR_USAGE, "--display is tot, lcl, rmt or peer, not '%s'",
                         options->display);
    *out = (struct sharing_options){.double_lines = options->double_lines,
                                    .ranking = (enum ranking)ranking,
                                    .with_source = !options->no_source && !options->stats,
                                    .with_stacks = options->stacks && !options->stats,
                                    .without_transfers = options->show_all};
    for (const char *rest = options->coalesce;; rest++) {
        size_t length = strcspn(rest, ",");
        int key = find_word(row_keys, rest, length);
        if (key < 0)
            return error_new(ERROR_USAGE, "--coalesce takes tid, pid, iaddr and dso, not '%.*s'",
                             (int)length, rest);
        out->row_keys |= 1U << key;
        rest += length;
        if (!*rest)
            return NULL;
    }
}

static struct error *print(const struct c2c_options *options, const struct sharing *sharing)
{
    AUTO(output)
    struct output out =
        options->json ? output_to(STDOUT_FILENO, "standard output") : paged_stdout();
    struct sharing_text_options style = {options->stats, options->show_all, options->node_info > 0};
    if (options->json)
        sharing_print_json(sharing, &out);
    else
        sharing_print_text(sharing, &style, &out);
    return output_flush(&out);
}

static void put_heading(const void *sharing, struct output *out)
{
    sharing_print_heading(sharing, out);
}

static void put_summary(const void *sharing, size_t index, struct output *out)
{
    sharing_print_summary(sharing, index, out);
}

static void put_details(const void *sharing, size_t index, struct output *out)
{
    sharing_print_details(sharing, index, true, out);
}

static struct error *show(const struct invocation *invocation, const struct sharing *sharing)
{
    const struct c2c_options *options = invocation->options;
    struct display display;
    TRY(display_choose(&options->output, &options->filter, (struct recorded_fields){0}, "symbol",
                       &display));
    bool shown = false;
    struct browser_outline outline = {sharing->lines.count, put_heading, put_summary, put_details,
                                      sharing};
    bool suggests_heap = coverage_wants_heap_log(&sharing->coverage);
    if (display.interactive && !options->json && !options->stats && sharing->lines.count)
        TRY(browse(&(struct browser_options){.outline = &outline}, NULL,
                   suggests_heap ? "Record with --heap to see who allocated the heap's lines."
                                 : NULL,
                   invocation->notes, &shown));
    return shown ? NULL : print(options, sharing);
}

static bool has_stacks(const struct session *session)
{
    VEC_EACH (event, &recording_header(session_recording(session))->events)
        if (event_has_stacks(*event))
            return true;
    return false;
}

static struct error *run_c2c_report(struct invocation *invocation)
{
    const struct c2c_options *options = invocation->options;
    if (invocation->argc)
        return error_new(ERROR_USAGE, "unexpected argument '%s'; name a recording with -i",
                         invocation->argv[0]);
    struct sharing_options chosen = {0};
    TRY(choose(options, &chosen));
    AUTO(session) struct session *session = NULL;
    AUTO(filter) struct filter *filter = NULL;
    AUTO(sharing) struct sharing sharing = {0};
    TRY(input_open(&options->input, invocation, &session));
    TRY(filter_new(&options->filter, session, &filter));
    chosen.filter = filter;
    TRY(sharing_find(session, &chosen, &sharing));
    if (chosen.with_stacks && !has_stacks(session))
        note(invocation->notes, NOTE_WARNING, "the samples have no call stacks; record with -g");
    if (!sharing.has_transfers && chosen.ranking != RANK_HITM)
        note(invocation->notes, NOTE_WARNING,
             "the samples show no HITMs, so the lines are ranked by samples, not by '%s'",
             options->display);
    return show(invocation, &sharing);
}

static const struct command c2c_report = {
    .name = "c2c report",
    .summary = "Show the cache lines that threads contend for, and tell false sharing from true",
    .usage = "[OPTIONS]",
    .description =
        "Lists the cache lines that several threads or processes use in the same stretch of time "
        "while at least one writes, worst first, each by field, thread, code and node. The sharing "
        "is false if their bytes do not overlap, and the report then says how to pad them.\n\n"
        "Samples from the hardware are ranked by HITMs. Addresses that were inferred from a timer "
        "are ranked by samples, and the report says what share they cover.",
    .examples = "locus c2c report\n"
                "locus c2c report --json -i perf.data",
    .groups = (const struct option_group[]){{"Lines", c2c_specs, 0},
                                            {"Input", input_option_specs, FIELD(input)},
                                            {"Filters", filter_option_specs, FIELD(filter)},
                                            {0}},
    .options_size = sizeof(struct c2c_options),
    .defaults = &(const struct c2c_options){.display = "tot", .coalesce = "tid,iaddr"},
    .run = run_c2c_report,
};
REGISTER_COMMAND(c2c_report);
