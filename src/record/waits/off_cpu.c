/*
 * The stage of --off-cpu. The kernel samples a thread's stack as it blocks, and the stage holds
 * that until the thread is back. What the kernel's records cannot tell, it asks of /proc.
 */
#include "analysis/waits/wait_records.h"
#include "base/clock.h"
#include "base/cursor.h"
#include "base/sort.h"
#include "events/counters.h"
#include "events/system_files.h"
#include "record/waits/wait_events.h"
#include "record/waits/wait_tracker.h"

/* A wait with no stack is read from /proc once it has lasted this long. */
#define LONG_WAIT (4 * NS_PER_MS)
#define RUN_DELAY_INTERVAL (10 * NS_PER_MS)
/* Asking /proc may take this long for each batch, so that the stage never falls far behind. */
#define PROC_TIME_PER_BATCH (4 * NS_PER_MS)
/* After a loss of records, every thread's state is read again, at most this often. */
#define RESYNC_INTERVAL (100 * NS_PER_MS)

struct off_cpu {
    struct stage_context *context;
    struct recording *decoder; /* It knows the kernel's events, which the header no longer has. */
    byte_vec events;           /* This is each one's enum wait_event. */
    u64_vec ids[WAIT_EVENT_ALL_SWITCHES];
    struct waking_format format;
    step_vec steps[WORKERS_MAX]; /* The first also has those that wait for their turn. */
    struct wait_tracker tracker;
    uint64_t last_resync;
    uint64_t cut_time; /* The last batch ended a file at this time, or else it is 0. */
    bool is_sampling, must_resync;
};

static uint64_t now(const struct off_cpu *stage)
{
    return clock_ns(stage->tracker.waits->attr.clockid);
}

/* The recording's two events take over the ids of the hidden ones, whose other records remain. */
static struct error *describe_events(struct off_cpu *stage, struct recording_header *header)
{
    struct event *shown[WAIT_EVENT_ALL_SWITCHES] = {0};
    size_t count = 0;
    VEC_EACH (each, &header->events) {
        struct event *event = *each;
        enum wait_event role = stage->events.items[event->index];
        if (role < COUNT_OF(shown) || role == WAIT_EVENT_NONE)
            count = event->index + 1;
        if (role < COUNT_OF(shown))
            shown[role] = event;
        if (role != WAIT_EVENT_NONE)
            TRY_ALLOC(VEC_APPEND(&stage->ids[event->attr.type == PERF_TYPE_TRACEPOINT], event->ids,
                                 event->id_count));
    }
    header->events.count = count;
    for (size_t role = 0; role < COUNT_OF(shown) && shown[role]; role++) {
        struct perf_event_attr *attr = &shown[role]->attr;
        shown[role]->ids = stage->ids[role].items;
        shown[role]->id_count = stage->ids[role].count;
        /* This is the type under which perf stores its own off-CPU samples. */
        attr->type = PERF_TYPE_SOFTWARE;
        attr->config = PERF_COUNT_SW_BPF_OUTPUT;
        attr->sample_period = 1;
        attr->sample_type = WAIT_SAMPLE_FIELDS & ~(uint64_t)(role ? PERF_SAMPLE_ADDR : 0);
        attr->sample_regs_user = attr->exclude_callchain_user = 0;
        attr->sample_stack_user = shown[0]->attr.sample_stack_user;
    }
    stage->tracker.waits = shown[WAIT_EVENT_SOME_SWITCHES];
    stage->tracker.wakers = shown[WAIT_EVENT_WAKEUPS];
    return NULL;
}

static struct error *open_off_cpu(struct stage_context *context, void **out)
{
    if (!context->options->sampling.off_cpu)
        return NULL;
    struct off_cpu *stage = *out = calloc(1, sizeof *stage);
    TRY_ALLOC(stage);
    stage->context = context;
    VEC_EACH (spec, &context->options->events->specs)
        TRY_ALLOC(VEC_PUSH(&stage->events, wait_event_of(spec)));
    TRY(recording_of_events(context->header, &stage->decoder));
    TRY(describe_events(stage, context->header));
    return stage->tracker.wakers ? waking_format_read(&stage->format) : NULL;
}

static struct cursor payload_from(const struct sample *sample, uint64_t offset)
{
    struct cursor in = cursor_over(sample->raw.data, sample->raw.size);
    cursor_take(&in, offset);
    return in;
}

static void read_payload(const struct off_cpu *stage, const struct sample *sample,
                         struct step *step)
{
    struct cursor flags = payload_from(sample, stage->format.flags),
                  current = payload_from(sample, stage->format.current_tid),
                  woken = payload_from(sample, stage->format.woken_tid);
    step->value = wakeup_context_of(cursor_u8(&flags));
    step->outer_tid = (int32_t)cursor_u32(&current);
    step->woken = (int32_t)cursor_u32(&woken);
}

static struct error *visit_sample(void *context, struct hit *hit, UNUSED byte_vec *out)
{
    struct off_cpu *stage = context;
    const struct sample *sample = &hit->sample;
    enum wait_event event = stage->events.items[sample->event->index];
    if (event == WAIT_EVENT_NONE)
        return NULL;
    step_vec *steps = &stage->steps[hit->worker];
    TRY_ALLOC(VEC_PUSH(steps, (struct step){sample->time, 0, STEP_LEAVING, sample->pid, sample->tid,
                                            sample->cpu}));
    struct step *step = &VEC_LAST(steps);
    if (sample->raw.size) {
        step->kind = event == WAIT_EVENT_OUTER_TIDS ? STEP_SEEN : STEP_WAKING;
        read_payload(stage, sample, step);
    }
    /* Some kernels also sample the wakers that are outside the target, whose stacks stay theirs. */
    bool is_ours = sample->tid > 0 && (step->kind == STEP_LEAVING || hit->task.moment.process);
    if (!is_ours || !sample->callchain || step->value == WAKEUP_IN_INTERRUPT) {
        steps->count -= step->kind == STEP_LEAVING;
        return NULL;
    }
    TRY(wait_stack_of_hit(stage->context, hit, &step->stack));
    step->stack->is_random = event == WAIT_EVENT_SOME_SWITCHES || event == WAIT_EVENT_SOME_WAKERS;
    return NULL;
}

static bool step_of_record(const struct side_record *side, struct step *step)
{
    const struct record_origin *origin = &side->origin;
    *step = (struct step){origin->time, 0, STEP_RESUMED, origin->pid, origin->tid, origin->cpu};
    switch (side->type) {
    case PERF_RECORD_SWITCH:
    case PERF_RECORD_SWITCH_CPU_WIDE:
        if (side->misc & PERF_RECORD_MISC_SWITCH_OUT)
            step->kind =
                side->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT ? STEP_PREEMPTED : STEP_BLOCKED;
        return true;
    case PERF_RECORD_COMM:
        step->kind = side->misc & PERF_RECORD_MISC_COMM_EXEC ? STEP_EXEC : STEP_NAMED;
        step->pid = side->comm.pid;
        step->tid = side->comm.tid;
        return true;
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT:
        step->kind = side->type == PERF_RECORD_EXIT ? STEP_EXITED : STEP_BORN;
        step->pid = side->task.pid;
        step->tid = side->task.tid;
        return step->time;
    default:
        return false;
    }
}

static struct error *collect_side_band(struct off_cpu *stage, struct bytes records,
                                       bool *has_switches)
{
    RECORDS_EACH (record, records) {
        stage->must_resync |= record->type == PERF_RECORD_LOST;
        if (record->type == PERF_RECORD_SAMPLE || record->type >= RECORD_HEADER_ATTR)
            continue;
        struct side_record side;
        struct step step;
        TRY(side_record_decode(stage->decoder, record, &side));
        TRY_ALLOC(!step_of_record(&side, &step) || VEC_PUSH(&stage->steps[0], step));
        *has_switches |=
            side.type == PERF_RECORD_SWITCH || side.type == PERF_RECORD_SWITCH_CPU_WIDE;
    }
    return NULL;
}

/* Drops the samples that have become steps. */
static struct error *drop_samples(const struct off_cpu *stage, byte_vec *records)
{
    size_t kept = 0;
    for (size_t at = 0, size = 0; at < records->count; at += size) {
        const struct perf_event_header *record = (const void *)(records->items + at);
        struct sample sample = {0};
        size = ALIGN_UP(record->size, 8U);
        if (record->type == PERF_RECORD_SAMPLE)
            TRY(sample_decode(stage->decoder, record, &sample));
        if (sample.event && stage->events.items[sample.event->index] != WAIT_EVENT_NONE)
            continue;
        memmove(records->items + kept, record, size);
        kept += size;
    }
    records->count = kept;
    return NULL;
}

/* A thread leaves on one CPU and returns on another, so the rings' records must be merged. */
static struct error *take_steps(struct off_cpu *stage, uint64_t until)
{
    step_vec *steps = &stage->steps[0];
    for (step_vec *other = steps + 1; other < steps + WORKERS_MAX; other++) {
        TRY_ALLOC(VEC_APPEND(steps, other->items, other->count));
        other->count = 0;
    }
    AUTO(vec) VEC(struct keyed) order = {0};
    for (size_t i = 0; i < steps->count; i++)
        if (steps->items[i].time <= until)
            TRY_ALLOC(VEC_PUSH(&order, (struct keyed){steps->items[i].time, i}));
    TRY_ALLOC(sort_keyed(order.items, order.count));
    VEC_EACH (next, &order) {
        TRY(wait_tracker_take(&stage->tracker, &steps->items[next->value]));
        free(TAKE(steps->items[next->value].stack));
    }
    size_t kept = 0;
    VEC_EACH (step, steps)
        if (step->time > until)
            steps->items[kept++] = *step;
    steps->count = kept;
    return wait_tracker_flush(&stage->tracker);
}

static struct error *add_step(struct off_cpu *stage, const struct tracked_thread *thread,
                              struct step step)
{
    step.pid = thread->id.pid;
    step.tid = thread->id.tid;
    if (VEC_PUSH(&stage->steps[0], step))
        return NULL;
    free(step.stack);
    return error_no_memory();
}

/* At the start, all threads get one time, so that their lives are equally long. */
static struct error *read_states(struct off_cpu *stage, uint64_t start)
{
    stage->last_resync = now(stage);
    stage->must_resync = false;
    TABLE_EACH (slot, &stage->tracker.threads) {
        const struct tracked_thread *thread = table_slot_pointer(slot);
        char line[512];
        uint64_t time = start ?: now(stage);
        bool exists = system_file_line(line, sizeof line, "/proc/%d/task/%d/stat", thread->id.pid,
                                       thread->id.tid);
        const char *state = exists ? strrchr(line, ')') : NULL;
        if (state && state[1] && !strchr("ZX", state[2]))
            TRY(add_step(stage, thread,
                         (struct step){time, state[2] != 'R', start ? STEP_FOUND : STEP_CHECKED}));
    }
    return NULL;
}

static struct error *read_stacks(struct off_cpu *stage, uint64_t known_until, uint64_t deadline)
{
    AUTO(blocked_reader) struct blocked_reader reader = {0};
    u32_vec *tids = &stage->tracker.lack_stack;
    size_t kept = 0;
    VEC_EACH (tid, tids) {
        struct tracked_thread *thread = wait_tracker_find(&stage->tracker, (int32_t)*tid);
        if (!thread)
            continue;
        struct step step = {now(stage), thread->since, STEP_READ};
        bool is_wanted = thread->state == TRACKED_BLOCKED && wait_stack_is_lacking(thread->stack);
        thread->lacks_stack =
            is_wanted && (thread->since + LONG_WAIT > known_until || step.time > deadline);
        if (thread->lacks_stack)
            tids->items[kept++] = *tid;
        else if (is_wanted)
            TRY(wait_stack_of_blocked(&reader, stage->context, stage->tracker.waits, thread->id,
                                      step.time, &step.stack));
        if (step.stack)
            TRY(add_step(stage, thread, step));
    }
    tids->count = kept;
    return NULL;
}

static struct error *read_run_delays(struct off_cpu *stage, uint64_t deadline)
{
    u32_vec *tids = &stage->tracker.lack_run_delay;
    size_t kept = 0;
    VEC_EACH (tid, tids) {
        struct tracked_thread *thread = wait_tracker_find(&stage->tracker, (int32_t)*tid);
        if (!thread)
            continue;
        char line[128];
        uint64_t time = now(stage);
        thread->lacks_run_delay =
            time < thread->run_delay_time + RUN_DELAY_INTERVAL || time > deadline;
        if (thread->lacks_run_delay) {
            tids->items[kept++] = *tid;
        } else if (system_file_line(line, sizeof line, "/proc/%d/task/%d/schedstat", thread->id.pid,
                                    thread->id.tid)) {
            uint64_t delay = strtoull(strchrnul(line, ' '), NULL, 10);
            thread->run_delay_time = time;
            TRY(add_step(stage, thread, (struct step){now(stage), delay, STEP_RUN_DELAY}));
        }
    }
    tids->count = kept;
    return NULL;
}

static struct error *write_mark(struct batch *batch, uint32_t kind, uint64_t time)
{
    return extension_encode(&(struct extension_record){kind, time}, &batch->records);
}

/* The batch says that sampling is on only after the fact, so its first steps are earlier. */
static struct error *begin_sampling(struct off_cpu *stage, struct batch *batch)
{
    uint64_t start = batch->complete_until;
    VEC_EACH (step, &stage->steps[0])
        start = step->time ? MIN(start, step->time) : start;
    bool begins_at_exec = stage->context->counters->start_at_exec && !stage->last_resync;
    stage->is_sampling = true;
    stage->last_resync = start;
    TRY(wait_tracker_stop(&stage->tracker, start));
    TRY(write_mark(batch, EXTENSION_SAMPLING_BEGINS, start - 1));
    TRY(take_steps(stage, batch->complete_until));
    return begins_at_exec ? NULL : read_states(stage, batch->complete_until);
}

static struct error *ask_proc(struct off_cpu *stage, uint64_t until)
{
    if (stage->must_resync && until > stage->last_resync + RESYNC_INTERVAL)
        TRY(read_states(stage, 0));
    TRY(read_stacks(stage, until, now(stage) + PROC_TIME_PER_BATCH));
    return read_run_delays(stage, now(stage) + PROC_TIME_PER_BATCH);
}

/* What /proc has told cannot wait for its turn, since the waits that go on are written now. */
static struct error *read_last_stacks(struct off_cpu *stage, uint64_t until)
{
    TRY(read_stacks(stage, until, UINT64_MAX));
    VEC_EACH (step, &stage->steps[0])
        if (step->kind == STEP_READ)
            step->time = until;
    return take_steps(stage, until);
}

static struct error *run_off_cpu(void *context, struct batch *batch)
{
    struct off_cpu *stage = context;
    uint64_t until = batch->complete_until;
    bool has_switches = false;
    stage->tracker.out = &batch->records;
    TRY(collect_side_band(stage, batch_records(batch), &has_switches));
    struct record_visitor visitor = {stage->decoder, visit_sample, stage};
    TRY(stage_visit_samples(stage->context, batch_records(batch), &visitor, NULL));
    TRY(drop_samples(stage, &batch->records));
    if (stage->cut_time) {
        TRY(write_mark(batch, EXTENSION_SAMPLING_GOES_ON, stage->cut_time));
        TRY(wait_tracker_restate(&stage->tracker, stage->cut_time));
        stage->cut_time = 0;
    }
    /* A command may be over before the first batch. */
    bool is_on = batch->sampling_since;
    if (!stage->is_sampling && (is_on || (has_switches && !stage->last_resync)))
        TRY(begin_sampling(stage, batch));
    TRY(take_steps(stage, until));
    if (!stage->is_sampling)
        return NULL;
    if (batch->must_flush)
        TRY(write_mark(batch, EXTENSION_SAMPLING_GOES_ON, until));
    if (is_on && !batch->ends_file)
        return ask_proc(stage, until);
    TRY(read_last_stacks(stage, until));
    stage->is_sampling = is_on;
    stage->cut_time = is_on ? until : 0;
    if (is_on)
        return wait_tracker_cut(&stage->tracker, until);
    TRY(wait_tracker_stop(&stage->tracker, until));
    return write_mark(batch, EXTENSION_SAMPLING_ENDS, until);
}

static void free_off_cpu(void *context)
{
    struct off_cpu *stage = context;
    for (step_vec *steps = stage->steps; steps < stage->steps + WORKERS_MAX; steps++) {
        VEC_EACH (step, steps)
            free(step->stack);
        vec_cleanup(steps);
    }
    for (size_t i = 0; i < COUNT_OF(stage->ids); i++)
        vec_cleanup(&stage->ids[i]);
    wait_tracker_cleanup(&stage->tracker);
    vec_cleanup(&stage->events);
    recording_cleanup(&stage->decoder);
    free(stage);
}

const struct stage_type waits_stage = {open_off_cpu, run_off_cpu, free_off_cpu};
