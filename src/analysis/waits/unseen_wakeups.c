#include "analysis/waits/unseen_wakeups.h"

#include "base/clock.h"
#include "base/sort.h"

/* A poll or a read has many other ways to end, so the exit must come this close to its end. */
#define EXIT_TAKES_AT_MOST (20 * NS_PER_MS)
enum { EXITS_CONSIDERED = 64 };

typedef VEC(struct keyed) keyed_vec;

static bool is_unseen_wait(const struct interval *interval)
{
    return interval->state == STATE_BLOCKED && interval->wakeup == WOKEN_UNSEEN;
}

/* `waits` holds lengths and indices. Each gets an equal share, but no more than its length. */
static struct error *share_delay(struct thread_life *thread, keyed_vec *waits, uint64_t delay)
{
    TRY_ALLOC(sort_keyed(waits->items, waits->count));
    for (size_t i = 0; i < waits->count; i++) {
        struct interval *wait = &thread->intervals.items[waits->items[i].value];
        uint64_t share = MIN(waits->items[i].key, delay / (waits->count - i));
        wait[1].start = wait->end -= share;
        delay -= share;
    }
    waits->count = 0;
    return NULL;
}

struct error *apply_run_delays(struct thread_life *thread)
{
    AUTO(vec) keyed_vec waits = {0};
    const struct run_delay *readings = thread->run_delays.items;
    size_t next = 0, reading_count = thread->run_delays.count;
    uint64_t seen = 0, shared = 0, sharers = 0;
    for (size_t i = 0; i < thread->intervals.count; i++) {
        const struct interval *interval = &thread->intervals.items[i];
        bool is_last = i + 1 == thread->intervals.count;
        /* The kernel adds to its count when the thread gets a CPU. */
        for (; next < reading_count && (is_last || readings[next].time < interval->end); next++) {
            uint64_t expected = next ? readings[next - 1].total + seen : UINT64_MAX;
            uint64_t missing = readings[next].total - MIN(readings[next].total, expected);
            shared += waits.count ? missing : 0;
            sharers += next ? waits.count : 0;
            TRY(share_delay(thread, &waits, missing));
            seen = 0;
        }
        if (interval->state == STATE_RUNNABLE)
            seen += interval_length(interval);
        else if (is_unseen_wait(interval) && !is_last)
            TRY_ALLOC(VEC_PUSH(&waits, (struct keyed){interval_length(interval), i}));
    }
    /* A thread that has exited cannot be asked, so its last waits are taken to be like the rest. */
    return share_delay(thread, &waits, sharers ? shared / sharers * waits.count : 0);
}

static bool explains(const struct thread_states *states, const struct thread_life *exited,
                     const struct thread_life *thread, const struct interval *wait)
{
    const struct thread_life *parent =
        exited->parent == NO_THREAD ? NULL : states->threads.items[exited->parent];
    bool is_child = parent && exited->tid == exited->pid && parent->pid == thread->pid;
    bool is_close = exited->end + EXIT_TAKES_AT_MOST >= wait->end;
    switch (states->stacks.sites.items[wait->site].cause) {
    case CAUSE_CHILD:
        return is_child || exited->pid == thread->pid;
    case CAUSE_PIPE:
        return is_close && exited->pid != thread->pid;
    case CAUSE_POLL:
    case CAUSE_OTHER:
        return is_close && is_child;
    default:
        return false;
    }
}

static void find_exit(const struct thread_states *states, const keyed_vec *exits,
                      const struct thread_life *thread, struct interval *wait)
{
    /* The end of the wait is an estimate, so any exit counts until the thread runs again. */
    struct interval *runnable = wait < &VEC_LAST(&thread->intervals) ? wait + 1 : NULL;
    size_t end = count_at_or_below(exits->items, exits->count, sizeof *exits->items,
                                   runnable ? runnable->end : wait->end);
    for (size_t i = end; i-- > end - MIN(end, EXITS_CONSIDERED);) {
        const struct thread_life *exited = states->threads.items[exits->items[i].value];
        if (exited->end < wait->start)
            return;
        if (exited != thread && explains(states, exited, thread, wait)) {
            wait->wakeup = WOKEN_BY_EXIT;
            wait->waker = exited->index;
            if (runnable)
                runnable->start = wait->end = MAX(wait->end, exited->end);
            return;
        }
    }
}

struct error *infer_wakeups_by_exit(struct thread_states *states)
{
    AUTO(vec) keyed_vec exits = {0};
    VEC_EACH (thread, &states->threads)
        if ((*thread)->has_exited)
            TRY_ALLOC(VEC_PUSH(&exits, (struct keyed){(*thread)->end, (*thread)->index}));
    TRY_ALLOC(sort_keyed(exits.items, exits.count));
    if (!exits.items)
        return NULL;
    VEC_EACH (thread, &states->threads)
        VEC_EACH (interval, &(*thread)->intervals)
            if (is_unseen_wait(interval))
                find_exit(states, &exits, *thread, interval);
    return NULL;
}
