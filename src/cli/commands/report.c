/* locus report: where the samples fell, as text, as JSON or in the browser. */
#include "cli/commands/report.h"

#include "analysis/profile/event_traits.h"
#include "cli/browse.h"
#include "cli/profile_input.h"
#include "view/script/header_text.h"
#include "view/script/record_dump.h"
#include "view/text/memory_text.h"
#include "view/text/report_json.h"
#include "view/text/report_tasks.h"
#include "view/text/report_text.h"

#define FIELD(name) offsetof(struct report_options, name)

const struct option_spec report_other_option_specs[] = {
    {0, "json", OPTION_FLAG, FIELD(json), NULL,
     "print the rows as JSON; with -g, their graphs too"},
    {0, "header", OPTION_FLAG, FIELD(header), NULL, "first describe the recording"},
    {0, "header-only", OPTION_FLAG, FIELD(header_only), NULL, "only describe the recording"},
    {'I', "show-info", OPTION_FLAG, FIELD(whole_header), NULL, "describe it at length"},
    {0, "stats", OPTION_FLAG, FIELD(stats), NULL, "count the records of each type"},
    {0, "tasks", OPTION_FLAG, FIELD(tasks), NULL,
     "list the threads, under those that started them"},
    {0, "mmaps", OPTION_FLAG, FIELD(mmaps), NULL, "list them with their mappings"},
    {'D', "dump-raw-trace", OPTION_FLAG, FIELD(dump), NULL,
     "print every record, in hex and decoded"},
    {'e', "event", OPTION_STRING, FIELD(display.events), "EVENTS", "only these events"},
    {'d', NULL, OPTION_STRING, FIELD(filter.dsos), "NAMES", "the same as --dsos"},
    {0},
};

const struct option_group report_option_groups[] = {
    {"Input", input_option_specs, FIELD(input)},
    {"Rows", display_option_specs, FIELD(display)},
    {"Filters", filter_option_specs, FIELD(filter)},
    {"Other output", report_other_option_specs, 0},
    {0},
};

/* These need the records, but no names. */
static struct error *describe_recording(struct invocation *invocation, size_t index)
{
    const struct report_options *options = invocation->options;
    struct session_options chosen = input_session_options(&options->input, index, invocation);
    AUTO(recording) struct recording *recording = NULL;
    chosen.recording.as_stored = true;
    TRY(recording_open(&chosen.recording, &recording));
    AUTO(output) struct output out = paged_stdout();
    if (options->header || options->header_only)
        header_text(recording_header(recording), options->whole_header, &out);
    if (!options->header_only)
        TRY(options->dump ? record_dump_text(recording, &out)
                          : record_counts_text(recording, &out));
    return output_flush(&out);
}

static struct error *list_tasks(const struct profile_input *input, bool with_mappings)
{
    AUTO(output) struct output out = paged_stdout();
    VEC_EACH (session, &input->sessions) {
        AUTO(task_tree) struct task_tree tree = {0};
        TRY(task_tree_read(*session, &tree));
        task_tree_text(&tree, with_mappings, &out);
    }
    return output_flush(&out);
}

static void mention_inference(const struct profile *profile, const struct notes *notes)
{
    VEC_EACH (event, &profile->events)
        if (event->total.samples && event_infers_addresses(event->event)) {
            note(notes, NOTE_INFO,
                 "the data addresses are inferred from registers; --stdio says for what share of "
                 "the samples");
            return;
        }
}

static struct error *print_json(struct profile *profile, const struct display *display)
{
    AUTO(output) struct output out = output_to(STDOUT_FILENO, "standard output");
    struct json json = {&out};
    report_json_start(profile, &json);
    TRY(display_print(display, profile, &json, &out));
    report_json_end(&json);
    return output_flush(&out);
}

static struct error *print_text(const struct report_options *options, struct profile *profile,
                                const struct display *display, struct memory_survey *survey)
{
    AUTO(output) struct output out = paged_stdout();
    for (size_t i = 0; options->header && i < profile->sessions.count; i++)
        header_text(recording_header(session_recording(profile->sessions.items[i])),
                    options->whole_header, &out);
    if (!display->style.no_headings)
        report_text_start(profile, &display->layout, options->header, &out);
    const struct memory_summary *summary = NULL;
    TRY(memory_survey_finish(survey, &summary));
    memory_summary_print(summary, &out);
    TRY(display_print(display, profile, NULL, &out));
    return output_flush(&out);
}

static struct error *browse_profile(const struct display *display, struct profile *profile,
                                    const struct notes *notes, bool *shown)
{
    struct browser_options options = browser_options_for(display, profile);
    struct unnamed_share share = profile_unnamed_share(profile);
    AUTO(output) struct output greeting = {0};
    output_printf(&greeting,
                  "%.1f%% of the samples have no name; x on such a row says why. ? lists the keys",
                  percent_of(share.unnamed, share.samples));
    return browse(&options, NULL, unnamed_share_is_notable(share) ? output_text(&greeting) : NULL,
                  notes, shown);
}

static struct error *require_event(const struct profile_input *input, const char *name)
{
    struct error *error = NULL;
    const struct event *event = NULL;
    for (size_t i = input->sessions.count; !event && i--;) {
        error_free(error);
        error = header_find_event(recording_header(session_recording(input->sessions.items[i])),
                                  "-e", name, &event);
    }
    return error;
}

static struct error *require_events(const struct profile_input *input, const char *names)
{
    while (names) {
        size_t length = event_name_length(names);
        AUTO(heap) char *name = strndup(names, length);
        TRY_ALLOC(name);
        TRY(require_event(input, name));
        names = names[length] ? names + length + 1 : NULL;
    }
    return NULL;
}

static struct error *choose_display(const struct invocation *invocation,
                                    const struct profile_input *input, struct display *display)
{
    const struct report_options *options = invocation->options;
    struct display_options chosen = options->display;
    chosen.stdio |= options->json || (options->header && !chosen.tui);
    if (invocation->argc)
        chosen.symbol_filter = invocation->argv[0];
    if (options->json) {
        chosen.groups = TRISTATE_NO;
        chosen.graph.has_form |= !chosen.graph.given; /* which leaves it GRAPH_NONE */
    }
    TRY(require_events(input, chosen.events));
    struct recorded_fields recorded = {0};
    VEC_EACH (session, &input->sessions)
        TRY(recorded_fields_add(&recorded, *session, &chosen));
    TRY(display_choose(&chosen, &options->filter, recorded, "comm,dso,symbol", display));
    display->style.no_headings = options->input.quiet;
    display->rows.whole_paths = options->input.verbose > 0;
    return NULL;
}

struct error *report_run(struct invocation *invocation)
{
    const struct report_options *options = invocation->options;
    if (invocation->argc > 1)
        return error_new(ERROR_USAGE, "unexpected argument '%s'; name a recording with -i",
                         invocation->argv[1]);
    bool describes = options->header_only || options->stats || options->dump;
    if (options->json && (describes || options->tasks || options->mmaps))
        return error_new(ERROR_USAGE,
                         "--json gives rows, not --header-only, --stats, --tasks, --mmaps or -D");
    if (describes) {
        for (size_t i = 0; i < input_count(&options->input); i++)
            TRY(describe_recording(invocation, i));
        return NULL;
    }
    AUTO(profile_input) struct profile_input input = {0};
    struct display display;
    TRY(profile_input_open(&input, &options->input, invocation));
    if (options->tasks || options->mmaps)
        return list_tasks(&input, options->mmaps);
    TRY(choose_display(invocation, &input, &display));
    AUTO(memory_survey) struct memory_survey survey = {0};
    if (options->display.mem_mode && !options->json && !display.style.no_headings) {
        display.profile.observe = memory_survey_add;
        display.profile.observer = &survey;
    }
    TRY(profile_input_read(&input, &display.profile, invocation->notes));
    if (options->display.mem_mode && (options->json || display.interactive))
        mention_inference(input.profile, invocation->notes);
    bool shown = false;
    if (display.interactive && input.profile->entries.count)
        TRY(browse_profile(&display, input.profile, invocation->notes, &shown));
    if (shown)
        return NULL;
    return options->json ? print_json(input.profile, &display)
                         : print_text(options, input.profile, &display, &survey);
}

static const struct command report = {
    .name = "report",
    .summary = "Show where the samples of a recording fell",
    .usage = "[OPTIONS] [PART-OF-A-NAME]",
    .description =
        "Sums the samples by command, object and function, or by the keys of --sort, and shows "
        "each "
        "row's call graph. On a terminal it opens a browser, in which ? lists the keys. Several -i "
        "make one profile, with objects matched by build id.\n\n"
        "The sort keys are comm, pid, tid, tgid, dso, symbol, symoff, symbol_size, addr, cpu, "
        "time, "
        "srcline, srcfile, parent and trace. With -b: dso_from, dso_to, symbol_from, symbol_to, "
        "addr_from, "
        "addr_to, srcline_from, srcline_to, mispredict, in_tx, abort and cycles. With --mem-mode: "
        "symbol_daddr, dso_daddr, dcacheline, mem, snoop, tlb, locked, local_weight, type and "
        "typeoff.",
    .examples = "locus report\n"
                "locus report --stdio --no-children -g none --sort dso,sym\n"
                "locus report --inline -g fractal,2,callee\n"
                "locus report --json -i host1.data -i host2.data",
    .groups = report_option_groups,
    .options_size = sizeof(struct report_options),
    .run = report_run,
};
REGISTER_COMMAND(report);
