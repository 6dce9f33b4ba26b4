#include "record/counter_roles.h"

#include "base/capability.h"
#include "base/clock.h"
#include "events/system_files.h"
#include "record/rings.h"

enum {
    SAMPLES_IN_RING_MS = 15, /* A ring must hold the large copies of this long. */
    COUNTERS_MAX = 4096,     /* With more, further counters for each cost too many descriptors. */
    DOUBLINGS_MAX = 10,
    MS_PER_SECOND = 1000,
    RING_SAMPLES_MIN = 8,
};

static struct error *count_counters_per_event(const struct target *target, size_t *count)
{
    AUTO(vec) thread_vec threads = {0};
    if (target->kind != TARGET_CPUS)
        TRY(target_list_threads(target, &threads));
    *count = MAX(threads.count, 1) * target->cpus.count;
    return NULL;
}

static void choose_sizes(struct event_spec *spec, size_t ring_size)
{
    struct perf_event_attr *attr = &spec->attr;
    uint64_t held = MAX(attr->sample_freq * SAMPLES_IN_RING_MS / MS_PER_SECOND, RING_SAMPLES_MIN);
    uint32_t large = (uint32_t)MIN(ring_size / held, STACK_COPY_MAX) & ~7U;
    /* Small rings lose fewer samples to a yet smaller copy, though stacks may need more. */
    spec->small_stack_size =
        large > attr->sample_stack_user ? attr->sample_stack_user : attr->sample_stack_user / 4;
    attr->sample_stack_user = MAX(large, attr->sample_stack_user);
}

struct error *counter_roles_plan(const struct recorder_options *options)
{
    const struct target *target = options->target;
    size_t counter_count = 0;
    VEC_EACH (spec, &options->events->specs) {
        const struct perf_event_attr *attr = &spec->attr;
        bool is_alone = !spec->group_name && spec == &options->events->specs.items[spec->leader];
        if (!event_is_unwound(spec) || !is_alone || attr->inherit_stat ||
            attr->sample_type & PERF_SAMPLE_READ)
            continue;
        if (!counter_count)
            TRY(count_counters_per_event(target, &counter_count));
        if (counter_count > COUNTERS_MAX)
            break;
        if (spec->call_graph.adapts && attr->freq)
            choose_sizes(spec, rings_largest_size(target->cpus.count, options->ring_pages));
        spec->has_program_counter = event_interrupts(spec) && !options->sampling.no_runtimes &&
                                    (has_capability(CAP_BPF) || has_capability(CAP_SYS_ADMIN));
    }
    return NULL;
}

static uint64_t doubled(uint64_t time, unsigned times)
{
    return time << MIN(times, DOUBLINGS_MAX);
}

struct error *counter_roles_adapt(struct counter_roles *roles, struct counters *counters,
                                  const struct stage_progress *progress, uint64_t losses,
                                  uint64_t now)
{
    uint64_t deep_stacks = progress->deep_stacks;
    bool is_small = counters->choice.small_copy, is_deep = deep_stacks > roles->deep_stacks;
    if (is_deep || !roles->last_deep_at)
        roles->last_deep_at = now;
    if (losses > roles->losses && !is_small)
        roles->small_until = now + doubled(NS_PER_SECOND / 16, roles->overloads++);
    roles->deep_stacks = deep_stacks;
    roles->losses = losses;
    bool is_shallow = is_small
                          ? !is_deep
                          : now - roles->last_deep_at > doubled(NS_PER_SECOND, 3 * roles->returns);
    bool needs_programs = progress->needs_programs;
    struct counter_choice choice = {now < roles->small_until || (is_shallow && !needs_programs),
                                    needs_programs};
    roles->returns += is_small && !choice.small_copy;
    /* A thread that was being born at the last change may have missed it. */
    bool is_new = choice.small_copy != is_small || needs_programs != counters->choice.with_program;
    bool must_tell = is_new || roles->must_confirm;
    roles->must_confirm = is_new;
    return must_tell ? counters_choose(counters, choice) : NULL;
}
