/* locus flame: from a recording, or from a command, to a flame graph. */
#include "cli/commands/flame.h"

#include "analysis/page/page_data.h"
#include "analysis/report/rows.h"
#include "arch/registers.h"
#include "cli/filter_options.h"
#include "cli/recording/scratch_recording.h"

#include <errno.h>
#include <spawn.h>
#include <sys/stat.h>
#include <sys/wait.h>

enum { MOST_NODES = 1000000 };

struct flame_options {
    struct input_options input;
    struct filter_spec filter;
    struct record_options record;
    const char *output, *title;
    enum tristate inlines;
    bool source, open;
};

#define FIELD(name) offsetof(struct flame_options, name)

static const struct option_spec picture_specs[] = {
    {'o', "output", OPTION_STRING, FIELD(output), "FILE",
     "write to FILE (default flame.html); FILE.svg is a static picture"},
    {0, "title", OPTION_STRING, FIELD(title), "TEXT", "the heading (default: the command)"},
    {0, "inline", OPTION_TRISTATE, FIELD(inlines), NULL,
     "show inlined functions (default: in stacks unwound with DWARF)"},
    {0, "source", OPTION_FLAG, FIELD(source), NULL,
     "put the text of the hottest functions' source lines into the page"},
    {0, "open", OPTION_FLAG, FIELD(open), NULL, "show it in $BROWSER, or in the default browser"},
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

static bool is_page(const char *path)
{
    return !path_has_suffix(path, ".svg");
}

/* `flame` has its title and event, and `paths` its tree. */
static struct error *write_file(struct flame flame, struct paths *paths, struct page_data *data,
                                const struct kept_notes *notes, const struct input_options *input,
                                const char *path)
{
    AUTO(picture_file) struct picture_file file = {0};
    AUTO(vec) string_vec notices = {0};
    TRY(kept_notes_list(notes, &notices));
    TRY(picture_file_open(&file, path, input));
    flame.paths = paths;
    flame.data = data;
    flame.notices = notices;
    if (is_page(path))
        TRY(page_data_prune(data, paths, MOST_NODES));
    TRY(is_page(path) ? flame_page(&flame, &file.out) : flame_svg(&flame, &file.out));
    return picture_file_commit(&file);
}

struct error *flame_write_comparison(const struct profile *profile, uint32_t event,
                                     const struct kept_notes *notes,
                                     const struct input_options *input, const char *path)
{
    struct flame flame = {.event = event, .is_comparison = true};
    const char *const *files = input->paths.items;
    bool have_one_name = !strcmp(basename(files[0]), basename(files[1]));
    for (size_t i = 0; i < COUNT_OF(flame.sides); i++)
        flame.sides[i] = have_one_name ? files[i] : basename(files[i]);
    AUTO(output) struct output title = {0};
    output_printf(&title, "%s \u2192 %s", flame.sides[0], flame.sides[1]);
    TRY_ALLOC(flame.title = output_text(&title));
    AUTO(paths) struct paths paths = {0};
    AUTO(page_data) struct page_data data = {0};
    /* Two builds of a program need not have one name, so commands are no frames. */
    TRY(paths_build(&paths, profile,
                    &(struct paths_options){MATCH_ACROSS_BUILDS, ROOTS_NONE, ALL_EVENTS}));
    return write_file(flame, &paths, &data, notes, input, path);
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

static struct error *read_profile(const struct invocation *invocation, struct profile_input *input,
                                  struct page_data *data)
{
    const struct flame_options *options = invocation->options;
    if (is_page(options->output))
        TRY(page_data_begin(data, input->sessions.items, input->sessions.count, &options->filter,
                            invocation->notes));
    struct profile_options wanted = {.filter = options->filter,
                                     .stacks = true,
                                     .by_thread = is_page(options->output),
                                     .time_quantum = data->axis.quantum};
    /* The usual advice is to run `explain` on the recording, which may be gone by then. */
    struct notes warnings = {.message = pass_warnings, .context = (void *)invocation->notes};
    return picture_input_read(input, wanted, options->inlines, &warnings);
}

static struct error *choose_event(const struct invocation *invocation,
                                  const struct profile *profile, uint32_t *event)
{
    const struct flame_options *options = invocation->options;
    const event_requests *events = &options->record.events;
    const char *name = events->count && !records(invocation) ? events->items[0].text : NULL;
    TRY(picture_find_event(profile, name, event));
    if (!profile->events.items[*event].has_stacks)
        note(invocation->notes, NOTE_INFO,
             "the samples have no stacks, so the graph is flat; record with -g");
    return NULL;
}

/* The opener may stay for as long as the browser does, so it is not waited for. */
static struct error *open_in_browser(const char *path)
{
    static const char SCRIPT[] = "opener=${BROWSER:-xdg-open}; opener=${opener%%:*}; "
                                 "command -v \"${opener%% *}\" >/dev/null || exit; "
                                 "$opener \"$0\" </dev/null >/dev/null 2>&1 &";
    AUTO(heap) char *whole = realpath(path, NULL);
    if (!whole)
        return error_errno(errno, "cannot open %s", path);
    char *arguments[] = {"sh", "-c", (char *)SCRIPT, whole, NULL};
    pid_t shell = 0;
    int status = 0;
    int failure = posix_spawn(&shell, "/bin/sh", NULL, NULL, arguments, environ);
    if (failure || waitpid(shell, &status, 0) < 0)
        return error_errno(failure ?: errno, "cannot start a browser");
    return status ? error_new(ERROR_NOT_FOUND,
                              "found no browser to show %s in.\nInstall xdg-utils, or name one "
                              "in $BROWSER",
                              path)
                  : NULL;
}

static struct error *draw(struct invocation *invocation, const struct input_options *recordings)
{
    const struct flame_options *options = invocation->options;
    AUTO(kept_notes) struct kept_notes notes = {0};
    AUTO(profile_input) struct profile_input input = {0};
    AUTO(paths) struct paths paths = {0};
    AUTO(page_data) struct page_data data = {0};
    AUTO(output) struct output title = {0};
    kept_notes_start(&notes, invocation);
    TRY(profile_input_open(&input, recordings, invocation));
    TRY(read_profile(invocation, &input, &data));
    TRY(choose_title(invocation, &input, &title));
    struct flame flame = {.title = title.data};
    TRY(choose_event(invocation, input.profile, &flame.event));
    TRY(paths_build(&paths, input.profile,
                    &(struct paths_options){MATCH_JOINING_ADDRESSES, ROOTS_BY_COMM, ALL_EVENTS}));
    struct listing_options listing = {.no_source_text = !options->source,
                                      .paths.symfs = options->input.symfs};
    if (is_page(options->output))
        TRY(page_data_add_details(&data, &paths, &listing));
    TRY(write_file(flame, &paths, &data, &notes, recordings, options->output));
    struct unnamed_share share = profile_unnamed_share(input.profile);
    if (unnamed_share_is_notable(share))
        note(invocation->notes, NOTE_INFO,
             "%.1f%% of the samples have no name; their frames' tooltips say why, and what to do",
             percent_of(share.unnamed, share.samples));
    if (strcmp(options->output, "-") != 0)
        note(invocation->notes, NOTE_INFO, "wrote %s", options->output);
    return options->open ? open_in_browser(options->output) : NULL;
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
    if (record->output && !strcmp(record->output, options->output))
        return error_new(ERROR_USAGE, "--keep needs a file of its own");
    struct input_options kept = options->input;
    kept.paths = (string_vec){(const char *[]){record->output ?: "-"}, 1};
    if (!options->input.paths.count)
        TRY(check_output(options->output, &kept));
    if (!record->sampling.call_graph.mode)
        record->sampling.call_graph = call_graph_default();
    return record_and_read(invocation, record, &options->input, draw);
}

static struct error *run_flame(struct invocation *invocation)
{
    const struct flame_options *options = invocation->options;
    const struct sampling *sampling = &options->record.sampling;
    TRY(flame_check_path(options->output));
    if (options->open && !strcmp(options->output, "-"))
        return error_new(ERROR_USAGE, "--open needs a file, not standard output");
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
        "Writes one page that needs no network, with zoom, search, callers and callees, a lane for "
        "each thread, a heat map, the hottest code, and any waits, heap and shared cache lines. "
        "Several -i make one profile, with "
        "objects matched by build id; -e then names the event to show.\n\n"
        "With COMMAND, -p or -a it records first, by default with -g, and exits "
        "with the command's status.",
    .examples = "locus flame --open -- ./app\n"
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
