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
    if ((out->reads_counters = session_reads_counters(session))) {
        out->fields |= HIT_PAYLOAD;
        out->batch_size = 1;
    }
    if (session->options.no_fast_paths) {
        out->fields = HIT_EVERYTHING;
        out->batch_size = 1;
    }
    worker->record_count = 0;
    stack_walker_set_exact(worker->walker, out->fields & HIT_ADDRESS);
    return NULL;
}

static inline bool cached_task_holds(const struct cached_task *cached, const struct sample *sample,
                                     uint64_t time)
{
    return cached->tid == sample->tid && cached->pid == sample->pid &&
           span_holds(cached->task.valid, time);
}

static struct error *find_task(const struct batcher *batcher, const struct sample *sample,
                               uint64_t time, const struct cached_task **out)
{
    struct cached_task *cached = &batcher->worker->tasks[(uint32_t)sample->tid % TASK_CACHE_SIZE];
    *out = cached;
    if (cached_task_holds(cached, sample, time) && !batcher->session->options.no_fast_paths)
        return NULL;
    TRY(machine_task(batcher->session->machine, sample->pid, sample->tid, time, &cached->task));
    cached->pid = sample->pid;
    cached->tid = sample->tid;
    return NULL;
}

/* `positions` is NULL if the samples have times. */
static struct error *locate(const struct batcher *batcher, struct hit *hits,
                            const uint64_t *positions, size_t count)
{
    static const struct cached_task none;
    struct lookup lookups[BATCH_HITS];
    struct resolved found[BATCH_HITS];
    const struct cached_task *last = &none;
    for (size_t i = 0; i < count; i++) {
        const struct sample *sample = &hits[i].sample;
        uint64_t time = positions ? positions[i] : sample->time;
        if (UNLIKELY(!cached_task_holds(last, sample, time)))
            TRY(find_task(batcher, sample, time, &last));
        hits[i].task = last->task;
        hits[i].task.moment.time = time;
        lookups[i] = (struct lookup){{last->task.moment.process, time},
                                     sample->ip,
                                     privilege_of(sample->cpumode),
                                     ADDRESS_CODE};
    }
    if (!(batcher->fields & (HIT_FUNCTION | HIT_ADDRESS)))
        return NULL;
    TRY(resolve_code(batcher->worker->resolver, lookups, count,
                     batcher->fields & HIT_ADDRESS ? RESOLVE_EXACTLY : 0, found, NULL));
    for (size_t i = 0; i < count; i++) {
        hits[i].location = found[i].location;
        hits[i].location_id = found[i].id;
        hits[i].is_of_function = found[i].is_of_function;
        hits[i].offset = found[i].offset;
    }
    return NULL;
}

static struct error *visit_hits(const struct batcher *batcher, const uint64_t *positions,
                                size_t count)
{
    const struct visitor *visitor = batcher->visitor;
    struct hit *hits = batcher->worker->hits;
    if (!count || visitor_is_stopped(visitor))
        return NULL;
    TRY(locate(batcher, hits, batcher->session->timed ? NULL : positions, count));
    if (visitor->batch)
        return visitor->batch(visitor->context, hits, count, batcher->out);
    for (size_t i = 0; i < count && !visitor_is_stopped(visitor); i++) {
        if (batcher->fields & HIT_PAYLOAD && i + 1 < count)
            sample_prefetch_stack(&hits[i + 1].sample);
        TRY(visitor->hit(visitor->context, &hits[i], batcher->out));
    }
    return NULL;
}

/* Makes of the one decoded sample a hit for each of its counters that has grown. */
static struct error *visit_counters(const struct batcher *batcher)
{
    struct session *session = batcher->session;
    struct sample *sample = &batcher->worker->hits->sample;
    const struct sample read = *sample;
    if (!read.counter_count || !(read.event->attr.read_format & PERF_FORMAT_ID))
        return visit_hits(batcher, batcher->worker->positions, 1);
    for (uint32_t i = 0; i < read.counter_count; i++) {
        struct sample_counter counter = sample_counter_at(session->recording, &read, i);
        /* An inherited counter is read for each thread on its own. */
        uint64_t key = hash_pair(counter.id, read.event->attr.inherit ? (uint64_t)read.tid : 0);
        uint64_t stored = table_get(&session->queue.counter_values, key);
        uint64_t last = stored && stored - 1 <= counter.value ? stored - 1 : 0;
        TRY_ALLOC(table_put(&session->queue.counter_values, key, MAX(counter.value + 1, 1)));
        if (!counter.event || counter.value == last)
            continue;
        sample->event = counter.event;
        sample->id = counter.id;
        sample->period = counter.value - last;
        TRY(visit_hits(batcher, batcher->worker->positions, 1));
    }
    return NULL;
}

struct error *batcher_flush(const struct batcher *batcher)
{
    struct session *session = batcher->session;
    struct worker *worker = batcher->worker;
    struct sample *first = &worker->hits->sample;
    size_t count = worker->record_count;
    worker->record_count = 0;
    for (size_t done = 0; done < count; done++) {
        size_t sound = samples_decode(session->recording, worker->records + done, count - done,
                                      batcher->fields & HIT_PAYLOAD, first, sizeof *worker->hits);
        TRY(sound && batcher->reads_counters
                ? visit_counters(batcher)
                : visit_hits(batcher, worker->positions + done, sound));
        done += sound;
        struct error *malformed =
            done < count ? sample_decode(session->recording, worker->records[done], first) : NULL;
        if (malformed)
            TRY(session_skip(session, malformed));
    }
    return NULL;
}
