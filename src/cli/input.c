#include "cli/input.h"

#include <malloc.h>
#include <poll.h>
#include <stdio.h>
#include <sys/stat.h>

/* Mapping saves a copy on each pass, but counts as memory. */
enum { MAP_WINDOW = 256 << 20, HEAP_STEP = 32 << 20 };

#define FIELD(name) offsetof(struct input_options, name)

const struct option_spec input_option_specs[] = {
    {'i', "input", OPTION_STRINGS, FIELD(paths), "FILE",
     "the recording (default perf.data; - is standard input)"},
    {'f', "force", OPTION_FLAG, FIELD(force), NULL, "read a recording that another user owns"},
    {0, "strict", OPTION_FLAG, FIELD(strict), NULL, "fail if the recording is damaged"},
    {0, "symfs", OPTION_STRING, FIELD(symfs), "DIR", "look for binaries below DIR"},
    {0, "buildid-dir", OPTION_STRING, FIELD(build_id_cache), "DIR",
     "binaries by build id (default ~/.debug)"},
    {0, "kallsyms", OPTION_STRING, FIELD(kallsyms), "FILE", "the recorded kernel's kallsyms"},
    {'k', "vmlinux", OPTION_STRING, FIELD(vmlinux), "FILE", "the recorded kernel's vmlinux"},
    {0, "no-demangle", OPTION_FLAG, FIELD(no_demangle), NULL, "show C++ and Rust names as stored"},
    {0, "own-lines", OPTION_FLAG, FIELD(own_lines), NULL,
     "count code inlined from libraries on the line that called it"},
    {0, "threads", OPTION_NUMBER, FIELD(workers), "N", "worker threads (default: one a CPU)"},
    {'q', "quiet", OPTION_FLAG, FIELD(quiet), NULL, "print no headings or notes"},
    {'v', "verbose", OPTION_COUNT, FIELD(verbose), NULL, "say more"},
    {0},
};

size_t input_count(const struct input_options *input)
{
    return MAX(input->paths.count, 1);
}

/*
 * Scripts and CI jobs often inherit a pipe that has nothing to do with us. One that is already
 * closed and empty cannot be the recording.
 */
static bool stdin_may_be_a_recording(void)
{
    struct stat status;
    if (fstat(STDIN_FILENO, &status) || !S_ISFIFO(status.st_mode))
        return false;
    struct pollfd pipe = {.fd = STDIN_FILENO, .events = POLLIN};
    return poll(&pipe, 1, 0) == 0 || (pipe.revents & POLLIN);
}

const char *input_path(const struct input_options *input, size_t index)
{
    if (input->paths.count)
        return input->paths.items[index];
    return stdin_may_be_a_recording() ? "-" : "perf.data";
}

struct error *input_open_output(const struct input_options *input, const char *path, unsigned mode,
                                struct file_draft *draft)
{
    AUTO(vec) string_vec files = {0};
    for (size_t i = 0; i < input_count(input); i++)
        TRY_ALLOC(VEC_PUSH(&files, input_path(input, i)));
    TRY_ALLOC(!input->kallsyms || VEC_PUSH(&files, input->kallsyms));
    TRY_ALLOC(!input->vmlinux || VEC_PUSH(&files, input->vmlinux));
    return file_draft_open(draft, path, mode, files.items, files.count);
}

static const char *default_build_id_cache(void)
{
    static char path[PATH_MAX];
    const char *chosen = getenv("PERF_BUILDID_DIR");
    const char *home = getenv("HOME");
    if (chosen || !home)
        return chosen;
    snprintf(path, sizeof path, "%s/.debug", home);
    return path;
}

struct session_options input_session_options(const struct input_options *input, size_t index,
                                             struct invocation *invocation)
{
    invocation_set_verbosity(invocation, input->quiet, input->verbose);
    /* Each growth of the heap by a system call would stall the page faults of all workers. */
    mallopt(M_TOP_PAD, HEAP_STEP);
    const char *urls = getenv("DEBUGINFOD_URLS");
    return (struct session_options){
        .recording = {.path = input_path(input, index),
                      .spool = true,
                      .map_window = MAP_WINDOW,
                      .strict = input->strict,
                      .force = input->force,
                      .notes = invocation->notes},
        .naming = {.symfs = input->symfs,
                   .kallsyms = input->kallsyms,
                   .vmlinux = input->vmlinux,
                   .build_id_cache =
                       input->build_id_cache ? input->build_id_cache : default_build_id_cache(),
                   .debuginfod_urls = urls && *urls ? urls : NULL,
                   .no_demangle = input->no_demangle,
                   .own_lines = input->own_lines,
                   .any_owner = input->force,
                   .demangle_parameters = input->verbose > 0,
                   .notes = invocation->notes},
        .workers = (unsigned)MIN(input->workers, UINT32_MAX),
        .no_fast_paths = getenv("LOCUS_NO_FAST_PATHS") != NULL,
    };
}

struct error *input_require_one(const struct input_options *input)
{
    if (input->paths.count <= 1)
        return NULL;
    return error_new(ERROR_USAGE, "this command reads one recording, but -i was given %zu times",
                     input->paths.count);
}

struct error *input_open_for_modules(const struct input_options *input,
                                     struct invocation *invocation, struct session **out)
{
    TRY(input_require_one(input));
    struct session_options options = input_session_options(input, 0, invocation);
    options.naming.no_kernel_preload = true;
    return session_open(&options, out);
}

struct error *input_open(const struct input_options *input, struct invocation *invocation,
                         struct session **out)
{
    TRY(input_require_one(input));
    struct session_options options = input_session_options(input, 0, invocation);
    return session_open(&options, out);
}
