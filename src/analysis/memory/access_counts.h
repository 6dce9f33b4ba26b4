/* Totals of memory accesses, by what they did and where they found their data. */
#pragma once

#include "base/macros.h"

enum access_count {
    COUNT_RECORDS,
    COUNT_LOCKED,
    COUNT_LOADS,
    COUNT_LOADS_UNCACHED,
    COUNT_LOADS_IO,
    COUNT_LOADS_MISSED,
    COUNT_LOADS_UNADDRESSED,
    COUNT_FILL_BUFFER,
    COUNT_L1,
    COUNT_L2,
    COUNT_LLC,
    COUNT_LOCAL_HITM, /* a HITM found the line modified in another core's cache */
    COUNT_REMOTE_HITM,
    COUNT_REMOTE_HIT,
    COUNT_LOCAL_DRAM,
    COUNT_REMOTE_DRAM,
    COUNT_BLOCKED_BY_DATA,
    COUNT_BLOCKED_BY_ADDRESS,
    COUNT_LOCAL_PEER,
    COUNT_REMOTE_PEER,
    COUNT_STORES,
    COUNT_STORES_UNCACHED,
    COUNT_STORES_UNADDRESSED,
    COUNT_STORES_L1_HIT,
    COUNT_STORES_L1_MISS,
    COUNT_STORES_NO_LEVEL,
    COUNT_UNPARSED,
    ACCESS_COUNTS
};

/* A bit for each count that an access adds to. */
typedef uint32_t access_class;

access_class access_classify(uint64_t data_source, bool has_address);

static inline bool access_is(access_class class, enum access_count count)
{
    return class >> count & 1;
}

/* Whether the hardware saw the line come from another core. */
bool access_is_transfer(access_class class);

struct access_counts {
    uint64_t of[ACCESS_COUNTS];
    uint64_t load_cycles, local_hitm_cycles, remote_hitm_cycles;
};

void access_counts_add(struct access_counts *counts, access_class class, uint64_t weight);
void access_counts_merge(struct access_counts *sum, const struct access_counts *part);

static inline uint64_t access_counts_hitm(const struct access_counts *counts)
{
    return counts->of[COUNT_LOCAL_HITM] + counts->of[COUNT_REMOTE_HITM];
}

static inline uint64_t access_counts_peer(const struct access_counts *counts)
{
    return counts->of[COUNT_LOCAL_PEER] + counts->of[COUNT_REMOTE_PEER];
}
