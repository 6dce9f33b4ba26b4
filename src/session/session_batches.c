/* Turns samples into hits a batch at a time, so that memory fetches for many of them at once. */
#include "session/session_internal.h"

void worker_free(struct worker *worker)
{
    if (!worker)
        return;
    stack_walker_free(worker->walker);
    resolver_free(worker->resolver);
    block_cleanup(&worker->block);
    vec_cleanup(&worker->deferred);
    free(worker);
}

DEFINE_CLEANUP(worker, worker_free)

static struct error *worker_new(const struct session *session, unsigned index, struct worker **out)
{
    AUTO(worker) struct worker *worker = calloc(1, sizeof *worker);
    TRY_ALLOC(worker);
    TRY(resolver_new(session->machine, &worker->resolver));
    TRY(stack_walker_new(session->machine, worker->resolver, &worker->walker));
    if (session->options.no_fast_paths)
        resolver_disable_caches(worker->resolver);
    for (size_t i = 0; i < BATCH_HITS; i++)
        worker->hits[i] =
            (struct hit){.worker = index, .resolver = worker->resolver, .walker = worker->walker};
    *out = TAKE(worker);
    return NULL;
}

struct error *batcher_start(struct session *session, const struct visitor *visitor, unsigned index,
                            struct batcher *out)
{
    if (!session->workers[index])
        TRY(worker_new(session, index, &session->workers[index]));
    struct worker *worker = session->workers[index];
    *out = (struct batcher){session, visitor, worker, NULL, visitor->fields, BATCH_HITS};
    if (session_reads_counters(session))
        out->fields |= HIT_PAYLOAD;
    if (session->options.no_fast_paths) {
        out->fields = HIT_EVERYTHING;
        out->batch_size = 1;
    }
    worker->hit_count = 0;
    stack_walker_set_exact(worker->walker, out->fields & HIT_ADDRESS);
    return NULL;
}

/* Fills in the task of a hit that has only the time of its moment. */
static inline struct error *find_task(const struct batcher *batcher, struct hit *hit)
{
    uint64_t time = hit->task.moment.time;
    int32_t pid = hit->sample.pid;
    int32_t tid = hit->sample.tid;
    struct cached_task *cached = &batcher->worker->tasks[(uint32_t)tid % TASK_CACHE_SIZE];
    if (UNLIKELY(cached->tid != tid || cached->pid != pid ||
                 !span_holds(cached->task.valid, time) ||
                 batcher->session->options.no_fast_paths)) {
        TRY(machine_task(batcher->session->machine, pid, tid, time, &cached->task));
        cached->pid = pid;
        cached->tid = tid;
    }
    hit->task.moment.process = cached->task.moment.process;
    hit->task.comm = cached->task.comm;
    hit->task.valid = cached->task.valid;
    return NULL;
}

static struct error *locate(const struct batcher *batcher, struct hit *hits, size_t count)
{
    struct lookup lookups[BATCH_HITS];
    struct resolved found[BATCH_HITS];
    if (!count)
        return NULL;
    for (size_t i = 0; i < count; i++) {
        TRY(find_task(batcher, &hits[i]));
        lookups[i] = (struct lookup){{hits[i].task.moment.process, hits[i].task.moment.time},
                                     hits[i].sample.ip,
                                     privilege_of(hits[i].sample.cpumode),
                                     ADDRESS_CODE};
    }
    if (!(batcher->fields & (HIT_FUNCTION | HIT_ADDRESS)))
        return NULL;
    TRY(resolve_code(batcher->worker->resolver, lookups, count,
                     batcher->fields & HIT_ADDRESS ? RESOLVE_EXACTLY : 0, found, &ALL_TIME));
    for (size_t i = 0; i < count; i++) {
        hits[i].location = found[i].location;
        hits[i].location_id = found[i].id;
    }
    return NULL;
}

struct error *batcher_flush(const struct batcher *batcher)
{
    const struct visitor *visitor = batcher->visitor;
    struct hit *hits = batcher->worker->hits;
    size_t count = batcher->worker->hit_count;
    batcher->worker->hit_count = 0;
    if (!count || visitor_is_stopped(visitor))
        return NULL;
    TRY(locate(batcher, hits, count));
    if (visitor->batch)
        return visitor->batch(visitor->context, hits, count, batcher->out);
    for (size_t i = 0; i < count && !visitor_is_stopped(visitor); i++)
        TRY(visitor->hit(visitor->context, &hits[i], batcher->out));
    return NULL;
}

static inline struct error *keep_hit(const struct batcher *batcher)
{
    return UNLIKELY(++batcher->worker->hit_count == batcher->batch_size) ? batcher_flush(batcher)
                                                                         : NULL;
}

/* Adds a hit for each counter that has grown. The hit is a copy, since its place is reused. */
__attribute__((noinline)) static struct error *add_counters(const struct batcher *batcher,
                                                            struct hit read)
{
    struct session *session = batcher->session;
    const struct sample *sample = &read.sample;
    for (uint32_t i = 0; i < sample->counter_count; i++) {
        struct sample_counter counter = sample_counter_at(session->recording, sample, i);
        /* An inherited counter is read for each thread on its own. */
        uint64_t key =
            hash_pair(counter.id, sample->event->attr.inherit ? (uint64_t)sample->tid : 0);
        uint64_t stored = table_get(&session->queue.counter_values, key);
        uint64_t last = stored && stored - 1 <= counter.value ? stored - 1 : 0;
        TRY_ALLOC(table_put(&session->queue.counter_values, key, MAX(counter.value + 1, 1)));
        if (!counter.event || counter.value == last)
            continue;
        struct hit *hit = &batcher->worker->hits[batcher->worker->hit_count];
        *hit = read;
        hit->sample.event = counter.event;
        hit->sample.id = counter.id;
        hit->sample.period = counter.value - last;
        TRY(keep_hit(batcher));
    }
    return NULL;
}

struct error *batcher_add(const struct batcher *batcher, const struct perf_event_header *record,
                          uint64_t position)
{
    struct session *session = batcher->session;
    struct hit *hit = &batcher->worker->hits[batcher->worker->hit_count];
    const struct sample *sample = &hit->sample;
    struct error *malformed =
        (batcher->fields & HIT_PAYLOAD ? sample_decode : sample_decode_header)(
            session->recording, record, &hit->sample);
    if (UNLIKELY(malformed))
        return session_skip(session, malformed);
    hit->task.moment.time = session->timed ? sample->time : position;
    if (UNLIKELY(batcher->fields & HIT_PAYLOAD && sample->counter_count &&
                 sample->event->attr.read_format & PERF_FORMAT_ID))
        return add_counters(batcher, *hit);
    return keep_hit(batcher);
}
