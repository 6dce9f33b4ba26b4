/* Visiting samples in no order: each worker takes a chunk of the file at a time. */
#include "session/session_internal.h"

#include "base/workers.h"

struct scan {
    struct session *session;
    hit_visitor *visit;
    void *context;
    pthread_mutex_t lock; /* of the recording, when its blocks can only be read in turn */
    size_t next_chunk;
    batch_visitor *visit_batch; /* in place of `visit` */
    size_t chunks_done;         /* before the workers started */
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

static inline struct error *visit_sample(const struct scan *scan, struct worker *worker,
                                         const struct perf_event_header *record, uint64_t position)
{
    TRY(worker_load_hit(scan->session, worker, record, position));
    return LIKELY(worker->hit.location) ? scan->visit(scan->context, &worker->hit) : NULL;
}

/* True if the sample has been kept for later. */
static bool put_off(const struct session *session, struct worker *worker,
                    const struct perf_event_header *record)
{
    return record_is_of_kernel(record) && machine_kernel_is_loading(session->machine) &&
           session->timed && worker->put_off.count + record->size < PUT_OFF_LIMIT &&
           VEC_RESERVE(&worker->put_off, PUT_OFF_LIMIT) &&
           VEC_APPEND(&worker->put_off, record, ALIGN_UP((size_t)record->size, 8));
}

static struct error *catch_up(const struct scan *scan, struct worker *worker)
{
    if (!scan->visit)
        return batches_put_off(scan->session, worker, scan->visit_batch, scan->context);
    AUTO(vec) byte_vec samples = worker->put_off;
    worker->put_off = (byte_vec){0};
    RECORDS_EACH (record, ((struct bytes){samples.items, samples.count}))
        TRY(visit_sample(scan, worker, record, 0));
    return NULL;
}

static struct error *scan_put_off(void *context, UNUSED unsigned thread, size_t worker_index)
{
    const struct scan *scan = context;
    struct worker *worker = scan->session->workers[worker_index];
    return worker ? catch_up(scan, worker) : NULL;
}

static struct error *visit_block(const struct scan *scan, struct worker *worker, uint64_t position)
{
    RECORDS_EACH (record, worker->block.records) {
        position++;
        record_prefetch_beyond(record);
        if (record->type == PERF_RECORD_SAMPLE && !put_off(scan->session, worker, record))
            TRY(visit_sample(scan, worker, record, position));
    }
    return NULL;
}

static struct error *scan_chunk(void *context, unsigned worker_index, size_t task)
{
    struct scan *scan = context;
    size_t index = scan->chunks_done + task;
    struct session *session = scan->session;
    struct worker *worker = NULL;
    TRY(session_worker(session, worker_index, &worker));
    if (!worker_index)
        note_progress(session->options.recording.notes, "Naming", index, session->chunks.count);
    if (!machine_kernel_is_loading(session->machine))
        TRY(catch_up(scan, worker));
    TRY(read_chunk(scan, &index, &worker->block));
    if (!scan->visit)
        TRY(batches_of_block(session, worker, scan->visit_batch, scan->context));
    else
        TRY(visit_block(scan, worker, session->chunks.items[index].records_before));
    /* The other workers are on the blocks just before. */
    recording_release_before(session->recording, &worker->block,
                             session->worker_count * worker->block.records.size);
    return NULL;
}

static struct error *visit_replayed(void *context, const struct hit *hit, UNUSED struct output *out)
{
    const struct scan *scan = context;
    return scan->visit(scan->context, hit);
}

/* Of two cores, one is left to the kernel's symbols, so that fewer samples are put off. */
static struct error *scan_beside_kernel(struct scan *scan)
{
    struct session *session = scan->session;
    struct machine *machine = session->machine;
    for (; scan->chunks_done < session->chunks.count && machine_kernel_is_loading(machine);
         scan->chunks_done++)
        TRY(scan_chunk(scan, 0, 0));
    /* Time that would be spent waiting goes to names that are likely to be shown. */
    for (uint32_t id = 0;
         id < machine_location_count(machine) && machine_kernel_is_loading(machine); id++)
        if (machine_location(machine, id)->function)
            function_name(machine_location(machine, id)->function);
    return NULL;
}

static struct error *scan_chunks(struct scan *scan, enum grain grain)
{
    struct session *session = scan->session;
    session->grain = grain;
    if (!recording_can_reread(session->recording))
        TRY(recording_rewind(session->recording));
    size_t count = session->chunks.count;
    bool shares_cores = session->worker_count == 2 && session->has_kernel_samples;
    struct error *error = shares_cores ? scan_beside_kernel(scan) : NULL;
    if (!error)
        error = workers_run(session->worker_count, count - scan->chunks_done, scan_chunk, scan);
    if (!error)
        error = workers_run(session->worker_count, session->worker_count, scan_put_off, scan);
    note_progress(session->options.recording.notes, "Naming", count, count);
    return error;
}

struct error *session_scan(struct session *session, enum grain grain, hit_visitor *visit,
                           void *context)
{
    struct scan scan = {session, visit, context, PTHREAD_MUTEX_INITIALIZER};
    /* A counter's growth can be known only in order. */
    if (session->is_stream || session_reads_counters(session))
        return session_replay(session,
                              &(struct replay){visit_replayed, .context = &scan, .grain = grain});
    return scan_chunks(&scan, grain);
}

bool session_has_batches(const struct session *session)
{
    return !session->is_stream && session->timed && recording_has_outlines(session->recording);
}

struct error *session_scan_batches(struct session *session, enum grain grain, batch_visitor *visit,
                                   void *context)
{
    struct scan scan = {session, NULL, context, PTHREAD_MUTEX_INITIALIZER, .visit_batch = visit};
    return scan_chunks(&scan, grain);
}

struct error *session_scan_step(struct session *session, hit_visitor *visit, void *context,
                                bool *ended)
{
    struct scan scan = {session, visit, context};
    return session_replay_step(session, &(struct replay){visit_replayed, .context = &scan}, ended);
}
