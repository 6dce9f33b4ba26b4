#include "view/text/stat_text.h"

#include "base/clock.h"
#include "base/json.h"
#include "events/metrics.h"
#include "view/text/separated.h"

#include <float.h>
#include <inttypes.h>
#include <stdio.h>

enum { METRIC_ONLY_COLUMNS = 12, NUMBER_SIZE = DBL_MAX_10_EXP + 16 };
enum { NAME_COLUMNS = 32, METRIC_COLUMNS = 34, UNIT_COLUMNS = 4, INTERVALS_PER_HEADING = 25 };

/* In place of a time, this marks the lines of --summary. */
#define STAT_SUMMARY UINT64_MAX

static const struct {
    const char *heading, *json_key;
    int columns;
    bool counts_cpus;
} splits[] = {
    [SPLIT_NONE] = {""},
    [SPLIT_CPU] = {"CPU", "cpu", -11},
    [SPLIT_CORE] = {"core", "core", -16, true},
    [SPLIT_DIE] = {"die", "die", -8, true},
    [SPLIT_SOCKET] = {"socket", "socket", -6, true},
    [SPLIT_NODE] = {"node", "node", -6, true},
    [SPLIT_THREAD] = {"comm-pid", "thread", 24},
};

/* One event of one part. */
struct line {
    const struct stat_format *format;
    enum counts_split split;
    const struct counts_part *part;
    const struct event_spec *event;
    const struct counts_cell *cell;
    const char *absence; /* why there is no count, or NULL */
    struct metric metric;
    double percent_running;
    uint64_t time;
    unsigned cpu_count;
};

static int decimals_of(const struct event_spec *event)
{
    return event_is_clock(event) || event->scale != floor(event->scale) ? 2 : 0;
}

/* Untrusted text, padded as by printf's %*s. */
static void write_padded(struct output *out, const char *text, int columns)
{
    size_t room = (size_t)abs(columns), padding = room - MIN(strlen(text), room);
    output_repeat(out, ' ', columns > 0 ? padding : 0);
    output_printable(out, text);
    output_repeat(out, ' ', columns < 0 ? padding : 0);
}

static void write_time(struct output *out, int columns, uint64_t time)
{
    output_printf(out, "%*" PRIu64 ".%09" PRIu64, columns, time / NS_PER_SECOND,
                  time % NS_PER_SECOND);
}

static void write_table_prefix(const struct line *line, struct output *out)
{
    if (line->time && line->time != STAT_SUMMARY) {
        write_time(out, 6, line->time);
        output_char(out, ' ');
    }
    write_padded(out, line->part->name, splits[line->split].columns);
    if (splits[line->split].counts_cpus)
        output_printf(out, " %4u", line->cpu_count);
    if (line->split != SPLIT_NONE)
        output_char(out, ' ');
}

static void write_table_line(const struct line *line, struct output *out)
{
    write_table_prefix(line, out);
    if (line->absence)
        output_printf(out, "%18s ", line->absence);
    else
        output_printf(out, line->format->group_digits ? "%'18.*f " : "%18.*f ",
                      decimals_of(line->event), line->cell->value.mean);
    write_padded(out, event_unit(line->event), -UNIT_COLUMNS);
    output_char(out, ' ');
    write_padded(out, line->event->name, -NAME_COLUMNS);
    if (line->event->cgroup) {
        output_char(out, ' ');
        output_printable(out, line->event->cgroup);
    }

    const struct metric *metric = &line->metric;
    if (metric->is_percent)
        output_printf(out, " # %7.2f%% %-23s", metric->value, metric->unit);
    else if (metric->unit)
        output_printf(out, " # %*.*f%*s %-23s", 5 + metric->decimals, metric->decimals,
                      metric->value, 3 - metric->decimals, "", metric->unit);
    else
        output_repeat(out, ' ', METRIC_COLUMNS + 1);
    if (line->format->repeated && !line->absence && line->cell->value.squares > 0)
        output_printf(out, "  ( +-%6.2f%% )", series_error_percent(&line->cell->value));
    if (line->percent_running < 100)
        output_printf(out, "  (%.2f%%)", line->percent_running);
    output_char(out, '\n');
}

static void write_separated_prefix(const struct line *line, struct output *out)
{
    const char *separator = line->format->separator;
    if (line->time == STAT_SUMMARY && !line->format->no_summary_column) {
        output_printf(out, "summary%s", separator);
    } else if (line->time && line->time != STAT_SUMMARY) {
        write_time(out, 6, line->time);
        output_string(out, separator);
    }
    if (line->split != SPLIT_NONE) {
        separated_name(out, line->part->name, separator);
        output_string(out, separator);
    }
    if (splits[line->split].counts_cpus)
        output_printf(out, "%u%s", line->cpu_count, separator);
}

static void write_separated_line(const struct line *line, struct output *out)
{
    const char *separator = line->format->separator;
    write_separated_prefix(line, out);
    if (line->absence)
        output_string(out, line->absence);
    else
        output_printf(out, "%.*f", decimals_of(line->event), line->cell->value.mean);
    const char *names[] = {event_unit(line->event), line->event->name, line->event->cgroup};
    for (size_t i = 0; i < COUNT_OF(names) && names[i]; i++) {
        output_string(out, separator);
        separated_name(out, names[i], separator);
    }
    if (line->format->repeated)
        output_printf(out, "%s%.2f%%", separator, series_error_percent(&line->cell->value));
    output_printf(out, "%s%.0f%s%.2f%s", separator, line->cell->time_running.mean, separator,
                  line->percent_running, separator);
    if (line->metric.unit)
        output_printf(out, "%.*f", line->metric.decimals, line->metric.value);
    output_printf(out, "%s%s\n", separator, line->metric.unit ? line->metric.unit : "");
}

static void write_json_prefix(const struct line *line, struct json *json)
{
    json_begin_object(json, NULL);
    if (line->time && line->time != STAT_SUMMARY) {
        json_begin_value(json, "interval");
        write_time(json->out, 0, line->time);
    }
    if (line->split != SPLIT_NONE)
        json_string(json, splits[line->split].json_key,
                    line->part->name + (line->split == SPLIT_CPU ? strlen("CPU") : 0));
    if (splits[line->split].counts_cpus)
        json_unsigned(json, "aggregate-number", line->cpu_count);
}

static void write_json_line(const struct line *line, struct output *out)
{
    struct json json = {.out = out};
    write_json_prefix(line, &json);
    char value[NUMBER_SIZE];
    snprintf(value, sizeof value, "%f", line->cell->value.mean);
    json_string(&json, "counter-value", line->absence ?: value);
    json_string(&json, "unit", event_unit(line->event));
    json_string(&json, "event", line->event->name);
    if (line->event->cgroup)
        json_string(&json, "cgroup", line->event->cgroup);
    if (line->format->repeated)
        json_fixed(&json, "variance", series_error_percent(&line->cell->value), 2);
    json_fixed(&json, "event-runtime", line->cell->time_running.mean, 0);
    json_fixed(&json, "pcnt-running", line->percent_running, 2);
    json_fixed(&json, "metric-value", line->metric.value, 6);
    json_string(&json, "metric-unit", line->metric.unit ?: "");
    json_end_object(&json);
    json_end_line(&json);
}

/* Beside its count, a rate has a prefix such as K, and a metric with no value is left out. */
static struct metric shortened(struct metric metric)
{
    static const char *const rates[] = {"K/sec", "M/sec", "G/sec"};
    for (size_t i = 0; metric.is_rate && metric.value >= 1000 && i < COUNT_OF(rates); i++) {
        metric.value /= 1000;
        metric.unit = rates[i];
    }
    if (isnan(metric.value))
        return (struct metric){0};
    return metric;
}

static void write_line(const struct stat_format *format, const struct counts *counts,
                       const struct counts_part *part, size_t event, uint64_t time,
                       struct output *out)
{
    const struct counts_cell *cell = &part->cells[event];
    struct line line = {format,
                        counts->split,
                        part,
                        &counts->events->specs.items[event],
                        cell,
                        .time = time,
                        .cpu_count = cell->counter_count};
    double enabled = cell->time_enabled.mean, running = cell->time_running.mean;
    line.percent_running = running < enabled ? 100 * running / enabled : 100;
    if (line.event->unsupported)
        line.absence = "<not supported>";
    else if (!cell->counter_count && counts->split != SPLIT_NONE)
        return;
    else if (running <= 0)
        line.absence = "<not counted>";
    else
        line.metric = shortened(metric_of(counts, part, event));

    if (format->json)
        write_json_line(&line, out);
    else if (format->separator)
        write_separated_line(&line, out);
    else
        write_table_line(&line, out);
}

/* A column names its event where the unit alone could stand for several. */
static const char *metric_title(const struct event_spec *event, struct metric metric,
                                struct output *title)
{
    title->size = 0;
    if (event->cgroup)
        output_printf(title, "%s ", event->cgroup);
    if (metric.is_rate || strpbrk(event->name, "/:"))
        output_printf(title, "%s%s", event->name, metric.is_rate ? "" : " ");
    output_printf(title, "%s%s", metric.is_percent ? "% " : "", metric.unit);
    return output_text(title) ?: "";
}

static void write_metric_cell(const struct stat_format *format, const char *title, const char *text,
                              struct json *json)
{
    if (format->json) {
        json_string(json, title, text);
    } else if (format->separator) {
        separated_name(json->out, text, format->separator);
        output_string(json->out, format->separator);
    } else {
        write_padded(json->out, text, (int)MAX(strlen(title), METRIC_ONLY_COLUMNS) + 2);
    }
}

/* Writes the row of --metric-only for `line->part`, or else the columns' titles. */
static void write_metric_row(const struct line *line, const struct counts *counts, bool has_titles,
                             struct json *json)
{
    AUTO(output) struct output title = {0};
    for (size_t event = 0; event < counts->events->specs.count; event++) {
        struct metric metric = metric_of(counts, line->part, event);
        if (!metric.unit)
            continue;
        const char *name = metric_title(&counts->events->specs.items[event], metric, &title);
        char value[NUMBER_SIZE] = "";
        if (!isnan(metric.value))
            snprintf(value, sizeof value, "%.*f", metric.decimals, metric.value);
        write_metric_cell(line->format, name, has_titles ? name : value, json);
    }
    if (line->format->json)
        json_end_object(json);
    json_end_line(json);
}

/* The titles must stand above their columns, past a row's time and part. */
static void write_blank_prefix(const struct stat_format *format, const char *prefix,
                               struct output *out)
{
    if (!format->separator) {
        output_repeat(out, ' ', strlen(prefix));
        return;
    }
    for (size_t length = strlen(format->separator);
         length && (prefix = strstr(prefix, format->separator)); prefix += length)
        output_string(out, format->separator);
}

static void write_metrics(const struct stat_format *format, const struct counts *counts,
                          uint64_t time, bool has_heading, struct output *out)
{
    VEC_EACH (part, &counts->parts) {
        struct line line = {format, counts->split, *part, .time = time};
        for (size_t event = 0; event < counts->events->specs.count; event++)
            line.cpu_count = MAX(line.cpu_count, (*part)->cells[event].counter_count);
        struct json json = {.out = out};
        AUTO(output) struct output prefix = {0};
        if (format->json)
            write_json_prefix(&line, &json);
        else
            (format->separator ? write_separated_prefix : write_table_prefix)(&line, &prefix);
        if (has_heading && !format->json && part == counts->parts.items) {
            write_blank_prefix(format, output_text(&prefix) ?: "", out);
            write_metric_row(&line, counts, true, &json);
        }
        output_bytes(out, prefix.data, prefix.size);
        write_metric_row(&line, counts, false, &json);
    }
}

static void write_counts(const struct stat_format *format, const struct counts *counts,
                         uint64_t time, bool has_heading, struct output *out)
{
    if (format->metrics_only) {
        write_metrics(format, counts, time, has_heading, out);
        return;
    }
    size_t events = counts->events->specs.count, parts = counts->parts.count;
    /* As in perf, a core's events stay together, but an event's CPUs and threads do. */
    bool by_part = splits[counts->split].counts_cpus;
    for (size_t i = 0; i < events * parts; i++)
        write_line(format, counts, counts->parts.items[by_part ? i / events : i % parts],
                   by_part ? i % events : i / parts, time, out);
}

void stat_write_interval(const struct stat_format *format, const struct counts *counts,
                         uint64_t number, uint64_t time, struct output *out)
{
    enum counts_split split = counts->split;
    bool is_table = stat_format_is_table(format);
    bool has_heading = is_table ? number % INTERVALS_PER_HEADING == 0 : !number;
    if (has_heading && is_table && !format->metrics_only)
        output_printf(out, "#%15s %*s%s%s%18s unit events\n", "time", splits[split].columns,
                      splits[split].heading, splits[split].counts_cpus ? " cpus" : "",
                      split == SPLIT_NONE ? "" : " ", "counts");
    write_counts(format, counts, time, has_heading, out);
}

static void write_spread(const struct series *elapsed, const u64_vec *each_run, struct output *out)
{
    double mean = elapsed->mean / NS_PER_SECOND, error = series_error(elapsed) / NS_PER_SECOND;
    /* Two more digits than the error leaves certain. */
    int decimals = error > 0 ? (int)fmin(9, fmax(0, 2 - floor(log10(error)))) : 9;
    if (each_run) {
        output_string(out, "          # Table of individual measurements:\n");
        VEC_EACH (run, each_run) {
            double seconds = (double)*run / NS_PER_SECOND;
            output_printf(out, "%18.*f (%+.*f) ", decimals, seconds, decimals, seconds - mean);
            output_repeat(out, '#', 1 + (size_t)fmin(20, 20 * fabs(seconds - mean) / mean));
            output_char(out, '\n');
        }
        output_string(out, "\n          # Final result:\n");
    }
    output_printf(out, "%18.*f +- %.*f seconds time elapsed  ( +-%6.2f%% )\n\n", decimals, mean,
                  decimals, error, series_error_percent(elapsed));
}

static void write_times(const struct stat_format *format, const struct counts *counts,
                        const struct stat_result *result, struct output *out)
{
    if (counts->events->specs.count)
        output_char(out, '\n');
    if (format->repeated) {
        write_spread(&counts->elapsed, result->each_run, out);
        return;
    }
    output_printf(out, "%18.9f seconds time elapsed\n\n", counts->elapsed.mean / NS_PER_SECOND);
    if (result->has_usage)
        output_printf(out, "%18.9f seconds user\n%18.9f seconds sys\n\n\n",
                      counts->user.mean / NS_PER_SECOND, counts->system.mean / NS_PER_SECOND);
}

void stat_write_result(const struct stat_format *format, const struct counts *counts,
                       const struct stat_result *result, struct output *out)
{
    bool is_table = stat_format_is_table(format);
    if (is_table) {
        output_string(out, "\n Performance counter stats for ");
        output_printable(out, result->target);
        if (format->repeated)
            output_printf(out, " (%" PRIu64 " runs)", counts->elapsed.count);
        output_string(out, ":\n\n");
    }
    write_counts(format, counts, result->follows_intervals ? STAT_SUMMARY : 0,
                 is_table || !result->follows_intervals, out);
    if (is_table)
        write_times(format, counts, result, out);
}
