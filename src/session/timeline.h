/*
 * Brings a machine forward in time. Side-band records may be pushed in any order. The timeline
 * applies them in order of time, and has the machine forget what no later sample can need. One
 * thread uses it, while no other resolves addresses in the machine.
 */
#pragma once

#include "base/arena.h"
#include "base/sort.h"
#include "machine/machine.h"
#include "perfdata/recording.h"

/* Set the first two fields, which are borrowed, and perhaps the next two. The rest start zero. */
struct timeline {
    const struct recording *recording; /* It decodes the records. */
    struct machine *machine;
    /* It takes the error of a malformed record, and returns NULL to have the record left out. */
    struct error *(*forgive)(void *context, struct error *malformed);
    void *context;
    bool borrows;        /* While it is set, the records that are pushed outlast the timeline. */
    struct arena copies; /* They are of the other records that are not applied yet. */
    VEC(struct keyed) order; /* Each has a record's time and its address. */
    uint64_t forgotten_before;
};

static inline const struct perf_event_header *keyed_record(const struct keyed *keyed)
{
    return (const struct perf_event_header *)(uintptr_t)keyed->value;
}

/* Keeps the record if the machine has a use for it. */
struct error *timeline_push(struct timeline *timeline, const struct perf_event_header *record,
                            uint64_t time);
/* Returns true if timeline_advance to `horizon` would apply anything. */
bool timeline_has_due(const struct timeline *timeline, uint64_t horizon);
/* Applies the records up to `horizon`, and settles the machine. None that early may follow. */
struct error *timeline_advance(struct timeline *timeline, uint64_t horizon);
/* Says that nothing will be asked about a time before `time`. */
void timeline_release_before(struct timeline *timeline, uint64_t time);
void timeline_cleanup(struct timeline *timeline);
