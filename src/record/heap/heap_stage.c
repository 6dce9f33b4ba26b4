/*
 * Replays each process's messages in step with the kernel's records. So when a sample's turn comes,
 * the map of live blocks is as it was at the sample's time, and no history needs to be kept.
 */
#include "analysis/memory/access.h"
#include "base/sort.h"
#include "record/heap/heap_sample.h"
#include "record/heap/heap_stages.h"
#include "record/heap/listener.h"
#include "record/heap/obstacles.h"

#include <inttypes.h>

/* A program that is this old has connected if it ever will. */
#define STARTUP_NS (2 * NS_PER_SECOND)

/* Something that must meet a process's heap as it was at one time. */
struct step {
    uint64_t time;
    enum { STEP_USE, STEP_FORK, STEP_EXEC } kind;
    int32_t pid;
    uint64_t operand; /* This is the address that is used, or the parent of a fork. */
};

typedef VEC(struct step) step_vec;

struct heap_following {
    struct stage_context *context;
    struct recording *decoder;
    struct heap_recording recording;
    struct listener listener;
    struct obstacles obstacles;
    struct table processes;      /* It leads from a serial to a `struct process_heap`. */
    step_vec steps[WORKERS_MAX]; /* The first also holds those that are not due yet. */
    bool has_begun;
};

static struct error *open_following(struct stage_context *context, void **stage)
{
    const struct heap_options *options = &context->options->heap;
    if (!heap_options_are_set(options))
        return NULL;
    if (context->output->switch_file)
        return error_new(ERROR_USAGE, "--heap cannot go with --switch-output or --last, since a "
                                      "file would lack the blocks allocated before its start");
    struct heap_following *following = *stage = calloc(1, sizeof *following);
    TRY_ALLOC(following);
    following->context = context;
    following->obstacles.notes = context->options->notes;
    struct heap_recording *recording = &following->recording;
    recording->settings = (struct heap_settings){options->interval, heap_options_flags(options)};
    recording->machine = context->machine;
    recording->clock = (struct tick_clock){context->header->events.items[0]->attr.clockid,
                                           recording->settings.flags};
    TRY(tick_clock_read(&recording->clock, 0));
    /* heap_options_prepare added these last. */
    struct event **events = context->header->events.items;
    for (size_t i = 0; options->interval && i + HEAP_EVENTS <= context->header->events.count; i++)
        if (!strcmp(events[i]->name, heap_event_name(HEAP_ALLOCATED))) {
            recording->event = events[i];
            for (enum heap_event kind = 0; kind < HEAP_EVENTS; kind++)
                heap_sample_describe(&events[i + kind]->attr);
            heap_sample_describe_unwinding(&events[i]->attr);
        }
    TRY(recording_of_events(context->header, &following->decoder));
    if (options->socket)
        return listener_add_socket(&following->listener, options->socket);
    VEC_EACH (named, &context->options->target->named)
        TRY(listener_add_socket(&following->listener, (uint64_t)named->pid));
    return NULL;
}

/* The sample of a wait has the address of its lock, so that gets a name too. */
static struct error *find_address(struct hit *hit, uint64_t *address)
{
    const struct sample *sample = &hit->sample;
    *address = sample->address;
    if (!event_infers_addresses(sample->event) ||
        !(sample->event->attr.sample_type & PERF_SAMPLE_ADDR) ||
        sample->cpumode != PERF_RECORD_MISC_USER)
        return NULL;
    struct access access;
    TRY(resolve(hit->resolver, &hit->task.moment, PRIVILEGE_USER, ADDRESS_CODE, sample->ip,
                &hit->location));
    TRY(hit_address(hit, &access));
    *address = access.inference == INFERENCE_FOUND ? access.address : 0;
    return NULL;
}

static struct error *add_use(void *context, struct hit *hit, UNUSED byte_vec *out)
{
    struct heap_following *following = context;
    struct step use = {hit->sample.time, STEP_USE, hit->sample.pid};
    TRY(find_address(hit, &use.operand));
    TRY_ALLOC(!use.operand || VEC_PUSH(&following->steps[hit->worker], use));
    return NULL;
}

static struct error *gather_steps(struct heap_following *following, struct bytes records)
{
    step_vec *steps = &following->steps[0];
    RECORDS_EACH (record, records) {
        struct side_record side;
        bool is_exec =
            record->type == PERF_RECORD_COMM && record->misc & PERF_RECORD_MISC_COMM_EXEC;
        if (!is_exec && record->type != PERF_RECORD_FORK)
            continue;
        TRY(side_record_decode(following->decoder, record, &side));
        if (is_exec)
            TRY_ALLOC(VEC_PUSH(steps, (struct step){side.origin.time, STEP_EXEC, side.comm.pid}));
        else if (side.task.pid != side.task.parent_pid && side.origin.time)
            TRY_ALLOC(VEC_PUSH(steps, (struct step){side.origin.time, STEP_FORK, side.task.pid,
                                                    (uint32_t)side.task.parent_pid}));
    }
    if (!(following->recording.settings.flags & HEAP_LOGS))
        return NULL;
    TRY(stage_visit_samples(following->context, records,
                            &(struct record_visitor){following->decoder, add_use, following},
                            NULL));
    for (step_vec *more = steps + 1; more < steps + WORKERS_MAX; more->count = 0, more++)
        TRY_ALLOC(VEC_APPEND(steps, more->items, more->count));
    return NULL;
}

static struct process_heap *find_process(const struct heap_following *following, int32_t pid,
                                         uint64_t time)
{
    uint32_t serial = machine_process_state(following->context->machine, pid, time).serial;
    return table_get_pointer(&following->processes, serial);
}

/* `*out` is NULL if the process is not one of those recorded. */
static struct error *get_process(struct heap_following *following, int32_t pid, uint64_t time,
                                 struct process_heap **out)
{
    struct process_state state = machine_process_state(following->context->machine, pid, time);
    if ((*out = find_process(following, pid, time)) || !state.ended)
        return NULL;
    AUTO(heap) struct process_heap *heap = calloc(1, sizeof *heap);
    TRY_ALLOC(heap && table_put_pointer(&following->processes, state.serial, heap));
    *heap = (struct process_heap){&following->recording, pid, state.serial, time};
    *out = TAKE(heap);
    return NULL;
}

/*
 * The time at which a region was made tells which program offered it, if its process has had two.
 */
static struct error *accept_offers(struct heap_following *following, uint64_t until)
{
    TRY(listener_poll(&following->listener));
    struct offer *offers = following->listener.offers.items;
    for (size_t i = following->listener.offers.count; i-- > 0;) {
        struct offer offer = offers[i];
        uint64_t created = offer.region->created;
        uint64_t time = created ? tick_clock_convert(&following->recording.clock, created) : until;
        struct process_heap *heap = NULL;
        if (time > until)
            continue;
        TRY(get_process(following, offer.pid, time, &heap));
        offers[i] = offers[--following->listener.offers.count];
        if (heap)
            process_heap_connect(heap, offer.region);
        else
            region_close(offer.region);
    }
    return NULL;
}

static struct error *take_step(struct heap_following *following, const struct step *step)
{
    const struct machine *machine = following->context->machine;
    struct process_heap *heap = find_process(following, step->pid, step->time);
    if (step->kind == STEP_USE)
        return heap ? process_heap_name(heap, step->time, step->operand) : NULL;
    /* Under -a, most programs are not the command's, and nothing is expected of them. */
    if (step->kind == STEP_EXEC)
        return following->context->options->target->kind == TARGET_COMMAND
                   ? get_process(following, step->pid, step->time, &heap)
                   : NULL;
    struct process_heap *parent = find_process(following, (int32_t)step->operand, step->time);
    uint64_t lifetime = machine_process_state(machine, step->pid, step->time).ended - step->time;
    if (!parent || !parent->logged.blocks.count || lifetime < NS_PER_MS)
        return NULL;
    TRY(get_process(following, step->pid, step->time, &heap));
    if (!heap || heap == parent)
        return NULL;
    heap->is_examined = true;
    heap->since = step->time;
    return process_heap_fork(parent, heap);
}

static struct error *take_steps(struct heap_following *following, uint64_t until)
{
    step_vec *steps = &following->steps[0];
    AUTO(vec) VEC(struct keyed) order = {0};
    for (size_t i = 0; i < steps->count; i++)
        if (steps->items[i].time <= until)
            TRY_ALLOC(VEC_PUSH(&order, (struct keyed){steps->items[i].time, i}));
    TRY_ALLOC(sort_keyed(order.items, order.count));
    VEC_EACH (next, &order)
        TRY(take_step(following, &steps->items[next->value]));
    size_t kept = 0;
    VEC_EACH (step, steps)
        if (step->time > until)
            steps->items[kept++] = *step;
    steps->count = kept;
    return NULL;
}

static void forget_process(struct process_heap *heap)
{
    process_heap_cleanup(heap);
    free(heap);
}

static struct error *catch_up(struct heap_following *following, struct process_heap *heap,
                              uint64_t until, bool is_last, bool *has_ended)
{
    const struct machine *machine = following->context->machine;
    struct process_state state = machine_process_state(machine, heap->pid, heap->since);
    uint64_t ended = state.serial == heap->serial ? state.ended : until;
    *has_ended = ended <= until;
    uint64_t timeout = is_last ? STARTUP_NS / 10 : STARTUP_NS;
    if (!heap->is_examined && (*has_ended || until - heap->since > timeout)) {
        heap->is_examined = true;
        TRY(obstacles_examine(&following->obstacles, heap, heap->since));
    }
    if (!*has_ended)
        return process_heap_advance(heap, until);
    bool is_exec = machine_process_state(machine, heap->pid, ended).serial != heap->serial;
    return process_heap_end(heap, ended, is_exec);
}

static struct error *catch_up_all(struct heap_following *following, uint64_t until, bool is_last)
{
    AUTO(vec) VEC(struct process_heap *) ended = {0};
    TABLE_EACH (slot, &following->processes) {
        struct process_heap *heap = table_slot_pointer(slot);
        bool has_ended = false;
        TRY(catch_up(following, heap, until, is_last, &has_ended));
        TRY_ALLOC(!has_ended || VEC_PUSH(&ended, heap));
    }
    VEC_EACH (heap, &ended) {
        table_remove(&following->processes, (*heap)->serial);
        forget_process(*heap);
    }
    return NULL;
}

static struct error *follow_batch(void *stage, struct batch *batch)
{
    struct heap_following *following = stage;
    struct heap_recording *recording = &following->recording;
    uint64_t until = batch->is_last ? batch->time : batch->complete_until;
    if (!following->has_begun)
        TRY(heap_settings_encode(recording->settings.interval,
                                 recording->settings.flags & HEAP_LOGS, &recording->records));
    following->has_begun = true;
    TRY(tick_clock_read(&recording->clock, until));
    TRY(gather_steps(following, batch_records(batch)));
    TRY(accept_offers(following, until));
    TRY(take_steps(following, until));
    TRY(catch_up_all(following, until, batch->is_last));
    TRY_ALLOC(VEC_APPEND(&batch->records, recording->records.items, recording->records.count));
    recording->records.count = 0;
    resolver_free(TAKE(recording->resolver)); /* The machine may now forget its answers. */
    if (batch->is_last && recording->lost)
        note(following->context->options->notes, NOTE_WARNING,
             "lost %" PRIu64 " allocations and frees while the recorder was stalled.\n"
             "The heap's totals may be wrong, and blocks from before then have no names.",
             recording->lost);
    return NULL;
}

static void free_following(void *stage)
{
    struct heap_following *following = stage;
    listener_cleanup(&following->listener);
    TABLE_EACH (slot, &following->processes)
        forget_process(table_slot_pointer(slot));
    table_cleanup(&following->processes);
    for (size_t i = 0; i < WORKERS_MAX; i++)
        vec_cleanup(&following->steps[i]);
    obstacles_cleanup(&following->obstacles);
    tick_clock_cleanup(&following->recording.clock);
    resolver_cleanup(&following->recording.resolver);
    vec_cleanup(&following->recording.records);
    recording_cleanup(&following->decoder);
    free(following);
}

const struct stage_type heap_stage = {open_following, follow_batch, free_following};
