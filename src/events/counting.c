#include "events/counting.h"

#include "base/clock.h"

#include <poll.h>

#define NEVER UINT64_MAX

struct counting {
    const struct counting_options *options;
    struct target *target;
    struct counters *counters;
    VEC(struct counter_value) values;
    uint64_t start, last_elapsed;
    bool was_told_to_stop;
};

static void counting_cleanup(struct counting *counting)
{
    vec_cleanup(&counting->values);
}

static struct error *set_enabled(const struct counting *counting, const char *name, bool enabled)
{
    const struct notes *notes = counting->options->notes;
    struct error *error = *name ? counters_set_event_enabled(counting->counters, name, enabled)
                                : counters_set_enabled(counting->counters, enabled);
    if (error && error->kind != ERROR_NOT_FOUND)
        return error;
    if (error)
        note(notes, NOTE_WARNING, "--control: %s", error->message);
    else
        note(notes, NOTE_DEBUG, "%s %s", *name ? name : "Events", enabled ? "enabled" : "disabled");
    error_free(error);
    return NULL;
}

static struct error *obey_controller(struct counting *counting)
{
    struct control *control = counting->options->control;
    const struct event_list *events = counting->counters->events;
    for (struct control_request request; control_next(control, &request);) {
        if (request.command == CONTROL_ENABLE || request.command == CONTROL_DISABLE)
            TRY(set_enabled(counting, request.argument, request.command == CONTROL_ENABLE));
        if (request.command == CONTROL_EVLIST && events)
            VEC_EACH (spec, &events->specs)
                note(counting->options->notes, NOTE_INFO, "%s", spec->name);
        counting->was_told_to_stop |= request.command == CONTROL_STOP;
        control_acknowledge(control);
    }
    return NULL;
}

/* Sets `*has_come` unless the run ends before `time`. */
static struct error *wait_until(struct counting *counting, uint64_t time, bool *has_come)
{
    *has_come = false;
    while (!counting->options->is_interrupted() && !counting->was_told_to_stop &&
           !target_has_ended(counting->target)) {
        uint64_t now = clock_ns(CLOCK_MONOTONIC);
        if ((*has_come = now >= time))
            break;
        struct timespec wait = {.tv_nsec = (long)MIN(time - now, TARGET_POLL_MS * NS_PER_MS)};
        struct pollfd sources[] = {{counting->target->end_fd, POLLIN},
                                   {control_fd(counting->options->control), POLLIN}};
        ppoll(sources, COUNT_OF(sources), &wait, NULL);
        TRY(obey_controller(counting));
    }
    return NULL;
}

static struct error *start(struct counting *counting)
{
    const struct counting_schedule *schedule = &counting->options->schedule;
    struct workload *workload = counting->target->workload;
    if (schedule->delay_ms || schedule->starts_disabled)
        TRY(counters_apply_filters(counting->counters));
    else
        TRY(counters_start(counting->counters));
    counting->start = clock_ns(CLOCK_MONOTONIC);
    if (workload)
        TRY(workload_start(workload));
    if (!schedule->delay_ms)
        return NULL;
    TRY(wait_until(counting, clock_ns(CLOCK_MONOTONIC) + schedule->delay_ms * NS_PER_MS,
                   &(bool){false}));
    TRY(counters_set_enabled(counting->counters, true));
    counting->start = clock_ns(CLOCK_MONOTONIC);
    return NULL;
}

static uint64_t timeval_ns(struct timeval time)
{
    return timespec_ns((struct timespec){time.tv_sec, time.tv_usec * 1000});
}

static struct error *take_reading(struct counting *counting, bool is_last)
{
    struct reading reading = {
        counting->values.items, {clock_ns(CLOCK_MONOTONIC) - counting->start}, .is_last = is_last};
    struct workload *workload = counting->target->workload;
    if (is_last && workload && !workload_is_running(workload)) {
        reading.total.user = timeval_ns(workload_usage(workload)->ru_utime);
        reading.total.system = timeval_ns(workload_usage(workload)->ru_stime);
    }
    reading.interval = reading.total;
    reading.interval.elapsed -= counting->last_elapsed;
    counting->last_elapsed = reading.total.elapsed;
    for (size_t i = 0; i < counting->values.count; i++)
        TRY(counter_read(&counting->counters->open.items[i], &counting->values.items[i]));
    /* cppcheck-suppress returnDanglingLifetime ; the result is an error, not the reading. */
    return counting->options->visit(counting->options->context, &reading);
}

struct error *counting_run(const struct counting_options *options, struct target *target,
                           struct counters *counters, bool *is_cut_short)
{
    const struct counting_schedule *schedule = &options->schedule;
    AUTO(counting) struct counting counting = {options, target, counters};
    TRY_ALLOC(VEC_RESIZE(&counting.values, counters->open.count));
    TRY(start(&counting));
    uint64_t period = (schedule->interval_ms ?: schedule->timeout_ms) * NS_PER_MS;
    for (uint64_t interval = 1;; interval++) {
        bool has_come = false;
        uint64_t next = period ? (counting.last_elapsed / period + 1) * period : 0;
        TRY(wait_until(&counting, period ? counting.start + next : NEVER, &has_come));
        *is_cut_short = has_come ? schedule->timeout_ms || interval == schedule->interval_count
                                 : counting.was_told_to_stop;
        bool is_last = !has_come || *is_cut_short;
        TRY(take_reading(&counting, is_last));
        if (is_last)
            return NULL;
    }
}
