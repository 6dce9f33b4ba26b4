/*
 * Gathers, on a thread of its own and while the processes live, what naming will need after they
 * are gone: mapped files, JIT maps with the time of each line, and changes that have no record.
 */
#pragma once

#include "base/notes.h"
#include "perfdata/record.h"

#include <time.h>

struct evidence;
struct evidence_collector;

struct evidence_options {
    const struct recording_header *header; /* It is borrowed, and its events are complete. */
    clockid_t clock;                       /* This is the samples' clock. */
    const struct notes *notes;
};

struct error *evidence_collector_start(const struct evidence_options *options,
                                       struct evidence_collector **out);

/*
 * Shows it one MMAP2, MMAP, COMM, FORK or EXIT record, the kernel's or one made from /proc, as soon
 * as possible. Other types are ignored. Only copies; never waits for the collector's work.
 */
void evidence_collector_observe(struct evidence_collector *collector,
                                const struct perf_event_header *record);

enum gathering_depth {
    GATHER_NOTHING,
    GATHER_RECORDS,    /* The records that were observed have been dealt with. */
    GATHER_MAPS_TOO,   /* So have the lines that perf maps have by now. */
    GATHER_TO_THE_END, /* Nothing more will be gathered. */
};

/* Brings the evidence up to date, and shows it to `use`, while the collector's thread waits. */
struct error *
evidence_collector_share(struct evidence_collector *collector, enum gathering_depth depth,
                         struct error *(*use)(void *context, struct evidence *gathered),
                         void *context);
void evidence_collector_free(struct evidence_collector *collector);
