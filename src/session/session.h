/*
 * The pipeline that every command reads a recording through: side-band records build the machine,
 * and workers turn samples into hits. A file is one batch; a live pipe comes a batch at a time.
 */
#pragma once

#include "base/output.h"
#include "machine/machine.h"
#include "perfdata/outline.h"
#include "perfdata/recording.h"
#include "unwind/stack.h"

struct session;

/* Copied, but its strings and notes are borrowed for the session's life. */
struct session_options {
    struct recording_options recording;
    struct naming_options naming;
    unsigned workers; /* 0: one for each CPU */
};

/* Of a file or a spooled pipe, this reads all side-band records, so the header is complete. */
struct error *session_open(const struct session_options *options, struct session **out);
void session_close(struct session *session);
DEFINE_CLEANUP(session, session_close)

struct recording *session_recording(const struct session *session);
struct machine *session_machine(const struct session *session);
unsigned session_workers(const struct session *session);

/* Of all that has been read: for a file, all of it. */
struct session_totals {
    uint64_t samples;
    uint64_t lost_samples, lost_records; /* from LOST_SAMPLES and from LOST */
    uint64_t first_time, last_time;      /* of samples */
};

const struct session_totals *session_totals(const struct session *session);

/* A sample with its thread and location. Valid during the call that it is passed to. */
struct hit {
    struct sample sample;
    struct task task;
    const struct location *location; /* of sample.ip */
    uint32_t location_id;            /* its id, which here costs no cache miss */
    unsigned worker;                 /* below session_workers; one call at a time for each */
    struct resolver *resolver;       /* this worker's, for data and branch addresses */
    struct stack_walker *walker;
};

static inline struct error *hit_stack(const struct hit *hit, uint32_t max_frames, struct stack *out)
{
    return stack_walk(hit->walker, &hit->sample, &hit->task.moment, max_frames, out);
}

/* Of a data address such as `sample.address`, in the kernel or the process as the address says. */
struct error *hit_data_location(const struct hit *hit, uint64_t address,
                                const struct location **out);

enum grain {
    GRAIN_ADDRESS,
    GRAIN_FUNCTION, /* faster: a hit's or a frame's location may be its function's first address */
};

typedef struct error *hit_visitor(void *context, const struct hit *hit);

/*
 * Visits every sample, on all workers and in no order. A sample that reads a group's counters is
 * one hit for each, with the counter's growth as its period. A file can be scanned many times.
 */
struct error *session_scan(struct session *session, enum grain grain, hit_visitor *visit,
                           void *context);

enum { BATCH_HITS = LOOKUPS_MAX };

/* Of each of several samples, what a flat profile needs. */
struct hit_batch {
    unsigned worker;
    size_t count;
    struct outline samples[BATCH_HITS];
    const char *comms[BATCH_HITS];
    struct identified_location locations[BATCH_HITS]; /* only the location and its id */
};

typedef struct error *batch_visitor(void *context, const struct hit_batch *batch);

/* As session_scan, but faster. Only some recordings allow it. */
bool session_has_batches(const struct session *session);
struct error *session_scan_batches(struct session *session, enum grain grain, batch_visitor *visit,
                                   void *context);

/* Turns records into output. Runs of records are formatted on any worker and joined in order. */
struct replay {
    struct error *(*hit)(void *context, const struct hit *hit, struct output *out);
    /* For every other record; may be NULL. `task` is that of the record's origin. */
    struct error *(*side)(void *context, const struct perf_event_header *record,
                          const struct side_record *decoded, const struct task *task,
                          struct output *out);
    void *context;
    enum grain grain;
    bool serial;        /* call only on this thread, so that the functions may keep state */
    struct output *out; /* flushed after each batch of a live pipe */
    const bool *stop;   /* with `serial`, the replay ends once this is true; may be NULL */
};

/* Visits every record in order of time. */
struct error *session_replay(struct session *session, const struct replay *replay);

/*
 * For a live pipe, in place of the two above: reads once, blocking until a record arrives, and
 * handles the rounds that this completes. `*ended` is set when all is handled.
 */
struct error *session_scan_step(struct session *session, hit_visitor *visit, void *context,
                                bool *ended);
struct error *session_replay_step(struct session *session, const struct replay *replay,
                                  bool *ended);
