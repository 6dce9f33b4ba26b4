/* Visiting samples in no order: each worker takes a chunk of the file at a time. */
#include "profile/session_internal.h"

#include "base/workers.h"

struct scan {
    struct session *session;
    hit_visitor *visit;
    void *context;
    pthread_mutex_t lock; /* of the recording, when its blocks can only be read in turn */
    size_t next_chunk;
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

static struct error *scan_chunk(void *context, unsigned worker_index, size_t index)
{
    struct scan *scan = context;
    struct session *session = scan->session;
    struct worker *worker = NULL;
    TRY(session_worker(session, worker_index, &worker));
    if (!worker_index)
        note_progress(session->options.recording.notes, "Naming", index, session->chunks.count);
    TRY(read_chunk(scan, &index, &worker->block));
    uint64_t position = session->chunks.items[index].records_before;
    RECORDS_EACH (record, worker->block.records) {
        position++;
        if (record->type != PERF_RECORD_SAMPLE)
            continue;
        TRY(worker_load_hit(session, worker, record, position));
        if (LIKELY(worker->hit.location))
            TRY(scan->visit(scan->context, &worker->hit));
    }
    return NULL;
}

static struct error *visit_replayed(void *context, const struct hit *hit, UNUSED struct output *out)
{
    const struct scan *scan = context;
    return scan->visit(scan->context, hit);
}

struct error *session_scan(struct session *session, hit_visitor *visit, void *context)
{
    struct scan scan = {session, visit, context, PTHREAD_MUTEX_INITIALIZER};
    /* A counter's growth can be known only in order. */
    if (session->is_stream || session_reads_counters(session))
        return session_replay(session, &(struct replay){visit_replayed, .context = &scan});
    if (!recording_can_reread(session->recording))
        TRY(recording_rewind(session->recording));
    size_t count = session->chunks.count;
    struct error *error = workers_run(session->worker_count, count, scan_chunk, &scan);
    note_progress(session->options.recording.notes, "Naming", count, count);
    return error;
}

struct error *session_scan_step(struct session *session, hit_visitor *visit, void *context,
                                bool *ended)
{
    struct scan scan = {session, visit, context};
    return session_replay_step(session, &(struct replay){visit_replayed, .context = &scan}, ended);
}
