#include "cli/recording/scratch_recording.h"

#include <errno.h>
#include <stdio.h>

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

struct error *record_and_read(struct invocation *invocation, const struct record_options *record,
                              const struct input_options *input, recording_reader *read)
{
    if (input->paths.count)
        return error_new(ERROR_USAGE, "give either a recording with -i, or something to record");
    if (record->output && !strcmp(record->output, "-"))
        return error_new(ERROR_USAGE, "--keep needs a file of its own");
    AUTO(scratch) struct scratch scratch = {0};
    if (!record->output)
        TRY(scratch_make(&scratch));
    struct record_options recording = *record;
    recording.output = record->output ?: scratch.recording;
    recording.quiet = input->quiet;
    recording.verbose = input->verbose;
    recording.no_summary = scratch.recording != NULL;
    struct input_options reading = *input;
    reading.paths = (string_vec){&recording.output, 1};
    struct error *error = record_run(invocation, &recording);
    error = error ? error : read(invocation, &reading);
    bool is_worth_keeping = error && error->kind != ERROR_NOT_FOUND && error->errno_value != EPIPE;
    if (scratch.recording && !is_worth_keeping)
        unlink(scratch.recording);
    else if (scratch.recording && !access(scratch.recording, F_OK))
        note(invocation->notes, NOTE_WARNING, "the recording is kept as %s", scratch.recording);
    return error;
}
