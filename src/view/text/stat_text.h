/* The output of `locus stat`: a table, separated values, or a JSON object a line. */
#pragma once

#include "base/output.h"
#include "events/tally.h"

struct stat_format {
    const char *separator; /* -x; or NULL */
    bool json;
    bool group_digits; /* by the calling thread's locale */
    bool repeated;     /* show the spread over runs */
};

static inline bool stat_format_is_table(const struct stat_format *format)
{
    return !format->separator && !format->json;
}

/* These two write nothing unless the format is the table. */
void stat_write_title(const struct stat_format *format, const char *target, uint64_t runs,
                      struct output *out);
void stat_write_interval_heading(const struct stat_format *format, enum tally_split split,
                                 struct output *out);
/* `time` is in nanoseconds since counting began; it is shown unless it is 0. */
void stat_write_counts(const struct stat_format *format, const struct tally *tally, uint64_t time,
                       struct output *out);
/* The closing lines of the table. `each_run` has elapsed times to list, or is NULL. */
void stat_write_times(const struct stat_format *format, const struct tally *tally, bool has_usage,
                      const u64_vec *each_run, struct output *out);
