/*
 * The evidence of a recording that is being made. It joins what the collector gathers to the names
 * that the recorder's machine resolves, and hands them out in increments, so that a recording which
 * is never finished still carries its names. Only the pipeline's thread calls it, unless noted.
 */
#pragma once

#include "machine/evidence/evidence.h"
#include "record/stage.h"

struct journal;

/* Starts the collector. `header` has its events as they are sampled. */
struct error *journal_open(const struct recording_header *header, const struct notes *notes,
                           struct journal **out);
void journal_free(struct journal *journal);
DEFINE_CLEANUP(journal, journal_free)

/* Returns the evidence for the machine's `gathered` option. The machine must be freed first. */
struct evidence *journal_evidence(struct journal *journal);
/* Shows the collector a side-band record. Any thread may call it, and it never waits. */
void journal_observe(struct journal *journal, const struct perf_event_header *record);

/* Takes up what is gathered for the records so far. Call it before the machine applies them. */
struct error *journal_catch_up(struct journal *journal, struct machine *machine,
                               const struct batch *batch);
/* If this MMAP2 record is of a jitdump, later increments hold the dump's entries. */
struct error *journal_follow_dump(struct journal *journal, const struct recording *decoder,
                                  const struct perf_event_header *record);
/* Gives what no earlier increment has, which may be nothing. It lasts until the next call. */
struct error *journal_make_increment(struct journal *journal, struct machine *machine,
                                     struct bytes *increment);
/* Frees what no sample from `time` on can need. What no increment has yet is lost. */
struct error *journal_release_before(struct journal *journal, struct machine *machine,
                                     uint64_t time);
/* Starts the journal of another file. Its jitdumps must be followed again. */
void journal_restart(struct journal *journal);
/*
 * Joins the increments into `header->evidence`, and lists the build ids of `machine` unless that is
 * NULL. The bytes and strings are the journal's.
 */
struct error *journal_finish(struct journal *journal, struct machine *machine,
                             struct recording_header *header);
/* After an increment, lets go of the files that no sample from `named_until` on can need. */
struct error *journal_release_files(struct journal *journal, struct machine *machine,
                                    uint64_t named_until);
