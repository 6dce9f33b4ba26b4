/* The records of a perf.data file, and the decoding of those that are not samples. */
#pragma once

#include "base/error.h"
#include "perfdata/extension.h"
#include "perfdata/header.h"

struct recording;

/* Since Linux 6.19, so older kernel headers lack them. See deferred.h. */
enum { RECORD_CALLCHAIN_DEFERRED = 22 };
#define CONTEXT_USER_DEFERRED ((uint64_t)-640)

/* Records that the recorder writes itself. The kernel's are in linux/perf_event.h. */
enum {
    RECORD_HEADER_ATTR = 64,
    RECORD_HEADER_EVENT_TYPE,
    RECORD_HEADER_TRACING_DATA,
    RECORD_HEADER_BUILD_ID,
    RECORD_FINISHED_ROUND,
    RECORD_ID_INDEX,
    RECORD_AUXTRACE_INFO,
    RECORD_AUXTRACE,
    RECORD_AUXTRACE_ERROR,
    RECORD_THREAD_MAP,
    RECORD_CPU_MAP,
    RECORD_STAT_CONFIG,
    RECORD_STAT,
    RECORD_STAT_ROUND,
    RECORD_EVENT_UPDATE,
    RECORD_TIME_CONV,
    RECORD_HEADER_FEATURE,
    RECORD_COMPRESSED,
    RECORD_FINISHED_INIT,
    RECORD_COMPRESSED2,
    RECORD_BPF_METADATA,
    RECORD_SCHEDSTAT_CPU,
    RECORD_SCHEDSTAT_DOMAIN,
};

/*
 * Returns the record at `offset` if a whole one is there. The file behind `records` may have
 * changed.
 */
static inline const struct perf_event_header *record_at(struct bytes records, size_t offset)
{
    if (!records.data || offset + sizeof(struct perf_event_header) > records.size)
        return NULL;
    const struct perf_event_header *record = (const void *)(records.data + offset);
    return LIKELY(record->size >= sizeof *record && record->size <= records.size - offset) ? record
                                                                                           : NULL;
}

static inline const struct perf_event_header *record_after(struct bytes records,
                                                           const struct perf_event_header *record)
{
    return record_at(records, (size_t)((const uint8_t *)record - records.data) +
                                  ALIGN_UP((size_t)record->size, 8));
}

/* `record` points to each record of a `struct bytes` of whole, 8-aligned records in turn. */
#define RECORDS_EACH(record, records)                                                              \
    for (const struct perf_event_header *record = record_at(records, 0); record;                   \
         record = record_after(records, record))

static inline bool record_is_of_kernel(const struct perf_event_header *record)
{
    return (record->misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL;
}

/* What perf's --filter dropped on purpose, it lists as lost samples with a mark. */
static inline bool record_is_of_filtered_samples(const struct perf_event_header *record)
{
    enum { MISC_FILTERED = 1 << 15 };
    return record->type == PERF_RECORD_LOST_SAMPLES && record->misc & MISC_FILTERED;
}

/* A mapped block is not in the CPU's cache, and each record's size is needed to find the next. */
static inline void record_prefetch_beyond(const struct perf_event_header *record)
{
    enum { DISTANCE = 4096, LINES = 4, LARGE_RECORDS = 4 };
    /* A large record is a copy of a stack, and those that follow tend to have its size. */
    size_t distance =
        record->size > DISTANCE / LARGE_RECORDS ? LARGE_RECORDS * (size_t)record->size : DISTANCE;
    for (uintptr_t i = 0; i < LINES; i++)
        prefetch((const void *)((uintptr_t)record + distance + i * CACHE_LINE));
}

/*
 * Returns the size of the longest run of `records`, from the first, that is no larger than `limit`.
 */
size_t whole_records_within(struct bytes records, size_t limit);

/* This says whose a record is, and when. Absent fields are -1, and an absent time is 0. */
struct record_origin {
    const struct event *event;
    uint64_t time;
    int32_t pid, tid, cpu;
};

/* MMAP and MMAP2. For MMAP, `prot` and `flags` are what `misc` implies. */
struct mmap_record {
    int32_t pid, tid;
    uint64_t start, size, offset;
    uint32_t major, minor;
    uint64_t inode, generation; /* zeros when the record has a build id instead, or is an MMAP */
    struct build_id build_id;
    uint32_t prot, flags;
    const char *path;
};

struct comm_record {
    int32_t pid, tid;
    const char *name;
};

/* FORK and EXIT. */
struct task_record {
    int32_t pid, parent_pid, tid, parent_tid;
    uint64_t time;
};

struct ksymbol_record {
    uint64_t start;
    uint32_t size;
    uint16_t type, flags;
    const char *name;
};

/* CALLCHAIN_DEFERRED: user frames, the innermost first and with no context marker. */
struct chain_record {
    uint64_t cookie, count;
    const uint64_t *frames;
};

/* A decoded record. Its strings end with a NUL and point into the record. */
struct side_record {
    uint32_t type;
    uint16_t misc;
    struct record_origin origin;
    union {
        struct mmap_record mmap;
        struct comm_record comm;
        struct task_record task;
        struct ksymbol_record ksymbol;
        struct chain_record chain;
        struct {
            uint64_t id;
            const char *path;
        } cgroup;
        struct extension_record extension; /* HEADER_EVENT_TYPE */
        uint64_t lost;                     /* LOST and LOST_SAMPLES */
        struct {
            int32_t pid, tid;
        } other_task; /* SWITCH_CPU_WIDE and NAMESPACES */
    };
};

/* Decodes any record but a sample. Other types get only their origin. It is thread-safe. */
struct error *side_record_decode(const struct recording *recording,
                                 const struct perf_event_header *record, struct side_record *out);

/* Returns "MMAP2" and so on, or NULL for an unknown type. */
const char *record_type_name(uint32_t type);
