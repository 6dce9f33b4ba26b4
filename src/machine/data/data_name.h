/* The variable, field and type at a data location, from DWARF or from the recording. */
#pragma once

#include "base/output.h"
#include "machine/location.h"

/* Any string may be NULL. */
struct data_name {
    const char *path;       /* "stats.per_cpu[3].hits", or "struct node.next" behind a pointer */
    const char *type;       /* This is the whole object's: "struct stats". */
    const char *member;     /* This end of `path` lies within `type`: ".per_cpu[3].hits". */
    const char *field_type; /* This is the type of what `path` names: "long". */
    uint64_t offset;        /* The address lies this far into `type`, with 0 for each "[]". */
    uint64_t field_offset;  /* It lies this far into what `path` names. */
    bool is_thread_local;
};

/*
 * If the module is System V, POSIX, memfd or anonymous shared memory, this writes a name that is
 * the same in every process and tells it from other segments, such as "sysv:32769". `out`
 * may be NULL.
 */
bool module_describe_segment(const struct module *module, struct output *out);

/* NULL if nothing is known. Worked out once, and kept as long as the machine. Thread-safe. */
struct error *location_data_name(const struct location *location, const struct data_name **out);
