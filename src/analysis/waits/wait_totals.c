#include "analysis/waits/wait_totals.h"

enum { CONVOY_MAX = 32, WAKER_KEY_WORDS = 3 };

struct adder {
    const struct thread_states *states;
    struct wait_totals *totals; /* Its sites are by id until they are sorted. */
    struct tuples waker_keys;
    u32_vec waker_places;
};

static void adder_cleanup(struct adder *adder)
{
    tuples_cleanup(&adder->waker_keys);
    vec_cleanup(&adder->waker_places);
}

static struct error *charge_waker(struct adder *adder, uint32_t site, const struct interval *ended,
                                  uint64_t time, bool is_direct)
{
    const struct thread_life *thread = interval_waker(adder->states, ended);
    struct waker_totals waker = {ended->wakeup, thread ? thread->comm : NULL,
                                 &adder->states->stacks.named.items[ended->waker_stack]};
    uint64_t key[WAKER_KEY_WORDS] = {pack_pair(site, ended->waker_stack), waker.kind,
                                     (uintptr_t)waker.comm};
    struct site_totals *totals = &adder->totals->sites.items[site];
    uint32_t id = 0;
    TRY_ALLOC(tuples_intern(&adder->waker_keys, key, &id));
    if (id == adder->waker_places.count)
        TRY_ALLOC(VEC_PUSH(&adder->waker_places, (uint32_t)totals->wakers.count) &&
                  VEC_PUSH(&totals->wakers, waker));
    struct waker_totals *known = &totals->wakers.items[adder->waker_places.items[id]];
    known->count += is_direct;
    known->time += time;
    return NULL;
}

/* Returns the wait for the same lock that the waker came out of after `since`, or NULL. */
static const struct interval *wait_of_waker(const struct thread_states *states,
                                            const struct interval *wait, uint64_t since)
{
    const struct wait_site *sites = states->stacks.sites.items, *site = &sites[wait->site];
    const struct thread_life *waker = interval_waker(states, wait);
    const struct interval *last =
        waker && site->cause == CAUSE_LOCK ? thread_interval_before(waker, wait->end) : NULL;
    for (size_t left = last ? MIN((size_t)(last - waker->intervals.items), CONVOY_MAX) : 0;
         left && last->state != STATE_BLOCKED; left--)
        last--;
    if (!last || last->state != STATE_BLOCKED || last->end <= since || last->end > wait->end)
        return NULL;
    bool is_same =
        last->site == wait->site || (*site->object && sites[last->site].object == site->object);
    return is_same ? last : NULL;
}

/* Waiters hand a lock on from one to the next, so the waker is charged only for its own turn. */
static struct error *charge_wakers(struct adder *adder, const struct interval *wait)
{
    const struct interval *ended = wait;
    for (unsigned turns = 0; ended; turns++) {
        const struct interval *before =
            turns < CONVOY_MAX ? wait_of_waker(adder->states, ended, wait->start) : NULL;
        TRY(charge_waker(adder, wait->site, ended,
                         ended->end - (before ? before->end : wait->start), !turns));
        ended = before;
    }
    return NULL;
}

static struct error *add_wait(struct adder *adder, const struct thread_life *thread,
                              const struct interval *wait)
{
    struct site_totals *totals = &adder->totals->sites.items[wait->site];
    if (!totals->thread_count || totals->last_thread != thread->index) {
        totals->comm = totals->comm ?: thread->comm;
        totals->has_other_comms |= strcmp(totals->comm, thread->comm) != 0;
        totals->last_thread = thread->index;
        totals->thread_count++;
    }
    totals->lengths.has_histogram = true;
    TRY_ALLOC(measure_add(&totals->lengths, interval_length(wait), 1));
    totals->inferred_time += wait->stack_is_inferred ? interval_length(wait) : 0;
    return wait->wakeup == WOKEN_UNSEEN || wait->wakeup == WOKEN_NEVER ? NULL
                                                                       : charge_wakers(adder, wait);
}

static int compare_threads(const void *first, const void *second)
{
    const struct thread_life *const *one = first, *const *other = second, *a = *one, *b = *other;
    return COMPARE(b->end - b->start, a->end - a->start)
               ?: COMPARE(b->times[STATE_RUNNING], a->times[STATE_RUNNING])
                      ?: COMPARE(a->tid, b->tid) ?: COMPARE(a->start, b->start);
}

static int compare_wakers(const void *first, const void *second)
{
    const struct waker_totals *a = first, *b = second;
    return COMPARE(b->time, a->time)
               ?: COMPARE(a->kind, b->kind)
                      ?: strcmp(a->comm ?: "", b->comm ?: "")
                             ?: named_stack_compare(a->stack, b->stack);
}

static int compare_sites(const void *first, const void *second)
{
    const struct site_totals *a = first, *b = second;
    return COMPARE(b->lengths.sum, a->lengths.sum)
               ?: COMPARE(b->lengths.count, a->lengths.count)
                      ?: COMPARE(a->site->cause, b->site->cause)
                             ?: strcmp(a->site->object, b->site->object)
                                    ?: named_stack_compare(a->stack, b->stack);
}

struct error *wait_totals_add_up(const struct thread_states *states, thread_predicate *takes,
                                 const void *context, struct wait_totals *totals)
{
    AUTO(adder) struct adder adder = {states, totals, {WAKER_KEY_WORDS}};
    VEC_EACH (site, &states->stacks.sites)
        TRY_ALLOC(VEC_PUSH(&totals->sites,
                           (struct site_totals){site, &states->stacks.named.items[site->stack]}));
    VEC_EACH (each, &states->threads) {
        const struct thread_life *thread = *each;
        if (thread_is_idle_task(thread) || thread->start == thread->end || !takes(context, thread))
            continue;
        TRY_ALLOC(VEC_PUSH(&totals->threads, thread));
        VEC_EACH (interval, &thread->intervals)
            if (interval->state == STATE_BLOCKED)
                TRY(add_wait(&adder, thread, interval));
    }
    VEC_SORT(&totals->threads, compare_threads);
    VEC_SORT(&totals->sites, compare_sites);
    while (totals->sites.count && !VEC_LAST(&totals->sites).lengths.count)
        totals->sites.count--;
    VEC_EACH (site, &totals->sites)
        VEC_SORT(&site->wakers, compare_wakers);
    return NULL;
}

void wait_totals_cleanup(struct wait_totals *totals)
{
    VEC_EACH (site, &totals->sites) {
        measure_cleanup(&site->lengths);
        vec_cleanup(&site->wakers);
    }
    vec_cleanup(&totals->sites);
    vec_cleanup(&totals->threads);
}
