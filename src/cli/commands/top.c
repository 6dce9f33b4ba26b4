/* locus top: a profile of what runs now. */
#include "base/clock.h"
#include "cli/browse.h"
#include "cli/input.h"
#include "cli/recording/record_setup.h"
#include "cli/recording/top_feed.h"
#include "view/text/report_text.h"

#include <sys/ioctl.h>

#define FIELD(name) offsetof(struct top_options, name)

enum { DEFAULT_ENTRIES = 20, HEADING_LINES = 8 };

static const double SHORTEST_DELAY = 0.05, LONGEST_DELAY = 86400;
static const char CLEAR_SCREEN[] = "\033[H\033[2J";

struct top_options {
    event_requests events;
    struct target_options target;
    struct sampling sampling;
    struct input_options input;
    struct display_options display;
    struct filter_spec filter;
    uint32_t ring_pages;
    double delay;
    uint64_t entries, least_samples, refreshes;
    bool zeroing, hide_kernel, hide_user, branches;
    const char *branch_kinds;
};

/* As in perf top, --call-graph says both how to record stacks and how to show them. */
static struct error *parse_call_graph(void *field, const char *argument)
{
    struct top_options *options = field;
    AUTO(heap) char *mode = strdup(argument);
    TRY_ALLOC(mode);
    for (size_t length = strlen(mode);;) {
        struct error *error = call_graph_parse(mode, &options->sampling.call_graph);
        if (!error)
            return graph_request_parse(&options->display.graph, argument + length);
        error_free(error);
        char *comma = strrchr(mode, ',');
        if (!comma)
            break;
        *comma = 0;
        length = (size_t)(comma - mode);
    }
    options->sampling.call_graph = call_graph_default();
    return graph_request_parse(&options->display.graph, argument);
}

static const struct option_spec top_specs[] = {
    {'d', "delay", OPTION_REAL, FIELD(delay), "SECONDS", "between refreshes (default 2)"},
    {'z', "zero", OPTION_FLAG, FIELD(zeroing), NULL,
     "forget old samples, in place of decaying them"},
    {'E', "entries", OPTION_NUMBER, FIELD(entries), "N", "rows to print with --stdio"},
    {0, "iterations", OPTION_NUMBER, FIELD(refreshes), "N", "with --stdio, stop after N tables"},
    {'f', "count-filter", OPTION_NUMBER, FIELD(least_samples), "N",
     "leave out rows with fewer samples"},
    {'K', "hide_kernel_symbols", OPTION_FLAG, FIELD(hide_kernel), NULL, "leave out the kernel"},
    {'U', "hide_user_symbols", OPTION_FLAG, FIELD(hide_user), NULL, "leave out user code"},
    {0, "comms", OPTION_STRING, FIELD(filter.comms), "NAMES", "only these commands"},
    {0, "dsos", OPTION_STRING, FIELD(filter.dsos), "NAMES", "only these objects"},
    {0, "symbols", OPTION_STRING, FIELD(filter.symbols), "NAMES", "only these functions"},
    {0, "call-graph", OPTION_CUSTOM, 0, "MODE[,STYLE]",
     "record stacks by fp, dwarf, auto or lbr; STYLE is that of report's -g", parse_call_graph},
    {'b', "branch-any", OPTION_FLAG, FIELD(branches), NULL, "sample taken branches"},
    {'j', "branch-filter", OPTION_STRING, FIELD(branch_kinds), "KINDS",
     "sample branches of some kinds, such as any_call,u"},
    {'i', "no-inherit", OPTION_FLAG, FIELD(target.no_inherit), NULL, "do not follow children"},
    {'m', "mmap-pages", OPTION_CUSTOM, FIELD(ring_pages), "SIZE", "of each ring buffer",
     ring_pages_parse},
    {'k', "vmlinux", OPTION_STRING, FIELD(input.vmlinux), "FILE", "the running kernel's vmlinux"},
    {0, "kallsyms", OPTION_STRING, FIELD(input.kallsyms), "FILE", "in place of /proc/kallsyms"},
    {0, "no-demangle", OPTION_FLAG, FIELD(input.no_demangle), NULL,
     "show C++ and Rust names as stored"},
    {'q', "quiet", OPTION_FLAG, FIELD(input.quiet), NULL, "print no headings or notes"},
    {'v', "verbose", OPTION_COUNT, FIELD(input.verbose), NULL, "say more"},
    {0},
};

/* One run of the command. */
struct top {
    struct invocation *invocation;
    const struct top_options *options;
    struct chosen_events events;
    struct target target;
    struct recorder *recorder;
    struct top_feed feed;
    struct display display;
};

static void top_cleanup(struct top *top)
{
    top_feed_cleanup(&top->feed);
    recorder_cleanup(&top->recorder);
    if (top->target.workload && workload_is_running(top->target.workload))
        workload_signal(top->target.workload, SIGTERM);
    subject_cleanup(&top->target);
    chosen_events_cleanup(&top->events);
}

static struct error *open_recorder(struct top *top)
{
    const struct top_options *options = top->options;
    TRY(chosen_events_parse(&top->events, &options->events, top->invocation->notes));
    TRY(subject_open(&top->target, &options->target, top->invocation, false));
    struct recorder_options recording = {
        .events = &top->events.list,
        .target = &top->target,
        .sampling = options->sampling,
        .ring_pages = options->ring_pages,
        .round_ms = LIVE_ROUND_MS,
        .no_evidence = true,
        .command_line = top->invocation->command_line,
        .notes = top->invocation->notes,
    };
    /* The browser may be asked to sort by CPU at any time. */
    recording.sampling.cpu = true;
    recording.sampling.data_addresses = options->display.mem_mode;
    if (options->branches || options->branch_kinds)
        TRY(branch_types_parse(options->branch_kinds ?: "any", &recording.sampling.branch_types));
    return recorder_open(&recording, &top->recorder);
}

static struct error *choose_display(struct top *top)
{
    const struct top_options *options = top->options;
    struct display *display = &top->display;
    struct recorded_fields recorded = {0};
    TRY(recorded_fields_add(&recorded, top->feed.session, &options->display));
    TRY(display_choose(&options->display, &options->filter, recorded, "dso,symbol", display));
    display->profile.by_cpu |= display->interactive;
    display->rows.zoom.hide_kernel = options->hide_kernel;
    display->rows.zoom.hide_user = options->hide_user;
    display->rows.least_samples = options->least_samples;
    display->rows.whole_paths = options->input.verbose > 0;
    display->style.no_headings = options->input.quiet;
    return NULL;
}

static size_t rows_that_fit(const struct top_options *options)
{
    struct winsize size = {0};
    if (options->entries)
        return options->entries;
    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) || size.ws_row <= HEADING_LINES)
        return DEFAULT_ENTRIES;
    return size.ws_row - HEADING_LINES;
}

static struct error *print_refresh(struct top *top)
{
    AUTO(output) struct output out = output_to(STDOUT_FILENO, "standard output");
    if (isatty(STDOUT_FILENO))
        output_string(&out, CLEAR_SCREEN);
    if (top->feed.profile->lost_samples && !top->display.style.no_headings)
        output_printf(&out, "# Total Lost Samples: %ju\n",
                      (uintmax_t)top->feed.profile->lost_samples);
    top->display.style.most_rows = rows_that_fit(top->options);
    TRY(display_print(&top->display, top->feed.profile, NULL, &out));
    return output_flush(&out);
}

static struct error *print_until_stopped(struct top *top)
{
    struct top_feed *feed = &top->feed;
    uint64_t most = top->options->refreshes ? top->options->refreshes : UINT64_MAX;
    for (uint64_t printed = 0;
         printed < most && !feed->controls.ended && !wakeups_want_stop(&feed->wakeups);) {
        bool changed = false;
        TRY(top_feed_wait(feed, -1, &changed));
        if (changed && feed->has_samples) {
            TRY(print_refresh(top));
            printed++;
        }
    }
    return NULL;
}

static struct error *run_top(struct invocation *invocation)
{
    const struct top_options *options = invocation->options;
    if (!(options->delay >= SHORTEST_DELAY && options->delay <= LONGEST_DELAY))
        return error_new(ERROR_USAGE, "-d takes %g to %g seconds, not %g", SHORTEST_DELAY,
                         LONGEST_DELAY, options->delay);
    struct session_options naming = input_session_options(&options->input, 0, invocation);
    AUTO(top) struct top top = {.invocation = invocation, .options = options};
    top.feed.interval_ns = (uint64_t)(options->delay * (double)NS_PER_SECOND);
    top.feed.controls.zeroing = options->zeroing;
    TRY(open_recorder(&top));
    TRY(top_feed_start(&top.feed, top.recorder, naming));
    TRY(choose_display(&top));
    TRY(top_feed_count(&top.feed, &top.display.profile));
    bool shown = false;
    if (top.display.interactive) {
        struct browser_options browser = browser_options_for(&top.display, top.feed.profile);
        browser.live = &top.feed.controls;
        TRY(browse(&browser, &(struct browse_feed){&top.feed.wakeups, top_feed_wait, &top.feed},
                   NULL, invocation->notes, &shown));
    }
    return shown ? NULL : print_until_stopped(&top);
}

static void free_options(void *options)
{
    vec_cleanup(&((struct top_options *)options)->events);
}

static const struct command top_command = {
    .name = "top",
    .summary = "Show a live profile of the machine, of running processes or of a command",
    .usage = "[OPTIONS] [[--] COMMAND [ARGUMENT...]]",
    .description =
        "Samples every CPU, or what -p, -t, -u, -C or -G names, and shows where the recent samples "
        "fell. At each refresh the older ones fade by an eighth. On a terminal it opens the "
        "browser of `locus report`, in which ? lists the keys.\n\n"
        "A COMMAND is started and sampled, and is sent SIGTERM when top ends.",
    .examples = "locus top\n"
                "locus top -g -p 1234\n"
                "locus top -e page-faults --sort comm,sym\n"
                "locus top --stdio -d 5 -E 10 --iterations 3",
    .groups = (const struct option_group[]){{"Live", top_specs, 0},
                                            {"Events", event_option_specs, FIELD(events)},
                                            {"Target", target_option_specs, FIELD(target)},
                                            {"Sampling", sampling_option_specs, FIELD(sampling)},
                                            {"Rows", display_option_specs, FIELD(display)},
                                            {0}},
    .options_end_at_argument = true,
    .options_size = sizeof(struct top_options),
    .defaults = &(struct top_options){.delay = 2},
    .run = run_top,
    .free_options = free_options,
};
REGISTER_COMMAND(top_command);
