/* Enables, disables and reads the counters that counters.c has opened. */
#include "events/counters.h"

#include <errno.h>
#include <sys/ioctl.h>

static struct error *switch_counter(const struct counter *counter, bool enabled)
{
    if (ioctl(counter->fd, enabled ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0) != 0)
        return error_errno(errno, "cannot %s a counter", enabled ? "start" : "stop");
    return NULL;
}

static enum counter_role role_in_use(const struct counters *counters, const struct event_spec *spec)
{
    if (counters->in_storm && event_has_role(spec, COUNTER_SLOW))
        return COUNTER_SLOW;
    if (counters->choice.small_copy && event_has_role(spec, COUNTER_SMALL_COPY))
        return COUNTER_SMALL_COPY;
    return counters->choice.with_program && event_has_role(spec, COUNTER_WITH_PROGRAM)
               ? COUNTER_WITH_PROGRAM
               : COUNTER_USUAL;
}

static bool is_standing_by(const struct counters *counters, const struct counter *counter)
{
    if (counter->event == COUNTER_TRACKER)
        return false;
    const struct event_spec *spec = &counters->events->specs.items[counter->event];
    return spec->is_paused || (counters->in_storm && spec->is_expendable) ||
           counter->role != role_in_use(counters, spec);
}

static struct error *switch_alternates(struct counters *counters, bool with_expendable)
{
    VEC_EACH (counter, &counters->open) {
        if (!counters->is_enabled || counter->event == COUNTER_TRACKER)
            continue;
        const struct event_spec *spec = &counters->events->specs.items[counter->event];
        if (event_count_alternates(spec) || (with_expendable && spec->is_expendable))
            TRY(switch_counter(counter, !is_standing_by(counters, counter)));
    }
    return NULL;
}

struct error *counters_choose(struct counters *counters, struct counter_choice choice)
{
    counters->choice = choice;
    return switch_alternates(counters, false);
}

struct error *counters_set_storm(struct counters *counters, bool in_storm)
{
    counters->in_storm = in_storm;
    return switch_alternates(counters, true);
}

static struct error *switch_counters(struct counters *counters, bool trackers, bool enabled)
{
    /* A thread that is being born during the first call may miss it. */
    for (int calls = enabled && counters->is_attached ? 2 : 1; calls > 0; calls--) {
        VEC_EACH (counter, &counters->open) {
            bool is_tracker = counter->event == COUNTER_TRACKER;
            if (is_tracker != trackers ||
                (!is_tracker &&
                 counters->events->specs.items[counter->event].leader != counter->event))
                continue;
            TRY(switch_counter(counter, enabled && !is_standing_by(counters, counter)));
        }
    }
    return NULL;
}

struct error *counters_set_enabled(struct counters *counters, bool enabled)
{
    for (size_t i = 0; counters->events && i < counters->events->specs.count; i++)
        counters->events->specs.items[i].is_paused = false;
    counters->is_enabled = enabled;
    return switch_counters(counters, false, enabled);
}

struct error *counters_set_event_enabled(struct counters *counters, const char *name, bool enabled)
{
    const struct event_list *events = counters->events;
    struct error *error = error_new(ERROR_NOT_FOUND, "there is no event '%s'", name);
    for (size_t i = 0; events && i < events->specs.count; i++) {
        if (strcmp(events->specs.items[i].name, name) != 0)
            continue;
        error_free(TAKE(error));
        VEC_EACH (spec, &events->specs)
            spec->is_paused |= !counters->is_enabled;
        counters->is_enabled = true;
        events->specs.items[events->specs.items[i].leader].is_paused = !enabled;
    }
    return error ?: switch_counters(counters, false, true);
}

struct error *counters_start_tracking(struct counters *counters)
{
    return counters->track_at_exec ? NULL : switch_counters(counters, true, true);
}

struct error *counters_apply_filters(struct counters *counters)
{
    VEC_EACH (counter, &counters->open) {
        if (counter->event == COUNTER_TRACKER)
            continue;
        const struct event_spec *spec = &counters->events->specs.items[counter->event];
        if (spec->filter && ioctl(counter->fd, PERF_EVENT_IOC_SET_FILTER, spec->filter) != 0)
            return error_new(ERROR_USAGE, "the kernel refused the filter '%s' for %s; %s",
                             spec->filter, spec->name,
                             spec->tracepoint ? "its format file in tracefs lists its fields"
                                              : "only tracepoints and tracing PMUs take one");
    }
    return NULL;
}

struct error *counters_start(struct counters *counters)
{
    TRY(counters_apply_filters(counters));
    counters->is_enabled = true;
    return counters->start_at_exec ? NULL : counters_set_enabled(counters, true);
}

struct error *counter_read(const struct counter *counter, struct counter_value *value)
{
    if (TEMP_FAILURE_RETRY(read(counter->fd, value, sizeof *value)) < 0)
        return error_errno(errno, "cannot read a counter");
    return NULL;
}
