/* What `--heap` asks for, and what must be done for it before the recorder opens its counters. */
#pragma once

#include "base/output.h"
#include "events/event_list.h"
#include "events/target.h"

enum { HEAP_INTERVAL_DEFAULT = 512 << 10 };
#define HEAP_INTERVAL_MAX (UINT64_C(1) << 40)

/* Zeroed options ask for nothing. */
struct heap_options {
    uint64_t interval; /* This is the mean of the bytes between samples, or 0 for no samples. */
    bool is_exact;     /* The interval holds even for a site that is sampled very often. */
    bool logs;         /* Every allocation is logged, so that data addresses get their blocks. */
    uint64_t socket;   /* heap_options_environment chooses this. */
};

static inline bool heap_options_are_set(const struct heap_options *options)
{
    return options->interval || options->logs;
}

/* Returns the flags of the library's settings. */
uint64_t heap_options_flags(const struct heap_options *options);

/* Finds the preloaded library of this executable, in the build tree or where it is installed. */
struct error *heap_library_find(struct output *path);

/* Gives the values of LD_PRELOAD and of HEAP_VARIABLE that a command must be started with. */
struct error *heap_options_environment(struct heap_options *options, struct output *preload,
                                       struct output *settings);

/* Refuses a target whose heap cannot be followed, and appends the heap's events if it samples. */
struct error *heap_options_prepare(const struct heap_options *options, const struct target *target,
                                   struct event_list *events);
