#include "analysis/waits/stalls.h"

#include "base/clock.h"

#include <math.h>

/* A sample this close to a switch may be of a poll that blocked. */
#define NEAR_SWITCH (NS_PER_MS / 5)
/* A stall is left out if a busy but healthy loop would show it by chance this often. */
static const double CHANCE_MAX = 0.01;
enum { BUSY_POLLS_MIN = 20 }; /* With fewer, the loop is not taken to be busy. */

/* A thread's event loop is the function of its own that polls most often. */
struct loop {
    const struct wait_stacks *stacks;
    const struct thread_life *thread;
    const char *poller;
    uint64_t shortest;
    uint64_t busy_polls; /* These are the samples of polls that did not block. */
    struct stall current;
    stall_vec *stalls;
};

static const char *poller_of_wait(const struct wait_stacks *stacks, const struct interval *interval)
{
    const struct wait_site *site = &stacks->sites.items[interval->site];
    bool is_poll = interval->state == STATE_BLOCKED && site->cause == CAUSE_POLL;
    return is_poll ? named_stack_own_frame(&stacks->named.items[site->stack]) : NULL;
}

static const char *poller_of_sample(const struct wait_stacks *stacks,
                                    const struct stack_sample *sample)
{
    return sample->in_poll ? named_stack_own_frame(&stacks->named.items[sample->stack]) : NULL;
}

static bool count_poller(struct loop *loop, struct table *counts, const char *poller)
{
    uint64_t count = table_get(counts, (uintptr_t)poller) + 1;
    if (poller && count > MAX(table_get(counts, (uintptr_t)loop->poller), 1))
        loop->poller = poller;
    return !poller || table_put(counts, (uintptr_t)poller, count);
}

static struct error *find_poller(struct loop *loop)
{
    AUTO(table) struct table counts = {0};
    VEC_EACH (interval, &loop->thread->intervals)
        TRY_ALLOC(count_poller(loop, &counts, poller_of_wait(loop->stacks, interval)));
    VEC_EACH (sample, &loop->thread->samples)
        TRY_ALLOC(count_poller(loop, &counts, poller_of_sample(loop->stacks, sample)));
    return NULL;
}

/* The loop was in its poll from `start` to `end`. */
static struct error *pass_poll(struct loop *loop, uint64_t start, uint64_t end)
{
    struct stall *stall = &loop->current;
    stall->end = start;
    if (stall->start && start - stall->start >= loop->shortest)
        TRY_ALLOC(VEC_PUSH(loop->stalls, *stall));
    *stall = (struct stall){loop->thread, end};
    return NULL;
}

static struct error *follow_loop(struct loop *loop)
{
    const struct thread_life *thread = loop->thread;
    size_t next = thread_samples_before(thread, thread->start);
    VEC_EACH (interval, &thread->intervals) {
        /* In a storm of switches, a short wait with no stack is most likely the poll too. */
        bool may_poll = interval->state == STATE_BLOCKED && interval->site == NO_SITE;
        if (may_poll || poller_of_wait(loop->stacks, interval) == loop->poller) {
            TRY(pass_poll(loop, interval->start, interval->end));
            continue;
        }
        uint64_t since = interval->start;
        for (; next < thread->samples.count && thread->samples.items[next].time < interval->end;
             next++) {
            uint64_t time = thread->samples.items[next].time;
            if (time < since ||
                poller_of_sample(loop->stacks, &thread->samples.items[next]) != loop->poller)
                continue;
            loop->busy_polls += MIN(time - interval->start, interval->end - time) > NEAR_SWITCH;
            loop->current.times[interval->state] += time - since;
            TRY(pass_poll(loop, time, time));
            since = time;
        }
        loop->current.times[interval->state] += interval->end - since;
    }
    return thread->has_exited ? NULL : pass_poll(loop, thread->end, thread->end);
}

/* Only samples show a poll that does not block, and a run of them may miss every one. */
static bool may_be_chance(const struct loop *loop, const struct stall *stall)
{
    double polls = (double)loop->busy_polls, running = (double)stall->times[STATE_RUNNING];
    double expected = polls * running / (double)MAX(loop->thread->times[STATE_RUNNING], 1);
    return 2 * running > (double)(stall->end - stall->start) &&
           loop->busy_polls >= BUSY_POLLS_MIN && polls * exp(-expected) > CHANCE_MAX;
}

static struct error *find_in_thread(struct loop *loop)
{
    TRY(find_poller(loop));
    if (!loop->poller)
        return NULL;
    size_t kept = loop->stalls->count, first = kept;
    TRY(follow_loop(loop));
    for (size_t i = first; i < loop->stalls->count; i++)
        if (!may_be_chance(loop, &loop->stalls->items[i]))
            loop->stalls->items[kept++] = loop->stalls->items[i];
    loop->stalls->count = kept;
    return NULL;
}

struct weighted_stack {
    const struct named_stack *stack;
    uint64_t weight;
};

typedef VEC(struct weighted_stack) weighted_vec;

static struct error *weigh_stacks(const struct wait_stacks *stacks, const struct stall *stall,
                                  weighted_vec *out)
{
    const struct thread_life *thread = stall->thread;
    size_t first = thread_samples_before(thread, stall->start + 1);
    size_t end = thread_samples_before(thread, stall->end);
    for (size_t i = first; i < end; i++)
        TRY_ALLOC(VEC_PUSH(
            out, (struct weighted_stack){&stacks->named.items[thread->samples.items[i].stack],
                                         stall->times[STATE_RUNNING] / (end - first)}));
    const struct interval *last = thread_interval_before(thread, stall->end);
    for (const struct interval *at = thread_interval_before(thread, stall->start + 1);
         at && at <= last; at++)
        if (at->state == STATE_BLOCKED)
            TRY_ALLOC(VEC_PUSH(out, (struct weighted_stack){
                                        &stacks->named.items[stacks->sites.items[at->site].stack],
                                        interval_length(at)}));
    return NULL;
}

static const char *frame_at_depth(const struct named_stack *stack, uint32_t depth)
{
    return depth < stack->count ? stack->frames[stack->count - 1 - depth] : NULL;
}

/* Keeps the stacks that have the majority's frame at `depth`, and returns their weight. */
static uint64_t keep_majority(weighted_vec *stacks, uint32_t depth)
{
    const char *leader = NULL;
    uint64_t lead = 0, weight = 0;
    VEC_EACH (each, stacks) {
        const char *frame = frame_at_depth(each->stack, depth);
        if (frame != leader && each->weight <= lead) {
            lead -= each->weight;
        } else {
            lead = frame == leader ? lead + each->weight : each->weight - lead;
            leader = frame;
        }
    }
    size_t kept = 0;
    VEC_EACH (each, stacks) {
        if (leader && frame_at_depth(each->stack, depth) == leader) {
            weight += each->weight;
            stacks->items[kept++] = *each;
        }
    }
    stacks->count = kept;
    return weight;
}

static struct error *find_stack(const struct wait_stacks *stacks, struct stall *stall)
{
    AUTO(vec) weighted_vec weighted = {0};
    TRY(weigh_stacks(stacks, stall, &weighted));
    uint64_t total = 0;
    VEC_EACH (each, &weighted)
        total += each->weight;
    for (uint32_t depth = 1; keep_majority(&weighted, depth - 1) > total / 2; depth++) {
        const struct named_stack *whole = weighted.items[0].stack;
        uint32_t cut = whole->count - depth;
        stall->stack =
            (struct named_stack){whole->frames + cut, depth, whole->own - MIN(whole->own, cut),
                                 MIN(whole->startup, depth - 1)};
    }
    return NULL;
}

static int compare_stalls(const void *first, const void *second)
{
    const struct stall *a = first, *b = second;
    return COMPARE(b->end - b->start, a->end - a->start)
               ?: COMPARE(a->start, b->start) ?: COMPARE(a->thread->tid, b->thread->tid);
}

struct error *stalls_find(const struct thread_states *states, const struct wait_totals *totals,
                          uint64_t shortest, size_t count, stall_vec *stalls)
{
    VEC_EACH (thread, &totals->threads)
        TRY(find_in_thread(
            &(struct loop){&states->stacks, *thread, .shortest = shortest, .stalls = stalls}));
    VEC_SORT(stalls, compare_stalls);
    stalls->count = MIN(stalls->count, count);
    VEC_EACH (stall, stalls)
        TRY(find_stack(&states->stacks, stall));
    return NULL;
}
