/* locus script */
#include "view/script/script.h"

#include "analysis/profile/event_traits.h"
#include "cli/filter_options.h"
#include "cli/input.h"
#include "cli/teardown.h"
#include "view/script/header_text.h"
#include "view/script/record_dump.h"

#include <inttypes.h>
#include <sys/stat.h>

struct options {
    struct input_options input;
    struct filter_spec filter;
    struct script_fields fields;
    enum tristate inlines;
    uint64_t max_stack;
    const char *last_frames, *switch_on, *switch_off;
    bool shows_switches, per_event, kernel_paths;
    bool nanoseconds, since_first, since_previous, hide_stacks, full_paths, no_itrace;
    bool header, header_only, whole_header, dump;
    bool mmaps, tasks, lost, switches, namespaces, cgroups, bpf, rounds;
};

#define FIELD(name) offsetof(struct options, name)

static struct error *parse_fields(void *fields, const char *argument)
{
    return script_fields_parse(fields, argument);
}

static const struct option_spec sample_specs[] = {
    {'F', "fields", OPTION_CUSTOM, FIELD(fields), "LIST",
     "what to show: comm,tid,ip or +pid,-period or trace:time", parse_fields},
    {'G', "hide-call-graph", OPTION_FLAG, FIELD(hide_stacks), NULL, "show no call stacks"},
    {0, "max-stack", OPTION_NUMBER, FIELD(max_stack), "N", "show at most N frames (default: all)"},
    {0, "inline", OPTION_TRISTATE, FIELD(inlines), NULL,
     "show inlined functions (default: in DWARF stacks)"},
    {0, "full-source-path", OPTION_FLAG, FIELD(full_paths), NULL, "show whole paths in srcline"},
    {0, "stop-bt", OPTION_STRING, FIELD(last_frames), "NAMES",
     "end call stacks at these functions"},
    {0, "show-kernel-path", OPTION_FLAG, FIELD(kernel_paths), NULL,
     "show the path of -k in place of [kernel.kallsyms]"},
    {0, "switch-on", OPTION_STRING, FIELD(switch_on), "EVENT",
     "show samples only after one of this event"},
    {0, "switch-off", OPTION_STRING, FIELD(switch_off), "EVENT",
     "stop showing them at one of this event"},
    {0, "show-on-off-events", OPTION_FLAG, FIELD(shows_switches), NULL,
     "show the samples that switch, too"},
    {0, "per-event-dump", OPTION_FLAG, FIELD(per_event), NULL,
     "write each event's samples to RECORDING.EVENT.dump"},
    {0, "ns", OPTION_FLAG, FIELD(nanoseconds), NULL, "show times to the nanosecond"},
    {0, "reltime", OPTION_FLAG, FIELD(since_first), NULL, "show times since the first line"},
    {0, "deltatime", OPTION_FLAG, FIELD(since_previous), NULL, "show times since the line before"},
    {0, "no-itrace", OPTION_FLAG, FIELD(no_itrace), NULL,
     "do not decode hardware traces (locus never does)"},
    {0},
};

static const struct option_spec record_specs[] = {
    {0, "header", OPTION_FLAG, FIELD(header), NULL, "first describe the recording"},
    {0, "header-only", OPTION_FLAG, FIELD(header_only), NULL, "only describe the recording"},
    {'I', "show-info", OPTION_FLAG, FIELD(whole_header), NULL,
     "add topology and caches to the header"},
    {'D', "dump-raw-trace", OPTION_FLAG, FIELD(dump), NULL, "show every record in hex and decoded"},
    {0, "show-mmap-events", OPTION_FLAG, FIELD(mmaps), NULL, "show mappings"},
    {0, "show-task-events", OPTION_FLAG, FIELD(tasks), NULL, "show forks, names and exits"},
    {0, "show-lost-events", OPTION_FLAG, FIELD(lost), NULL, "show where records were lost"},
    {0, "show-switch-events", OPTION_FLAG, FIELD(switches), NULL, "show context switches"},
    {0, "show-namespace-events", OPTION_FLAG, FIELD(namespaces), NULL, "show namespaces"},
    {0, "show-cgroup-events", OPTION_FLAG, FIELD(cgroups), NULL, "show new cgroups"},
    {0, "show-bpf-events", OPTION_FLAG, FIELD(bpf), NULL, "show BPF programs and their symbols"},
    {0, "show-round-events", OPTION_FLAG, FIELD(rounds), NULL, "show the ends of rounds"},
    {0},
};

static uint64_t bit_if(bool wanted, unsigned record_type)
{
    return (uint64_t)wanted << record_type;
}

static uint64_t shown_records(const struct options *options)
{
    return bit_if(options->mmaps, PERF_RECORD_MMAP) | bit_if(options->mmaps, PERF_RECORD_MMAP2) |
           bit_if(options->tasks, PERF_RECORD_COMM) | bit_if(options->tasks, PERF_RECORD_FORK) |
           bit_if(options->tasks, PERF_RECORD_EXIT) | bit_if(options->lost, PERF_RECORD_LOST) |
           bit_if(options->switches, PERF_RECORD_SWITCH) |
           bit_if(options->switches, PERF_RECORD_SWITCH_CPU_WIDE) |
           bit_if(options->namespaces, PERF_RECORD_NAMESPACES) |
           bit_if(options->cgroups, PERF_RECORD_CGROUP) |
           bit_if(options->bpf, PERF_RECORD_KSYMBOL) | bit_if(options->bpf, PERF_RECORD_BPF_EVENT);
}

static struct script_options script_options_of(const struct options *options, struct filter *filter)
{
    static const enum script_inlines inlines[] = {[TRISTATE_UNSET] = INLINES_IN_UNWOUND_STACKS,
                                                  [TRISTATE_NO] = INLINES_NEVER,
                                                  [TRISTATE_YES] = INLINES_ALWAYS};
    enum script_times times = options->since_first ? TIMES_SINCE_FIRST : TIMES_AS_RECORDED;
    return (struct script_options){.fields = options->fields,
                                   .inlines = inlines[options->inlines],
                                   .times = options->since_previous ? TIMES_SINCE_PREVIOUS : times,
                                   .nanoseconds = options->nanoseconds,
                                   .hide_stacks = options->hide_stacks,
                                   .full_paths = options->full_paths,
                                   .kernel_paths = options->kernel_paths,
                                   .max_stack = (uint32_t)MIN(options->max_stack, UINT32_MAX),
                                   .shown_records = shown_records(options),
                                   .show_rounds = options->rounds,
                                   .filter = filter};
}

/* What was printed before an error is still written. */
static struct error *finish(struct output *out, struct error *error)
{
    struct error *unwritten = output_flush(out);
    if (error)
        error_free(unwritten);
    return error ? error : unwritten;
}

static struct error *print_stored(const struct options *options,
                                  const struct recording_options *input)
{
    AUTO(recording) struct recording *recording = NULL;
    struct recording_options stored = *input;
    stored.as_stored = true;
    TRY(recording_open(&stored, &recording));
    AUTO(output) struct output out = paged_stdout();
    if (options->header || options->header_only)
        header_text(recording_header(recording), options->whole_header, &out);
    return finish(&out, options->header_only ? NULL : record_dump_text(recording, &out));
}

static struct error *choose_switch(const struct options *options, const struct session *session,
                                   struct event_switch *out)
{
    const struct recording_header *header = recording_header(session_recording(session));
    *out =
        (struct event_switch){.shows_both = options->shows_switches, .is_off = options->switch_on};
    if (options->switch_on)
        TRY(header_find_event(header, "--switch-on", options->switch_on, &out->on));
    return options->switch_off
               ? header_find_event(header, "--switch-off", options->switch_off, &out->off)
               : NULL;
}

static struct error *dump_event(const struct options *options, struct session *session,
                                const struct script_options *script, const struct notes *notes)
{
    const char *input = input_path(&options->input, 0);
    AUTO(output) struct output path = {0};
    output_printf(&path, "%s.", strcmp(input, "-") != 0 ? input : "perf.data");
    size_t start = path.size;
    output_printable(&path, script->only_event->name);
    output_string(&path, ".dump");
    TRY_ALLOC(output_text(&path));
    /* An event's name must not lead to another directory. */
    for (char *slash = path.data + start; (slash = strchr(slash, '/'));)
        *slash = '_';
    AUTO(file_draft) struct file_draft draft = {0};
    TRY(input_open_output(&options->input, path.data, DEFFILEMODE, &draft));
    AUTO(output) struct output out = output_to(draft.fd, draft.path);
    uint64_t count = 0;
    TRY(finish(&out, script_text(session, script, &out, &count)));
    TRY(file_draft_commit(&draft));
    note(notes, NOTE_INFO, "wrote %" PRIu64 " samples to %s", count, path.data);
    return NULL;
}

static struct error *dump_events(const struct options *options, struct session *session,
                                 struct script_options script, const struct notes *notes)
{
    VEC_EACH (event, &recording_header(session_recording(session))->events) {
        script.only_event = *event;
        if (!event_is_dummy(*event))
            TRY(dump_event(options, session, &script, notes));
    }
    return NULL;
}

static struct error *print_samples(const struct options *options,
                                   const struct session_options *input)
{
    AUTO(session) struct session *session = NULL;
    TRY(session_open(input, &session));
    AUTO(filter) struct filter *filter = NULL;
    AUTO(filter) struct filter *last_frames = NULL;
    TRY(filter_new(&options->filter, session, &filter));
    TRY(filter_new(&(struct filter_spec){.symbols = options->last_frames}, session, &last_frames));
    struct script_options script = script_options_of(options, filter);
    script.last_frames = last_frames;
    TRY(choose_switch(options, session, &script.event_switch));
    if (options->per_event)
        return dump_events(options, session, script, input->recording.notes);
    AUTO(output) struct output out = paged_stdout();
    if (options->header)
        header_text(recording_header(session_recording(session)), options->whole_header, &out);
    struct error *error = finish(&out, script_text(session, &script, &out, &(uint64_t){0}));
    if (!frees_before_exit())
        session = NULL;
    return error;
}

static struct error *run_script(struct invocation *invocation)
{
    const struct options *options = invocation->options;
    if (invocation->argc)
        return error_new(
            ERROR_USAGE,
            "locus script runs no scripts, so \"%s\" has no meaning; name a recording with -i",
            invocation->argv[0]);
    if (!options->no_itrace)
        return error_new(ERROR_USAGE,
                         "locus does not decode hardware traces, so it has no --itrace");
    if (options->since_first && options->since_previous)
        return error_new(ERROR_USAGE, "choose one of --reltime and --deltatime");
    TRY(input_require_one(&options->input));
    struct session_options input = input_session_options(&options->input, 0, invocation);
    input.naming.no_source_lines = !script_fields_add(&options->fields, SCRIPT_SRCLINE);
    /*
     * A pipe is shown as it arrives, unless it is read twice or shares of its length are asked for.
     */
    input.recording.spool =
        options->per_event || (options->filter.time && strchr(options->filter.time, '%'));
    if (options->header_only || options->dump)
        return print_stored(options, &input.recording);
    return print_samples(options, &input);
}

static const struct command script_command = {
    .name = "script",
    .summary = "Print every sample as text",
    .usage = "[OPTIONS]",
    .description =
        "Prints the samples in order of time, in the layout of perf script, so that the tools "
        "which "
        "parse that layout keep working. A pipe is printed as it arrives.\n\n"
        "The fields of -F are comm, tid, pid, time, tod, cpu, misc, period, event, flags, trace, "
        "addr, "
        "dataname, data_src, weight, ins_lat, retire_lat, ip, sym, symoff, dso, dsoff, srcline, "
        "iregs, uregs, "
        "brstack, brstacksym, brstackoff, phys_addr, data_page_size and code_page_size. A prefix "
        "of hw:, "
        "sw:, trace:, raw: or break: limits a list to one kind of event.\n\n"
        "A stack that could not be unwound to its end has a last frame named [cut:REASON].",
    .examples = "locus script -F comm,tid,time,ip,sym\n"
                "locus script --inline -F +srcline\n"
                "locus record -o - -g ./app | locus script",
    .groups = (const struct option_group[]){{"Samples", sample_specs},
                                            {"Other records", record_specs},
                                            {"Filters", filter_option_specs, FIELD(filter)},
                                            {"Input", input_option_specs, FIELD(input)},
                                            {0}},
    .options_size = sizeof(struct options),
    .defaults = &(const struct options){.max_stack = UINT32_MAX, .no_itrace = true},
    .run = run_script,
};
REGISTER_COMMAND(script_command);
