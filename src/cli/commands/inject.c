/* locus inject: a copy of a recording in which perf finds JIT names and build ids. */
#include "rewrite/inject.h"

#include "base/file.h"
#include "cli/input.h"
#include "perfdata/reading/overwrite.h"

#include <errno.h>
#include <inttypes.h>
#include <libgen.h>

enum { RECORDING_MODE = 0600 };

struct inject_arguments {
    const char *output;
    bool jit, build_ids, sched_stat;
    struct input_options input;
};

#define FIELD(name) offsetof(struct inject_arguments, name)

static const struct option_spec inject_specs[] = {
    {'o', "output", OPTION_STRING, FIELD(output), "FILE", "write to FILE, not to standard output"},
    {'j', "jit", OPTION_FLAG, FIELD(jit), NULL,
     "add an ELF file for each sampled function of a jitdump"},
    {'b', "build-ids", OPTION_FLAG, FIELD(build_ids), NULL,
     "add the build ids of the sampled files"},
    {'s', "sched-stat", OPTION_FLAG, FIELD(sched_stat), NULL,
     "weigh each sched_switch by the sched_stat_* sample that ends its wait"},
    {0},
};

/* The output's folder, or the current one. */
static struct error *find_jit_folder(const struct file_draft *draft, char folder[PATH_MAX])
{
    AUTO(heap) char *copy = strdup(draft->temporary ? draft->path : ".");
    TRY_ALLOC(copy);
    return realpath(dirname(copy), folder)
               ? NULL
               : error_errno(errno, "cannot find the folder of %s", draft->path);
}

static void summarize(const struct notes *notes, const struct inject_options *options,
                      const struct inject_totals *totals)
{
    if (totals->functions)
        note(notes, NOTE_INFO, "wrote %" PRIu64 " jitted-*.so files in %s; perf needs them there",
             totals->functions, options->jit_folder);
    else if (options->jit)
        note(notes, NOTE_WARNING,
             "no sample is in code that a jitdump describes.\n"
             "`locus explain` says why samples have no name.");
    if (options->build_ids)
        note(notes, NOTE_DEBUG, "added %" PRIu64 " build ids", totals->build_ids);
}

static struct error *run_inject(struct invocation *invocation)
{
    const struct inject_arguments *arguments = invocation->options;
    if (invocation->argc)
        return error_new(ERROR_USAGE, "unexpected argument '%s'; name the recording with -i",
                         invocation->argv[0]);
    const char *output = arguments->output ? arguments->output : "-";
    if (!strcmp(output, "-") && isatty(STDOUT_FILENO))
        return error_new(ERROR_USAGE, "a recording is not for a terminal; name an output with -o");
    AUTO(session) struct session *session = NULL;
    TRY(input_open_for_modules(&arguments->input, invocation, &session));

    AUTO(file_draft) struct file_draft draft = {0};
    TRY(input_open_output(&arguments->input, output, RECORDING_MODE, &draft));
    TRY(overwrite_keep_old(&draft, input_path(&arguments->input, 0)));
    char folder[PATH_MAX];
    TRY(find_jit_folder(&draft, folder));
    struct inject_options options = {
        .jit = arguments->jit,
        .jit_folder = folder,
        .build_ids = arguments->build_ids,
        .sched_stat = arguments->sched_stat,
        .output = {.fd = draft.fd, .name = draft.path, .pipe_format = !draft.temporary},
    };
    struct inject_totals totals;
    TRY(inject(session, &options, &totals));
    TRY(file_draft_commit(&draft));
    summarize(invocation->notes, &options, &totals);
    return NULL;
}

static const struct command inject_command = {
    .name = "inject",
    .summary = "Copy a recording, adding JIT names and build ids for perf",
    .usage = "[-j] [-b] [-s] [-i FILE] [-o FILE]",
    .description =
        "locus reads jitdumps by itself, so this step is only for perf and for tools that "
        "expect its output. With -j, each sampled function of a jitdump becomes a file "
        "jitted-PID-N.so beside the output, with its code, source lines and unwind rules.",
    .examples = "locus inject -j -i perf.data -o perf.jit.data\n"
                "perf record -o - ./app | locus inject -b | perf report -i -",
    .groups = (const struct option_group[]){{"Output", inject_specs},
                                            {"Input", input_option_specs, FIELD(input)},
                                            {0}},
    .options_size = sizeof(struct inject_arguments),
    .run = run_inject,
};
REGISTER_COMMAND(inject_command);
