/* Decides which events count as one: across recordings, and across the PMUs of a hybrid CPU. */
#include "analysis/profile/collector_internal.h"

#define GENERIC_CONFIG_MASK UINT32_MAX

/* Only these types mean the same on every machine. */
static bool is_generic(const struct perf_event_attr *attr)
{
    return attr->type == PERF_TYPE_HARDWARE || attr->type == PERF_TYPE_SOFTWARE ||
           attr->type == PERF_TYPE_HW_CACHE;
}

/* Recorders spell the modifiers differently. A config's upper half names a PMU. */
static bool counts_the_same(const struct perf_event_attr *a, const struct perf_event_attr *b)
{
    return is_generic(a) && a->type == b->type &&
           !((a->config ^ b->config) & GENERIC_CONFIG_MASK) && a->exclude_user == b->exclude_user &&
           a->exclude_kernel == b->exclude_kernel;
}

static bool are_copies(const struct event *a, const struct event *b)
{
    if (a->attr.type == b->attr.type && is_generic(&a->attr))
        return a->attr.config != b->attr.config && counts_the_same(&a->attr, &b->attr);
    const char *first = strchr(a->name, '/'), *second = strchr(b->name, '/');
    return a->attr.type != b->attr.type && first && second && !strcmp(first, second);
}

/* Returns the first other event that is a copy of this one on another PMU, or NULL. */
static const struct event *first_copy(const struct collector *collector, const struct event *event)
{
    const struct recording_header *header = recording_header(session_recording(collector->session));
    bool names_a_pmu = event->attr.config > GENERIC_CONFIG_MASK || strchr(event->name, '/');
    if (collector->options.keep_pmus_apart || !names_a_pmu)
        return NULL;
    VEC_EACH (other, &header->events)
        if (*other != event && are_copies(*other, event))
            return *other;
    return NULL;
}

/* Returns a copy that is called "cycles:u" in place of "cpu_core/cycles/u", or NULL. */
static const struct event *without_pmu(struct arena *arena, const struct event *event)
{
    const char *start = strchr(event->name, '/'), *end = strrchr(event->name, '/');
    if (start == end)
        return event;
    struct event *copy = arena_copy(arena, event, sizeof *event);
    if (copy)
        copy->name = arena_printf(arena, "%.*s%s%s", (int)(end - start - 1), start + 1,
                                  end[1] && end[1] != ':' ? ":" : "", end + 1);
    return copy && copy->name ? copy : NULL;
}

static bool is_claimed(const struct collector *collector, uint32_t event)
{
    VEC_EACH (claimed, &collector->events)
        if (*claimed == event)
            return true;
    return false;
}

/* Returns the event of an earlier recording that this one continues, or else the next free id. */
static uint32_t matching_event(const struct collector *collector, const struct event *event)
{
    const struct profile *profile = collector->profile;
    uint32_t found = (uint32_t)profile->events.count;
    for (uint32_t i = 0; collector->recording && i < profile->events.count; i++) {
        const struct event *other = profile->events.items[i].event;
        bool has_name = !strcmp(other->name, event->name);
        if ((!has_name && !counts_the_same(&other->attr, &event->attr)) || is_claimed(collector, i))
            continue;
        if (has_name)
            return i;
        found = MIN(found, i);
    }
    return found;
}

static struct error *merge_event(struct collector *collector, const struct event *event)
{
    struct profile *profile = collector->profile;
    const struct event *copy = first_copy(collector, event);
    if (copy)
        TRY_ALLOC(event = without_pmu(&profile->index->arena, event));
    uint32_t id = copy && copy->index < event->index ? collector->events.items[copy->index]
                                                     : matching_event(collector, event);
    TRY_ALLOC(VEC_PUSH(&collector->events, id));
    uint32_t leader = event->leader <= event->index ? collector->events.items[event->leader] : id;
    if (id == profile->events.count)
        TRY_ALLOC(VEC_PUSH(&profile->events, (struct profile_event){event, leader}));
    if (collector->options.stacks && !collector->options.branches && event_has_stacks(event)) {
        struct profile_event *merged = &profile->events.items[id];
        merged->has_stacks = true;
        merged->has_user_stacks |= attr_is_unwound(&event->attr);
        merged->has_kernel_chains |= attr_has_kernel_chains(&event->attr);
    }
    return NULL;
}

struct error *collector_merge_events(struct collector *collector)
{
    const struct recording_header *header = recording_header(session_recording(collector->session));
    for (size_t i = collector->events.count; i < header->events.count; i++)
        TRY(merge_event(collector, header->events.items[i]));
    /* Some recordings were unwound without a mark in their attrs. */
    for (unsigned i = 0; i < collector->worker_count; i++)
        VEC_EACH (id, &collector->events)
            collector->profile->events.items[*id].has_kernel_chains &=
                !collector->workers[i].has_unwound;
    return NULL;
}
