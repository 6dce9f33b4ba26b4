/* The data_src word of a sample: what a memory access was, and where it found its data. */
#pragma once

#include "base/macros.h"

#include <linux/perf_event.h>

/* The fields hold the kernel's PERF_MEM_ values. */
struct data_source {
    unsigned operation, level, snoop, lock, tlb, level_number, snoop_more, blocked, hops;
    bool remote;
};

/* A level number that older kernel headers lack. */
enum { LEVEL_NUMBER_UNCACHED = 8 };

struct data_source data_source_unpack(uint64_t word);

enum data_source_part {
    DATA_SOURCE_OPERATION, /* "LOAD" */
    DATA_SOURCE_LEVEL,     /* "L3 hit" */
    DATA_SOURCE_SNOOP,     /* "HitM" */
    DATA_SOURCE_TLB,       /* "L1 or L2 hit" */
    DATA_SOURCE_LOCK,      /* "Yes" */
    DATA_SOURCE_BLOCKED,   /* " Data" */
    DATA_SOURCE_PARTS
};

enum { DATA_SOURCE_TEXT_SIZE = 320 };

/* Returns only the bits of `word` that the text of `part` depends on. */
uint64_t data_source_bits(uint64_t word, enum data_source_part part);

/* These return `text`. The wording is perf 6.12's. */
const char *data_source_part_text(uint64_t word, enum data_source_part part,
                                  char text[DATA_SOURCE_TEXT_SIZE]);
/* Appends text such as "|OP LOAD|LVL L1 hit|SNP None|TLB L1 or L2 hit|LCK No|BLK  N/A" */
const char *data_source_text(uint64_t word, char text[DATA_SOURCE_TEXT_SIZE]);
