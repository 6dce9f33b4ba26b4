/* Reads the messages of one region in order of time, from all its rings. */
#pragma once

#include "preload/protocol.h"
#include "record/heap/tick_clock.h"

/* Start with `{region}`. The positions are kept here, since the process could change its own. */
struct region_reader {
    struct heap_region *region;
    uint64_t tails[HEAP_RINGS];
};

/*
 * The message is a copy, with `time` on the samples' clock. The body, which is empty for most
 * kinds, lies in the region and is valid during the call.
 */
typedef struct error *message_visitor(void *context, const struct heap_message *message,
                                      struct bytes body);

/* Visits the messages up to `until`, and frees their room. A ring that is damaged is emptied. */
struct error *region_read(struct region_reader *reader, struct tick_clock *clock, uint64_t until,
                          message_visitor *visit, void *context);
