#include "record/stack_copy.h"

#include "base/clock.h"
#include "record/rings.h"

enum {
    SAMPLES_IN_RING_MS = 15, /* A ring must hold the large copies of this long. */
    COUNTERS_MAX = 4096,     /* With more, a second counter for each costs too many descriptors. */
    DOUBLINGS_MAX = 10,
    MS_PER_SECOND = 1000,
    RING_SAMPLES_MIN = 8,
};

static struct error *count_places(const struct target *target, size_t *count)
{
    AUTO(vec) thread_vec threads = {0};
    if (target->kind != TARGET_CPUS)
        TRY(target_list_threads(target, &threads));
    *count = MAX(threads.count, 1) * target->cpus.count;
    return NULL;
}

struct error *stack_copy_plan(struct event_list *events, const struct target *target,
                              uint32_t ring_pages)
{
    size_t ring_size = rings_largest_size(target->cpus.count, ring_pages), places = 0;
    VEC_EACH (spec, &events->specs) {
        struct perf_event_attr *attr = &spec->attr;
        bool is_alone = !spec->group_name && spec == &events->specs.items[spec->leader];
        if (!event_is_unwound(spec) || !spec->call_graph.adapts || !attr->freq || !is_alone ||
            attr->inherit_stat || attr->sample_type & PERF_SAMPLE_READ)
            continue;
        if (!places)
            TRY(count_places(target, &places));
        uint64_t held =
            MAX(attr->sample_freq * SAMPLES_IN_RING_MS / MS_PER_SECOND, RING_SAMPLES_MIN);
        uint32_t large = (uint32_t)MIN(ring_size / held, STACK_COPY_MAX) & ~7U;
        uint32_t small = attr->sample_stack_user;
        /* Small rings lose fewer samples to a small copy, though stacks may need this one. */
        if (large <= small) {
            large = small;
            small /= 4;
        }
        if (places <= COUNTERS_MAX) {
            attr->sample_stack_user = large;
            spec->small_stack_size = small;
        }
    }
    return NULL;
}

static uint64_t doubled(uint64_t time, unsigned times)
{
    return time << MIN(times, DOUBLINGS_MAX);
}

struct error *stack_copy_adapt(struct stack_copy *copy, struct counters *counters,
                               uint64_t deep_stacks, uint64_t losses, uint64_t now)
{
    bool is_small = counters->copies_small_stacks, is_deep = deep_stacks > copy->deep_stacks;
    if (is_deep || !copy->last_deep_at)
        copy->last_deep_at = now;
    if (losses > copy->losses && !is_small)
        copy->small_until = now + doubled(NS_PER_SECOND / 16, copy->overloads++);
    copy->deep_stacks = deep_stacks;
    copy->losses = losses;
    bool wants_small =
        now < copy->small_until ||
        (is_small ? !is_deep
                  : now - copy->last_deep_at > doubled(NS_PER_SECOND, 3 * copy->returns));
    copy->returns += is_small && !wants_small;
    /* A thread that was being born at the last change may have missed it. */
    bool must_tell = wants_small != is_small || copy->must_confirm;
    copy->must_confirm = wants_small != is_small;
    return must_tell ? counters_choose_stack_copy(counters, wants_small) : NULL;
}
