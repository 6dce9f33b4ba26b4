/* What a recording says about itself: its events, and the machine that it was made on. */
#pragma once

#include "base/build_id.h"
#include "base/vec.h"

#include <linux/perf_event.h>

struct event {
    struct perf_event_attr attr; /* in host order, cut or zero-extended to this build's size */
    const char *name;            /* as perf shows it, such as "cpu-clock:u" */
    uint32_t index;              /* in the header */
    uint32_t leader;             /* the index of its group's leader, or its own */
    const char *group_name;      /* on the leader of a group of several; else NULL */
    const uint64_t *ids;
    size_t id_count;
};

struct recorded_build_id {
    const char *path;
    int32_t pid;
    uint8_t cpumode; /* PERF_RECORD_MISC_KERNEL and so on */
    struct build_id id;
};

/* A feature section as it is stored; see format.h. */
struct feature {
    uint32_t id;
    struct bytes contents;
};

/*
 * This says how a recording was stored. The reader fills this in, and the writer ignores all but
 * `swapped`.
 */
struct recording_storage {
    bool pipe_format;
    bool first_version; /* it has the magic of before 2012 */
    bool swapped;       /* it has the other byte order, and so do its features and raw payloads */
    uint64_t data_offset, data_size;
    int64_t modified;                                 /* of the file, in seconds since 1970 */
    uint64_t compressed_records, compressed2_records; /* among the blocks read so far */
};

/* A string is NULL when the recording lacks it. */
struct recording_header {
    VEC(struct event *) events;
    VEC(struct recorded_build_id) build_ids;
    const char *hostname, *os_release, *tool_version, *arch, *cpu_description;
    string_vec command_line;
    uint32_t cpus_online, cpus_available;
    /* One moment on the samples' clock and on the wall clock, or zeros. */
    uint64_t clock_ns, wall_clock_ns;
    uint64_t first_sample_ns, last_sample_ns; /* set by a recorder that has finished, or zeros */
    struct bytes tracing_data;                /* the formats of its tracepoints */
    struct bytes evidence;                    /* our own section; see machine/evidence/evidence.h */
    struct bytes journal;                     /* stands in for it; grows as blocks are read */
    const char *cpu_id;
    uint64_t memory_kb;
    /* All that were read. The writer copies those that it does not make from the fields above. */
    VEC(struct feature) features;
    struct recording_storage storage;
};

/* Returns the contents of a feature section, whose `data` is NULL if there is none. */
static inline struct bytes header_feature(const struct recording_header *header, uint32_t id)
{
    VEC_EACH (feature, &header->features)
        if (feature->id == id)
            return feature->contents;
    return (struct bytes){0};
}
