#include "analysis/heap/heap_events.h"

#include <math.h>

const char *heap_event_name(enum heap_event kind)
{
    static const char *const names[HEAP_EVENTS] = {"heap-allocated", "heap-live", "heap-peak"};
    return names[kind];
}

enum heap_event heap_event_of(const struct event *event)
{
    if (event->attr.type != PERF_TYPE_SOFTWARE || event->attr.config != PERF_COUNT_SW_BPF_OUTPUT)
        return HEAP_NONE;
    enum heap_event kind = HEAP_ALLOCATED;
    while (kind < HEAP_NONE && strcmp(event->name, heap_event_name(kind)) != 0)
        kind++;
    return kind;
}

/* The total holds from each change until the next, so one before the chosen time may count. */
static uint64_t find_peak(const struct heap_history *history, const struct filter *filter,
                          uint64_t end)
{
    uint64_t total = 0, most = 0, peak = end;
    for (size_t i = 0; i < history->changes.count && history->changes.items[i].time <= end; i++) {
        const struct heap_change *change = &history->changes.items[i];
        uint64_t until = i + 1 < history->changes.count ? change[1].time : UINT64_MAX;
        total += heap_change_delta(change);
        if (total > most && total <= INT64_MAX &&
            filter_takes_part_of(filter, (struct span){change->time, until})) {
            most = total;
            peak = change->time;
        }
    }
    return peak;
}

struct heap_view heap_view_of(const struct session *session, const struct filter *filter)
{
    struct heap_view view = {machine_heap_history(session_machine(session)), .filter = filter};
    VEC_EACH (event, &recording_header(session_recording(session))->events)
        if (heap_event_of(*event) != HEAP_NONE)
            view.events[heap_event_of(*event)] = *event;
    view.moments[HEAP_LIVE] = filter_last_time(filter);
    view.moments[HEAP_PEAK] = find_peak(view.history, filter, view.moments[HEAP_LIVE]);
    return view;
}

/* What a process never freed is a leak, and so stays live. But it takes up no memory any more. */
static uint64_t bytes_left(const struct heap_view *view, const struct sample *sample,
                           enum heap_event kind)
{
    const struct heap_history *history = view->history;
    uint64_t moment = view->moments[kind], bytes = sample->time <= moment ? sample->period : 0;
    const struct heap_change *change =
        heap_history_last_release(history, sample->pid, sample->time);
    while (change && bytes) {
        if (change->time <= moment && (change->kind == EXTENSION_HEAP_FREED || kind == HEAP_PEAK))
            bytes -= MIN(bytes, change->bytes);
        change = change->earlier ? &history->changes.items[change->earlier - 1] : NULL;
    }
    return bytes;
}

/* The remainder rounds up in proportion, so that the sum is not biased. */
static uint64_t count_blocks(const struct sample *sample)
{
    uint64_t size = MAX(sample->weight, 1);
    bool rounds_up = hash_u64(hash_u64(sample->time)) % size < sample->period % size;
    return MAX(sample->period / size + rounds_up, 1);
}

struct error *heap_view_expand(const struct heap_view *view, const struct hit *hit,
                               heap_hit_visitor *visit, void *context)
{
    if (filter_takes_time(view->filter, hit->sample.time))
        TRY(visit(context, hit, count_blocks(&hit->sample)));
    struct hit derived = *hit;
    for (enum heap_event kind = HEAP_LIVE; kind < HEAP_EVENTS; kind++) {
        derived.sample.event = view->events[kind];
        derived.sample.period = bytes_left(view, &hit->sample, kind);
        if (derived.sample.event && derived.sample.period)
            /* cppcheck-suppress returnDanglingLifetime */
            TRY(visit(context, &derived, count_blocks(&derived.sample)));
    }
    return NULL;
}

uint64_t heap_error_of_part(const struct heap_history *history, uint64_t bytes, uint64_t total,
                            heap_variance variance)
{
    /* With few samples, their own variance says too little of the blocks that were missed. */
    double interval = fmax((double)history->interval, total ? (double)variance / (double)total : 0);
    return (uint64_t)fmin(sqrt(interval * (double)bytes), (double)INT64_MAX);
}
