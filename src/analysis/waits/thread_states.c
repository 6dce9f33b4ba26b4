#include "analysis/waits/thread_states.h"

#include "analysis/waits/unseen_wakeups.h"

struct tracker {
    struct thread_states *states;
    const struct thread_states_options *options;
    struct table by_tid; /* It has the latest thread with each tid. */
    uint64_t first_time;
    bool has_begun, is_paused;
};

static void tracker_cleanup(struct tracker *tracker)
{
    table_cleanup(&tracker->by_tid);
}

static uint64_t key_of(int32_t tid, int32_t cpu)
{
    return tid ? (uint32_t)tid : pack_pair(1, (uint32_t)cpu);
}

static struct error *add_thread(struct tracker *tracker, const struct sched_event *event,
                                struct thread_life **out)
{
    struct thread_states *states = tracker->states;
    struct thread_life *thread = *out = ARENA_NEW(&states->arena, struct thread_life);
    TRY_ALLOC(thread && VEC_PUSH(&states->threads, thread));
    *thread = (struct thread_life){.index = (uint32_t)states->threads.count - 1,
                                   .pid = -1,
                                   .tid = event->task.tid,
                                   .parent = NO_THREAD};
    TRY_ALLOC(table_put_pointer(&tracker->by_tid, key_of(thread->tid, event->cpu), thread));
    return NULL;
}

/* Returns NULL for an idle task, which only lends its CPU to interrupts. */
static struct thread_life *find_other(const struct tracker *tracker,
                                      const struct sched_event *event)
{
    int32_t tid = event->other.tid;
    return tid > 0 ? table_get_pointer(&tracker->by_tid, key_of(tid, -1)) : NULL;
}

static struct error *close_interval(const struct tracker *tracker, struct thread_life *thread,
                                    uint64_t time)
{
    thread->current.end = MAX(time, thread->current.start);
    if (tracker->options->observe)
        return NULL;
    TRY_ALLOC(VEC_PUSH(&thread->intervals, thread->current));
    if (thread->current.state == STATE_BLOCKED)
        thread->last_wait = thread->intervals.count;
    return NULL;
}

static struct error *enter_state(const struct tracker *tracker, struct thread_life *thread,
                                 enum thread_state state, uint64_t time)
{
    if (thread->has_state) {
        TRY(close_interval(tracker, thread, time));
        time = thread->current.end;
    } else {
        thread->start = time;
        thread->has_state = true;
    }
    thread->current = (struct interval){.start = time, .state = state, .waker = NO_THREAD};
    return NULL;
}

static struct error *switch_in(const struct tracker *tracker, struct thread_life *thread,
                               uint64_t time)
{
    if (thread->has_state && thread->current.state == STATE_BLOCKED)
        TRY(enter_state(tracker, thread, STATE_RUNNABLE, time));
    /* It seemed to run when recording began, but /proc shows a runnable thread the same way. */
    else if (thread->current.state == STATE_RUNNING && !thread->intervals.count)
        thread->current.state = STATE_RUNNABLE;
    return enter_state(tracker, thread, STATE_RUNNING, time);
}

static struct error *switch_out(const struct tracker *tracker, struct thread_life *thread,
                                const struct sched_event *event)
{
    if (thread->has_state && thread->current.state != STATE_RUNNING)
        TRY(switch_in(tracker, thread, event->time));
    bool is_runnable = event->state == 'R';
    TRY(enter_state(tracker, thread, is_runnable ? STATE_RUNNABLE : STATE_BLOCKED, event->time));
    thread->current.site = thread->next_site;
    thread->next_site = NO_SITE;
    if (event->state == 'X' || event->state == 'Z') {
        thread->has_exited = true;
        thread->end = event->time;
    }
    return NULL;
}

static void set_waker(struct interval *wait, const struct thread_life *waker, bool in_interrupt)
{
    wait->wakeup = in_interrupt ? WOKEN_BY_INTERRUPT : waker ? WOKEN_BY_THREAD : WOKEN_FROM_OUTSIDE;
    wait->waker = wait->wakeup == WOKEN_BY_THREAD ? waker->index : NO_THREAD;
}

static struct error *wake(const struct tracker *tracker, struct thread_life *thread,
                          const struct sched_event *event)
{
    /* If it overtook the switch out, the run delay tells that the wait was no wait. */
    if (thread->has_state && thread->current.state != STATE_BLOCKED)
        return NULL;
    const struct thread_life *waker = find_other(tracker, event);
    /* A softirq may deliver the thread's own packet, or just interrupt it. Only its stack tells. */
    bool in_interrupt = event->value == WAKEUP_IN_SOFTIRQ
                            ? !waker || !waker->sends_in_softirq
                            : event->value != WAKEUP_IN_THREAD || !event->other.tid;
    set_waker(&thread->current, waker, in_interrupt);
    return enter_state(tracker, thread, STATE_RUNNABLE, event->time);
}

/* Returns the wait that goes on, or else the latest. It may be NULL. */
static struct interval *latest_wait(struct thread_life *thread)
{
    if (thread->current.state == STATE_BLOCKED)
        return &thread->current;
    return thread->last_wait ? &thread->intervals.items[thread->last_wait - 1] : NULL;
}

static struct error *add_waker_stack(const struct tracker *tracker, struct thread_life *thread,
                                     const struct sched_event *event)
{
    struct interval *wait = latest_wait(thread);
    struct thread_life *waker = find_other(tracker, event);
    if (!wait || !waker || wait->end != event->time)
        return NULL;
    struct stack_facts facts;
    TRY(wait_stacks_add(&tracker->states->stacks, event->hit, &facts));
    if (wait->wakeup == WOKEN_BY_INTERRUPT || facts.kernel.in_interrupt)
        waker->sends_in_softirq = !facts.kernel.in_interrupt;
    set_waker(wait, waker, facts.kernel.in_interrupt);
    wait->waker_stack = facts.kernel.in_interrupt ? NO_STACK : facts.names;
    return NULL;
}

/* The flight recorder drops the oldest records, and with them the start of a long wait. */
static struct error *add_first_wait(const struct tracker *tracker, struct thread_life *thread,
                                    const struct sample *sample)
{
    uint64_t start = MAX(sample->time - MIN(sample->time, sample->period), tracker->first_time);
    if (!thread->has_state)
        return enter_state(tracker, thread, STATE_BLOCKED, start);
    if (start >= thread->start || tracker->options->observe)
        return NULL;
    const struct interval first[] = {
        {start, thread->start, STATE_BLOCKED, .waker = NO_THREAD},
        {thread->start, thread->start, STATE_RUNNABLE, .waker = NO_THREAD}};
    size_t count = thread->intervals.count;
    TRY_ALLOC(VEC_RESIZE(&thread->intervals, count + COUNT_OF(first)));
    memmove(thread->intervals.items + COUNT_OF(first), thread->intervals.items,
            count * sizeof *first);
    memcpy(thread->intervals.items, first, sizeof first);
    thread->start = start;
    thread->last_wait = 1;
    return NULL;
}

static struct error *add_wait_stack(const struct tracker *tracker, struct thread_life *thread,
                                    const struct hit *hit)
{
    if (!latest_wait(thread))
        TRY(add_first_wait(tracker, thread, &hit->sample));
    struct interval *wait = latest_wait(thread);
    if (!wait)
        return NULL;
    wait->stack_is_inferred = hit->sample.weight & WAIT_STACK_INFERRED;
    return wait_stacks_add_site(&tracker->states->stacks, hit, hit->sample.weight, &wait->site);
}

static struct error *add_sample(const struct tracker *tracker, struct thread_life *thread,
                                const struct sched_event *event)
{
    if (!thread->has_state)
        TRY(enter_state(tracker, thread, STATE_RUNNING, event->time));
    if (!tracker->options->with_stacks || tracker->options->observe || thread_is_idle_task(thread))
        return NULL;
    struct stack_facts facts;
    TRY(wait_stacks_add(&tracker->states->stacks, event->hit, &facts));
    TRY_ALLOC(
        VEC_PUSH(&thread->samples, (struct stack_sample){event->time, facts.names,
                                                         stack_facts_cause(&facts) == CAUSE_POLL}));
    return NULL;
}

static struct error *add_arguments(struct thread_states *states, struct thread_life *thread,
                                   struct bytes text)
{
    char *joined = arena_text(&states->arena, (const char *)text.data, text.size);
    TRY_ALLOC(joined);
    for (size_t i = 0; i + 1 < text.size; i++)
        joined[i] = joined[i] ?: ' ';
    thread->arguments = joined;
    return NULL;
}

static struct error *be_born(const struct tracker *tracker, struct thread_life *thread,
                             const struct sched_event *event)
{
    const struct thread_life *parent = find_other(tracker, event);
    thread->parent = parent && parent->index < thread->index ? parent->index : NO_THREAD;
    TRY_ALLOC(VEC_PUSH(&thread->run_delays, (struct run_delay){event->time, 0}));
    return enter_state(tracker, thread, STATE_RUNNABLE, event->time);
}

/* A thread that calls exec takes over the tid of its process's first thread, which has exited. */
static struct error *take_exec(const struct tracker *tracker, struct thread_life *thread,
                               uint64_t time)
{
    thread->arguments = NULL;
    if (thread->has_exited) {
        VEC_EACH (other, &tracker->states->threads) {
            if ((*other)->pid == thread->pid && !(*other)->has_exited) {
                (*other)->has_exited = true;
                (*other)->end = time;
            }
        }
        thread->has_exited = false;
        thread->end = 0;
    }
    return thread->has_state ? NULL : enter_state(tracker, thread, STATE_RUNNING, time);
}

static struct error *apply(const struct tracker *tracker, struct thread_life *thread,
                           const struct sched_event *event)
{
    switch (event->kind) {
    case SCHED_SWITCH_OUT:
        return switch_out(tracker, thread, event);
    case SCHED_SWITCH_IN:
        return switch_in(tracker, thread, event->time);
    case SCHED_WAKEUP:
        return wake(tracker, thread, event);
    case SCHED_FORK:
        return be_born(tracker, thread, event);
    case SCHED_EXEC:
        return take_exec(tracker, thread, event->time);
    case SCHED_EXIT:
        thread->has_exited = true;
        thread->end = event->time;
        return NULL;
    case SCHED_RUN_DELAY:
        TRY_ALLOC(VEC_PUSH(&thread->run_delays, (struct run_delay){event->time, event->value}));
        return NULL;
    case SCHED_ARGUMENTS:
        return add_arguments(tracker->states, thread, event->text);
    case SCHED_LEAVING:
        return wait_stacks_add_site(&tracker->states->stacks, event->hit, 0, &thread->next_site);
    case SCHED_WAITED:
        return add_wait_stack(tracker, thread, event->hit);
    case SCHED_WAKER_STACK:
        return add_waker_stack(tracker, thread, event);
    case SCHED_SAMPLE:
        return add_sample(tracker, thread, event);
    default:
        return NULL;
    }
}

/* Births and execs are recorded even while sampling waits to start, and tell no state then. */
static void begin_sampling(struct tracker *tracker)
{
    for (size_t i = 0; !tracker->has_begun && i < tracker->states->threads.count; i++) {
        struct thread_life *thread = tracker->states->threads.items[i];
        thread->has_state = false;
        thread->run_delays.count = thread->intervals.count = thread->last_wait = 0;
    }
    tracker->has_begun = true;
    tracker->is_paused = false;
}

/* Nothing is known of the time in which sampling is off, so a pause ends every life. */
static void end_sampling(struct tracker *tracker)
{
    VEC_EACH (thread, &tracker->states->threads)
        (*thread)->end = (*thread)->end ?: tracker->states->end;
    table_cleanup(&tracker->by_tid);
    tracker->is_paused = true;
}

static struct error *take_event(void *context, const struct sched_event *event)
{
    struct tracker *tracker = context;
    if (event->kind == SCHED_BEGINNING)
        begin_sampling(tracker);
    tracker->has_begun |= event->kind == SCHED_SWITCH_IN || event->kind == SCHED_TICK;
    tracker->first_time = tracker->first_time ?: event->time;
    tracker->states->end = MAX(tracker->states->end, event->time);
    if (event->kind == SCHED_ENDING)
        end_sampling(tracker);
    /* A thread that has been reaped takes its last steps with no tid. */
    if (tracker->is_paused || event->kind == SCHED_BEGINNING || event->kind == SCHED_TICK ||
        event->task.tid < 0)
        return NULL;
    struct thread_life *thread =
        table_get_pointer(&tracker->by_tid, key_of(event->task.tid, event->cpu));
    if (!thread || (event->kind == SCHED_FORK && thread->has_state))
        TRY(add_thread(tracker, event, &thread));
    struct bytes comm = event->task.comm;
    if (!thread->comm && comm.size)
        TRY_ALLOC(thread->comm =
                      arena_text(&tracker->states->arena, (const char *)comm.data, comm.size));
    if (event->task.pid >= 0)
        thread->pid = event->task.pid;
    if (tracker->options->observe)
        TRY(tracker->options->observe(tracker->options->context, event, thread));
    return apply(tracker, thread, event);
}

static struct error *end_life(const struct tracker *tracker, struct machine *machine,
                              struct thread_life *thread)
{
    struct thread_states *states = tracker->states;
    thread->end = thread->end ? MAX(thread->end, thread->current.start) : states->end;
    thread->current.wakeup = WOKEN_NEVER;
    if (!thread->has_state)
        thread->start = thread->end;
    else if (thread->end > thread->current.start)
        TRY(close_interval(tracker, thread, thread->end));
    if (thread->has_state)
        states->start = MIN(states->start, thread->start);
    struct task task;
    TRY(machine_task(machine, thread->pid, thread->tid, thread->end, &task));
    if (!thread->comm || *task.comm != ':')
        thread->comm = task.comm;
    return apply_run_delays(thread);
}

static void add_up(struct thread_life *thread)
{
    memset(thread->times, 0, sizeof thread->times);
    VEC_EACH (interval, &thread->intervals)
        thread->times[interval->state] += interval_length(interval);
}

struct error *thread_states_read(struct session *session,
                                 const struct thread_states_options *options,
                                 struct thread_states *states)
{
    const struct recording *recording = session_recording(session);
    struct sched_sources sources = states->sources = sched_sources_of(recording_header(recording));
    if (!sources.switch_records && !sources.switch_tracepoints && !sources.off_cpu_samples)
        return error_new(ERROR_NOT_FOUND,
                         "%s has no context switches.\nRecord with --off-cpu, --latency or "
                         "`locus sched record`",
                         recording_name(recording));
    TRY(wait_stacks_init(&states->stacks));
    AUTO(tracker) struct tracker tracker = {states, options};
    TRY(sched_events_visit(session, options->with_stacks, take_event, &tracker));
    states->start = states->end;
    uint64_t last_end = 0;
    VEC_EACH (thread, &states->threads) {
        TRY(end_life(&tracker, session_machine(session), *thread));
        last_end = MAX(last_end, (*thread)->has_state ? (*thread)->end : 0);
    }
    states->end = MAX(last_end, states->start);
    TRY(infer_wakeups_by_exit(states));
    VEC_EACH (thread, &states->threads)
        add_up(*thread);
    return NULL;
}

static uint64_t clamp(uint64_t time, struct span span)
{
    return MIN(MAX(time, span.from), span.until);
}

void thread_states_clip(struct thread_states *states, struct span span)
{
    states->start = clamp(states->start, span);
    states->end = clamp(states->end, span);
    VEC_EACH (each, &states->threads) {
        struct thread_life *thread = *each;
        size_t kept = 0;
        VEC_EACH (interval, &thread->intervals) {
            if (interval->end <= span.from || interval->start >= span.until)
                continue;
            struct interval cut = *interval;
            cut.start = clamp(cut.start, span);
            if (cut.end > span.until)
                cut = (struct interval){
                    cut.start, span.until, cut.state, WOKEN_NEVER, cut.stack_is_inferred,
                    cut.site,  NO_THREAD};
            thread->intervals.items[kept++] = cut;
        }
        thread->intervals.count = kept;
        thread->has_exited &= thread->end <= span.until;
        thread->start = clamp(thread->start, span);
        thread->end = clamp(thread->end, span);
        add_up(thread);
    }
}

void thread_states_cleanup(struct thread_states *states)
{
    VEC_EACH (thread, &states->threads) {
        vec_cleanup(&(*thread)->intervals);
        vec_cleanup(&(*thread)->samples);
        vec_cleanup(&(*thread)->run_delays);
    }
    vec_cleanup(&states->threads);
    wait_stacks_cleanup(&states->stacks);
    arena_cleanup(&states->arena);
}
