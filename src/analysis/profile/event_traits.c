#include "analysis/profile/event_traits.h"

#include "analysis/heap/heap_events.h"
#include "analysis/waits/wait_records.h"

bool event_is_off_cpu(const struct event *event)
{
    return event_is_listed(event, OFF_CPU_EVENT_NAME);
}

enum unit event_period_unit(const struct event *event)
{
    bool is_clock = event->attr.config == PERF_COUNT_SW_CPU_CLOCK ||
                    event->attr.config == PERF_COUNT_SW_TASK_CLOCK;
    if (event_counts_bytes(event))
        return UNIT_BYTES;
    return (event->attr.type == PERF_TYPE_SOFTWARE && is_clock) || event_measures_amounts(event)
               ? UNIT_NANOSECONDS
               : UNIT_COUNT;
}

bool event_measures_amounts(const struct event *event)
{
    return event_is_off_cpu(event) || event_is_of_wakers(event) || event_counts_bytes(event);
}

size_t event_name_length(const char *names)
{
    size_t length = 0;
    for (bool is_inside = false; names[length] && (is_inside || names[length] != ','); length++)
        is_inside ^= names[length] == '/';
    return length;
}

static bool starts_with_name(const char *text, const char *name, size_t length)
{
    return length && !strncmp(text, name, length) && strchr(":/,", text[length]);
}

bool event_is_listed(const struct event *event, const char *names)
{
    const char *slash = strchr(event->name, '/');
    while (names && *names) {
        size_t length = event_name_length(names);
        if (starts_with_name(event->name, names, length) ||
            (slash && starts_with_name(slash + 1, names, length)))
            return true;
        names += length + (names[length] != 0);
    }
    return !names;
}

struct error *header_find_event(const struct recording_header *header, const char *option,
                                const char *name, const struct event **out)
{
    AUTO(output) struct output others = {0};
    *out = NULL;
    VEC_EACH (event, &header->events) {
        if (!strcmp((*event)->name, name) || (!*out && event_is_listed(*event, name)))
            *out = *event;
        if (!event_is_dummy(*event))
            output_printf(&others, "%s%s", others.size ? ", " : "", (*event)->name);
    }
    if (*out)
        return NULL;
    TRY_ALLOC(output_text(&others));
    return error_new(ERROR_NOT_FOUND, "%s: no event is called '%s'; the recording has %s", option,
                     name, others.data);
}
