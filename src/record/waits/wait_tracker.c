#include "record/waits/wait_tracker.h"

#include "analysis/waits/wait_records.h"
#include "perfdata/format.h"

enum { RANDOM_STACKS_MAX = 1 << 16, SHORTEST_CLASS_NS = 4096, FIXED_WORDS_MAX = 10 };

/* Two 32-bit fields of a record, in the host's order. */
static uint64_t pair_word(int32_t first, int32_t second)
{
    uint64_t word = 0;
    memcpy(&word, (const int32_t[]){first, second}, sizeof word);
    return word;
}

/* Completes a record whose header's room is at `start`, and which ends before `end`. */
static void end_record(byte_vec *out, uint64_t *start, const uint64_t *end, uint32_t type,
                       uint16_t misc)
{
    struct perf_event_header header = {type, misc, (uint16_t)((end - start) * sizeof *start)};
    memcpy(start, &header, sizeof header);
    out->count += header.size;
}

static uint64_t *begin_record(byte_vec *out, size_t words)
{
    if (!VEC_RESERVE(out, out->count + words * sizeof(uint64_t)))
        return NULL;
    return (uint64_t *)(out->items + out->count);
}

static struct error *write_sample(const struct wait_tracker *tracker, const struct event *event,
                                  const struct step *at, const struct wait_stack *stack,
                                  uint64_t period, uint64_t weight)
{
    size_t count = MIN(stack->count, RECORD_SIZE_MAX / sizeof(uint64_t) - FIXED_WORDS_MAX);
    uint64_t *start = begin_record(tracker->out, FIXED_WORDS_MAX + count);
    TRY_ALLOC(start);
    uint64_t *word = start + 1;
    *word++ = event->ids[0];
    *word++ = stack->ip;
    *word++ = pair_word(at->pid, at->tid);
    *word++ = at->time;
    if (event->attr.sample_type & PERF_SAMPLE_ADDR)
        *word++ = stack->address;
    *word++ = pair_word(MAX(at->cpu, 0), 0);
    *word++ = period;
    *word++ = count;
    word = mempcpy(word, stack->chain, count * sizeof *word);
    *word++ = weight;
    end_record(tracker->out, start, word, PERF_RECORD_SAMPLE, stack->cpumode);
    return NULL;
}

static struct error *write_switch(const struct wait_tracker *tracker, const struct step *at,
                                  bool is_out)
{
    const uint64_t trailer[] = {pair_word(at->pid, at->tid), at->time, 0, tracker->waits->ids[0]};
    uint64_t *start = begin_record(tracker->out, 1 + COUNT_OF(trailer));
    TRY_ALLOC(start);
    end_record(tracker->out, start, mempcpy(start + 1, trailer, sizeof trailer), PERF_RECORD_SWITCH,
               is_out ? PERF_RECORD_MISC_SWITCH_OUT : 0);
    return NULL;
}

static void free_values(struct table *table)
{
    TABLE_EACH (slot, table)
        free(table_slot_pointer(slot));
    table_cleanup(table);
}

/*
 * In a storm only some switches have stacks. The others take the latest random one of the same
 * threads whose wait was within the same power of four, so that rare long waits are kept apart.
 */
static uint64_t stratum_of(const struct tracked_thread *thread, const struct tracked_thread *waker,
                           uint64_t length)
{
    uint64_t class = (uint64_t)__builtin_clzll(length | SHORTEST_CLASS_NS) / 2;
    return hash_pair(hash_pair(thread->serial, waker ? waker->serial : 0), class);
}

static struct error *keep_if_random(struct wait_tracker *tracker, uint64_t stratum,
                                    struct wait_stack **stack)
{
    if (!*stack || !(*stack)->is_random)
        return NULL;
    if (tracker->random_stacks.count >= RANDOM_STACKS_MAX)
        free_values(&tracker->random_stacks);
    void *earlier = table_get_pointer(&tracker->random_stacks, stratum);
    TRY_ALLOC(table_put_pointer(&tracker->random_stacks, stratum, *stack));
    *stack = NULL;
    free(earlier);
    return NULL;
}

static struct error *write_wakeup(struct wait_tracker *tracker, struct tracked_thread *thread)
{
    struct step *wakeup = &thread->wakeup;
    if (!wakeup->time || thread->wakeup_is_written)
        return NULL;
    thread->wakeup_is_written = true;
    AUTO(heap) struct wait_stack *own = TAKE(wakeup->stack);
    output_uleb(&tracker->payload, (uint32_t)thread->id.tid);
    output_uleb(&tracker->payload, (uint32_t)wakeup->tid);
    output_uleb(&tracker->payload, wakeup->value);
    TRY(extension_encode_output(EXTENSION_WAKEUP, wakeup->time, &tracker->payload, tracker->out));

    const struct tracked_thread *waker = wait_tracker_find(tracker, wakeup->tid);
    if (!waker || wakeup->value == WAKEUP_IN_INTERRUPT)
        return NULL;
    uint64_t length = wakeup->time - MIN(wakeup->time, thread->since);
    uint64_t stratum = stratum_of(thread, waker, length);
    const struct wait_stack *stack = own ?: table_get_pointer(&tracker->random_stacks, stratum);
    if (stack)
        TRY(write_sample(tracker, tracker->wakers, wakeup, stack, length,
                         (uint32_t)thread->id.tid));
    return keep_if_random(tracker, stratum, &own);
}

static struct error *write_wait(const struct wait_tracker *tracker,
                                const struct tracked_thread *thread, uint64_t time)
{
    static const struct wait_stack no_stack = {.cpumode = PERF_RECORD_MISC_USER};
    if (thread->state != TRACKED_BLOCKED || time <= thread->since)
        return NULL;
    uint64_t length = time - thread->since;
    const struct wait_stack *stack =
        thread->stack
            ?: table_get_pointer(&tracker->random_stacks, stratum_of(thread, NULL, length));
    uint64_t flags = stack ? stack->flags | (thread->stack ? 0 : WAIT_STACK_INFERRED) : 0;
    struct step end = {time, .pid = thread->id.pid, .tid = thread->id.tid, .cpu = thread->cpu};
    return write_sample(tracker, tracker->waits, &end, stack ?: &no_stack, length, flags);
}

static struct error *end_wait(struct wait_tracker *tracker, struct tracked_thread *thread,
                              uint64_t time)
{
    TRY(write_wakeup(tracker, thread));
    thread->wakeup.time = 0;
    TRY(write_wait(tracker, thread, time));
    if (thread->state == TRACKED_BLOCKED)
        TRY(keep_if_random(tracker, stratum_of(thread, NULL, time - thread->since),
                           &thread->stack));
    free(TAKE(thread->stack));
    return NULL;
}

static struct error *want_run_delay(struct wait_tracker *tracker, struct tracked_thread *thread)
{
    TRY_ALLOC(thread->lacks_run_delay ||
              VEC_PUSH(&tracker->lack_run_delay, (uint32_t)thread->id.tid));
    thread->lacks_run_delay = true;
    return NULL;
}

static struct error *resume(struct wait_tracker *tracker, struct tracked_thread *thread,
                            uint64_t time)
{
    if (thread->state != TRACKED_RUNNABLE && !thread->wakeup.time)
        TRY(want_run_delay(tracker, thread));
    TRY(end_wait(tracker, thread, time));
    thread->state = TRACKED_RUNNABLE;
    return NULL;
}

static struct error *block(struct wait_tracker *tracker, struct tracked_thread *thread,
                           const struct step *step)
{
    TRY(write_wakeup(tracker, thread));
    thread->wakeup.time = 0;
    thread->state = TRACKED_BLOCKED;
    thread->since = step->time;
    thread->cpu = step->cpu;
    if (!wait_stack_is_lacking(thread->stack) || thread->lacks_stack)
        return NULL;
    TRY_ALLOC(VEC_PUSH(&tracker->lack_stack, (uint32_t)thread->id.tid));
    thread->lacks_stack = true;
    return NULL;
}

/* Two events may sample the same moment. */
static void take_stack(struct wait_stack **held, struct step *step)
{
    if (step->stack && (!*held || !(*held)->is_random)) {
        free(*held);
        *held = TAKE(step->stack);
    }
}

/* Before version 2.43, glibc joins a thread by waiting on a futex that holds its tid. */
static void take_wait_stack(const struct wait_tracker *tracker, struct tracked_thread *thread,
                            struct step *step)
{
    const struct tracked_thread *named =
        wait_tracker_find(tracker, (int32_t)step->stack->futex_value);
    if (named && named != thread && named->id.pid == thread->id.pid)
        step->stack->flags |= WAIT_IS_JOIN;
    take_stack(&thread->stack, step);
}

static struct error *wake(struct wait_tracker *tracker, struct step *step)
{
    bool is_translated = tracker->by_outer_tid.count > 0;
    struct tracked_thread *thread = wait_tracker_find(
        tracker, is_translated ? (int32_t)table_get(&tracker->by_outer_tid, (uint32_t)step->woken)
                               : step->woken);
    if (!thread || thread->state != TRACKED_BLOCKED)
        return NULL;
    if (!thread->wakeup.time) {
        TRY_ALLOC(VEC_PUSH(&tracker->woken, (uint32_t)thread->id.tid));
        thread->wakeup = *step;
        thread->wakeup.stack = NULL;
        thread->wakeup_is_written = false;
    }
    if (!thread->wakeup_is_written && thread->wakeup.tid == step->tid)
        take_stack(&thread->wakeup.stack, step);
    return NULL;
}

/* The kernel's records tell nothing of a state that began before them, or where some were lost. */
static struct error *correct_state(struct wait_tracker *tracker, struct tracked_thread *thread,
                                   const struct step *step)
{
    bool is_blocked = step->value;
    if (thread->state == (is_blocked ? TRACKED_BLOCKED : TRACKED_RUNNABLE) || thread->wakeup.time)
        return NULL;
    TRY(want_run_delay(tracker, thread));
    TRY(write_switch(tracker, step, is_blocked));
    if (!is_blocked)
        return resume(tracker, thread, step->time);
    free(TAKE(thread->stack));
    return block(tracker, thread, step);
}

static void thread_free(struct tracked_thread *thread)
{
    free(thread->stack);
    free(thread->wakeup.stack);
    free(thread);
}

static struct error *add_thread(struct wait_tracker *tracker, const struct step *step,
                                struct tracked_thread **out)
{
    AUTO(heap) struct tracked_thread *thread = calloc(1, sizeof *thread);
    TRY_ALLOC(thread && table_put_pointer(&tracker->threads, (uint32_t)step->tid, thread));
    thread->id = (struct target_thread){step->pid, step->tid};
    thread->serial = ++tracker->serials;
    *out = TAKE(thread);
    return NULL;
}

static struct error *apply(struct wait_tracker *tracker, struct tracked_thread *thread,
                           struct step *step)
{
    switch (step->kind) {
    case STEP_EXEC:
        thread->serial = ++tracker->serials;
        return resume(tracker, thread, step->time);
    case STEP_BORN:
    case STEP_PREEMPTED:
        thread->state = TRACKED_RUNNABLE;
        return end_wait(tracker, thread, step->time);
    case STEP_RESUMED:
        return resume(tracker, thread, step->time);
    case STEP_BLOCKED:
        return block(tracker, thread, step);
    case STEP_EXITED:
        TRY(wait_tracker_flush(tracker)); /* It may be the waker of one that is held back. */
        table_remove(&tracker->threads, (uint32_t)thread->id.tid);
        table_remove(&tracker->by_outer_tid, (uint32_t)thread->outer_tid);
        thread_free(thread);
        return NULL;
    case STEP_LEAVING:
        take_wait_stack(tracker, thread, step);
        return NULL;
    case STEP_READ:
        if (thread->state != TRACKED_BLOCKED || thread->since != step->value)
            return NULL;
        if (thread->stack)
            return thread->stack->has_gap ? wait_stack_fill_gaps(&thread->stack, step->stack)
                                          : NULL;
        take_wait_stack(tracker, thread, step);
        return NULL;
    case STEP_FOUND:
        return thread->state == TRACKED_UNKNOWN ? correct_state(tracker, thread, step) : NULL;
    case STEP_CHECKED:
        return correct_state(tracker, thread, step);
    case STEP_RUN_DELAY:
        output_uleb(&tracker->payload, (uint32_t)step->tid);
        output_uleb(&tracker->payload, step->value);
        return extension_encode_output(EXTENSION_RUN_DELAY, step->time, &tracker->payload,
                                       tracker->out);
    default:
        return NULL;
    }
}

struct error *wait_tracker_take(struct wait_tracker *tracker, struct step *step)
{
    /* On whole CPUs a thread still switches after its EXIT record, so no switch adds a thread. */
    struct tracked_thread *thread = wait_tracker_find(tracker, step->tid);
    if (!thread && step->kind <= STEP_BORN && step->tid > 0)
        TRY(add_thread(tracker, step, &thread));
    if (thread && step->outer_tid && step->outer_tid != step->tid) {
        thread->outer_tid = step->outer_tid;
        TRY_ALLOC(
            table_put(&tracker->by_outer_tid, (uint32_t)step->outer_tid, (uint32_t)step->tid));
    }
    if (step->kind == STEP_WAKING)
        return wake(tracker, step);
    return thread ? apply(tracker, thread, step) : NULL;
}

struct error *wait_tracker_flush(struct wait_tracker *tracker)
{
    VEC_EACH (tid, &tracker->woken) {
        struct tracked_thread *thread = wait_tracker_find(tracker, (int32_t)*tid);
        if (thread)
            TRY(write_wakeup(tracker, thread));
    }
    tracker->woken.count = 0;
    return NULL;
}

struct error *wait_tracker_stop(struct wait_tracker *tracker, uint64_t time)
{
    TABLE_EACH (slot, &tracker->threads) {
        struct tracked_thread *thread = table_slot_pointer(slot);
        TRY(end_wait(tracker, thread, time));
        thread->state = TRACKED_UNKNOWN;
    }
    return NULL;
}

struct error *wait_tracker_cut(struct wait_tracker *tracker, uint64_t time)
{
    TABLE_EACH (slot, &tracker->threads) {
        struct tracked_thread *thread = table_slot_pointer(slot);
        TRY(write_wait(tracker, thread, time));
        thread->since = MAX(thread->since, time);
    }
    return NULL;
}

struct error *wait_tracker_restate(struct wait_tracker *tracker, uint64_t time)
{
    TABLE_EACH (slot, &tracker->threads) {
        struct tracked_thread *thread = table_slot_pointer(slot);
        struct step step = {time, .pid = thread->id.pid, .tid = thread->id.tid};
        if (thread->state == TRACKED_UNKNOWN)
            continue;
        TRY(write_switch(tracker, &step, thread->state == TRACKED_BLOCKED));
        TRY(want_run_delay(tracker, thread));
    }
    return NULL;
}

void wait_tracker_cleanup(struct wait_tracker *tracker)
{
    TABLE_EACH (slot, &tracker->threads)
        thread_free(table_slot_pointer(slot));
    table_cleanup(&tracker->threads);
    table_cleanup(&tracker->by_outer_tid);
    free_values(&tracker->random_stacks);
    vec_cleanup(&tracker->lack_stack);
    vec_cleanup(&tracker->lack_run_delay);
    vec_cleanup(&tracker->woken);
    output_cleanup(&tracker->payload);
}
