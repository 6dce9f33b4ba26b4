#include "perfdata/data_source.h"

#include <string.h>

#define FIELD_MASK(name, width) (((UINT64_C(1) << (width)) - 1) << PERF_MEM_##name##_SHIFT)

#define OPERATION_MASK FIELD_MASK(OP, 5)
#define LEVEL_MASK FIELD_MASK(LVL, 14)
#define SNOOP_MASK FIELD_MASK(SNOOP, 5)
#define LOCK_MASK FIELD_MASK(LOCK, 2)
#define TLB_MASK FIELD_MASK(TLB, 7)
#define LEVEL_NUMBER_MASK FIELD_MASK(LVLNUM, 4)
#define REMOTE_MASK FIELD_MASK(REMOTE, 1)
#define SNOOP_MORE_MASK FIELD_MASK(SNOOPX, 2)
#define BLOCKED_MASK FIELD_MASK(BLK, 3)
#define HOPS_MASK FIELD_MASK(HOPS, 3)

static unsigned field(uint64_t word, uint64_t mask)
{
    return (unsigned)((word & mask) >> __builtin_ctzll(mask));
}

struct data_source data_source_unpack(uint64_t word)
{
    return (struct data_source){
        .operation = field(word, OPERATION_MASK),
        .level = field(word, LEVEL_MASK),
        .snoop = field(word, SNOOP_MASK),
        .lock = field(word, LOCK_MASK),
        .tlb = field(word, TLB_MASK),
        .level_number = field(word, LEVEL_NUMBER_MASK),
        .snoop_more = field(word, SNOOP_MORE_MASK),
        .blocked = field(word, BLOCKED_MASK),
        .hops = field(word, HOPS_MASK),
        .remote = field(word, REMOTE_MASK),
    };
}

uint64_t data_source_bits(uint64_t word, enum data_source_part part)
{
    static const uint64_t masks[DATA_SOURCE_PARTS] = {
        [DATA_SOURCE_OPERATION] = OPERATION_MASK,
        [DATA_SOURCE_LEVEL] = LEVEL_MASK | LEVEL_NUMBER_MASK | REMOTE_MASK | HOPS_MASK,
        [DATA_SOURCE_SNOOP] = SNOOP_MASK | SNOOP_MORE_MASK,
        [DATA_SOURCE_TLB] = TLB_MASK,
        [DATA_SOURCE_LOCK] = LOCK_MASK,
        [DATA_SOURCE_BLOCKED] = BLOCKED_MASK,
    };
    return word & masks[part];
}

/* Each of these writes at `at` and returns the new end. With every bit set, all parts still fit. */

/* Joins with " or " the name of each set bit that has one. */
static char *put_alternatives(char *at, unsigned bits, const char *const *names, size_t count)
{
    const char *start = at;
    for (size_t i = 0; i < count; i++)
        if ((bits >> i & 1) && names[i])
            at = stpcpy(stpcpy(at, at == start ? "" : " or "), names[i]);
    return at == start ? stpcpy(at, "N/A") : at;
}

static char *put_operation(char *at, const struct data_source *source)
{
    static const char *const names[] = {"N/A", "LOAD", "STORE", "PFETCH", "EXEC"};
    return stpcpy(at, source->operation ? names[__builtin_ctz(source->operation)] : "No");
}

static char *put_numbered_level(char *at, const struct data_source *source)
{
    static const char *const levels[] = {"",
                                         "L1",
                                         "L2",
                                         "L3",
                                         "L4",
                                         "L2 MHB",
                                         "Memory-side Cache",
                                         "Unknown level 7",
                                         "Uncached",
                                         "CXL",
                                         "I/O",
                                         "Any cache",
                                         "LFB/MAB",
                                         "RAM",
                                         "PMEM"};
    static const char *const hops[] = {"", "core, same node ", "node, same socket ",
                                       "socket, same board ", "board "};
    at = stpcpy(at, source->remote ? "Remote " : "");
    at = stpcpy(at, source->hops < COUNT_OF(hops) ? hops[source->hops] : "");
    return stpcpy(at, levels[source->level_number]);
}

static char *put_level(char *at, const struct data_source *source)
{
    static const char *const names[] = {"L1",
                                        "LFB/MAB",
                                        "L2",
                                        "L3",
                                        "Local RAM",
                                        "Remote RAM (1 hop)",
                                        "Remote RAM (2 hops)",
                                        "Remote Cache (1 hop)",
                                        "Remote Cache (2 hops)",
                                        "I/O",
                                        "Uncached"};
    unsigned levels = source->level / PERF_MEM_LVL_L1;
    if (source->level_number && source->level_number != PERF_MEM_LVLNUM_NA)
        at = put_numbered_level(at, source);
    else if (levels)
        at = put_alternatives(at, levels, names, COUNT_OF(names));
    else
        return stpcpy(at, "N/A");
    if (source->level & PERF_MEM_LVL_HIT)
        return stpcpy(at, " hit");
    return stpcpy(at, source->level & PERF_MEM_LVL_MISS ? " miss" : " ");
}

static char *put_snoop(char *at, const struct data_source *source)
{
    static const char *const names[] = {"N/A", "None", "Hit", "Miss", "HitM", "Fwd", "Peer"};
    unsigned bits = source->snoop | source->snoop_more * (PERF_MEM_SNOOP_HITM << 1);
    return put_alternatives(at, bits, names, COUNT_OF(names));
}

static char *put_tlb(char *at, const struct data_source *source)
{
    static const char *const names[] = {"N/A", NULL, NULL, "L1", "L2", "Walker", "Fault"};
    at = put_alternatives(at, source->tlb, names, COUNT_OF(names));
    at = stpcpy(at, source->tlb & PERF_MEM_TLB_HIT ? " hit" : "");
    return stpcpy(at, source->tlb & PERF_MEM_TLB_MISS ? " miss" : "");
}

static char *put_lock(char *at, const struct data_source *source)
{
    if (source->lock & PERF_MEM_LOCK_NA)
        return stpcpy(at, "N/A");
    return stpcpy(at, source->lock & PERF_MEM_LOCK_LOCKED ? "Yes" : "No");
}

static char *put_blocked(char *at, const struct data_source *source)
{
    if (!source->blocked || (source->blocked & PERF_MEM_BLK_NA))
        return stpcpy(at, " N/A");
    at = stpcpy(at, source->blocked & PERF_MEM_BLK_DATA ? " Data" : "");
    return stpcpy(at, source->blocked & PERF_MEM_BLK_ADDR ? " Addr" : "");
}

static const struct {
    const char *label;
    char *(*put)(char *at, const struct data_source *source);
} parts[DATA_SOURCE_PARTS] = {
    [DATA_SOURCE_OPERATION] = {"|OP ", put_operation},
    [DATA_SOURCE_LEVEL] = {"|LVL ", put_level},
    [DATA_SOURCE_SNOOP] = {"|SNP ", put_snoop},
    [DATA_SOURCE_TLB] = {"|TLB ", put_tlb},
    [DATA_SOURCE_LOCK] = {"|LCK ", put_lock},
    [DATA_SOURCE_BLOCKED] = {"|BLK ", put_blocked},
};

const char *data_source_part_text(uint64_t word, enum data_source_part part,
                                  char text[DATA_SOURCE_TEXT_SIZE])
{
    struct data_source source = data_source_unpack(word);
    parts[part].put(text, &source);
    return text;
}

const char *data_source_text(uint64_t word, char text[DATA_SOURCE_TEXT_SIZE])
{
    struct data_source source = data_source_unpack(word);
    char *at = text;
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        at = parts[i].put(stpcpy(at, parts[i].label), &source);
    return text;
}
