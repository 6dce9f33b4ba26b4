#include "analysis/memory/contention.h"

#include "base/clock.h"
#include "base/sort.h"

enum {
    TURN_MS_MAX = 16,      /* longer than a scheduler's slice */
    ABSENCE_MS_MAX = 1000, /* by the clock, for threads that mostly sleep */
    MEETINGS_MIN = 3,      /* setting up a line and reading its result makes at most two */
    RECENT_USES = 64,
    MEETINGS_PER_USE = 8,
    TRUE_SHARE_MIN = 10, /* in percent of the meetings: a rare look at a counter changes nothing */
    TICK_BITS = 40,
    HALF_BITS = 32,
};

static uint64_t tick_of(int32_t tid, uint64_t time)
{
    return (uint64_t)tid << TICK_BITS | (time / NS_PER_MS & ((UINT64_C(1) << TICK_BITS) - 1));
}

bool running_times_add(struct running_times *times, int32_t tid, uint64_t time)
{
    uint64_t tick = tick_of(tid, time);
    return (times->ticks.count && VEC_LAST(&times->ticks) == tick) || VEC_PUSH(&times->ticks, tick);
}

bool running_times_settle(struct running_times *times)
{
    AUTO(vec) VEC(struct keyed) sorted = {0};
    VEC_EACH (tick, &times->ticks)
        if (!VEC_PUSH(&sorted, (struct keyed){*tick, 0}))
            return false;
    if (!sort_keyed(sorted.items, sorted.count))
        return false;
    times->ticks.count = 0;
    VEC_EACH (tick, &sorted)
        if (!times->ticks.count || VEC_LAST(&times->ticks) != tick->key)
            times->ticks.items[times->ticks.count++] = tick->key;
    return true;
}

static size_t ticks_until(const struct running_times *times, int32_t tid, uint64_t time)
{
    return count_at_or_below(times->ticks.items, times->ticks.count, sizeof(uint64_t),
                             tick_of(tid, time));
}

static bool is_brief_turn(const struct running_times *times, int32_t tid, uint64_t from,
                          uint64_t to)
{
    if (to - from <= TURN_MS_MAX * NS_PER_MS)
        return true;
    return to - from <= ABSENCE_MS_MAX * NS_PER_MS &&
           ticks_until(times, tid, to) - ticks_until(times, tid, from) <= TURN_MS_MAX;
}

struct pair {
    uint64_t tids, meetings, overlaps;
    uint64_t on_two_cpus;
};

struct judge {
    const struct running_times *times;
    bool is_measured; /* the line has a transfer */
    bool has_writes;
    const struct line_use *recent[RECENT_USES]; /* the last of each kind, newest first */
    size_t recent_count;
    struct table pair_numbers; /* from two tids to an index in `pairs`, plus 1 */
    VEC(struct pair) pairs;
};

static void judge_cleanup(struct judge *judge)
{
    table_cleanup(&judge->pair_numbers);
    vec_cleanup(&judge->pairs);
}

static bool is_alike(const struct line_use *first, const struct line_use *second)
{
    return first->tid == second->tid && first->offset == second->offset &&
           first->size == second->size && first->writes == second->writes;
}

/* Where no store was sampled, as in a recording of loads, a transfer stands for one. */
static bool conflict(const struct judge *judge, const struct line_use *first,
                     const struct line_use *second)
{
    return first->tid != second->tid && (first->writes || second->writes || !judge->has_writes);
}

static bool count_meeting(struct judge *judge, const struct line_use *first,
                          const struct line_use *second)
{
    uint32_t one = (uint32_t)first->tid, other = (uint32_t)second->tid;
    uint64_t tids = (uint64_t)MIN(one, other) << HALF_BITS | MAX(one, other);
    uint64_t number = table_get(&judge->pair_numbers, tids);
    if (!number) {
        number = judge->pairs.count + 1;
        if (!VEC_PUSH(&judge->pairs, (struct pair){tids}) ||
            !table_put(&judge->pair_numbers, tids, number))
            return false;
    }
    struct pair *pair = &judge->pairs.items[number - 1];
    pair->meetings++;
    pair->on_two_cpus += first->cpu != second->cpu || first->cpu < 0;
    pair->overlaps += first->offset < second->offset + second->size &&
                      second->offset < first->offset + first->size;
    return true;
}

static bool add_use(struct judge *judge, const struct line_use *use)
{
    size_t since = 0;
    while (since < judge->recent_count && !is_alike(judge->recent[since], use))
        since++;
    bool returns = since < judge->recent_count;
    unsigned meetings = 0;
    for (size_t i = 0; i < since && meetings < MEETINGS_PER_USE; i++) {
        const struct line_use *other = judge->recent[i];
        if (!conflict(judge, use, other))
            continue;
        if (!judge->is_measured &&
            !(returns &&
              is_brief_turn(judge->times, other->tid, judge->recent[since]->time, use->time)))
            continue;
        if (!count_meeting(judge, use, other))
            return false;
        meetings++;
    }
    if (!returns && judge->recent_count < RECENT_USES)
        judge->recent_count++;
    memmove(judge->recent + 1, judge->recent, MIN(since, RECENT_USES - 1) * sizeof use);
    judge->recent[0] = use;
    return true;
}

/*
 * Threads that use one lock and its data meet on different bytes too, so any steady overlap counts.
 */
static bool shares_truly(const struct pair *pair)
{
    return pair->overlaps >= MEETINGS_MIN || 2 * pair->overlaps >= pair->meetings;
}

static struct error *give_verdict(const struct judge *judge, struct contention *out)
{
    uint64_t all = 0, truly = 0;
    for (size_t i = 0; i < judge->pairs.count; i++) {
        const struct pair *pair = &judge->pairs.items[i];
        if (pair->meetings < MEETINGS_MIN && !judge->is_measured)
            continue;
        all += pair->meetings;
        out->is_concurrent |= pair->on_two_cpus || judge->is_measured;
        truly += shares_truly(pair) ? pair->meetings : 0;
        TRY_ALLOC(table_put(&out->threads, pair->tids >> HALF_BITS, true) &&
                  table_put(&out->threads, (uint32_t)pair->tids, true));
    }
    if (all)
        out->verdict =
            100 * truly >= TRUE_SHARE_MIN * all ? VERDICT_TRUE_SHARING : VERDICT_FALSE_SHARING;
    out->has_false_part = all && 100 * (all - truly) >= TRUE_SHARE_MIN * all;
    return NULL;
}

struct error *contention_judge(const struct line_use *uses, size_t count,
                               const struct running_times *times, struct contention *out)
{
    AUTO(judge) struct judge judge = {.times = times};
    *out = (struct contention){0};
    for (size_t i = 0; i < count; i++) {
        judge.is_measured |= uses[i].is_transfer;
        judge.has_writes |= uses[i].writes;
    }
    if (!judge.is_measured && !judge.has_writes)
        return NULL;
    for (size_t i = 0; i < count; i++)
        TRY_ALLOC(add_use(&judge, &uses[i]));
    return give_verdict(&judge, out);
}
