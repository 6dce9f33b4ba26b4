#include "view/text/stat_text.h"

#include "base/clock.h"

#include <inttypes.h>

enum { NAME_COLUMNS = 32, METRIC_COLUMNS = 34, UNIT_COLUMNS = 4 };

static const struct {
    const char *heading, *json_key;
    int columns;
    bool counts_cpus;
} splits[] = {
    [SPLIT_NONE] = {""},
    [SPLIT_CPU] = {"CPU", "cpu", -11},
    [SPLIT_CORE] = {"core", "core", -16, true},
    [SPLIT_SOCKET] = {"socket", "socket", -6, true},
    [SPLIT_THREAD] = {"comm-pid", "thread", 24},
};

/* One event of one part. */
struct line {
    const struct stat_format *format;
    enum tally_split split;
    const struct tally_part *part;
    const struct event_spec *event;
    const struct tally_cell *cell;
    const char *absence; /* why there is no count, or NULL */
    struct metric metric;
    double percent_running;
    uint64_t time;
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

static void write_table_line(const struct line *line, struct output *out)
{
    if (line->time) {
        write_time(out, 6, line->time);
        output_char(out, ' ');
    }
    write_padded(out, line->part->name, splits[line->split].columns);
    if (splits[line->split].counts_cpus)
        output_printf(out, " %4u", line->part->cpu_count);
    if (line->split != SPLIT_NONE)
        output_char(out, ' ');
    if (line->absence)
        output_printf(out, "%18s ", line->absence);
    else
        output_printf(out, line->format->group_digits ? "%'18.*f " : "%18.*f ",
                      decimals_of(line->event), line->cell->value.mean);
    output_printf(out, "%-*s ", UNIT_COLUMNS, event_unit(line->event));
    write_padded(out, line->event->name, -NAME_COLUMNS);
    if (line->event->cgroup)
        output_printf(out, " %s", line->event->cgroup);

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

static void write_separated_line(const struct line *line, struct output *out)
{
    const char *separator = line->format->separator;
    if (line->time) {
        write_time(out, 6, line->time);
        output_string(out, separator);
    }
    if (line->split != SPLIT_NONE) {
        output_printable(out, line->part->name);
        output_string(out, separator);
    }
    if (splits[line->split].counts_cpus)
        output_printf(out, "%u%s", line->part->cpu_count, separator);
    if (line->absence)
        output_string(out, line->absence);
    else
        output_printf(out, "%.*f", decimals_of(line->event), line->cell->value.mean);
    output_printf(out, "%s%s%s", separator, event_unit(line->event), separator);
    output_printable(out, line->event->name);
    if (line->event->cgroup)
        output_printf(out, "%s%s", separator, line->event->cgroup);
    if (line->format->repeated)
        output_printf(out, "%s%.2f%%", separator, series_error_percent(&line->cell->value));
    output_printf(out, "%s%.0f%s%.2f%s", separator, line->cell->time_running.mean, separator,
                  line->percent_running, separator);
    if (line->metric.unit)
        output_printf(out, "%.*f", line->metric.decimals, line->metric.value);
    output_printf(out, "%s%s\n", separator, line->metric.unit ? line->metric.unit : "");
}

static void write_json_field(struct output *out, const char *key, const char *text)
{
    output_printf(out, "\"%s\" : ", key);
    output_json_string(out, text);
    output_string(out, ", ");
}

static void write_json_line(const struct line *line, struct output *out)
{
    output_char(out, '{');
    if (line->time) {
        output_string(out, "\"interval\" : ");
        write_time(out, 0, line->time);
        output_string(out, ", ");
    }
    if (line->split != SPLIT_NONE)
        write_json_field(out, splits[line->split].json_key,
                         line->part->name + (line->split == SPLIT_CPU ? strlen("CPU") : 0));
    if (splits[line->split].counts_cpus)
        output_printf(out, "\"aggregate-number\" : %u, ", line->part->cpu_count);
    if (line->absence)
        output_printf(out, "\"counter-value\" : \"%s\", ", line->absence);
    else
        output_printf(out, "\"counter-value\" : \"%f\", ", line->cell->value.mean);
    write_json_field(out, "unit", event_unit(line->event));
    write_json_field(out, "event", line->event->name);
    if (line->event->cgroup)
        write_json_field(out, "cgroup", line->event->cgroup);
    if (line->format->repeated)
        output_printf(out, "\"variance\" : %.2f, ", series_error_percent(&line->cell->value));
    output_printf(out,
                  "\"event-runtime\" : %.0f, \"pcnt-running\" : %.2f, \"metric-value\" : %f, "
                  "\"metric-unit\" : \"%s\"}\n",
                  line->cell->time_running.mean, line->percent_running, line->metric.value,
                  line->metric.unit ? line->metric.unit : "");
}

static void write_line(const struct stat_format *format, const struct tally *tally,
                       const struct tally_part *part, size_t event, uint64_t time,
                       struct output *out)
{
    const struct tally_cell *cell = &part->cells[event];
    struct line line = {format, tally->split, part, &tally->events->specs.items[event],
                        cell,   .time = time};
    double enabled = cell->time_enabled.mean, running = cell->time_running.mean;
    line.percent_running = running < enabled ? 100 * running / enabled : 100;
    if (line.event->unsupported)
        line.absence = "<not supported>";
    else if (!cell->has_counter && tally->split != SPLIT_NONE)
        return;
    else if (running <= 0)
        line.absence = "<not counted>";
    else
        line.metric = tally_metric(tally, part, event);

    if (format->json)
        write_json_line(&line, out);
    else if (format->separator)
        write_separated_line(&line, out);
    else
        write_table_line(&line, out);
}

void stat_write_counts(const struct stat_format *format, const struct tally *tally, uint64_t time,
                       struct output *out)
{
    size_t events = tally->events->specs.count, parts = tally->parts.count;
    /* As in perf, a core's events stay together, but an event's CPUs and threads do. */
    bool by_part = splits[tally->split].counts_cpus;
    for (size_t i = 0; i < events * parts; i++)
        write_line(format, tally, &tally->parts.items[by_part ? i / events : i % parts],
                   by_part ? i % events : i / parts, time, out);
}

void stat_write_title(const struct stat_format *format, const char *target, uint64_t runs,
                      struct output *out)
{
    if (!stat_format_is_table(format))
        return;
    output_string(out, "\n Performance counter stats for ");
    output_printable(out, target);
    if (format->repeated)
        output_printf(out, " (%" PRIu64 " runs)", runs);
    output_string(out, ":\n\n");
}

void stat_write_interval_heading(const struct stat_format *format, enum tally_split split,
                                 struct output *out)
{
    if (stat_format_is_table(format))
        output_printf(out, "#%15s %*s%s%s%18s unit events\n", "time", splits[split].columns,
                      splits[split].heading, splits[split].counts_cpus ? " cpus" : "",
                      split == SPLIT_NONE ? "" : " ", "counts");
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

void stat_write_times(const struct stat_format *format, const struct tally *tally, bool has_usage,
                      const u64_vec *each_run, struct output *out)
{
    if (!stat_format_is_table(format))
        return;
    if (tally->events->specs.count)
        output_char(out, '\n');
    if (format->repeated) {
        write_spread(&tally->elapsed, each_run, out);
        return;
    }
    output_printf(out, "%18.9f seconds time elapsed\n\n", tally->elapsed.mean / NS_PER_SECOND);
    if (has_usage)
        output_printf(out, "%18.9f seconds user\n%18.9f seconds sys\n\n\n",
                      tally->user.mean / NS_PER_SECOND, tally->system.mean / NS_PER_SECOND);
}
