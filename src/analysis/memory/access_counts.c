#include "analysis/memory/access_counts.h"

#include "perfdata/data_source.h"

#define IS(count) ((access_class)1 << COUNT_##count)

enum {
    REMOTE_RAM = PERF_MEM_LVL_REM_RAM1 | PERF_MEM_LVL_REM_RAM2,
    REMOTE_CACHE = PERF_MEM_LVL_REM_CCE1 | PERF_MEM_LVL_REM_CCE2,
};

/* The level in the older form, a bit for each. Some PMUs give only the newer, a number. */
static unsigned level_bits(const struct data_source *source)
{
    static const unsigned by_number[PERF_MEM_LVLNUM_NA + 1] = {
        [PERF_MEM_LVLNUM_L1] = PERF_MEM_LVL_L1,       [PERF_MEM_LVLNUM_L2] = PERF_MEM_LVL_L2,
        [PERF_MEM_LVLNUM_L3] = PERF_MEM_LVL_L3,       [PERF_MEM_LVLNUM_L4] = PERF_MEM_LVL_L3,
        [LEVEL_NUMBER_UNCACHED] = PERF_MEM_LVL_UNC,   [PERF_MEM_LVLNUM_IO] = PERF_MEM_LVL_IO,
        [PERF_MEM_LVLNUM_LFB] = PERF_MEM_LVL_LFB,     [PERF_MEM_LVLNUM_ANY_CACHE] = PERF_MEM_LVL_L3,
        [PERF_MEM_LVLNUM_RAM] = PERF_MEM_LVL_LOC_RAM, [PERF_MEM_LVLNUM_PMEM] = PERF_MEM_LVL_LOC_RAM,
        [PERF_MEM_LVLNUM_CXL] = PERF_MEM_LVL_LOC_RAM};
    unsigned bits = source->level & ~(PERF_MEM_LVL_NA | PERF_MEM_LVL_HIT | PERF_MEM_LVL_MISS);
    if (!bits)
        bits = by_number[source->level_number];
    if (!source->remote || source->hops == PERF_MEM_HOPS_0)
        return bits;
    return bits & (PERF_MEM_LVL_LOC_RAM | REMOTE_RAM) ? REMOTE_RAM : REMOTE_CACHE;
}

static access_class classify_hit(const struct data_source *source)
{
    unsigned level = level_bits(source);
    bool is_hitm = source->snoop & PERF_MEM_SNOOP_HITM;
    bool is_peer = source->snoop_more & PERF_MEM_SNOOPX_PEER;
    if (level & REMOTE_CACHE)
        return is_hitm ? IS(REMOTE_HITM) : IS(REMOTE_HIT) | (is_peer ? IS(REMOTE_PEER) : 0);
    if (level & (PERF_MEM_LVL_L2 | PERF_MEM_LVL_L3)) {
        access_class plain = level & PERF_MEM_LVL_L2 ? IS(L2) : IS(LLC);
        return is_hitm ? IS(LOCAL_HITM) : plain | (is_peer ? IS(LOCAL_PEER) : 0);
    }
    return level & PERF_MEM_LVL_L1        ? IS(L1)
           : level & PERF_MEM_LVL_LFB     ? IS(FILL_BUFFER)
           : level & PERF_MEM_LVL_LOC_RAM ? IS(LOCAL_DRAM)
           : level & REMOTE_RAM           ? IS(REMOTE_DRAM)
           : level & PERF_MEM_LVL_IO      ? IS(LOADS_IO)
           : level & PERF_MEM_LVL_UNC     ? IS(LOADS_UNCACHED)
                                          : 0;
}

static access_class classify_load(const struct data_source *source)
{
    if (source->level & PERF_MEM_LVL_MISS)
        return IS(LOADS_MISSED);
    return source->level & PERF_MEM_LVL_HIT || source->level_number ? classify_hit(source) : 0;
}

static access_class classify_store(const struct data_source *source)
{
    unsigned level = level_bits(source);
    if (source->level & PERF_MEM_LVL_NA)
        return IS(STORES_NO_LEVEL);
    if (source->level & PERF_MEM_LVL_HIT)
        return level & PERF_MEM_LVL_UNC  ? IS(STORES_UNCACHED)
               : level & PERF_MEM_LVL_L1 ? IS(STORES_L1_HIT)
                                         : 0;
    return source->level & PERF_MEM_LVL_MISS && level & PERF_MEM_LVL_L1 ? IS(STORES_L1_MISS) : 0;
}

access_class access_classify(uint64_t data_source, bool has_address)
{
    struct data_source source = data_source_unpack(data_source);
    access_class class = IS(RECORDS) | (source.lock & PERF_MEM_LOCK_LOCKED ? IS(LOCKED) : 0) |
                         (source.blocked & PERF_MEM_BLK_DATA ? IS(BLOCKED_BY_DATA) : 0) |
                         (source.blocked & PERF_MEM_BLK_ADDR ? IS(BLOCKED_BY_ADDRESS) : 0);
    if (source.operation & PERF_MEM_OP_LOAD)
        return class | IS(LOADS) | (has_address ? classify_load(&source) : IS(LOADS_UNADDRESSED));
    if (source.operation & PERF_MEM_OP_STORE)
        return class | IS(STORES) |
               (has_address ? classify_store(&source) : IS(STORES_UNADDRESSED));
    return class | IS(UNPARSED);
}

bool access_is_transfer(access_class class)
{
    return class & (IS(LOCAL_HITM) | IS(REMOTE_HITM) | IS(LOCAL_PEER) | IS(REMOTE_PEER));
}

void access_counts_add(struct access_counts *counts, access_class class, uint64_t weight)
{
    for (access_class rest = class; rest; rest &= rest - 1)
        counts->of[__builtin_ctz(rest)]++;
    if (class & IS(LOCAL_HITM))
        counts->local_hitm_cycles += weight;
    else if (class & IS(REMOTE_HITM))
        counts->remote_hitm_cycles += weight;
    else if (class & IS(LOADS))
        counts->load_cycles += weight;
}

void access_counts_merge(struct access_counts *sum, const struct access_counts *part)
{
    for (unsigned i = 0; i < ACCESS_COUNTS; i++)
        sum->of[i] += part->of[i];
    sum->load_cycles += part->load_cycles;
    sum->local_hitm_cycles += part->local_hitm_cycles;
    sum->remote_hitm_cycles += part->remote_hitm_cycles;
}
