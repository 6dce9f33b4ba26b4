/* The collector's thread, and the queue by which records reach it without holding up the rings. */
#include "base/sort.h"
#include "base/workers.h"
#include "machine/machine.h"
#include "perfdata/recording.h"
#include "perfdata/sample.h"
#include "record/evidence/gathering.h"
#include "record/evidence/journal.h"

/* If the thread falls this far behind, records are dropped and their files found by path. */
enum { QUEUE_LIMIT = 64 << 20 };

struct evidence_collector {
    struct gathering gathering;
    struct recording *decoder;
    byte_vec section;
    pthread_t thread;
    bool has_thread;
    struct error *failure;

    pthread_mutex_t lock; /* of what follows */
    pthread_cond_t wake;
    byte_vec queue;
    struct journal *waiting_journal;
    bool must_stop;
};

static struct error *take_records(struct evidence_collector *collector, struct bytes records)
{
    AUTO(vec) VEC(struct keyed) order = {0};
    RECORDS_EACH (record, records)
        TRY_ALLOC(VEC_PUSH(
            &order, (struct keyed){record_time(collector->decoder, record), (uintptr_t)record}));
    TRY_ALLOC(sort_keyed(order.items, order.count));
    VEC_EACH (next, &order) {
        struct side_record decoded;
        TRY(side_record_decode(collector->decoder, (const void *)(uintptr_t)next->value, &decoded));
        TRY(gathering_take(&collector->gathering, &decoded));
    }
    return NULL;
}

/* Swaps the queue with the empty `batch`, after waiting up to `delay` for a record. */
static bool wait_for_records(struct evidence_collector *collector, uint64_t delay, byte_vec *batch,
                             struct journal **journal)
{
    uint64_t until = clock_ns(CLOCK_MONOTONIC) + delay;
    struct timespec deadline = {(time_t)(until / NS_PER_SECOND), (long)(until % NS_PER_SECOND)};
    HOLD(&collector->lock);
    if (!collector->queue.count && !collector->waiting_journal && !collector->must_stop)
        pthread_cond_clockwait(&collector->wake, &collector->lock, CLOCK_MONOTONIC, &deadline);
    byte_vec filled = collector->queue;
    collector->queue = *batch;
    *batch = filled;
    *journal = TAKE(collector->waiting_journal);
    return !collector->must_stop;
}

static struct error *gather(struct evidence_collector *collector)
{
    struct gathering *gathering = &collector->gathering;
    AUTO(vec) byte_vec batch = {0};
    uint64_t next_due = 0;
    for (bool goes_on = true; goes_on;) {
        uint64_t now = gathering_now(gathering);
        batch.count = 0;
        struct journal *journal = NULL;
        goes_on = wait_for_records(collector, next_due - MIN(now, next_due), &batch, &journal);
        TRY(take_records(collector, (struct bytes){batch.items, batch.count}));
        now = gathering_now(gathering);
        /* The journal needs every line that the maps had when its last sample was taken. */
        if (goes_on && (now >= next_due || journal))
            TRY(gathering_tick(gathering, &next_due));
        if (journal)
            journal_supply(journal, &gathering->evidence);
        if (batch.count)
            next_due = MIN(next_due, now + GATHERING_TICK);
    }
    return gathering_end(gathering);
}

static void *run_thread(void *argument)
{
    struct evidence_collector *collector = argument;
    collector->failure = gather(collector);
    return NULL;
}

DEFINE_CLEANUP(evidence_collector, evidence_collector_free)

struct error *evidence_collector_start(const struct evidence_options *options,
                                       struct evidence_collector **out)
{
    AUTO(evidence_collector) struct evidence_collector *collector = malloc(sizeof *collector);
    TRY_ALLOC(collector);
    *collector = (struct evidence_collector){
        .gathering = {.notes = options->notes, .clock = options->clock, .arch = arch_of_host()},
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .wake = PTHREAD_COND_INITIALIZER};
    VEC_EACH (event, &options->header->events)
        collector->gathering.wants_data |= (*event)->attr.mmap_data;
    TRY(recording_of_events(options->header, &collector->decoder));
    TRY(gathering_start(&collector->gathering));
    TRY(thread_start_without_signals(&collector->thread, run_thread, collector));
    collector->has_thread = true;
    *out = TAKE(collector);
    return NULL;
}

void evidence_collector_observe(struct evidence_collector *collector,
                                const struct perf_event_header *record)
{
    if (!machine_wants(record) || record->type == PERF_RECORD_KSYMBOL)
        return;
    HOLD(&collector->lock);
    bool was_empty = !collector->queue.count;
    if (collector->queue.count < QUEUE_LIMIT &&
        VEC_APPEND(&collector->queue, record, (size_t)record->size) && was_empty)
        pthread_cond_signal(&collector->wake);
}

void evidence_collector_supply(struct evidence_collector *collector, struct journal *journal)
{
    HOLD(&collector->lock);
    collector->waiting_journal = journal;
    pthread_cond_signal(&collector->wake);
}

void evidence_collector_stop(struct evidence_collector *collector)
{
    if (!collector->has_thread)
        return;
    pthread_mutex_lock(&collector->lock);
    collector->must_stop = true;
    pthread_cond_signal(&collector->wake);
    pthread_mutex_unlock(&collector->lock);
    pthread_join(collector->thread, NULL);
    collector->has_thread = false;
}

struct error *evidence_collector_finish(struct evidence_collector *collector, int fd,
                                        struct recording_header *header)
{
    evidence_collector_stop(collector);
    if (collector->failure)
        return TAKE(collector->failure);
    if (fd >= 0)
        TRY(name_touched_code(&collector->gathering, fd, header));
    TRY(evidence_encode(&collector->gathering.evidence, &collector->section));
    header->evidence = (struct bytes){collector->section.items, collector->section.count};
    return NULL;
}

void evidence_collector_free(struct evidence_collector *collector)
{
    if (!collector)
        return;
    evidence_collector_stop(collector);
    gathering_cleanup(&collector->gathering);
    recording_cleanup(&collector->decoder);
    error_free(collector->failure);
    vec_cleanup(&collector->queue);
    vec_cleanup(&collector->section);
    free(collector);
}
