/* Work that a visit will need, done early by workers that would otherwise wait. */
#include "session/session_internal.h"

#include "base/workers.h"
#include "machine/source.h"

enum { SYMBOL_CHUNKS = 32, INLINE_SAMPLES = 3072, SEEN_SLOTS = 4096, NEARBY_BITS = 7 };

struct error *preload_kernel_names(const struct session *session, const atomic_bool *stop)
{
    uint32_t seen[SEEN_SLOTS] = {0};
    AUTO(block) struct block block = {0};
    VEC_EACH (chunk, &session->chunks) {
        if (*stop || !chunk->place.plain || !machine_kernel_is_loaded(session->machine))
            break;
        TRY(recording_reread_block(session->recording, chunk->place, &block));
        RECORDS_EACH (record, block.records) {
            struct sample sample;
            record_prefetch_beyond(record);
            if (record->type != PERF_RECORD_SAMPLE || !record_is_of_kernel(record) ||
                !samples_decode(session->recording, &record, 1, false, &sample, 0))
                continue;
            uint32_t nearby = (uint32_t)(sample.ip >> NEARBY_BITS);
            if (seen[nearby % SEEN_SLOTS] != nearby)
                machine_preload_kernel_name(session->machine, sample.ip);
            seen[nearby % SEEN_SLOTS] = nearby;
        }
    }
    return NULL;
}

struct error *preload_names(const struct session *session, enum hit_fields fields)
{
    const struct machine *machine = session->machine;
    size_t count = session->has_kernel_samples ? machine_location_count(machine) : 0;
    for (uint32_t id = 0; id < count && machine_kernel_is_loading(machine); id++) {
        const struct location *location = machine_location(machine, id);
        if (location->function)
            function_name(location->function);
        if (fields & HIT_LINE && location->kind != ADDRESS_DATA &&
            location->module->kind == MODULE_FILE)
            TRY(location_line(location, &(struct source_frame){0}));
    }
    return NULL;
}

static bool may_preload(const struct session *session)
{
    return session->worker_count > 1 && !session->options.no_fast_paths &&
           recording_can_reread(session->recording) && !session_reads_counters(session);
}

static struct error *ignore_hit(UNUSED void *context, UNUSED const struct hit *hit,
                                UNUSED struct output *out)
{
    return NULL;
}

struct error *preload_symbols(struct session *session, enum hit_fields fields)
{
    if (!may_preload(session) || !session->has_kernel_samples ||
        !(fields & (HIT_FUNCTION | HIT_ADDRESS)))
        return NULL;
    size_t count = MIN(session->chunks.count, SYMBOL_CHUNKS);
    for (size_t i = 0; i < count && machine_kernel_is_loading(session->machine); i++)
        TRY(visit_chunk_early(session, &(struct visitor){fields, .hit = ignore_hit}, 0, i));
    return NULL;
}

struct sampling {
    struct session *session;
    struct visitor of_stacks, of_leaves;
    size_t stride, stack_tasks;
    atomic_size_t stack_tasks_done;
};

static struct error *walk_stack(void *max_frames, const struct hit *hit, UNUSED struct output *out)
{
    struct stack stack;
    TRY(hit_stack(hit, (uint32_t)(uintptr_t)max_frames, &stack));
    for (uint32_t i = stack.count; i--;)
        TRY(location_preload_source(stack.frames[i].location));
    return NULL;
}

/* While the last files are being opened, workers with nothing else to do go on to the leaves. */
static struct error *walk_chunk(void *context, unsigned worker, size_t task)
{
    struct sampling *sampling = context;
    if (task >= sampling->stack_tasks)
        return sampling->stack_tasks_done == sampling->stack_tasks
                   ? NULL
                   : visit_chunk_early(sampling->session, &sampling->of_leaves, worker,
                                       task - sampling->stack_tasks);
    TRY(visit_chunk_early(sampling->session, &sampling->of_stacks, worker,
                          task * sampling->stride));
    sampling->stack_tasks_done++;
    return NULL;
}

struct error *preload_inlines(struct session *session, enum hit_fields fields)
{
    if (!may_preload(session) || !(fields & HIT_INLINES))
        return NULL;
    size_t stride = session->totals.samples / INLINE_SAMPLES + 1, chunks = session->chunks.count;
    struct sampling sampling = {session,
                                {fields, .hit = walk_stack, .context = (void *)STACK_UNWOUND_MAX},
                                {fields, .hit = walk_stack, .context = (void *)1},
                                stride,
                                howmany(chunks, stride)};
    return workers_run(session->worker_count, sampling.stack_tasks + chunks, walk_chunk, &sampling);
}
