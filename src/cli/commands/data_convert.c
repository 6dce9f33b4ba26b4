/* locus data convert: every sample of a recording as JSON. */
#include "cli/filter_options.h"
#include "cli/picture_input.h"
#include "view/export/perf_json.h"

#include <inttypes.h>

struct convert_options {
    const char *json_path;
    struct input_options input;
    struct filter_spec filter;
};

static const struct option_spec convert_specs[] = {
    {0, "to-json", OPTION_STRING, offsetof(struct convert_options, json_path), "FILE",
     "write perf's JSON to FILE, or with - to standard output"},
    {0},
};

static struct error *run(struct invocation *invocation)
{
    const struct convert_options *options = invocation->options;
    if (invocation->argc || !options->json_path)
        return error_new(ERROR_USAGE, "name the recording with -i, and the output with --to-json");
    AUTO(session) struct session *session = NULL;
    TRY(input_open(&options->input, invocation, &session));
    AUTO(filter) struct filter *filter = NULL;
    TRY(filter_new(&options->filter, session, &filter));
    AUTO(picture_file) struct picture_file file = {0};
    TRY(picture_file_open(&file, options->json_path, &options->input));
    uint64_t samples = 0;
    TRY(perf_json_write(session, filter, &file.out, &samples));
    TRY(picture_file_commit(&file));
    note(invocation->notes, NOTE_INFO, "wrote %" PRIu64 " samples to %s", samples, file.draft.path);
    return NULL;
}

static const struct command data_convert_command = {
    .name = "data convert",
    .summary = "Write every sample as JSON",
    .usage = "--to-json FILE [OPTIONS]",
    .description = "Writes the header and each sample with its call stack, with perf's keys. "
                   "`locus export` writes summed stacks for other tools.",
    .examples = "locus data convert --to-json samples.json",
    .groups =
        (const struct option_group[]){
            {"Output", convert_specs},
            {"Input", input_option_specs, offsetof(struct convert_options, input)},
            {"Filters", filter_option_specs, offsetof(struct convert_options, filter)},
            {0}},
    .options_size = sizeof(struct convert_options),
    .run = run,
};
REGISTER_COMMAND(data_convert_command);
