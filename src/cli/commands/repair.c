/* locus repair */
#include "rewrite/repair.h"

#include "base/file.h"
#include "cli/input.h"
#include "perfdata/reading/overwrite.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>

struct options {
    struct input_options input;
    const char *output;
};

#define FIELD(name) offsetof(struct options, name)

static const struct option_spec repair_specs[] = {
    {'i', "input", OPTION_STRINGS, FIELD(input.paths), "FILE",
     "the recording (default perf.data; - is standard input)"},
    {'o', "output", OPTION_STRING, FIELD(output), "FILE",
     "the copy (default: the input's name and .repaired)"},
    {'f', "force", OPTION_FLAG, FIELD(input.force), NULL,
     "read a recording that another user owns"},
    {'q', "quiet", OPTION_FLAG, FIELD(input.quiet), NULL, "print no notes"},
    {0},
};

static void say_what_was_written(const struct notes *notes, const char *path,
                                 const struct repair_summary *summary)
{
    if (summary->dropped)
        note(notes, NOTE_WARNING,
             "Left out %" PRIu64 " records that are malformed, unknown or hardware trace.",
             summary->dropped);
    if (summary->made_formats)
        note(notes, NOTE_WARNING,
             "The formats of its tracepoints were lost, so their fields cannot be shown.");
    note(notes, NOTE_INFO, "Wrote %" PRIu64 " samples to %s (%" PRIu64 " bytes).", summary->samples,
         path, summary->size);
}

static struct error *write_copy(struct recording *recording, const char *input, const char *output,
                                const struct notes *notes)
{
    AUTO(file_draft) struct file_draft draft = {0};
    TRY(file_draft_open(&draft, output, S_IRUSR | S_IWUSR, &input, 1));
    TRY(overwrite_keep_old(&draft, input));
    if (isatty(draft.fd))
        return error_new(ERROR_USAGE, "%s is a terminal; name a file with -o", draft.path);
    const struct recording_storage *storage = &recording_header(recording)->storage;
    bool is_compressed = storage->compressed_records || storage->compressed2_records;
    struct writer_options writing = {.fd = draft.fd,
                                     .name = draft.path,
                                     .pipe_format = !draft.temporary,
                                     .compression_level =
                                         is_compressed ? USUAL_COMPRESSION_LEVEL : 0};
    struct repair_summary summary;
    TRY(repair_write(recording, &writing, &summary));
    TRY(file_draft_commit(&draft));
    say_what_was_written(notes, draft.path, &summary);
    return NULL;
}

static struct error *run_repair(struct invocation *invocation)
{
    const struct options *options = invocation->options;
    TRY(input_require_one(&options->input));
    if (invocation->argc + options->input.paths.count > 1)
        return error_new(ERROR_USAGE, "locus repair reads one recording; name the copy with -o");
    struct recording_options input =
        input_session_options(&options->input, 0, invocation).recording;
    if (invocation->argc)
        input.path = invocation->argv[0];
    input.repairing = true;
    AUTO(recording) struct recording *recording = NULL;
    TRY(recording_open(&input, &recording));
    TRY(repair_survey(recording));
    AUTO(heap) char *beside = NULL;
    TRY_ALLOC(asprintf(&beside, "%s.repaired",
                       strcmp(input.path, "-") != 0 ? input.path : "perf.data") >= 0);
    return write_copy(recording, input.path, options->output ? options->output : beside,
                      invocation->notes);
}

static const struct command repair_command = {
    .name = "repair",
    .summary = "Write a sound copy of a damaged recording",
    .usage = "[OPTIONS] [FILE]",
    .description =
        "locus reads a recording that was cut short, never finished or damaged at its end, but "
        "perf and other tools do not. This copies every whole record to a new file that they "
        "accept. The input is never changed.\n\n"
        "The copy is in this machine's byte order and in the form that perf 6.1 reads, so it also "
        "converts pipes, directories and the files of newer versions. Hardware traces are left "
        "out.",
    .examples = "locus repair -i perf.data -o whole.data",
    .groups = (const struct option_group[]){{"Options", repair_specs}, {0}},
    .options_size = sizeof(struct options),
    .run = run_repair,
};
REGISTER_COMMAND(repair_command);
