/* locus stat report: prints the counts that stat record kept. */
#include "cli/input.h"
#include "cli/stat_output.h"
#include "events/stat_file.h"

struct stat_report_options {
    struct input_options input;
    struct stat_output_options output;
};

#define FIELD(name) offsetof(struct stat_report_options, name)

static const struct option_spec input_specs[] = {
    {'i', "input", OPTION_STRINGS, FIELD(input.paths), "FILE", "read FILE, not perf.data"},
    {'f', "force", OPTION_FLAG, FIELD(input.force), NULL, "read another user's file"},
    {0},
};

struct reporting {
    struct recording *recording;
    struct stat_reader reader;
    struct stat_output output;
};

static void reporting_cleanup(struct reporting *reporting)
{
    stat_output_cleanup(&reporting->output);
    stat_reader_cleanup(&reporting->reader);
    recording_close(reporting->recording);
}

static struct error *print_reading(void *context, const struct reading *reading)
{
    struct reporting *reporting = context;
    struct counts *counts = &reporting->reader.counts;
    if (!reading->is_last)
        return stat_output_interval(&reporting->output, counts, reading);
    AUTO(output) struct output target = {0};
    VEC_EACH (word, &recording_header(reporting->recording)->command_line)
        output_printf(&target, "%c%s", target.size ? ' ' : '\'', *word);
    output_string(&target, target.size ? "'" : recording_name(reporting->recording));
    TRY_ALLOC(output_text(&target));
    counts_update(counts, reading->values, &reading->total);
    return stat_output_result(&reporting->output, counts, &(struct stat_result){target.data});
}

static struct error *run(struct invocation *invocation)
{
    struct stat_report_options *options = invocation->options;
    if (invocation->argc)
        return error_new(ERROR_USAGE, "unexpected '%s'; name a file with -i", invocation->argv[0]);
    TRY(input_require_one(&options->input));
    AUTO(reporting) struct reporting reporting = {0};
    struct recording_options source =
        input_session_options(&options->input, 0, invocation).recording;
    source.spool = false;
    TRY(stat_output_check(&options->output, invocation, &reporting.reader.counts.split));
    TRY(recording_open(&source, &reporting.recording));
    TRY(stat_output_open(&reporting.output, &options->output, false));
    TRY(stat_reader_run(&reporting.reader, reporting.recording, print_reading, &reporting));
    return stat_output_commit(&reporting.output);
}

static const struct command stat_report_command = {
    .name = "stat report",
    .summary = "Print the counts that stat record kept",
    .usage = "[-i FILE] [OPTIONS]",
    .description = "Prints the counts in a file from `locus stat record` or `perf stat record`, on "
                   "standard error. They can be split in another way than when they were counted.",
    .examples = "locus stat report\nlocus stat report -i counts.data --per-socket -x,",
    .groups = (const struct option_group[]){{"Input", input_specs, 0},
                                            {"Output", stat_output_specs, FIELD(output)},
                                            {0}},
    .options_size = sizeof(struct stat_report_options),
    .defaults = &(const struct stat_report_options){.output = STAT_OUTPUT_DEFAULTS},
    .run = run,
};
REGISTER_COMMAND(stat_report_command);
