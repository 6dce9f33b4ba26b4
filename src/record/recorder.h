/* The recorder: samples a target, and writes perf.data. It has no global state. */
#pragma once

#include "events/sampling.h"
#include "events/target.h"
#include "record/heap/heap_options.h"

struct control;
struct recorder;

/* When the recorder ends its file and starts another. Zeroed, it does so only on command. */
struct rotation {
    uint64_t interval_ns, size;
    /* With a size to keep, it is a flight recorder: a file gets only the newest records. */
    uint64_t kept_ns;
    size_t kept_size;
};

#define KEEP_AS_MUCH_AS_THE_RINGS SIZE_MAX

/* All that it points to is borrowed until recorder_free. */
struct recorder_options {
    struct event_list *events; /* The recorder completes it, and adds the default if it is empty. */
    struct target *target;
    struct sampling sampling;
    struct heap_options heap;
    uint32_t ring_pages; /* This is a power of two, or 0 for the default. */
    uint32_t round_ms;   /* A round is flushed this often, even when idle; 0 means 250. */
    bool starts_disabled;
    /* Sampling is enabled at the first time, disabled at the next, and so on. */
    const uint32_t *toggles_ms;
    size_t toggle_count;
    struct control *control;   /* It may be NULL. */
    struct rotation rotation;  /* It needs an output that has a `switch_file`. */
    uint64_t size_limit;       /* Unless this is 0, it stops at so many bytes of output. */
    bool no_evidence;          /* None is gathered, as when the reader runs beside it. */
    bool no_names;             /* What was gathered is stored, but no sample is resolved. */
    char *const *command_line; /* The header gets this. It ends with NULL, or is NULL. */
    const struct notes *notes;
    /*
     * Called by recorder_run when all the recorder's threads exist and no event is enabled yet.
     * It may call event_list_add_filter. May be NULL.
     */
    struct error *(*before_start)(void *context, struct event_list *events);
    void (*started)(void *context); /* If set, it is called once any delay is over. */
    void *context;
};

struct recorder_output {
    int fd; /* It stays the caller's. */
    const char *name;
    bool pipe_format;
    int compression_level; /* This is zstd's level, or 0 for none. */
    /* If set, it is called on another thread when a file is complete, and gives the next. */
    struct error *(*switch_file)(void *context, int *fd);
    void *context;
};

struct recorder_totals {
    uint64_t samples, bytes;
    uint64_t lost_samples, lost_side_records, throttles;
    bool was_told_to_stop; /* The controller ended the recording. */
    bool has_begun;        /* The command was started, and so was sampling unless delayed. */
};

/* Opens the counters and their buffers. Nothing is sampled or written yet. */
struct error *recorder_open(const struct recorder_options *options, struct recorder **out);
/*
 * Starts the target's command, records until the target ends or recorder_stop, and finishes the
 * output. It never signals the command. Call it once, on any thread. A closed pipe gives an error
 * with EPIPE, not SIGPIPE.
 */
struct error *recorder_run(struct recorder *recorder, const struct recorder_output *output);
/* It is safe on any thread and in a signal handler, before or during recorder_run. */
void recorder_stop(struct recorder *recorder);
/* Ends the file and starts another, if the output can. It is as safe as recorder_stop. */
void recorder_switch(struct recorder *recorder);
/* Call this after recorder_run, even a failed one. */
struct recorder_totals recorder_totals(const struct recorder *recorder);
void recorder_free(struct recorder *recorder);
DEFINE_CLEANUP(recorder, recorder_free)
