/* locus flame: from a recording, or from a command, to a flame graph. */
#include "cli/commands/flame.h"

#include "analysis/profile/timing.h"
#include "analysis/report/rows.h"
#include "arch/registers.h"
#include "base/clock.h"
#include "cli/commands/record.h"
#include "cli/filter_options.h"

#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>

enum { MOST_TIME_SLOTS = 160, MOST_NODES = 1000000 };

struct flame_options {
    struct input_options input;
    struct filter_spec filter;
    struct record_options record;
    const char *output, *title;
    enum tristate inlines;
};

#define FIELD(name) offsetof(struct flame_options, name)

static const struct option_spec picture_specs[] = {
    {'o', "output", OPTION_STRING, FIELD(output), "FILE",
     "write to FILE (default flame.html); FILE.svg is a static picture"},
    {0, "title", OPTION_STRING, FIELD(title), "TEXT", "the heading (default: the command)"},
    {0, "inline", OPTION_TRISTATE, FIELD(inlines), NULL,
     "show inlined functions (default: in stacks unwound with DWARF)"},
    {0},
};

static const struct option_spec recording_specs[] = {
    {'p', NULL, OPTION_STRING, FIELD(record.target.pids), "PIDS", "record running processes"},
    {'a', "all-cpus", OPTION_FLAG, FIELD(record.target.all_cpus), NULL,
     "record everything that runs"},
    {0, "off-cpu", OPTION_FLAG, FIELD(record.sampling.off_cpu), NULL,
     "also record where threads wait"},
    {0, "keep", OPTION_STRING, FIELD(record.output), "FILE", "keep the recording as FILE"},
    {0},
};

struct error *flame_check_path(const char *path)
{
    static const char *const OTHER_PICTURES[] = {".png", ".jpg", ".jpeg", ".gif", ".webp", ".pdf"};
    for (size_t i = 0; i < COUNT_OF(OTHER_PICTURES); i++)
        if (path_has_suffix(path, OTHER_PICTURES[i]))
            return error_new(
                ERROR_USAGE,
                "a flame graph is a page or an SVG picture, not a %s file; name it .html or .svg",
                OTHER_PICTURES[i]);
    return NULL;
}

struct error *flame_write(const struct profile *profile, struct flame flame, const char *path,
                          struct picture_file *file)
{
    /* Two builds of a program need not have one name. */
    struct paths_options options = {flame.is_comparison ? MATCH_ACROSS_BUILDS
                                                        : MATCH_JOINING_ADDRESSES,
                                    flame.is_comparison ? ROOTS_NONE : ROOTS_BY_COMM, ALL_EVENTS};
    AUTO(paths) struct paths paths = {0};
    TRY(paths_build(&paths, profile, &options));
    flame.paths = &paths;
    if (path_has_suffix(path, ".svg")) {
        TRY(flame_svg(&flame, &file->out));
    } else {
        TRY(paths_prune(&paths, MOST_NODES));
        TRY(flame_page(&flame, &file->out));
    }
    return picture_file_commit(file);
}

/* 1, 2 or 5 times a power of ten, from a millisecond. */
static uint64_t choose_time_quantum(const struct profile_input *input)
{
    static const unsigned STEPS[] = {1, 2, 5};
    uint64_t longest = 0;
    VEC_EACH (session, &input->sessions)
        longest = MAX(longest, session_duration(*session));
    for (uint64_t power = NS_PER_MS;; power *= 10)
        for (size_t i = 0; i < COUNT_OF(STEPS); i++)
            if (longest / (power * STEPS[i]) < MOST_TIME_SLOTS)
                return power * STEPS[i];
}

static bool records(const struct invocation *invocation)
{
    const struct flame_options *options = invocation->options;
    return invocation->argc || options->record.target.pids || options->record.target.all_cpus;
}

static struct error *choose_title(const struct invocation *invocation,
                                  const struct profile_input *input, struct output *title)
{
    const struct flame_options *options = invocation->options;
    if (options->title)
        output_string(title, options->title);
    else if (options->record.target.pids)
        output_printf(title, "process %s", options->record.target.pids);
    else if (options->record.target.all_cpus)
        output_string(title, "all CPUs");
    else if (!invocation->argc)
        TRY(picture_title(input, title));
    else
        for (int i = 0; i < invocation->argc; i++)
            output_printf(title, "%s%s", i ? " " : "", invocation->argv[i]);
    TRY_ALLOC(output_text(title));
    return NULL;
}

static void pass_warnings(void *context, enum note_level level, const char *text)
{
    if (level == NOTE_WARNING)
        note(context, level, "%s", text);
}

static struct error *read_profile(const struct invocation *invocation, struct profile_input *input)
{
    const struct flame_options *options = invocation->options;
    bool is_page = !path_has_suffix(options->output, ".svg");
    struct profile_options wanted = {.filter = options->filter,
                                     .stacks = true,
                                     .by_thread = is_page,
                                     .time_quantum = is_page ? choose_time_quantum(input) : 0};
    /* The usual advice is to run `explain` on the recording, which may be gone by then. */
    struct notes warnings = {.message = pass_warnings, .context = (void *)invocation->notes};
    TRY(picture_input_read(input, wanted, options->inlines, &warnings));
    struct unnamed_share share = profile_unnamed_share(input->profile);
    if (unnamed_share_is_notable(share))
        note(invocation->notes, NOTE_INFO,
             "%.1f%% of the samples have no name; their frames' tooltips say why, and what to do",
             percent_of(share.unnamed, share.samples));
    return NULL;
}

static struct error *draw(struct invocation *invocation, const struct input_options *recordings)
{
    const struct flame_options *options = invocation->options;
    const event_requests *events = &options->record.events;
    AUTO(picture_file) struct picture_file file = {0};
    AUTO(profile_input) struct profile_input input = {0};
    AUTO(output) struct output title = {0};
    TRY(profile_input_open(&input, recordings, invocation));
    TRY(read_profile(invocation, &input));
    TRY(choose_title(invocation, &input, &title));
    struct flame flame = {.title = title.data};
    const char *event = events->count && !records(invocation) ? events->items[0].text : NULL;
    TRY(picture_find_event(input.profile, event, &flame.event));
    const struct profile_event *shown = &input.profile->events.items[flame.event];
    if (!shown->has_stacks)
        note(invocation->notes, NOTE_INFO,
             "the samples have no stacks, so the graph is flat; record with --call-graph auto");
    TRY(picture_file_open(&file, options->output, recordings));
    TRY(flame_write(input.profile, flame, options->output, &file));
    if (strcmp(options->output, "-") != 0)
        note(invocation->notes, NOTE_INFO, "wrote %s", options->output);
    return NULL;
}

/* A folder of our own, so that the recording takes nobody's name. Zeroed is none. */
struct scratch {
    char *folder, *recording;
};

static struct error *scratch_make(struct scratch *scratch)
{
    const char *parent = getenv("TMPDIR");
    parent = parent && *parent ? parent : "/tmp";
    char *folder = NULL;
    TRY_ALLOC(asprintf(&folder, "%s/locus-XXXXXX", parent) >= 0);
    if (!mkdtemp(folder)) {
        struct error *error = error_errno(errno, "cannot make a folder in %s", parent);
        free(folder);
        return error;
    }
    scratch->folder = folder;
    char *recording = NULL;
    TRY_ALLOC(asprintf(&recording, "%s/perf.data", folder) >= 0);
    scratch->recording = recording;
    return NULL;
}

/* A recording that is still there keeps its folder. */
static void scratch_cleanup(struct scratch *scratch)
{
    if (scratch->folder)
        rmdir(scratch->folder);
    free(scratch->folder);
    free(scratch->recording);
}

/* So that a long recording does not end in finding that its picture cannot be written. */
static struct error *check_output(const char *path, const struct input_options *recording)
{
    AUTO(picture_file) struct picture_file file = {0};
    struct stat status;
    bool is_stream = !stat(path, &status) && S_ISFIFO(status.st_mode); /* closing would end it */
    return is_stream ? NULL : picture_file_open(&file, path, recording);
}

static struct error *record_and_draw(struct invocation *invocation)
{
    struct flame_options *options = invocation->options;
    struct record_options *record = &options->record;
    if (options->input.paths.count)
        return error_new(ERROR_USAGE, "give either a recording with -i, or something to record");
    if (record->output &&
        (!strcmp(record->output, "-") || !strcmp(record->output, options->output)))
        return error_new(ERROR_USAGE, "--keep needs a file of its own");
    AUTO(scratch) struct scratch scratch = {0};
    if (!record->output) {
        TRY(scratch_make(&scratch));
        record->output = scratch.recording;
    }
    struct input_options recording = options->input;
    recording.paths = (string_vec){&record->output, 1};
    TRY(check_output(options->output, &recording));
    if (!record->sampling.call_graph.mode)
        record->sampling.call_graph = call_graph_default();
    record->quiet = options->input.quiet;
    record->verbose = options->input.verbose;
    record->no_summary = scratch.recording != NULL;
    struct error *error = record_run(invocation, record);
    error = error ? error : draw(invocation, &recording);
    bool is_worth_keeping = error && error->kind != ERROR_NOT_FOUND;
    if (scratch.recording && !is_worth_keeping)
        unlink(scratch.recording);
    else if (scratch.recording && !access(scratch.recording, F_OK))
        note(invocation->notes, NOTE_WARNING, "the recording is kept as %s", scratch.recording);
    return error;
}

static struct error *run_flame(struct invocation *invocation)
{
    const struct flame_options *options = invocation->options;
    const struct sampling *sampling = &options->record.sampling;
    TRY(flame_check_path(options->output));
    if (records(invocation))
        return record_and_draw(invocation);
    if (options->record.output || sampling->off_cpu || sampling->frequency || sampling->period ||
        sampling->call_graph.mode || options->record.events.count > 1)
        return error_new(ERROR_USAGE, "the options for recording need a command, -p or -a");
    return draw(invocation, &options->input);
}

static void free_options(void *options)
{
    record_options_cleanup(&((struct flame_options *)options)->record);
}

static const struct command flame_command = {
    .name = "flame",
    .summary = "Draw a flame graph of a recording, or of a command",
    .usage = "[OPTIONS] [-i FILE | [--] COMMAND [ARGUMENT...]]",
    .description =
        "Writes one page that needs no network, with zoom, search, an inverted view, a choice of "
        "event and thread, a timeline and a table of functions. Several -i make one profile, with "
        "objects matched by build id; -e then names the event to show.\n\n"
        "With COMMAND, -p or -a it records first, by default with --call-graph auto, and exits "
        "with the command's status.",
    .examples = "locus flame -- ./app\n"
                "locus flame -p 1234 -- sleep 10\n"
                "locus flame -i perf.data -o flame.svg\n"
                "locus flame -i host1.data -i host2.data -o fleet.html",
    .groups =
        (const struct option_group[]){{"Picture", picture_specs, 0},
                                      {"Input", input_option_specs, FIELD(input)},
                                      {"Recording", recording_specs, 0},
                                      {"Events", event_option_specs, FIELD(record.events)},
                                      {"Sampling", sampling_option_specs, FIELD(record.sampling)},
                                      {"Filters", filter_option_specs, FIELD(filter)},
                                      {0}},
    .options_end_at_argument = true,
    .options_size = sizeof(struct flame_options),
    .defaults = &(const struct flame_options){.output = "flame.html"},
    .run = run_flame,
    .free_options = free_options,
};
REGISTER_COMMAND(flame_command);
