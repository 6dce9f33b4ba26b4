#include "record/pipeline.h"

#include "base/service_thread.h"
#include "events/counters.h"
#include "machine/evidence/harvest.h"
#include "record/evidence/journal.h"
#include "record/heap/heap_stages.h"
#include "runtime/readers.h"
#include "session/timeline.h"

#include <stdatomic.h>

static const struct stage_type *const stage_types[] = {
    &waits_stage, &arguments_stage, &heap_stage, &unwind_stage, &heap_trim_stage,
    &split_stage, &describe_stage,  &name_stage, &write_stage,
};

/* While another waits, a batch grows up to this size, so that it is spread over more threads. */
enum { BATCH_SIZE_MAX = 16 << 20, FLUSHES_BETWEEN_TRIMS = 16 };
enum { LOCATIONS_MAX = 1 << 18 };

struct pipeline {
    struct stage_context context;
    struct naming_options naming;
    struct recording *decoder;
    struct timeline timeline;
    void *stages[COUNT_OF(stage_types)];
    _Atomic size_t backlog;

    struct service_thread thread; /* Its lock guards the rest. */
    VEC(struct batch) queue;
    VEC(byte_vec) spares; /* Fresh memory would cost a page fault for every few samples. */
    bool has_failed;
    struct error *failure; /* It is kept until the recorder takes it. */
};

static struct error *advance_machine(struct pipeline *pipeline, const struct batch *batch)
{
    struct timeline *timeline = &pipeline->timeline;
    struct journal *journal = pipeline->context.journal;
    RECORDS_EACH (record, batch_records(batch))
        if (record->type != PERF_RECORD_SAMPLE)
            TRY(timeline_push(timeline, record, record_time(pipeline->decoder, record)));
    /* Settling empties the resolvers' caches, so it waits for a change or a flush. */
    uint64_t horizon = batch->is_last ? UINT64_MAX : batch->time;
    if (!batch->must_flush && !timeline_has_due(timeline, horizon))
        return NULL;
    if (journal)
        TRY(journal_catch_up(journal, pipeline->context.machine, batch));
    return timeline_advance(timeline, horizon);
}

/* All that has been resolved is in the journal by now, so memory need not grow with the run. */
static struct error *release_the_past(struct pipeline *pipeline, const struct batch *batch)
{
    struct stage_context *context = &pipeline->context;
    timeline_release_before(&pipeline->timeline, context->keep_from);
    if (batch->ends_file || machine_location_count(context->machine) > LOCATIONS_MAX) {
        stage_free_workers(context);
        machine_forget_locations(context->machine, batch->ends_file);
    }
    return context->journal ? journal_release_before(context->journal, context->machine,
                                                     pipeline->timeline.forgotten_before)
                            : NULL;
}

static struct error *run_stages(struct pipeline *pipeline, struct batch *batch)
{
    pipeline->context.keep_from = batch->complete_until;
    TRY(advance_machine(pipeline, batch));
    if (pipeline->context.readers)
        runtime_readers_advance(pipeline->context.readers, batch->time);
    for (size_t i = 0; i < COUNT_OF(stage_types); i++)
        if (pipeline->stages[i])
            TRY(stage_types[i]->run(pipeline->stages[i], batch));
    return batch->must_flush && !batch->is_last ? release_the_past(pipeline, batch) : NULL;
}

/* Returns false once the thread must stop. */
static bool wait_for_batch(struct pipeline *pipeline, struct batch *batch)
{
    HOLD(&pipeline->thread.lock);
    while (!pipeline->queue.count && !pipeline->thread.must_stop)
        pthread_cond_wait(&pipeline->thread.wake, &pipeline->thread.lock);
    if (!pipeline->queue.count)
        return false;
    *batch = pipeline->queue.items[0];
    memmove(pipeline->queue.items, pipeline->queue.items + 1,
            --pipeline->queue.count * sizeof *batch);
    return true;
}

static void recycle(struct pipeline *pipeline, byte_vec records)
{
    records.count = 0;
    HOLD(&pipeline->thread.lock);
    if (!VEC_PUSH(&pipeline->spares, records))
        vec_cleanup(&records);
}

static void free_spares(struct pipeline *pipeline)
{
    HOLD(&pipeline->thread.lock);
    while (pipeline->spares.count && !pipeline->queue.count)
        vec_cleanup(&pipeline->spares.items[--pipeline->spares.count]);
}

static void *run_thread(void *argument)
{
    struct pipeline *pipeline = argument;
    struct error *error = NULL;
    unsigned flushes = 0;
    for (struct batch batch; !error && wait_for_batch(pipeline, &batch);) {
        size_t size = batch.records.count;
        error = run_stages(pipeline, &batch);
        pipeline->backlog -= size;
        recycle(pipeline, batch.records);
        /* What a burst has taken is given back some time after it. */
        if (batch.must_flush && ++flushes % FLUSHES_BETWEEN_TRIMS == 0)
            free_spares(pipeline);
    }
    HOLD(&pipeline->thread.lock);
    pipeline->failure = error;
    pipeline->has_failed = error != NULL;
    return NULL;
}

static struct error *open_machine(struct pipeline *pipeline)
{
    struct stage_context *context = &pipeline->context;
    if (!context->options->no_evidence)
        TRY(journal_open(context->header, context->options->notes, &context->journal));
    pipeline->naming = (struct naming_options){
        .live = true,
        .no_demangle = true,
        .gathered = context->journal ? journal_evidence(context->journal) : NULL};
    TRY(recording_of_events(context->header, &pipeline->decoder));
    TRY(machine_new(context->header, &pipeline->naming, &context->machine));
    pipeline->timeline = (struct timeline){pipeline->decoder, context->machine};
    return NULL;
}

static struct error *open_readers(struct stage_context *context)
{
    const struct event_list *events = context->options->events;
    AUTO(vec) VEC(int) fds = {0};
    struct runtime_setup setup = {.clock = events->specs.items[0].attr.clockid,
                                  .notes = context->options->notes,
                                  .needs_programs = &context->progress.needs_programs};
    VEC_EACH (counter, &context->counters->open) {
        const struct event_spec *spec = &events->specs.items[counter_listed_event(counter)];
        if (counter->event == COUNTER_TRACKER || !event_is_unwound(spec))
            continue;
        setup.unwinds = true;
        if (counter->role == COUNTER_WITH_PROGRAM || counter->role == COUNTER_SLOW ||
            !event_interrupts(spec))
            TRY_ALLOC(VEC_PUSH(&fds, counter->fd));
    }
    setup.sampling_fds = fds.items;
    setup.sampling_fd_count = fds.count;
    VEC_EACH (spec, &events->specs)
        setup.events_are_inherited |= spec->attr.inherit;
    return runtime_readers_open(context->machine, &setup, &context->readers);
}

struct error *pipeline_open(const struct stage_context *context, struct pipeline **out)
{
    AUTO(pipeline) struct pipeline *pipeline = malloc(sizeof *pipeline);
    TRY_ALLOC(pipeline);
    *pipeline = (struct pipeline){.context = *context, .thread = SERVICE_THREAD_INITIALIZER};
    TRY(open_machine(pipeline));
    if (!context->options->sampling.no_runtimes)
        TRY(open_readers(&pipeline->context));
    for (size_t i = 0; i < COUNT_OF(stage_types); i++)
        TRY(stage_types[i]->open(&pipeline->context, &pipeline->stages[i]));
    TRY(service_thread_start(&pipeline->thread, run_thread, pipeline));
    *out = TAKE(pipeline);
    return NULL;
}

void pipeline_observe(struct pipeline *pipeline, const struct perf_event_header *record)
{
    if (pipeline->context.journal)
        journal_observe(pipeline->context.journal, record);
}

struct error *pipeline_submit(struct pipeline *pipeline, struct batch *batch)
{
    HOLD(&pipeline->thread.lock);
    if (pipeline->has_failed) {
        batch->records.count = 0;
        return TAKE(pipeline->failure);
    }
    if (pipeline->queue.count && !batch->must_flush && batch->records.count < BATCH_SIZE_MAX)
        return NULL;
    TRY_ALLOC(VEC_PUSH(&pipeline->queue, *batch));
    pipeline->backlog += batch->records.count;
    *batch = (struct batch){0};
    if (pipeline->spares.count)
        batch->records = pipeline->spares.items[--pipeline->spares.count];
    pthread_cond_signal(&pipeline->thread.wake);
    return NULL;
}

size_t pipeline_backlog(const struct pipeline *pipeline)
{
    return atomic_load_explicit(&pipeline->backlog, memory_order_relaxed);
}

const struct stage_progress *pipeline_progress(const struct pipeline *pipeline)
{
    return &pipeline->context.progress;
}

struct error *pipeline_finish(struct pipeline *pipeline, struct batch *batch)
{
    batch->is_last = batch->ends_file = batch->ends_round = batch->must_flush = true;
    struct error *error = pipeline_submit(pipeline, batch);
    service_thread_stop(&pipeline->thread);
    return error ?: TAKE(pipeline->failure);
}

void pipeline_free(struct pipeline *pipeline)
{
    if (!pipeline)
        return;
    service_thread_stop(&pipeline->thread);
    for (size_t i = COUNT_OF(stage_types); i-- > 0;)
        if (pipeline->stages[i])
            stage_types[i]->free(pipeline->stages[i]);
    runtime_readers_cleanup(&pipeline->context.readers);
    stage_free_workers(&pipeline->context);
    timeline_cleanup(&pipeline->timeline);
    machine_free(pipeline->context.machine);
    journal_cleanup(&pipeline->context.journal);
    recording_cleanup(&pipeline->decoder);
    VEC_EACH (batch, &pipeline->queue)
        vec_cleanup(&batch->records);
    vec_cleanup(&pipeline->queue);
    VEC_EACH (spare, &pipeline->spares)
        vec_cleanup(spare);
    vec_cleanup(&pipeline->spares);
    error_free(pipeline->failure);
    free(pipeline);
}
