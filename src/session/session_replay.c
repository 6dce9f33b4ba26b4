/* Visiting records in order of time. They wait in a queue until nothing earlier can still come. */
#include "session/session_internal.h"

#include "base/workers.h"

enum {
    /* A run's text should stay in the cache until it is written. Large records make more of it. */
    RUN_LENGTH = 192,
    RUN_BYTES = 768 << 10,
    RUNS_PER_WORKER = 32, /* With fewer in a delivery, workers would idle at its end. */
    DELIVERY_BYTES_MIN = 4 << 20,
    DELIVERY_BYTES_MAX = 64 << 20,
    SPARE_BLOCK_LIMIT = 512,
    LOOKAHEAD = 8,
};

/* The records at the head of the queue, on their way out. */
struct delivery {
    struct session *session;
    const struct visitor *visitor;
    size_t count, run_length;
};

static void held_block_cleanup(struct held_block *held)
{
    block_cleanup(&held->block);
    vec_cleanup(&held->records);
}

void queue_cleanup(struct queue *queue)
{
    VEC_EACH (held, &queue->blocks)
        held_block_cleanup(held);
    VEC_EACH (held, &queue->spare_blocks)
        held_block_cleanup(held);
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
        if (i + LOOKAHEAD < end)
            prefetch(keyed_record(&records[i + LOOKAHEAD]));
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
    size_t first = run * delivery->run_length;
    return deliver_range(delivery, worker_index, first,
                         MIN(first + delivery->run_length, delivery->count), out);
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
        if (queue->spare_blocks.count >= SPARE_BLOCK_LIMIT ||
            !VEC_PUSH(&queue->spare_blocks, *held))
            held_block_cleanup(held);
    }
    queue->blocks.count = kept;
}

static size_t run_length(const struct queue *queue, size_t count)
{
    size_t usual_size = count ? keyed_record(&queue->records.items[count / 2])->size : 0;
    return MIN(RUN_LENGTH, RUN_BYTES / MAX(usual_size, 1));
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
    struct delivery delivery = {session, visitor, count, run_length(queue, count)};
    bool is_serial = visitor->order == VISIT_SERIAL || session_reads_counters(session);
    queue->text.out = visitor->out;
    queue->text.workers = is_serial ? 1 : session->worker_count;
    /* A worker goes on to another run while its last waits to be written. */
    queue->text.window = is_serial ? 1 : 2 * (size_t)session->worker_count;
    if (queue->text.workers == 1 && visitor->out)
        TRY(deliver_range(&delivery, 0, 0, count, visitor->out));
    else
        TRY(ordered_output_run(&queue->text, howmany(count, delivery.run_length), deliver_run,
                               &delivery));
    drop_delivered(session, count, horizon);
    return visitor->out ? output_flush(visitor->out) : NULL;
}

/* `position` is the number of records before the block. */
static struct error *list_records(const struct session *session, const struct visitor *visitor,
                                  struct held_block *held, uint64_t position)
{
    bool takes_all = visitor->side || session->is_stream;
    held->records.count = held->latest = 0;
    RECORDS_EACH (record, held->block.records) {
        record_prefetch_beyond(record);
        position++;
        struct keyed queued = {session->timed ? record_time(session->recording, record) : position,
                               (uintptr_t)record};
        held->latest = MAX(held->latest, queued.key);
        if (record->type == PERF_RECORD_SAMPLE || takes_all)
            TRY_ALLOC(VEC_PUSH(&held->records, queued));
    }
    return NULL;
}

static bool add_blocks(struct queue *queue, size_t count)
{
    size_t reused = MIN(count, queue->spare_blocks.count), total = queue->blocks.count + count;
    if (!VEC_APPEND(&queue->blocks, queue->spare_blocks.items + queue->spare_blocks.count - reused,
                    reused))
        return false;
    queue->spare_blocks.count -= reused;
    return VEC_RESIZE(&queue->blocks, total);
}

/* Chunks that follow each other, on their way into the queue. */
struct intake {
    struct session *session;
    const struct visitor *visitor;
    const struct chunk *chunks;
    struct held_block *blocks;
};

static struct error *read_chunk(void *context, UNUSED unsigned worker, size_t index)
{
    const struct intake *intake = context;
    struct recording *recording = intake->session->recording;
    struct held_block *held = &intake->blocks[index];
    /* The block still tells of records that have been delivered. */
    recording_release_before(recording, &held->block, 0);
    TRY(recording_can_reread(recording)
            ? recording_reread_block(recording, intake->chunks[index].place, &held->block)
            : recording_next_block(recording, &held->block));
    return list_records(intake->session, intake->visitor, held,
                        intake->chunks[index].records_before);
}

static struct error *enqueue_chunks(struct session *session, const struct visitor *visitor,
                                    size_t first, size_t count)
{
    struct queue *queue = &session->queue;
    TRY_ALLOC(add_blocks(queue, count));
    struct intake intake = {session, visitor, session->chunks.items + first,
                            queue->blocks.items + queue->blocks.count - count};
    TRY(workers_run(recording_can_reread(session->recording) ? session->worker_count : 1, count,
                    read_chunk, &intake));
    for (size_t i = 0; i < count; i++)
        TRY_ALLOC(VEC_APPEND(&queue->records, intake.blocks[i].records.items,
                             intake.blocks[i].records.count));
    return NULL;
}

/* The first pass has told exactly how early a record may still come. */
static uint64_t horizon_before(const struct session *session, size_t chunk)
{
    return chunk < session->chunks.count && session->timed ? session->chunks.items[chunk].earliest
                                                           : UINT64_MAX;
}

static size_t end_of_delivery(const struct session *session, size_t first)
{
    uint64_t bytes = 0, samples = 0;
    for (size_t next = first; next < session->chunks.count; next++) {
        bool is_enough =
            bytes >= DELIVERY_BYTES_MAX ||
            (bytes >= DELIVERY_BYTES_MIN &&
             samples >= (uint64_t)session->worker_count * RUNS_PER_WORKER * RUN_LENGTH);
        if (is_enough &&
            (!session->timed || horizon_before(session, next) > horizon_before(session, first)))
            return next;
        bytes += session->chunks.items[next].size;
        samples += session->chunks.items[next].sample_count;
    }
    return session->chunks.count;
}

struct error *visit_in_order(struct session *session, const struct visitor *visitor)
{
    queue_cleanup(&session->queue);
    TRY(recording_rewind(session->recording));
    if (visitor->order == VISIT_PARALLEL) {
        TRY(preload_inlines(session, visitor->fields));
        TRY(preload_symbols(session, visitor->fields));
    }
    size_t count = session->chunks.count;
    for (size_t first = 0, end = 0; first < count && !visitor_is_stopped(visitor); first = end) {
        end = end_of_delivery(session, first);
        TRY(enqueue_chunks(session, visitor, first, end - first));
        TRY(deliver(session, visitor, horizon_before(session, end)));
        note_progress(session->options.recording.notes, "Naming", end, count);
    }
    queue_cleanup(&session->queue);
    return NULL;
}

struct error *visit_stream(struct session *session, const struct visitor *visitor, bool *ended)
{
    struct queue *queue = &session->queue;
    TRY_ALLOC(add_blocks(queue, 1));
    struct held_block *held = &VEC_LAST(&queue->blocks);
    TRY(recording_next_block(session->recording, &held->block));
    session->timed = header_is_timed(recording_header(session->recording));
    TRY(list_records(session, visitor, held, queue->records_read));
    TRY_ALLOC(VEC_APPEND(&queue->records, held->records.items, held->records.count));
    bool is_at_end = !held->records.count, ends_round = false;
    uint64_t horizon = 0;
    VEC_EACH (queued, &held->records) {
        const struct perf_event_header *record = keyed_record(queued);
        uint64_t time = session->timed ? queued->key : record_time(session->recording, record);
        TRY(session_take_in(session, record, time, ++queue->records_read));
        queue->latest = MAX(queue->latest, queued->key);
        if (record->type == RECORD_FINISHED_ROUND) {
            ends_round = true;
            horizon = queue->latest_of_last_round;
            queue->latest_of_last_round = queue->latest;
        }
    }
    if (is_at_end || !session->timed || ends_round)
        TRY(deliver(session, visitor, is_at_end || !session->timed ? UINT64_MAX : horizon));
    *ended = is_at_end || visitor_is_stopped(visitor);
    return NULL;
}
