/* The parts of a session, for the session*.c files alone. */
#pragma once

#include "base/sort.h"
#include "base/table.h"
#include "machine/function_cache.h"
#include "profile/session.h"

#include <stdatomic.h>

/* A block of a file, as the first pass found it. */
struct chunk {
    struct block_place place;
    uint64_t records_before; /* in the file */
    uint64_t sample_count;
    uint64_t earliest; /* time of any record in it or after it */
};

enum { TASK_CACHE_SIZE = 256 };

struct cached_task {
    int32_t pid, tid;
    struct task task;
};

struct worker {
    struct hit hit;
    struct function_cache *functions;
    struct block block;
    struct output text;
    byte_vec put_off; /* samples that would have had to wait for the kernel's symbols */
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
    bool by_function, has_kernel_samples;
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
void queue_cleanup(struct queue *queue);

static inline bool record_is_of_kernel(const struct perf_event_header *record)
{
    return (record->misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL;
}

/* A mapped block is not in the CPU's cache, and each record's size is needed to find the next. */
static inline void prefetch_beyond(const struct perf_event_header *record)
{
    enum { DISTANCE = 2048, LINE = 64, LINES = 4 };
    for (uintptr_t i = 0; i < LINES; i++)
        __builtin_prefetch((const void *)((uintptr_t)record + DISTANCE + i * LINE), 0, 0);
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
    struct cached_task *cached = &worker->tasks[(uint32_t)sample->tid % TASK_CACHE_SIZE];
    if (UNLIKELY(cached->tid != sample->tid || cached->pid != sample->pid ||
                 !span_holds(cached->task.valid, time))) {
        TRY(machine_task(session->machine, sample->pid, sample->tid, time, &cached->task));
        cached->pid = sample->pid;
        cached->tid = sample->tid;
    }
    hit->task = cached->task;
    hit->task.moment.time = time;
    enum privilege privilege = privilege_of(sample->cpumode);
    struct identified_location found = {0};
    if (session->by_function)
        TRY(resolve_function(worker->functions, &hit->task.moment, privilege, sample->ip, &found));
    if (!found.location) {
        TRY(resolve(hit->resolver, &hit->task.moment, privilege, ADDRESS_CODE, sample->ip,
                    &found.location));
        found.id = found.location->id;
    }
    hit->location = found.location;
    hit->location_id = found.id;
    return NULL;
}
