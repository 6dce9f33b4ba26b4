/* Where and how stat and stat report print their counts. */
#pragma once

#include "base/file.h"
#include "cli/command.h"
#include "events/counting.h"
#include "view/text/stat_text.h"

#include <locale.h>

struct stat_output_options {
    struct stat_format format;
    const char *path;
    uint64_t log_fd;
    bool splits[SPLIT_THREAD + 1];
    bool append, quiet, clears_screen;
    int verbose;
};

#define STAT_OUTPUT_DEFAULTS                                                                       \
    {                                                                                              \
        .format.group_digits = true, .log_fd = STDERR_FILENO                                       \
    }

extern const struct option_spec stat_output_specs[];

/* Applies -q and -v, refuses options that contradict each other, and gives the chosen split. */
struct error *stat_output_check(struct stat_output_options *options, struct invocation *invocation,
                                enum counts_split *split);

/* Zeroed is closed. */
struct stat_output {
    const struct stat_output_options *options;
    struct file_draft draft;
    int log_fd;
    struct output out;
    locale_t locale; /* It is for the table's numbers, or 0. */
    uint64_t intervals;
};

/* Unless the output `is_watched` as it comes, a file takes its name only when it is committed. */
struct error *stat_output_open(struct stat_output *output,
                               const struct stat_output_options *options, bool is_watched);
/* These two leave `counts` cleared. The first takes the interval from `reading`. */
struct error *stat_output_interval(struct stat_output *output, struct counts *counts,
                                   const struct reading *reading);
struct error *stat_output_result(struct stat_output *output, struct counts *counts,
                                 const struct stat_result *result);
struct error *stat_output_commit(struct stat_output *output);
void stat_output_cleanup(struct stat_output *output);
