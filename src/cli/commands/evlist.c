/* locus evlist: lists the events of a recording. */
#include "cli/input.h"
#include "view/text/event_list_text.h"

struct evlist_options {
    struct event_list_style style;
    struct input_options input;
};

#define FIELD(name) offsetof(struct evlist_options, name)

static const struct option_spec evlist_specs[] = {
    {'i', "input", OPTION_STRINGS, FIELD(input.paths), "FILE", "read FILE, not perf.data"},
    {'f', "force", OPTION_FLAG, FIELD(input.force), NULL, "read another user's file"},
    {'F', "freq", OPTION_FLAG, FIELD(style.rate), NULL, "show each event's frequency or period"},
    {'v', "verbose", OPTION_COUNT, FIELD(style.verbose), NULL, "show every field of its attr"},
    {'g', "group", OPTION_FLAG, FIELD(style.groups), NULL, "show a group on one line"},
    {0, "trace-fields", OPTION_FLAG, FIELD(style.trace_fields), NULL,
     "show the fields of tracepoints"},
    {0},
};

static struct error *run(struct invocation *invocation)
{
    const struct evlist_options *options = invocation->options;
    if (invocation->argc)
        return error_new(ERROR_USAGE, "unexpected '%s'; name a file with -i", invocation->argv[0]);
    if (options->style.groups && (options->style.verbose || options->style.rate))
        return error_new(ERROR_USAGE, "-g goes with neither -v nor -F");
    TRY(input_require_one(&options->input));
    struct recording_options source =
        input_session_options(&options->input, 0, invocation).recording;
    source.as_stored = true;
    AUTO(recording) struct recording *recording = NULL;
    TRY(recording_open(&source, &recording));
    TRY(recording_read_whole_header(recording));
    AUTO(output) struct output out = output_to(STDOUT_FILENO, "standard output");
    TRY(event_list_text(recording_header(recording), &options->style, &out));
    return output_flush(&out);
}

static const struct command evlist_command = {
    .name = "evlist",
    .summary = "List the events in a recording",
    .usage = "[OPTIONS]",
    .description = "Prints the name of each event that was recorded, and on request how.",
    .examples = "locus evlist\nlocus evlist -v -i other.data",
    .groups = (const struct option_group[]){{"Options", evlist_specs}, {0}},
    .options_size = sizeof(struct evlist_options),
    .run = run,
};
REGISTER_COMMAND(evlist_command);
