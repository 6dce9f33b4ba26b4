/*
 * locus archive: the binaries of a recording, for source lines and disassembly on another machine.
 */
#include "rewrite/archive.h"

#include "base/file.h"
#include "cli/input.h"
#include "perfdata/reading/overwrite.h"

#include <inttypes.h>
#include <stdio.h>

enum { ARCHIVE_MODE = 0600 }; /* it may hold kernel addresses and unreadable programs */

struct archive_arguments {
    const char *output;
    struct input_options input;
};

static const struct option_spec archive_specs[] = {
    {'o', "output", OPTION_STRING, offsetof(struct archive_arguments, output), "FILE",
     "write to FILE, not to RECORDING.tar.gz"},
    {0},
};

static void summarize(const struct notes *notes, const char *output,
                      const struct archive_totals *totals)
{
    note(notes, NOTE_INFO,
         "wrote %s: %" PRIu64 " files, %.1f MB unpacked. On the other machine, run\n"
         "mkdir -p ~/.debug && tar xf %s -C ~/.debug",
         output, totals->files, (double)totals->bytes / 1e6, output);
    if (totals->has_kallsyms)
        note(notes, NOTE_WARNING,
             "it includes kallsyms, the addresses of the kernel's symbols, which are secret until "
             "the next boot.\nShare it only with those who may know them.");
    if (totals->without_build_id)
        note(notes, NOTE_INFO,
             "files without a build id (%" PRIu64 ") also need --symfs ~/.debug/symfs",
             totals->without_build_id);
}

static struct error *run_archive(struct invocation *invocation)
{
    struct archive_arguments *arguments = invocation->options;
    for (int i = 0; i < invocation->argc; i++)
        TRY_ALLOC(VEC_PUSH(&arguments->input.paths, invocation->argv[i]));
    AUTO(session) struct session *session = NULL;
    TRY(input_open_for_modules(&arguments->input, invocation, &session));

    const char *input = input_path(&arguments->input, 0);
    char beside_input[PATH_MAX];
    snprintf(beside_input, sizeof beside_input, "%s.tar.gz",
             strcmp(input, "-") != 0 ? input : "perf.data");
    const char *output = arguments->output ? arguments->output : beside_input;
    AUTO(file_draft) struct file_draft draft = {0};
    TRY(input_open_output(&arguments->input, output, ARCHIVE_MODE, &draft));
    TRY(overwrite_refuse(output));
    AUTO(tar) struct tar tar = {0};
    TRY(tar_open(&tar, draft.fd, draft.path));
    struct archive_totals totals;
    TRY(archive_sampled_files(session, &tar, invocation->notes, &totals));
    if (!totals.files)
        return error_new(ERROR_NOT_FOUND,
                         "none of the files sampled in %s is here, so there is nothing to archive",
                         input);
    TRY(tar_finish(&tar));
    TRY(file_draft_commit(&draft));
    summarize(invocation->notes, output, &totals);
    return NULL;
}

static const struct command archive_command = {
    .name = "archive",
    .summary = "Bundle a recording's binaries and debug files",
    .usage = "[OPTIONS] [RECORDING]",
    .description =
        "A recording by locus already holds its names. Source lines, disassembly and DWARF "
        "unwinding need the sampled files too, and this bundles them in the layout of "
        "~/.debug. Unpack the archive there, or anywhere and name it with --buildid-dir. "
        "perf reads it too. Source files are not included. If the kernel was sampled, its symbols "
        "and their addresses (kallsyms) are.",
    .examples = "locus archive perf.data\n"
                "mkdir bundle && tar xf perf.data.tar.gz -C bundle\n"
                "locus annotate --buildid-dir bundle",
    .groups = (const struct option_group[]){{"Output", archive_specs},
                                            {"Input", input_option_specs,
                                             offsetof(struct archive_arguments, input)},
                                            {0}},
    .options_size = sizeof(struct archive_arguments),
    .run = run_archive,
};
REGISTER_COMMAND(archive_command);
