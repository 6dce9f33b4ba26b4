/* Visiting records in order of time. They wait in a queue until nothing earlier can still come. */
#include "session/session_internal.h"

/* A run's text should stay in the cache until it is written. */
enum { RUN_LENGTH = 192, BATCH_BYTES = 4 << 20, SPARE_BLOCK_LIMIT = 64 };

/* The records at the head of the queue, on their way out. */
struct delivery {
    struct session *session;
    const struct visitor *visitor;
    size_t count;
};

void queue_cleanup(struct queue *queue)
{
    VEC_EACH (held, &queue->blocks)
        block_cleanup(&held->block);
    VEC_EACH (block, &queue->spare_blocks)
        block_cleanup(block);
    vec_cleanup(&queue->blocks);
    vec_cleanup(&queue->spare_blocks);
    vec_cleanup(&queue->records);
    table_cleanup(&queue->counter_values);
    ordered_output_cleanup(&queue->text);
    *queue = (struct queue){0};
}

static struct error *visit_side_record(const struct batcher *batcher, const struct keyed *queued)
{
    struct session *session = batcher->session;
    const struct visitor *visitor = batcher->visitor;
    const struct perf_event_header *record = keyed_record(queued);
    TRY(batcher_flush(batcher));
    if (visitor_is_stopped(visitor))
        return NULL;
    struct side_record decoded;
    struct task task;
    struct error *error = side_record_decode(session->recording, record, &decoded);
    if (error)
        return session_skip(session, error);
    TRY(machine_task(session->machine, decoded.origin.pid, decoded.origin.tid, queued->key, &task));
    // cppcheck-suppress returnDanglingLifetime ; what is returned is an error, not an argument
    return visitor->side(visitor->context, record, &decoded, &task, batcher->out);
}

static struct error *deliver_range(const struct delivery *delivery, unsigned worker_index,
                                   size_t first, size_t end, struct output *out)
{
    struct batcher batcher;
    TRY(batcher_start(delivery->session, delivery->visitor, worker_index, &batcher));
    batcher.out = out;
    const struct keyed *records = delivery->session->queue.records.items;
    for (size_t i = first; i < end && !visitor_is_stopped(delivery->visitor); i++) {
        const struct perf_event_header *record = keyed_record(&records[i]);
        if (i + 1 < end)
            prefetch(keyed_record(&records[i + 1]));
        if (record->type == PERF_RECORD_SAMPLE)
            TRY(batcher_add(&batcher, record, records[i].key));
        else if (delivery->visitor->side)
            TRY(visit_side_record(&batcher, &records[i]));
    }
    return batcher_flush(&batcher);
}

static struct error *deliver_run(void *context, unsigned worker_index, size_t run,
                                 struct output *out)
{
    const struct delivery *delivery = context;
    size_t first = run * RUN_LENGTH;
    return deliver_range(delivery, worker_index, first, MIN(first + RUN_LENGTH, delivery->count),
                         out);
}

/* Brings a live pipe's machine up to the `count` records that are about to be delivered. */
static struct error *advance_machine(struct session *session, size_t count, uint64_t horizon)
{
    if (!count && !timeline_has_due(&session->timeline, horizon))
        return NULL;
    /* Records without a time sort first. */
    const struct keyed *records = session->queue.records.items;
    size_t untimed = count_at_or_below(records, count, sizeof *records, 0);
    if (session->timed && untimed < count)
        timeline_release_before(&session->timeline, records[untimed].key);
    for (unsigned i = 0; i < session->worker_count; i++)
        if (session->workers[i])
            memset(session->workers[i]->tasks, 0, sizeof session->workers[i]->tasks);
    return timeline_advance(&session->timeline, horizon);
}

static void drop_delivered(struct session *session, size_t count, uint64_t horizon)
{
    struct queue *queue = &session->queue;
    queue->records.count -= count;
    if (count)
        memmove(queue->records.items, queue->records.items + count,
                queue->records.count * sizeof *queue->records.items);
    size_t kept = 0;
    VEC_EACH (held, &queue->blocks) {
        if (held->latest > horizon) {
            queue->blocks.items[kept++] = *held;
            continue;
        }
        recording_release_before(session->recording, &held->block, 0);
        if (queue->spare_blocks.count >= SPARE_BLOCK_LIMIT ||
            !VEC_PUSH(&queue->spare_blocks, held->block))
            block_cleanup(&held->block);
    }
    queue->blocks.count = kept;
}

/* Delivers the queued records whose time is at most `horizon`. */
static struct error *deliver(struct session *session, const struct visitor *visitor,
                             uint64_t horizon)
{
    struct queue *queue = &session->queue;
    TRY_ALLOC(sort_keyed(queue->records.items, queue->records.count));
    size_t count = count_at_or_below(queue->records.items, queue->records.count,
                                     sizeof *queue->records.items, horizon);
    if (session->is_stream)
        TRY(advance_machine(session, count, horizon));
    struct delivery delivery = {session, visitor, count};
    bool is_serial = visitor->order == VISIT_SERIAL || session_reads_counters(session);
    queue->text.out = visitor->out;
    queue->text.workers = queue->text.window = is_serial ? 1 : session->worker_count;
    if (queue->text.workers == 1 && visitor->out)
        TRY(deliver_range(&delivery, 0, 0, count, visitor->out));
    else
        TRY(ordered_output_run(&queue->text, howmany(count, RUN_LENGTH), deliver_run, &delivery));
    drop_delivered(session, count, horizon);
    return visitor->out ? output_flush(visitor->out) : NULL;
}

/* What one block brought. */
struct intake {
    size_t size; /* 0 at the end of the recording */
    bool ended_round;
    uint64_t horizon; /* of the last round that it ended */
};

static struct error *enqueue(struct session *session, const struct visitor *visitor,
                             struct held_block *held, struct intake *intake)
{
    struct queue *queue = &session->queue;
    RECORDS_EACH (record, held->block.records) {
        uint64_t time = record_time(session->recording, record);
        struct keyed queued = {session->timed ? time : queue->records_read + 1, (uintptr_t)record};
        queue->records_read++;
        if (session->is_stream)
            TRY(session_take_in(session, record, time, queue->records_read));
        held->latest = MAX(held->latest, queued.key);
        if (record->type == RECORD_FINISHED_ROUND) {
            intake->ended_round = true;
            intake->horizon = queue->latest_of_last_round;
            queue->latest_of_last_round = MAX(queue->latest, held->latest);
        }
        if (record->type == PERF_RECORD_SAMPLE || visitor->side || session->is_stream)
            TRY_ALLOC(VEC_PUSH(&queue->records, queued));
    }
    queue->latest = MAX(queue->latest, held->latest);
    return NULL;
}

static struct error *read_block(struct session *session, const struct visitor *visitor,
                                struct intake *intake)
{
    struct queue *queue = &session->queue;
    *intake = (struct intake){0};
    TRY_ALLOC(VEC_PUSH(&queue->blocks, (struct held_block){0}));
    struct held_block *held = &VEC_LAST(&queue->blocks);
    if (queue->spare_blocks.count)
        held->block = queue->spare_blocks.items[--queue->spare_blocks.count];
    TRY(recording_next_block(session->recording, &held->block));
    intake->size = held->block.records.size;
    if (session->is_stream)
        session->timed = header_is_timed(recording_header(session->recording));
    return enqueue(session, visitor, held, intake);
}

/* The first pass has told exactly how early a record may still come. */
struct error *visit_in_order(struct session *session, const struct visitor *visitor)
{
    queue_cleanup(&session->queue);
    TRY(recording_rewind(session->recording));
    if (visitor->order == VISIT_PARALLEL)
        TRY(preload_symbols(session, visitor->fields));
    const struct notes *notes = session->options.recording.notes;
    size_t chunk_count = session->chunks.count;
    size_t waiting_bytes = 0;
    uint64_t delivered_to = 0;
    for (size_t next = 1; next <= chunk_count && !visitor_is_stopped(visitor); next++) {
        struct intake intake;
        TRY(read_block(session, visitor, &intake));
        waiting_bytes += intake.size;
        bool is_last = next == chunk_count;
        uint64_t horizon =
            is_last || !session->timed ? UINT64_MAX : session->chunks.items[next].earliest;
        bool has_advanced = horizon > delivered_to || horizon == UINT64_MAX;
        if (is_last || (waiting_bytes >= BATCH_BYTES && has_advanced)) {
            TRY(deliver(session, visitor, horizon));
            delivered_to = horizon;
            waiting_bytes = 0;
            note_progress(notes, "Naming", next, chunk_count);
        }
    }
    queue_cleanup(&session->queue);
    return NULL;
}

struct error *visit_stream(struct session *session, const struct visitor *visitor, bool *ended)
{
    struct intake intake;
    TRY(read_block(session, visitor, &intake));
    if (!intake.size || !session->timed)
        TRY(deliver(session, visitor, UINT64_MAX));
    else if (intake.ended_round)
        TRY(deliver(session, visitor, intake.horizon));
    *ended = !intake.size || visitor_is_stopped(visitor);
    return NULL;
}
