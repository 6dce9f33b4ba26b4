/* Decoding of sample records. */
#pragma once

#include "perfdata/record.h"

struct sample_registers {
    uint64_t abi; /* PERF_SAMPLE_REGS_ABI_NONE when there are none */
    uint64_t mask;
    const uint64_t *values; /* one for each bit of `mask` */
};

/* One counter of PERF_SAMPLE_READ. */
struct sample_counter {
    const struct event *event; /* NULL if its id is unknown */
    uint64_t id, value, lost;
};

/*
 * Pointers lead into the record. A field that the event lacks is 0, except that pid, tid and cpu
 * are -1 and the period is the event's own.
 */
struct sample {
    const struct perf_event_header *record;
    const struct event *event;
    uint64_t ip, time, period, id, stream_id;
    int32_t pid, tid, cpu;
    uint8_t cpumode; /* PERF_RECORD_MISC_USER and so on */
    uint32_t callchain_size;
    const uint64_t *callchain; /* with its context markers */
    struct bytes raw;
    uint64_t branch_count, branch_hw_index;
    const struct perf_branch_entry *branches;
    struct sample_registers user_registers, interrupt_registers;
    struct bytes user_stack; /* only the part that the kernel filled */
    uint64_t address, physical_address, data_source, weight, transaction, cgroup;
    uint64_t data_page_size, code_page_size;
    uint16_t instruction_latency, retire_latency; /* the rest of PERF_SAMPLE_WEIGHT_STRUCT */
    uint32_t counter_count;
    const uint64_t *counters; /* read them with sample_counter_at */
    uint64_t time_enabled, time_running;
};

/* These are thread-safe. */
struct error *sample_decode(const struct recording *recording,
                            const struct perf_event_header *record, struct sample *out);
/*
 * Decodes samples into places that lie `stride` bytes apart, and returns how many came before the
 * first that is malformed. Unless `is_whole` is set, only the fields up to `cpumode` are valid.
 */
size_t samples_decode(const struct recording *recording,
                      const struct perf_event_header *const *records, size_t count, bool is_whole,
                      struct sample *out, size_t stride);
/* Returns whether a record of any type has room for its fields, and is of a known event. */
bool record_decodes(const struct recording *recording, const struct perf_event_header *record);
/* Returns the time of any record without decoding it, or 0 if it has none. */
uint64_t record_time(const struct recording *recording, const struct perf_event_header *record);
struct sample_counter sample_counter_at(const struct recording *recording,
                                        const struct sample *sample, uint32_t index);

/* Fetches the part of a stack's copy that unwinding is sure to read. */
static inline void sample_prefetch_stack(const struct sample *sample)
{
    enum { USUAL_DEPTH = 1024 };
    for (size_t at = 0; at < MIN(sample->user_stack.size, USUAL_DEPTH); at += CACHE_LINE)
        prefetch(sample->user_stack.data + at);
}

/* `number` is a PERF_REG_ value. */
static inline bool sample_register(const struct sample_registers *registers, unsigned number,
                                   uint64_t *value)
{
    if (!registers->abi || number >= 64 || !(registers->mask >> number & 1))
        return false;
    uint64_t below = registers->mask & ((UINT64_C(1) << number) - 1);
    *value = registers->values[__builtin_popcountll(below)];
    return true;
}
