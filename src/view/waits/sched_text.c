#include "view/waits/sched_text.h"

#include "analysis/profile/sample_key.h"
#include "analysis/report/rows.h"
#include "base/clock.h"
#include "view/text/duration_text.h"

#include <inttypes.h>

enum {
    LATENCY_NAME_WIDTH = 22,
    TASK_WIDTH = 30,
    TIMES_WIDTH = 33,
    COMM_MAX = 31,
    CPUS_SHOWN_MAX = 4096
};

static void pad(struct output *text, size_t width)
{
    output_repeat(text, ' ', width - MIN(width, text->size));
}

static void rule(size_t length, struct output *out)
{
    output_char(out, ' ');
    output_repeat(out, '-', length);
    output_char(out, '\n');
}

static void print_latency(const struct sched_thread *thread, struct output *out)
{
    AUTO(output) struct output name = {0};
    output_printable(&name, thread->comm);
    if (thread->merged > 1)
        output_printf(&name, ":(%u) ", thread->merged);
    else
        output_printf(&name, ":%d ", thread->life->tid);
    pad(&name, LATENCY_NAME_WIDTH);
    output_printf(out, "  %s|", output_text(&name) ?: "");
    milliseconds_text(thread->runtime, 11, out);
    output_printf(out, " ms |%9" PRIu64 " | avg:", thread->delays);
    milliseconds_text(sched_mean_delay(thread), 8, out);
    output_string(out, " ms | max:");
    milliseconds_text(thread->longest_delay, 8, out);
    output_string(out, " ms | max start: ");
    timestamp_text(thread->longest_delay_start, 12, out);
    output_string(out, " s | max end: ");
    timestamp_text(thread->longest_delay_start + thread->longest_delay, 12, out);
    output_string(out, " s\n");
}

void sched_print_latencies(const struct sched_stats *stats, struct output *out)
{
    static const char heading[] =
        "  Task                  |   Runtime ms  |  Count   | Avg delay ms    | Max delay ms    "
        "| Max delay start           | Max delay end          |\n";
    uint64_t runtime = 0, delays = 0;
    output_char(out, '\n');
    rule(strlen(heading) - 3, out);
    output_string(out, heading);
    rule(strlen(heading) - 3, out);
    VEC_EACH (thread, &stats->threads) {
        if (!thread->delays)
            continue;
        print_latency(thread, out);
        runtime += thread->runtime;
        delays += thread->delays;
    }
    rule(113, out);
    output_string(out, "  TOTAL:                |");
    milliseconds_text(runtime, 11, out);
    output_printf(out, " ms |%9" PRIu64 " |\n", delays);
    rule(51, out);
    output_char(out, '\n');
}

/* Returns the number of bytes that it wrote. */
static size_t write_task(const struct sched_task *task, struct output *out)
{
    char comm[COMM_MAX + 1] = "swapper";
    if (task->comm.size)
        *(char *)mempcpy(comm, task->comm.data, MIN(task->comm.size, COMM_MAX)) = 0;
    output_reserve(out, 8 * COMM_MAX); /* Nothing is flushed while the text is measured. */
    size_t start = out->size;
    output_printable(out, task->tid < 0 ? "<unknown>" : comm);
    if (task->tid > 0 || (!task->tid && task->comm.size)) {
        output_char(out, '[');
        output_decimal(out, (uint32_t)task->tid, 0, ' ');
        if (task->pid > 0 && task->pid != task->tid) {
            output_char(out, '/');
            output_decimal(out, (uint32_t)task->pid, 0, ' ');
        }
        output_char(out, ']');
    }
    return out->size - MIN(out->size, start);
}

static void write_padded_task(const struct sched_task *task, struct output *out)
{
    size_t size = write_task(task, out);
    output_repeat(out, ' ', TASK_WIDTH + 1 - MIN(TASK_WIDTH, size));
}

static void print_heading(const struct timehist_style *style)
{
    struct output *out = style->out;
    int visual = style->cpu_visual ? (int)MIN(style->cpu_count, CPUS_SHOWN_MAX) + 1 : 0;
    output_string(out, "           time    cpu  ");
    for (int cpu = 0; cpu < visual; cpu++)
        output_printf(out, cpu + 1 < visual ? "%x" : "%x  ", cpu % 16);
    output_printf(out, "%-*s  wait time  sch delay   run time%s\n", TASK_WIDTH, "task name",
                  style->state ? "  state" : "");
    output_printf(out, "%*s%-*s     (msec)     (msec)     (msec)\n--------------- ------  ",
                  24 + (visual ? visual + 2 : 0), "", TASK_WIDTH, "[tid/pid]");
    output_repeat(out, '-', (size_t)visual);
    output_string(out, visual ? "  " : "");
    output_repeat(out, '-', TASK_WIDTH);
    output_printf(out, "  ---------  ---------  ---------%s\n", style->state ? "  -----" : "");
}

static void begin_line(const struct timehist_style *style, const struct sched_event *event,
                       char mark)
{
    struct output *out = style->out;
    timestamp_text(event->time, 15, out);
    output_string(out, " [");
    output_decimal(out, (uint32_t)MAX(event->cpu, 0), 4, '0');
    output_string(out, "]  ");
    for (int cpu = 0; style->cpu_visual && cpu < (int)MIN(style->cpu_count, CPUS_SHOWN_MAX) + 3;
         cpu++)
        output_char(out, cpu == event->cpu ? mark : ' ');
}

static struct error *write_callers(const struct timehist_style *style, const struct hit *hit)
{
    struct stack stack = {0};
    if (hit && style->max_stack && event_has_stacks(hit->sample.event))
        TRY(hit_stack(hit, STACK_UNWOUND_MAX, &stack));
    uint64_t shown = 0;
    for (uint32_t i = 0; i < stack.count && shown < style->max_stack; i++) {
        const struct location *location = stack.frames[i].location;
        if (!shown && location->in_kernel && location->function &&
            clue_of_kernel_function(function_name(location->function)).is_plumbing)
            continue;
        AUTO(output) struct output name = {0};
        location_describe(location, &name);
        output_string(style->out, shown++ ? " <- " : "   ");
        output_printable(style->out, output_text(&name) ?: "");
    }
    return NULL;
}

static struct error *print_switch(const struct timehist_style *style, const struct sched_line *line)
{
    struct output *out = style->out;
    bool is_idle = !line->task.tid;
    begin_line(style, line->event, is_idle ? 'i' : 's');
    if (is_idle)
        output_printf(out, "%-*s ", TASK_WIDTH, "<idle>");
    else
        write_padded_task(&line->task, out);
    const uint64_t times[] = {line->away, line->delay, line->run};
    for (size_t i = 0; i < COUNT_OF(times); i++) {
        milliseconds_text(times[i] - times[i] % 1000, 10, out); /* perf cuts, and does not round. */
        output_char(out, ' ');
    }
    if (style->state)
        output_printf(out, " %5c ", is_idle ? 'I' : line->event->state);
    if (style->next) {
        output_string(out, " next: ");
        write_padded_task(&line->other, out);
    }
    TRY(write_callers(style, is_idle ? NULL : line->event->hit));
    output_char(out, '\n');
    return NULL;
}

struct error *timehist_print_line(void *context, const struct sched_line *line)
{
    struct timehist_style *style = context;
    const struct sched_event *event = line->event;
    if (!style->has_heading)
        print_heading(style);
    style->has_heading = true;
    if (style->out->failure)
        return output_flush(style->out);
    if (event->kind == SCHED_SWITCH_OUT)
        return style->idle_only && line->task.tid && line->other.tid ? NULL
                                                                     : print_switch(style, line);
    bool migrates = event->kind == SCHED_MIGRATE;
    if (!(migrates ? style->migrations : style->wakeups))
        return NULL;
    begin_line(style, event, migrates ? 'm' : ' ');
    output_string(style->out, migrates ? "  " : "");
    write_padded_task(&line->other, style->out);
    output_repeat(style->out, ' ', TIMES_WIDTH + 1);
    output_string(style->out, migrates ? "migrated: " : "awakened: ");
    write_task(&line->task, style->out);
    if (migrates)
        output_printf(style->out, " cpu %u => %u", pair_high(event->value), pair_low(event->value));
    output_char(style->out, '\n');
    return NULL;
}

static void print_runs(const struct sched_stats *stats, const struct sched_thread *thread,
                       struct output *out)
{
    const struct thread_life *life = thread->life;
    const struct series *runs = &thread->runs;
    AUTO(output) struct output name = {0};
    write_task(
        &(struct sched_task){life->pid, life->tid, {(const void *)life->comm, strlen(life->comm)}},
        &name);
    output_printf(out, "%*s  %6d  %9" PRIu64 " %12.3f %10.3f %11.3f %11.3f %7.2f %7" PRIu64 "\n",
                  TASK_WIDTH, output_text(&name) ?: "",
                  life->parent == NO_THREAD ? -1 : stats->states.threads.items[life->parent]->pid,
                  runs->count, series_sum(runs) / NS_PER_MS, runs->least / NS_PER_MS,
                  runs->mean / NS_PER_MS, runs->most / NS_PER_MS, series_error_percent(runs),
                  thread->migrations);
}

void timehist_print_summary(const struct sched_stats *stats, struct output *out)
{
    uint64_t tasks = 0, switches = 0, elapsed = stats->end - stats->start;
    double run_time = 0;
    output_string(out, "\nRuntime summary\n"
                       "                          comm  parent   sched-in     run-time    min-run  "
                       "   avg-run     max-run  stddev  migrations\n"
                       "                                          (count)       (msec)     (msec)  "
                       "    (msec)      (msec)       %\n");
    output_repeat(out, '-', 117);
    output_char(out, '\n');
    VEC_EACH (thread, &stats->threads) {
        if (thread_is_idle_task(thread->life) || !thread->runs.count)
            continue;
        print_runs(stats, thread, out);
        tasks++;
        switches += thread->runs.count;
        run_time += series_sum(&thread->runs);
    }
    output_string(out, "\nIdle stats:\n");
    VEC_EACH (thread, &stats->threads)
        if (thread_is_idle_task(thread->life) && thread->has_run)
            output_printf(out, "    CPU %2d idle for %10.3f  msec  (%6.2f%%)\n", thread->last_cpu,
                          series_sum(&thread->runs) / NS_PER_MS,
                          percent_of((uint64_t)series_sum(&thread->runs), elapsed));
    output_printf(
        out,
        "\n    Total number of unique tasks: %" PRIu64
        "\nTotal number of context switches: %" PRIu64
        "\n           Total run time (msec): %.3f\n    Total scheduling time (msec): %.3f\n",
        tasks, switches, run_time / NS_PER_MS, (double)elapsed / NS_PER_MS);
}
