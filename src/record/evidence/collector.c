/* The collector's thread, and the queue by which records reach it without holding up the rings. */
#include "base/service_thread.h"
#include "base/sort.h"
#include "machine/machine.h"
#include "perfdata/recording.h"
#include "perfdata/sample.h"
#include "record/evidence/gathering.h"
#include "record/host_header.h"

/* If the thread falls this far behind, records are dropped and their files found by path. */
enum { QUEUE_LIMIT = 64 << 20 };

struct evidence_collector {
    struct recording *decoder;
    bool polls_slowly;

    pthread_mutex_t working; /* It guards the next four. */
    struct gathering gathering;
    byte_vec taken;
    uint64_t next_due;
    struct error *failure;

    struct service_thread thread; /* Its lock guards the rest, and is held only briefly. */
    byte_vec queue;
    bool has_news;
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

static void take_queue(struct evidence_collector *collector)
{
    HOLD(&collector->thread.lock);
    byte_vec spent = collector->taken;
    collector->taken = collector->queue;
    collector->queue = spent;
    collector->queue.count = 0;
}

/* The caller holds `working`. */
static struct error *gather(struct evidence_collector *collector, bool must_tick)
{
    struct gathering *gathering = &collector->gathering;
    take_queue(collector);
    TRY(take_records(collector, (struct bytes){collector->taken.items, collector->taken.count}));
    uint64_t now = gathering_now(gathering);
    if (must_tick || (now >= collector->next_due && !collector->polls_slowly))
        TRY(gathering_tick(gathering, &collector->next_due));
    if (collector->taken.count)
        collector->next_due = MIN(collector->next_due, now + GATHERING_TICK);
    return NULL;
}

/* Waits up to `delay` for a record. Returns false once the thread must stop. */
static bool wait_for_records(struct evidence_collector *collector, uint64_t delay)
{
    uint64_t until = clock_ns(CLOCK_MONOTONIC) + delay;
    struct timespec deadline = {(time_t)(until / NS_PER_SECOND), (long)(until % NS_PER_SECOND)};
    HOLD(&collector->thread.lock);
    if ((!collector->has_news || collector->polls_slowly) && !collector->thread.must_stop)
        pthread_cond_clockwait(&collector->thread.wake, &collector->thread.lock, CLOCK_MONOTONIC,
                               &deadline);
    collector->has_news = false;
    return !collector->thread.must_stop;
}

static void *run_thread(void *argument)
{
    struct evidence_collector *collector = argument;
    for (uint64_t delay = 0; wait_for_records(collector, delay);) {
        HOLD(&collector->working);
        if ((collector->failure = gather(collector, collector->polls_slowly)))
            break;
        uint64_t now = gathering_now(&collector->gathering);
        delay = collector->polls_slowly ? NS_PER_SECOND
                                        : collector->next_due - MIN(now, collector->next_due);
    }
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
        .polls_slowly = slow_sampling_period(options->header) > 0,
        .working = PTHREAD_MUTEX_INITIALIZER,
        .thread = SERVICE_THREAD_INITIALIZER};
    VEC_EACH (event, &options->header->events)
        collector->gathering.wants_data |= (*event)->attr.mmap_data;
    TRY(recording_of_events(options->header, &collector->decoder));
    TRY(gathering_start(&collector->gathering));
    TRY(service_thread_start(&collector->thread, run_thread, collector));
    *out = TAKE(collector);
    return NULL;
}

void evidence_collector_observe(struct evidence_collector *collector,
                                const struct perf_event_header *record)
{
    if (!machine_wants(record) || record->type == PERF_RECORD_KSYMBOL)
        return;
    HOLD(&collector->thread.lock);
    if (collector->queue.count >= QUEUE_LIMIT ||
        !VEC_APPEND(&collector->queue, record, (size_t)record->size) || collector->has_news)
        return;
    collector->has_news = true;
    if (!collector->polls_slowly)
        pthread_cond_signal(&collector->thread.wake);
}

struct error *
evidence_collector_share(struct evidence_collector *collector, enum gathering_depth depth,
                         struct error *(*use)(void *context, struct evidence *gathered),
                         void *context)
{
    if (depth == GATHER_TO_THE_END)
        service_thread_stop(&collector->thread);
    HOLD(&collector->working);
    TRY(TAKE(collector->failure));
    if (depth != GATHER_NOTHING && (collector->thread.is_running || depth == GATHER_TO_THE_END))
        TRY(gather(collector, depth == GATHER_MAPS_TOO));
    if (depth == GATHER_TO_THE_END)
        TRY(gathering_end(&collector->gathering));
    return use(context, &collector->gathering.evidence);
}

void evidence_collector_free(struct evidence_collector *collector)
{
    if (!collector)
        return;
    service_thread_stop(&collector->thread);
    gathering_cleanup(&collector->gathering);
    recording_cleanup(&collector->decoder);
    error_free(collector->failure);
    vec_cleanup(&collector->queue);
    vec_cleanup(&collector->taken);
    free(collector);
}
