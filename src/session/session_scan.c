/* Visits samples in no order: each worker takes a chunk of the file at a time. */
#include "session/session_internal.h"

#include "base/workers.h"

enum {
    PREFETCH_DISTANCE = 16,
    TASKS_PER_WORKER = 24,
    CHUNKS_PER_TASK_MAX = 10,
    CHUNKS_PER_WRITE = 3,
};

struct scan {
    struct session *session;
    const struct visitor *visitor;
    pthread_mutex_t lock; /* It guards the recording, if its blocks can only be read in turn. */
    size_t next_chunk;
    const struct block_visitor *blocks;
    size_t stride; /* A task has so many chunks. */
};

static struct error *read_chunk(struct scan *scan, size_t *index, struct block *block)
{
    struct session *session = scan->session;
    if (!recording_can_reread(session->recording)) {
        HOLD(&scan->lock);
        *index = scan->next_chunk++;
        return recording_next_block(session->recording, block);
    }
    const struct chunk *chunk = &session->chunks.items[*index];
    block->records.size = 0;
    return chunk->sample_count ? recording_reread_block(session->recording, chunk->place, block)
                               : NULL;
}

static bool is_in_mapping(const struct block *block)
{
    return (uintptr_t)block->records.data - (uintptr_t)block->buffer.items >=
           block->buffer.capacity;
}

/* While kallsyms loads, kernel samples are deferred if their records stay in the file's mapping. */
static struct error *visit_block(const struct batcher *batcher, uint64_t position)
{
    struct worker *worker = batcher->worker;
    bool defers =
        machine_kernel_is_loading(batcher->session->machine) && is_in_mapping(&worker->block);
    RECORDS_EACH (record, worker->block.records) {
        position++;
        record_prefetch_beyond(record);
        if (record->type != PERF_RECORD_SAMPLE)
            continue;
        if (UNLIKELY(defers && record_is_of_kernel(record)))
            TRY_ALLOC(VEC_PUSH(&worker->deferred, (struct keyed){position, (uintptr_t)record}));
        else
            TRY(batcher_add(batcher, record, position));
    }
    return batcher_flush(batcher);
}

static struct error *visit_deferred(const struct batcher *batcher)
{
    const struct keyed *deferred = batcher->worker->deferred.items;
    size_t count = batcher->worker->deferred.count;
    batcher->worker->deferred.count = 0;
    for (size_t i = 0; i < count; i++) {
        if (i + PREFETCH_DISTANCE < count)
            prefetch(keyed_record(&deferred[i + PREFETCH_DISTANCE]));
        TRY(batcher_add(batcher, keyed_record(&deferred[i]), deferred[i].key));
    }
    return batcher_flush(batcher);
}

static struct error *scan_chunk(void *context, unsigned worker_index, size_t index)
{
    struct scan *scan = context;
    struct session *session = scan->session;
    struct batcher batcher;
    TRY(batcher_start(session, scan->visitor, worker_index, &batcher));
    struct block *block = &batcher.worker->block;
    if (!worker_index)
        note_progress(session->options.recording.notes, "Naming", index, session->chunks.count);
    if (!machine_kernel_is_loading(session->machine))
        TRY(visit_deferred(&batcher));
    TRY(read_chunk(scan, &index, block));
    TRY(visit_block(&batcher, session->chunks.items[index].records_before));
    /* The other workers are on the blocks just before. */
    recording_release_before(session->recording, block,
                             session->worker_count * scan->stride * block->records.size);
    return NULL;
}

static struct error *scan_chunks(void *context, unsigned worker_index, size_t task)
{
    const struct scan *scan = context;
    size_t end = MIN((task + 1) * scan->stride, scan->session->chunks.count);
    for (size_t index = task * scan->stride; index < end; index++)
        TRY(scan_chunk(context, worker_index, index));
    return NULL;
}

static struct error *finish_worker(void *context, UNUSED unsigned thread, size_t worker_index)
{
    const struct scan *scan = context;
    struct batcher batcher;
    if (!scan->session->workers[worker_index])
        return NULL;
    TRY(batcher_start(scan->session, scan->visitor, (unsigned)worker_index, &batcher));
    return visit_deferred(&batcher);
}

static bool has_deferred(const struct session *session)
{
    for (unsigned i = 0; i < session->worker_count; i++)
        if (session->workers[i] && session->workers[i]->deferred.count)
            return true;
    return false;
}

static void drop_deferred(struct session *session)
{
    for (unsigned i = 0; i < session->worker_count; i++)
        if (session->workers[i])
            vec_cleanup(&session->workers[i]->deferred);
}

struct error *visit_unordered(struct session *session, const struct visitor *visitor)
{
    struct scan scan = {session, visitor, PTHREAD_MUTEX_INITIALIZER};
    if (!recording_can_reread(session->recording))
        TRY(recording_rewind(session->recording));
    size_t count = session->chunks.count;
    unsigned workers = MIN(visitor->workers ?: WORKERS_MAX, session->worker_count);
    /* Workers that are close together contend for the same page table. */
    scan.stride = MIN(count / workers / TASKS_PER_WORKER + 1, CHUNKS_PER_TASK_MAX);
    struct error *error = workers_run(workers, howmany(count, scan.stride), scan_chunks, &scan);
    if (!error)
        error = preload_names(session, visitor->fields);
    if (!error && has_deferred(session))
        error = workers_run(workers, workers, finish_worker, &scan);
    drop_deferred(session);
    note_progress(session->options.recording.notes, "Naming", count, count);
    return error;
}

bool session_can_visit_blocks(const struct session *session)
{
    return recording_can_reread(session->recording) && !session_reads_counters(session) &&
           !recording_converts_waits(session->recording);
}

static struct error *make_of_chunks(void *context, unsigned worker, size_t task, struct output *out)
{
    const struct scan *scan = context;
    struct session *session = scan->session;
    struct batcher batcher;
    TRY(batcher_start(session, scan->visitor ?: &(struct visitor){0}, worker, &batcher));
    struct block *block = &batcher.worker->block;
    for (size_t i = task * CHUNKS_PER_WRITE;
         i < MIN((task + 1) * CHUNKS_PER_WRITE, session->chunks.count); i++) {
        const struct chunk *chunk = &session->chunks.items[i];
        TRY(recording_reread_block(session->recording, chunk->place, block));
        if (scan->visitor) {
            TRY(visit_block(&batcher, chunk->records_before));
            TRY(visit_deferred(&batcher));
        }
        TRY(scan->blocks->make(scan->blocks->context, block->records, out));
        recording_release_before(session->recording, block,
                                 session->worker_count * CHUNKS_PER_WRITE * block->records.size);
    }
    return NULL;
}

struct error *session_visit_blocks(struct session *session, const struct block_visitor *blocks,
                                   const struct visitor *visitor)
{
    struct scan scan = {session, visitor, .blocks = blocks};
    AUTO(ordered_output)
    struct ordered_output ordered = {NULL, session->worker_count, 2 * session->worker_count,
                                     blocks->take, blocks->context};
    return ordered_output_run(&ordered, howmany(session->chunks.count, CHUNKS_PER_WRITE),
                              make_of_chunks, &scan);
}

struct error *visit_chunk_early(struct session *session, const struct visitor *visitor,
                                unsigned worker, size_t index)
{
    struct batcher batcher;
    TRY(batcher_start(session, visitor, worker, &batcher));
    TRY(read_chunk(&(struct scan){session}, &index, &batcher.worker->block));
    struct error *error = visit_block(&batcher, session->chunks.items[index].records_before);
    batcher.worker->deferred.count = 0;
    return error;
}
