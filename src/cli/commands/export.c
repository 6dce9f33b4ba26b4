/* locus export: a profile in the format of another tool. */
#include "view/export/export.h"

#include "cli/filter_options.h"
#include "cli/picture_input.h"

struct export_command_options {
    struct input_options input;
    struct filter_spec filter;
    const char *format, *output, *event;
    string_vec labels;
    enum tristate inlines;
    bool by_thread;
};

#define FIELD(name) offsetof(struct export_command_options, name)

static const struct option_spec export_specs[] = {
    {0, "format", OPTION_STRING, FIELD(format), "FORMAT", "folded, pprof, firefox or speedscope"},
    {'o', "output", OPTION_STRING, FIELD(output), "FILE",
     "write to FILE (default standard output)"},
    {'e', "event", OPTION_STRING, FIELD(event), "EVENT",
     "only this event (folded and firefox take the first otherwise)"},
    {0, "label", OPTION_STRINGS, FIELD(labels), "KEY=VALUE", "for pprof: label every sample"},
    {0, "by-thread", OPTION_FLAG, FIELD(by_thread), NULL,
     "for folded and speedscope: start stacks with comm-pid/tid"},
    {0, "inline", OPTION_TRISTATE, FIELD(inlines), NULL,
     "show inlined functions (default: in pprof, and in stacks unwound with DWARF)"},
    {0},
};

struct format {
    const char *name;
    struct error *(*write)(const struct profile *profile, const struct export_options *options,
                           struct output *out);
    bool has_one_event, has_threads;
    uint64_t time_quantum;
};

static const struct format FORMATS[] = {
    {"folded", export_folded, .has_one_event = true},
    {"pprof", export_pprof, .has_threads = true},
    {"firefox", export_firefox, .has_one_event = true, .has_threads = true,
     .time_quantum = FIREFOX_TIME_QUANTUM},
    {"speedscope", export_speedscope},
};

static const struct format *find_format(const char *name)
{
    for (size_t i = 0; name && i < COUNT_OF(FORMATS); i++)
        if (!strcmp(FORMATS[i].name, name))
            return &FORMATS[i];
    return NULL;
}

static struct error *check_request(const struct invocation *invocation, bool is_pprof)
{
    const struct export_command_options *options = invocation->options;
    if (invocation->argc)
        return error_new(ERROR_USAGE, "unexpected argument '%s'; name a recording with -i",
                         invocation->argv[0]);
    if (options->labels.count && !is_pprof)
        return error_new(ERROR_USAGE, "only the pprof format has labels");
    VEC_EACH (label, &options->labels) {
        const char *equals = strchr(*label, '=');
        if (!equals || equals == *label || !equals[1])
            return error_new(ERROR_USAGE, "a label is KEY=VALUE, not '%s'", *label);
    }
    if (is_pprof && !options->output && isatty(STDOUT_FILENO))
        return error_new(ERROR_USAGE, "the pprof format is binary; name a file with -o");
    return NULL;
}

static struct error *choose_event(const struct invocation *invocation, const struct format *format,
                                  const struct profile *profile, uint32_t *event)
{
    const struct export_command_options *options = invocation->options;
    *event = ALL_EVENTS;
    if (!options->event && !format->has_one_event)
        return NULL;
    TRY(picture_find_event(profile, options->event, event));
    for (uint32_t i = 0; !options->event && i < profile->events.count; i++)
        if (i != *event && profile->events.items[i].total.samples)
            note(invocation->notes, NOTE_INFO, "this is %s; %s is left out, and --event chooses it",
                 profile->events.items[*event].event->name, profile->events.items[i].event->name);
    return NULL;
}

static struct error *write_format(const struct format *format, const struct profile *profile,
                                  const struct export_options *options, struct output *out)
{
    TRY(format->write(profile, options, out));
    return output_flush(out);
}

static struct error *run_export(struct invocation *invocation)
{
    const struct export_command_options *options = invocation->options;
    const struct format *format = find_format(options->format);
    if (!format)
        return error_new(ERROR_USAGE, "choose a --format: folded, pprof, firefox or speedscope");
    bool is_pprof = format->write == export_pprof;
    TRY(check_request(invocation, is_pprof));

    AUTO(picture_file) struct picture_file file = {0};
    AUTO(profile_input) struct profile_input input = {0};
    AUTO(output) struct output title = {0};
    struct profile_options wanted = {.filter = options->filter,
                                     .stacks = true,
                                     .counts_blocks = is_pprof,
                                     .by_thread = format->has_threads || options->by_thread,
                                     .time_quantum = format->time_quantum};
    enum tristate inlines = is_pprof && !options->inlines ? TRISTATE_YES : options->inlines;
    TRY(profile_input_open(&input, &options->input, invocation));
    TRY(picture_input_read(&input, wanted, inlines, invocation->notes));
    TRY(picture_title(&input, &title));
    struct export_options chosen = {
        .by_thread = options->by_thread, .title = title.data, .labels = &options->labels};
    TRY(choose_event(invocation, format, input.profile, &chosen.event));
    TRY(picture_file_open(&file, options->output ? options->output : "-", &options->input));
    TRY(write_format(format, input.profile, &chosen, &file.out));
    return picture_file_commit(&file);
}

static const struct command export_command = {
    .name = "export",
    .summary = "Write a recording as folded stacks, or for pprof, Firefox or speedscope",
    .usage = "--format FORMAT [OPTIONS]",
    .description =
        "Writes the named stacks of a recording in the format of another tool. Several -i make "
        "one profile, with objects matched by build id.\n\n"
        "Folded stacks count samples. The pprof format has mappings, build ids, inlined lines and "
        "labels, and is what Pyroscope and Parca take. The firefox format has each thread's "
        "samples in order of time.",
    .examples = "locus export --format folded | flamegraph.pl > flame.svg\n"
                "locus export --format pprof --label service=api -o cpu.pb.gz\n"
                "locus export --format firefox -o profile.json\n"
                "locus export --format speedscope -i host1.data -i host2.data -o fleet.json",
    .groups = (const struct option_group[]){{"Export", export_specs, 0},
                                            {"Input", input_option_specs, FIELD(input)},
                                            {"Filters", filter_option_specs, FIELD(filter)},
                                            {0}},
    .options_size = sizeof(struct export_command_options),
    .run = run_export,
};
REGISTER_COMMAND(export_command);
