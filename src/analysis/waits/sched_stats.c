#include "analysis/waits/sched_stats.h"

#include "session/ranges.h"

struct counter {
    const struct sched_stats_options *options;
    struct sched_stats *stats;
    struct machine *machine;
    range_vec times, cpus, pids, tids;
};

static void counter_cleanup(struct counter *counter)
{
    vec_cleanup(&counter->times);
    vec_cleanup(&counter->cpus);
    vec_cleanup(&counter->pids);
    vec_cleanup(&counter->tids);
}

static void count_switch_in(struct sched_thread *thread, const struct thread_life *life,
                            const struct sched_event *event, bool is_chosen)
{
    bool was_runnable = life->has_state && life->current.state == STATE_RUNNABLE;
    thread->delay = was_runnable ? event->time - MIN(event->time, life->current.start) : 0;
    thread->away = thread->last_out ? event->time - thread->last_out : 0;
    thread->migrations += is_chosen && thread->has_run && thread->last_cpu != event->cpu;
    thread->last_cpu = event->cpu;
    thread->has_run = true;
    /* As in perf, a thread that is first seen here has had a delay of 0. */
    if (!is_chosen || (life->has_state && !was_runnable))
        return;
    thread->delays++;
    thread->total_delay += thread->delay;
    if (thread->delay > thread->longest_delay) {
        thread->longest_delay = thread->delay;
        thread->longest_delay_start = event->time - thread->delay;
    }
}

static struct error *name_task(const struct counter *counter, const struct sched_event *event,
                               struct sched_task *task)
{
    if (task->comm.size || task->tid <= 0)
        return NULL;
    struct task known;
    TRY(machine_task(counter->machine, task->pid, task->tid, event->time, &known));
    task->comm = (struct bytes){(const uint8_t *)known.comm, strlen(known.comm)};
    return NULL;
}

static struct error *show(const struct counter *counter, const struct thread_life *life,
                          struct sched_line line)
{
    if (!counter->options->show)
        return NULL;
    line.task = line.event->task;
    line.task.pid = life->pid;
    line.other = line.event->other;
    TRY(name_task(counter, line.event, &line.task));
    TRY(name_task(counter, line.event, &line.other));
    // cppcheck-suppress returnDanglingLifetime ; what is returned is an error, not an argument
    return counter->options->show(counter->options->context, &line);
}

static bool takes_task(const struct counter *counter, int32_t pid, int32_t tid)
{
    return ranges_allow(&counter->pids, (uint64_t)pid) &&
           ranges_allow(&counter->tids, (uint64_t)tid);
}

static struct error *observe(void *context, const struct sched_event *event,
                             const struct thread_life *life)
{
    const struct counter *counter = context;
    struct sched_stats *stats = counter->stats;
    struct sched_thread *thread = VEC_SLOT(&stats->threads, life->index);
    TRY_ALLOC(thread);
    bool is_now = ranges_allow(&counter->times, event->time) &&
                  ranges_allow(&counter->cpus, (uint64_t)event->cpu);
    bool is_chosen = is_now && takes_task(counter, life->pid, life->tid);
    if (event->kind == SCHED_SWITCH_IN) {
        count_switch_in(thread, life, event, is_chosen);
    } else if (event->kind == SCHED_RUNTIME) {
        thread->runtime += is_chosen ? event->value : 0;
    } else if (event->kind == SCHED_SWITCH_OUT) {
        bool ran = life->has_state && life->current.state == STATE_RUNNING;
        struct sched_line line = {
            event, .away = ran ? thread->away : 0, .delay = ran ? thread->delay : 0,
            .run = ran ? event->time - MIN(event->time, life->current.start) : 0};
        thread->last_out = event->time;
        if (!is_chosen)
            return NULL;
        series_add(&thread->runs, (double)line.run);
        thread->runtime += stats->states.sources.runtimes ? 0 : line.run;
        stats->start = stats->start ?: event->time;
        stats->end = event->time;
        return show(counter, life, line);
    } else if (event->kind == SCHED_WAKEUP || event->kind == SCHED_FORK ||
               event->kind == SCHED_MIGRATE) {
        if (is_chosen || (is_now && takes_task(counter, event->other.pid, event->other.tid)))
            return show(counter, life, (struct sched_line){event});
    }
    return NULL;
}

struct error *sched_stats_read(struct session *session, const struct sched_stats_options *options,
                               struct sched_stats *stats)
{
    const struct filter_spec *filter = &options->filter;
    const struct session_totals *totals = session_totals(session);
    AUTO(counter) struct counter counter = {options, stats, session_machine(session)};
    TRY(ranges_parse_times(filter->time, (struct range){totals->first_time, totals->last_time},
                           &counter.times));
    TRY(ranges_parse_numbers("--cpu", filter->cpus, &counter.cpus));
    TRY(ranges_parse_numbers("--pid", filter->pids, &counter.pids));
    TRY(ranges_parse_numbers("--tid", filter->tids, &counter.tids));
    TRY(thread_states_read(session,
                           &(struct thread_states_options){options->with_stacks, observe, &counter},
                           &stats->states));
    for (size_t i = 0; i < stats->threads.count; i++) {
        struct sched_thread *thread = &stats->threads.items[i];
        thread->life = stats->states.threads.items[i];
        thread->comm = thread->life->comm;
        thread->merged = 1;
    }
    return NULL;
}

static int compare_comms(const void *first, const void *second)
{
    const struct sched_thread *a = first, *b = second;
    return strcmp(a->comm, b->comm) ?: COMPARE(a->life->index, b->life->index);
}

static void merge(struct sched_thread *sum, const struct sched_thread *part)
{
    sum->merged++;
    sum->runtime += part->runtime;
    sum->delays += part->delays;
    sum->total_delay += part->total_delay;
    if (part->longest_delay > sum->longest_delay) {
        sum->longest_delay = part->longest_delay;
        sum->longest_delay_start = part->longest_delay_start;
    }
}

void sched_stats_keep_latencies(struct sched_stats *stats, bool by_name)
{
    VEC_SORT(&stats->threads, compare_comms);
    size_t kept = 0;
    VEC_EACH (thread, &stats->threads) {
        struct sched_thread *last = kept ? &stats->threads.items[kept - 1] : NULL;
        if (thread_is_idle_task(thread->life) || (!thread->delays && !thread->runtime))
            continue;
        if (by_name && last && !strcmp(last->comm, thread->comm))
            merge(last, thread);
        else
            stats->threads.items[kept++] = *thread;
    }
    stats->threads.count = kept;
}

enum sort_key { BY_RUNTIME, BY_SWITCHES, BY_MEAN, BY_LONGEST, BY_TID, SORT_KEY_COUNT };

static int compare_by_keys(const void *first, const void *second, void *context)
{
    const struct sched_thread *a = first, *b = second;
    const byte_vec *keys = context;
    const int orders[SORT_KEY_COUNT] = {
        COMPARE(b->runtime, a->runtime), COMPARE(b->delays, a->delays),
        COMPARE(sched_mean_delay(b), sched_mean_delay(a)),
        COMPARE(b->longest_delay, a->longest_delay), COMPARE(b->life->tid, a->life->tid)};
    VEC_EACH (key, keys)
        if (orders[*key])
            return orders[*key];
    return COMPARE(a->life->index, b->life->index);
}

struct error *sched_stats_sort(struct sched_stats *stats, const char *keys)
{
    static const char *const names[] = {"runtime", "switch", "avg", "max", "pid", NULL};
    AUTO(vec) byte_vec order = {0};
    TRY(words_parse("--sort", keys, names, &order));
    if (stats->threads.count)
        qsort_r(stats->threads.items, stats->threads.count, sizeof *stats->threads.items,
                compare_by_keys, &order);
    return NULL;
}

void sched_stats_cleanup(struct sched_stats *stats)
{
    vec_cleanup(&stats->threads);
    thread_states_cleanup(&stats->states);
}
