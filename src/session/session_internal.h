/* The parts of a session, for the session*.c files alone. */
#pragma once

#include "base/sort.h"
#include "base/table.h"
#include "machine/function_cache.h"
#include "session/session.h"

#include <stdatomic.h>

/* A block of a file, as the first pass found it. */
struct chunk {
    struct block_place place;
    uint64_t records_before; /* in the file */
    uint64_t sample_count;
    uint64_t earliest; /* time of any record in it or after it */
};

enum { TASK_CACHE_SIZE = 256, PUT_OFF_LIMIT = 16 << 20 };

struct cached_task {
    int32_t pid, tid;
    struct task task;
};

struct worker {
    struct hit hit;
    struct function_cache *functions;
    struct block block;
    struct output text;
    /* Samples that would have had to wait for the kernel's symbols, in one form or the other. */
    byte_vec put_off;
    VEC(struct outline) put_off_outlines;
    struct cached_task tasks[TASK_CACHE_SIZE];
};

struct held_block {
    struct block block;
    uint64_t latest; /* time of any record in it */
};

/* Records that wait for their turn. */
struct queue {
    VEC(struct held_block) blocks;
    VEC(struct block) spare_blocks;
    VEC(struct keyed) records; /* each a time and a record's address */
    uint64_t records_read;
    uint64_t latest, latest_of_last_round;
    uint64_t forgotten_before;
    struct table counter_values; /* by id: the last value plus one */
};

struct session {
    struct session_options options;
    struct recording *recording;
    struct machine *machine;
    struct session_totals totals;
    bool is_stream, timed;
    bool has_kernel_samples;
    enum grain grain; /* of the current pass */
    atomic_bool has_skipped;
    VEC(struct chunk) chunks;
    struct queue queue;
    unsigned worker_count;
    struct worker **workers; /* each made on first use */
};

struct error *session_worker(struct session *session, unsigned index, struct worker **out);
/* Must follow any change of the machine. */
void session_forget_tasks(struct session *session);

/* Of a record that cannot be decoded: warns once and gives NULL, unless that must be an error. */
struct error *session_skip(struct session *session, struct error *why);
/* Adds a record, with its time if it has one, to the totals. */
struct error *session_count(struct session *session, const struct perf_event_header *record,
                            uint64_t time);
struct error *session_apply(struct session *session, const struct perf_event_header *record,
                            uint64_t time);
bool session_reads_counters(const struct session *session);
/* From session_batches.c. The first takes a block's samples, and the second what it put off. */
struct error *batches_of_block(struct session *session, struct worker *worker, batch_visitor *visit,
                               void *context);
struct error *batches_put_off(struct session *session, struct worker *worker, batch_visitor *visit,
                              void *context);

void queue_cleanup(struct queue *queue);

/* Its `moment` may have another time. */
static inline struct error *worker_task(const struct session *session, struct worker *worker,
                                        int32_t pid, int32_t tid, uint64_t time,
                                        const struct task **out)
{
    struct cached_task *cached = &worker->tasks[(uint32_t)tid % TASK_CACHE_SIZE];
    if (UNLIKELY(cached->tid != tid || cached->pid != pid ||
                 !span_holds(cached->task.valid, time))) {
        TRY(machine_task(session->machine, pid, tid, time, &cached->task));
        cached->pid = pid;
        cached->tid = tid;
    }
    *out = &cached->task;
    return NULL;
}

/* Gives a location in any case. */
static inline struct error *worker_locate(const struct session *session, struct worker *worker,
                                          const struct moment *moment, enum privilege privilege,
                                          uint64_t address, struct identified_location *out)
{
    out->location = NULL;
    if (session->grain == GRAIN_FUNCTION)
        TRY(resolve_function(worker->functions, moment, privilege, address, out, &ALL_TIME));
    if (!out->location) {
        TRY(resolve(worker->hit.resolver, moment, privilege, ADDRESS_CODE, address,
                    &out->location));
        out->id = out->location->id;
    }
    return NULL;
}

/* Fills in the worker's hit; a skipped one has no location. Without times, `position` serves. */
static inline struct error *worker_load_hit(struct session *session, struct worker *worker,
                                            const struct perf_event_header *record,
                                            uint64_t position)
{
    struct hit *hit = &worker->hit;
    const struct sample *sample = &hit->sample;
    struct error *error = sample_decode(session->recording, record, &hit->sample);
    if (UNLIKELY(error)) {
        hit->location = NULL;
        return session_skip(session, error);
    }
    uint64_t time = session->timed ? sample->time : position;
    const struct task *task = NULL;
    TRY(worker_task(session, worker, sample->pid, sample->tid, time, &task));
    hit->task = *task;
    hit->task.moment.time = time;
    struct identified_location found;
    TRY(worker_locate(session, worker, &hit->task.moment, privilege_of(sample->cpumode), sample->ip,
                      &found));
    hit->location = found.location;
    hit->location_id = found.id;
    return NULL;
}
