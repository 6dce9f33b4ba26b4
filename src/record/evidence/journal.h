/*
 * Names the samples while they are recorded, on a thread of its own, so that a recording which is
 * never finished still carries its names. A batch of records goes from the writer's thread to the
 * collector's, which adds what it has gathered, then to the journal's, and comes back as an
 * increment.
 */
#pragma once

#include "machine/evidence.h"

struct journal;

/* `header` is borrowed. */
struct error *journal_start(const struct recording_header *header, struct journal **out);

/* These three are for the writer's thread, and never wait. */

void journal_see(struct journal *journal, struct bytes records);
/* Empty if none is ready. It lasts until the next call. */
struct bytes journal_take_increment(struct journal *journal);
/* If true, journal_supply must follow, once the side-band records so far have been gathered. */
bool journal_close_batch(struct journal *journal);

/* For the collector's thread. The descriptors and strings are borrowed until journal_stop. */
void journal_supply(struct journal *journal, const struct evidence *gathered);

/* Whether more flushes are needed before all that was seen has its names written. Thread-safe. */
bool journal_is_behind(const struct journal *journal);
/* From now on the other functions do no more work, though an increment may still be taken. */
void journal_cancel(struct journal *journal);
/* The same, and waits for its thread to end. */
void journal_stop(struct journal *journal);
void journal_free(struct journal *journal);
DEFINE_CLEANUP(journal, journal_free)
