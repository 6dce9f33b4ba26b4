/* The fields of `script`: what -F asks for, and what that comes to for each event. */
#pragma once

#include "base/error.h"
#include "perfdata/header.h"

enum script_field {
    SCRIPT_COMM = 1 << 0,
    SCRIPT_TID = 1 << 1,
    SCRIPT_PID = 1 << 2,
    SCRIPT_TIME = 1 << 3,
    SCRIPT_TOD = 1 << 4,
    SCRIPT_CPU = 1 << 5,
    SCRIPT_MISC = 1 << 6,
    SCRIPT_PERIOD = 1 << 7,
    SCRIPT_EVENT = 1 << 8,
    SCRIPT_FLAGS = 1 << 9,
    SCRIPT_TRACE = 1 << 10,
    SCRIPT_ADDR = 1 << 11,
    SCRIPT_DATA_NAME = 1 << 12,
    SCRIPT_DATA_SRC = 1 << 13,
    SCRIPT_WEIGHT = 1 << 14,
    SCRIPT_INS_LAT = 1 << 15,
    SCRIPT_RETIRE_LAT = 1 << 16,
    SCRIPT_IP = 1 << 17,
    SCRIPT_SYM = 1 << 18,
    SCRIPT_SYMOFF = 1 << 19,
    SCRIPT_DSO = 1 << 20,
    SCRIPT_DSOFF = 1 << 21,
    SCRIPT_SRCLINE = 1 << 22,
    SCRIPT_IREGS = 1 << 23,
    SCRIPT_UREGS = 1 << 24,
    SCRIPT_BRSTACK = 1 << 25,
    SCRIPT_BRSTACKSYM = 1 << 26,
    SCRIPT_BRSTACKOFF = 1 << 27,
    SCRIPT_PHYS_ADDR = 1 << 28,
    SCRIPT_DATA_PAGE_SIZE = 1 << 29,
    SCRIPT_CODE_PAGE_SIZE = 1 << 30,
};

/* What a prefix such as "sw:" stands for. */
enum event_class { CLASS_HW, CLASS_SW, CLASS_TRACE, CLASS_RAW, CLASS_BREAK, CLASS_COUNT };

/* A zeroed one asks for the defaults. */
struct script_fields {
    struct {
        bool replaces_defaults;
        uint32_t added, removed;
    } classes[CLASS_COUNT];
};

/* Adds one -F argument, such as "comm,tid", "+pid,-period" or "trace:time". */
struct error *script_fields_parse(struct script_fields *fields, const char *argument);

/* Returns true if -F asks for `field`, for any class of events. */
static inline bool script_fields_add(const struct script_fields *fields, uint32_t field)
{
    uint32_t added = 0;
    for (size_t i = 0; i < CLASS_COUNT; i++)
        added |= fields->classes[i].added;
    return added & field;
}

/* Refuses a field that was asked for, but that none of the events has. */
struct error *script_fields_check(const struct script_fields *fields,
                                  const struct recording_header *header);

/* Returns the fields to show for an event, or 0 if it is not to be shown. */
uint32_t script_fields_of(const struct script_fields *fields, const struct event *event,
                          bool shows_stacks);

/* Returns true if some of `fields` must be inferred from the event's registers and instruction. */
bool script_fields_are_inferred(uint32_t fields, const struct event *event);
