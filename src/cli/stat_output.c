#include "cli/stat_output.h"

#include "perfdata/reading/overwrite.h"

#include <errno.h>
#include <fcntl.h>
#include <time.h>

#define FIELD(name) offsetof(struct stat_output_options, name)

const struct option_spec stat_output_specs[] = {
    {'x', "field-separator", OPTION_STRING, FIELD(format.separator), "SEP",
     "print values separated by SEP"},
    {'j', "json-output", OPTION_FLAG, FIELD(format.json), NULL,
     "print a JSON object for each count"},
    {'B', "big-num", OPTION_FLAG, FIELD(format.group_digits), NULL,
     "group digits as the locale does (the default)"},
    {0, "metric-only", OPTION_FLAG, FIELD(format.metrics_only), NULL,
     "print only the ratios, side by side"},
    {0, "interval-clear", OPTION_FLAG, FIELD(clears_screen), NULL,
     "with -I, clear the terminal before each interval"},
    {0, "no-csv-summary", OPTION_FLAG, FIELD(format.no_summary_column), NULL,
     "with -x and --summary, do not start the totals with 'summary'"},
    {'A', "no-aggr", OPTION_FLAG, FIELD(splits[SPLIT_CPU]), NULL, "with -a or -C, show each CPU"},
    {0, "no-merge", OPTION_FLAG, FIELD(splits[SPLIT_CPU]), NULL, "the same as -A"},
    {0, "per-core", OPTION_FLAG, FIELD(splits[SPLIT_CORE]), NULL, "with -a or -C, show each core"},
    {0, "per-die", OPTION_FLAG, FIELD(splits[SPLIT_DIE]), NULL, "with -a or -C, show each die"},
    {0, "per-socket", OPTION_FLAG, FIELD(splits[SPLIT_SOCKET]), NULL,
     "with -a or -C, show each socket"},
    {0, "per-node", OPTION_FLAG, FIELD(splits[SPLIT_NODE]), NULL,
     "with -a or -C, show each NUMA node"},
    {0, "per-thread", OPTION_FLAG, FIELD(splits[SPLIT_THREAD]), NULL,
     "with -p or -t, show each thread"},
    {'o', "output", OPTION_STRING, FIELD(path), "FILE", "write to FILE, not to standard error"},
    {0, "append", OPTION_FLAG, FIELD(append), NULL, "add to the end of FILE"},
    {0, "log-fd", OPTION_NUMBER, FIELD(log_fd), "FD", "write to this descriptor"},
    {0, "quiet", OPTION_FLAG, FIELD(quiet), NULL, "print no counts or notes"},
    {'v', "verbose", OPTION_COUNT, FIELD(verbose), NULL, "say more"},
    {0},
};

struct error *stat_output_check(struct stat_output_options *options, struct invocation *invocation,
                                enum counts_split *split)
{
    invocation_set_verbosity(invocation, options->quiet, options->verbose);
    if (options->format.separator && !strcmp(options->format.separator, "\\t"))
        options->format.separator = "\t";
    if (options->format.json && options->format.separator)
        return error_new(ERROR_USAGE, "give either -x or -j");
    *split = SPLIT_NONE;
    for (enum counts_split each = SPLIT_CPU; each < COUNT_OF(options->splits); each++) {
        if (options->splits[each] && *split != SPLIT_NONE)
            return error_new(ERROR_USAGE, "give only one of -A and the --per- options");
        *split = options->splits[each] ? each : *split;
    }
    return NULL;
}

struct error *stat_output_open(struct stat_output *output,
                               const struct stat_output_options *options, bool is_watched)
{
    *output = (struct stat_output){options, .log_fd = -1};
    const char *path = options->path;
    int fd = (int)MIN(options->log_fd, INT_MAX);
    if (path)
        TRY(overwrite_refuse(path));
    if (path && (options->append || is_watched) && strcmp(path, "-") != 0) {
        int flags = O_WRONLY | O_CREAT | O_CLOEXEC | (options->append ? O_APPEND : O_TRUNC);
        if ((fd = output->log_fd = open(path, flags, 0666)) < 0)
            return error_errno(errno, "cannot write %s", path);
    } else if (path) {
        TRY(file_draft_open(&output->draft, path, 0666, NULL, 0));
        fd = output->draft.fd;
    } else if (fcntl(fd, F_GETFD) < 0) {
        return error_errno(errno, "cannot write to descriptor %d", fd);
    }
    output->out = output_to_shared(fd, path ? path : "the counts");
    char date[64];
    if (path && !options->format.json && ctime_r(&(time_t){time(NULL)}, date))
        output_printf(&output->out, "# started on %s\n", date);
    if (stat_format_is_table(&options->format) && options->format.group_digits)
        output->locale = newlocale(LC_NUMERIC_MASK, "", (locale_t)0);
    if (output->locale)
        uselocale(output->locale);
    return NULL;
}

struct error *stat_output_interval(struct stat_output *output, struct counts *counts,
                                   const struct reading *reading)
{
    counts_update(counts, reading->values, &reading->interval);
    if (output->options->clears_screen && !output->options->quiet) {
        output_string(&output->out, "\033[H\033[2J");
        output->intervals = 0; /* The heading is written again. */
    }
    if (!output->options->quiet)
        stat_write_interval(&output->options->format, counts, output->intervals++,
                            reading->total.elapsed, &output->out);
    counts_clear(counts);
    return output_flush(&output->out);
}

struct error *stat_output_result(struct stat_output *output, struct counts *counts,
                                 const struct stat_result *result)
{
    if (!output->options->quiet)
        stat_write_result(&output->options->format, counts, result, &output->out);
    counts_clear(counts);
    return output_flush(&output->out);
}

struct error *stat_output_commit(struct stat_output *output)
{
    return output->draft.path ? file_draft_commit(&output->draft) : NULL;
}

void stat_output_cleanup(struct stat_output *output)
{
    if (!output->options)
        return;
    file_draft_cleanup(&output->draft);
    fd_cleanup(&output->log_fd);
    output_cleanup(&output->out);
    if (output->locale) {
        uselocale(LC_GLOBAL_LOCALE);
        freelocale(output->locale);
    }
}
