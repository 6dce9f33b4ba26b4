/*
 * libtraceevent was written for formats and payloads that come straight from the kernel. These keep
 * it within bounds when they come from a recording.
 */
#pragma once

#include "base/error.h"
#include "perfdata/format.h"

struct tep_event;

enum {
    LIMIT_FORMAT_NESTING = 4096,  /* brackets and operators that are open at once */
    LIMIT_PRINTED_LENGTH = 16383, /* elements of an array, or columns of a width; all ones */
    /* The library reads no further than this: a 16-bit offset, and then the longest array. */
    PAYLOAD_ROOM = 4 * (RECORD_SIZE_MAX + 1),
};

/* Returns how much of a format's text may be parsed: all of it, or only its fields. */
size_t guard_format_text(struct bytes text);
/* Bounds the lengths that `event` prints with. `*usable` is false if its fields fit no record. */
struct error *guard_parsed_format(struct tep_event *event, bool *usable);
