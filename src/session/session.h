/*
 * Every command reads a recording through a session. Side-band records build the machine, and
 * workers turn samples into hits, which a visitor receives in batches.
 */
#pragma once

#include "base/output.h"
#include "machine/machine.h"
#include "perfdata/recording.h"
#include "unwind/stack_table.h"

struct session;

/* The options are copied, but their strings and notes are borrowed for the session's life. */
struct session_options {
    struct recording_options recording;
    struct naming_options naming;
    unsigned workers; /* With 0 there is one for each CPU. */
    /* This turns off caches, batching and look-ahead. No output may change, which tests check. */
    bool no_fast_paths;
    bool builds_machine_later; /* The caller calls session_build_machine before all else. */
};

/* Of a file or a spooled pipe, this reads all side-band records, so the header is complete. */
struct error *session_open(const struct session_options *options, struct session **out);
/* Does that reading, unless it has been done. Several sessions may do so at once. */
struct error *session_build_machine(struct session *session, unsigned workers);
void session_close(struct session *session);
DEFINE_CLEANUP(session, session_close)

struct recording *session_recording(const struct session *session);
struct machine *session_machine(const struct session *session);
unsigned session_workers(const struct session *session);
bool session_has_fast_paths(const struct session *session);

/* Returns true for an event that is only there for its side-band records. */
static inline bool event_is_dummy(const struct event *event)
{
    return event->attr.type == PERF_TYPE_SOFTWARE && event->attr.config == PERF_COUNT_SW_DUMMY;
}

/* These cover all that has been read, which for a file is all of it. */
struct session_totals {
    uint64_t samples;
    uint64_t lost_samples;
    uint64_t lost_side_band;        /* These records told of mappings, names, forks and exits. */
    uint64_t first_time, last_time; /* They are the times of samples. */
    bool has_waits;                 /* Then those times cover all in which waits were recorded. */
};

const struct session_totals *session_totals(const struct session *session);
/* This is for a recording with no records, which stands for samples that were summed elsewhere. */
void session_set_totals(struct session *session, struct session_totals totals);

/*
 * A hit always has its task, and its sample's record, event, ip, time, period, pid, tid, cpu and
 * cpumode. A visitor names what else it reads. What it does not name holds no valid value.
 */
enum hit_fields {
    HIT_PAYLOAD = 1, /* It reads the rest of the sample: call chain, address, raw data and so on. */
    HIT_FUNCTION = 2, /* It reads locations, of which only the function and the module matter. */
    HIT_ADDRESS = 4,  /* It reads the locations of the very addresses, for offsets or lines. */
    HIT_LINE = 8, /* The locations' lines will be asked for, so idle time may go to finding them. */
    HIT_INLINES = 16, /* So will the inlined functions of every frame of every stack. */
    HIT_FUNCTION_STACK = HIT_PAYLOAD | HIT_FUNCTION,
    HIT_EVERYTHING = HIT_PAYLOAD | HIT_ADDRESS,
};

/* A sample with its thread and location. It is valid during the call that it is passed to. */
struct hit {
    struct task task;
    const struct location *location; /* This is the location of `sample.ip`. */
    uint32_t location_id;            /* This is its id, which here costs no cache miss. */
    unsigned worker; /* It is below session_workers, and each worker makes one call at a time. */
    bool is_of_function; /* The location is its function's first address, and stands for all. */
    uint64_t offset;     /* With `is_of_function`, this is the offset of the address itself. */
    struct sample sample;
    struct resolver *resolver; /* It is this worker's, for data and branch addresses. */
    struct stack_walker *walker;
};

/* Gives the stack as perf would. The frames are valid until this worker's next stack. */
static inline struct error *hit_stack(const struct hit *hit, uint32_t max_frames, struct stack *out)
{
    return stack_walk(hit->walker, &hit->sample, &hit->task.moment, max_frames, out);
}

/* Gives the stack as reports show it; see stack_walk_checked. */
static inline struct error *hit_checked_stack(const struct hit *hit, uint32_t max_frames,
                                              struct stack *out)
{
    return stack_walk_checked(hit->walker, &hit->sample, &hit->task.moment, max_frames, out);
}

/* Gives the id of the checked stack, or STACK_EMPTY if the sample has none. */
struct error *hit_intern_stack(const struct hit *hit, struct stack_table *table, uint32_t *id);

/* Resolves a data address such as `sample.address`, in the kernel or in the process. */
struct error *hit_data_location(const struct hit *hit, uint64_t address,
                                const struct location **out);

enum visit_order {
    VISIT_UNORDERED, /* All workers visit at once, and in no order. This is the fastest. */
    VISIT_PARALLEL,  /* All workers visit runs of records, whose output is joined in time order. */
    VISIT_SERIAL,    /* Only the calling thread visits, in time order, so it may keep state. */
};

/*
 * Set one of `batch` and `hit`. A sample that reads a group's counters is one hit for each, with
 * the counter's growth as its period. `side`, `out` and `stop` may be NULL, and need an order.
 */
struct visitor {
    enum hit_fields fields;
    enum visit_order order;
    struct error *(*batch)(void *context, const struct hit *hits, size_t count, struct output *out);
    struct error *(*hit)(void *context, const struct hit *hit, struct output *out);
    /* It receives every record that is no sample. `task` is that of the record's origin. */
    struct error *(*side)(void *context, const struct perf_event_header *record,
                          const struct side_record *decoded, const struct task *task,
                          struct output *out);
    void *context;
    struct output *out; /* It is flushed after each round of a live pipe. */
    unsigned workers;   /* Unless it is 0, a visit in no order uses no more than these. */
    const bool *stop;   /* With VISIT_SERIAL, no call is made once this is true. */
};

/* Visits the whole recording. A file can be visited many times. */
struct error *session_visit(struct session *session, const struct visitor *visitor);

/*
 * Reads a live pipe once, blocking until a record arrives, and visits the rounds that this
 * completes. It visits a file whole. `*ended` is set when nothing is left.
 */
struct error *session_visit_step(struct session *session, const struct visitor *visitor,
                                 bool *ended);

/* Makes something of each block of records, which is then taken in the order of the file. */
struct block_visitor {
    struct error *(*make)(void *context, struct bytes records, struct output *out);
    struct error *(*take)(void *context, struct bytes made);
    void *context;
};

/* Returns whether workers can read the blocks at once, and their order is the recorder's own. */
bool session_can_visit_blocks(const struct session *session);
/* Unless `visitor` is NULL, it gets each block's hits in no order while the block is at hand. */
struct error *session_visit_blocks(struct session *session, const struct block_visitor *blocks,
                                   const struct visitor *visitor);

typedef struct error *hit_visitor(void *context, const struct hit *hit);

/* This is short for an unordered visit of single hits. */
struct error *session_scan(struct session *session, enum hit_fields fields, hit_visitor *visit,
                           void *context);
