#include "analysis/waits/critical_path.h"

enum { MAJOR_SHARE = 200 /* A major step is at least one part in this many of the path. */ };

enum { HOT_SHARE = 10 };

/* For each step, the candidate with the largest sum so far. */
struct leaders {
    struct table sums;
    u64_vec best;
};

static void leaders_cleanup(struct leaders *leaders)
{
    table_cleanup(&leaders->sums);
    vec_cleanup(&leaders->best);
}

static struct error *vote(struct leaders *leaders, uint32_t step, uint32_t candidate,
                          uint64_t weight, bool *leads)
{
    uint64_t key = pack_pair(step, candidate), sum = table_get(&leaders->sums, key) + weight;
    TRY_ALLOC(table_put(&leaders->sums, key, sum));
    TRY_ALLOC(step < leaders->best.count || VEC_RESIZE(&leaders->best, (size_t)step + 1));
    *leads = sum > leaders->best.items[step];
    leaders->best.items[step] = MAX(leaders->best.items[step], sum);
    return NULL;
}

static const struct thread_life *find_last(const struct wait_totals *totals)
{
    const struct thread_life *last = NULL;
    VEC_EACH (thread, &totals->threads)
        if (!last || (*thread)->end > last->end ||
            ((*thread)->end == last->end &&
             (*thread)->times[STATE_RUNNING] > last->times[STATE_RUNNING]))
            last = *thread;
    return last;
}

static struct error *walk_back(const struct thread_states *states, struct critical_path *path)
{
    const struct thread_life *thread = path->last;
    bool has_crossed = false;
    for (uint64_t time = thread ? thread->end : 0; thread;) {
        const struct interval *interval = thread_interval_before(thread, time);
        if (!interval) {
            thread = thread->parent == NO_THREAD ? NULL : states->threads.items[thread->parent];
            continue;
        }
        const struct thread_life *waker = interval_waker(states, interval);
        /* A waker was running, so two crossings in a row come only from damaged records. */
        has_crossed = !has_crossed && waker && waker->start < time && interval->end == time;
        if (has_crossed) {
            thread = waker;
            continue;
        }
        /* After its last interval, a thread is busy exiting. */
        struct path_segment segment = {interval->start, time, thread->index, interval->site,
                                       interval->state};
        if (interval->end < time)
            segment = (struct path_segment){interval->end, time, thread->index};
        TRY_ALLOC(VEC_PUSH(&path->segments, segment));
        time = segment.start;
    }
    struct path_segment *segments = path->segments.items;
    for (size_t low = 0, high = path->segments.count; low + 1 < high; low++) {
        struct path_segment segment = segments[low];
        segments[low] = segments[--high];
        segments[high] = segment;
    }
    return NULL;
}

struct summing {
    const struct thread_states *states;
    u32_vec step_of_thread; /* It holds 1 + an index of the steps. */
    struct leaders sites, functions;
};

static void summing_cleanup(struct summing *summing)
{
    vec_cleanup(&summing->step_of_thread);
    leaders_cleanup(&summing->sites);
    leaders_cleanup(&summing->functions);
}

static struct error *add_segment(struct summing *summing, struct critical_path *path,
                                 const struct path_segment *segment)
{
    const struct wait_stacks *stacks = &summing->states->stacks;
    const struct thread_life *thread = summing->states->threads.items[segment->thread];
    uint32_t *place = &summing->step_of_thread.items[segment->thread];
    if (!*place) {
        TRY_ALLOC(VEC_PUSH(&path->steps, (struct path_step){thread, segment->start}));
        *place = (uint32_t)path->steps.count;
    }
    struct path_step *step = &path->steps.items[*place - 1];
    uint64_t length = segment->end - segment->start;
    step->times[segment->state] += length;
    step->time += length;
    path->time += length;
    bool leads = false;
    if (segment->state == STATE_BLOCKED) {
        TRY(vote(&summing->sites, *place, segment->site, length, &leads));
        step->site = leads ? &stacks->sites.items[segment->site] : step->site;
    }
    if (segment->state != STATE_RUNNING)
        return NULL;
    for (size_t i = thread_samples_before(thread, segment->start);
         i < thread->samples.count && thread->samples.items[i].time < segment->end; i++) {
        const char *name =
            named_stack_own_frame(&stacks->named.items[thread->samples.items[i].stack]);
        step->samples++;
        if (name)
            TRY(vote(&summing->functions, *place, interned_id(name), 1, &leads));
        step->function = name && leads ? name : step->function;
    }
    return NULL;
}

static struct error *mark_major_steps(struct critical_path *path, size_t count)
{
    AUTO(vec) VEC(struct keyed) order = {0};
    for (size_t i = 0; i < path->steps.count; i++)
        if (path->steps.items[i].time >= path->time / MAJOR_SHARE)
            TRY_ALLOC(VEC_PUSH(&order, (struct keyed){~path->steps.items[i].time, i}));
    TRY_ALLOC(sort_keyed(order.items, order.count));
    for (size_t i = 0; i < MIN(order.count, count); i++)
        path->steps.items[order.items[i].value].is_major = true;
    return NULL;
}

struct error *critical_path_find(const struct thread_states *states,
                                 const struct wait_totals *totals, size_t major_count,
                                 struct critical_path *path)
{
    path->last = find_last(totals);
    TRY(walk_back(states, path));
    AUTO(summing) struct summing summing = {states};
    TRY_ALLOC(VEC_RESIZE(&summing.step_of_thread, states->threads.count));
    VEC_EACH (segment, &path->segments)
        TRY(add_segment(&summing, path, segment));
    for (size_t place = 1; place < summing.functions.best.count; place++)
        if (summing.functions.best.items[place] * HOT_SHARE < path->steps.items[place - 1].samples)
            path->steps.items[place - 1].function = NULL;
    return mark_major_steps(path, major_count);
}

void critical_path_cleanup(struct critical_path *path)
{
    vec_cleanup(&path->segments);
    vec_cleanup(&path->steps);
}
