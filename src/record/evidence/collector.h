/*
 * Gathers, on a thread of its own and while the processes live, what naming will need after they
 * are gone: mapped files, JIT maps with the time of each line, and changes that have no record.
 */
#pragma once

#include "base/notes.h"
#include "perfdata/record.h"

#include <time.h>

struct evidence_collector;
struct journal;

struct evidence_options {
    const struct recording_header *header; /* borrowed; its events are complete */
    clockid_t clock;                       /* of the samples */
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

/* Has its thread call journal_supply, once it has dealt with the records so far. Never waits. */
void evidence_collector_supply(struct evidence_collector *collector, struct journal *journal);

/* Ends its thread. A journal must have been stopped, and may be freed afterwards. */
void evidence_collector_stop(struct evidence_collector *collector);

/*
 * Stops gathering, reads the flushed recording (or a copy of a pipe's bytes) through `fd`, and
 * fills `header->evidence` and `header->build_ids` with what its samples touched. With `fd` -1 it
 * stores only what it gathered. The strings and bytes are the collector's.
 */
struct error *evidence_collector_finish(struct evidence_collector *collector, int fd,
                                        struct recording_header *header);
void evidence_collector_free(struct evidence_collector *collector);
