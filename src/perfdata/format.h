/* The constants and fixed structures of perf.data. docs/file-format.md describes the whole. */
#pragma once

#include "base/macros.h"

#include <linux/perf_event.h>

#define FILE_MAGIC UINT64_C(0x32454c4946524550) /* "PERFILE2" from a little-endian writer */
#define FILE_MAGIC_V1 "PERFFILE"

/* Sets of fields that take one word each: in a sample, and in the trailer of other records. */
enum {
    BEFORE_TID = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP,
    BEFORE_TIME = BEFORE_TID | PERF_SAMPLE_TID,
    BEFORE_ID = BEFORE_TIME | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR,
    BEFORE_PERIOD = BEFORE_ID | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU,
    FIXED_FIELDS = BEFORE_PERIOD | PERF_SAMPLE_PERIOD,
    TRAILER_FROM_ID =
        PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER,
    TRAILER_FROM_TIME = PERF_SAMPLE_TIME | TRAILER_FROM_ID,
    TRAILER_FIELDS = PERF_SAMPLE_TID | TRAILER_FROM_TIME,
};

enum feature_id {
    FEATURE_TRACING_DATA = 1,
    FEATURE_BUILD_ID,
    FEATURE_HOSTNAME,
    FEATURE_OSRELEASE,
    FEATURE_VERSION,
    FEATURE_ARCH,
    FEATURE_NRCPUS,
    FEATURE_CPUDESC,
    FEATURE_CPUID,
    FEATURE_TOTAL_MEM,
    FEATURE_CMDLINE,
    FEATURE_EVENT_DESC,
    FEATURE_CPU_TOPOLOGY,
    FEATURE_NUMA_TOPOLOGY,
    FEATURE_BRANCH_STACK,
    FEATURE_PMU_MAPPINGS,
    FEATURE_GROUP_DESC,
    FEATURE_AUXTRACE,
    FEATURE_STAT,
    FEATURE_CACHE,
    FEATURE_SAMPLE_TIME,
    FEATURE_MEM_TOPOLOGY,
    FEATURE_CLOCKID,
    FEATURE_DIR_FORMAT,
    FEATURE_BPF_PROG_INFO,
    FEATURE_BPF_BTF,
    FEATURE_COMPRESSED,
    FEATURE_CPU_PMU_CAPS,
    FEATURE_CLOCK_DATA,
    FEATURE_HYBRID_TOPOLOGY,
    FEATURE_PMU_CAPS,
    FEATURE_CPU_DOMAIN_INFO, /* perf 6.1 knows none from here on. */
    FEATURE_E_MACHINE,
    FEATURE_CLN_SIZE,
    FEATURE_PERF_END,
    FEATURE_SIMPLEPERF_FILES = 128,
    FEATURE_SIMPLEPERF_META = 129,
    FEATURE_SIMPLEPERF_FILES2 = 132,
    FEATURE_CHECKSUMS = 235, /* These two are ours. */
    FEATURE_EVIDENCE,
    FEATURE_BITS = 256,
};

/* Returns "HOSTNAME" and so on, or NULL for one that is not listed above. */
const char *feature_name(uint32_t id);

struct file_section {
    uint64_t offset, size;
};

/* The pipe format has only the first two fields, and the oldest files lack `features`. */
struct file_header {
    uint64_t magic, size;
    uint64_t attr_entry_size; /* an attr, and the file_section of its ids */
    struct file_section attrs, data, event_types;
    uint64_t features[FEATURE_BITS / 64];
};

enum {
    PIPE_HEADER_SIZE = offsetof(struct file_header, attr_entry_size),
    RECORD_SIZE_MAX = UINT16_MAX,
    EVENT_TYPE_NAME_SIZE = 64,
    /* perf 7 warns of every HEADER_EVENT_TYPE record that is smaller, so ours are padded. */
    EVENT_TYPE_RECORD_MIN = 80,
    EVENT_UPDATE_NAME = 2,
    BUILD_ID_FIELD_SIZE = 24,
    MISC_BUILD_ID_SIZE = 1 << 15, /* the byte after a build id's 20 holds its size */
    CLOCK_DATA_VERSION = 1,
    COMPRESSION_ZSTD = 1,
};

/*
 * Our files have a first copy of their features between the attrs and the data, which outlives the
 * loss of the tail: this magic, then for each a preamble_entry and its contents padded to 8 bytes.
 */
#define PREAMBLE_MAGIC "LOCUSPRE"

struct preamble_entry {
    uint64_t id, size;
};

/*
 * In a pipe perf refuses a feature that it does not know, but ignores HEADER_EVENT_TYPE records.
 * So the evidence travels in pieces, each in such a record, behind this structure.
 */
#define EVIDENCE_PIECE_MAGIC "LOCUSEVI"

struct evidence_piece {
    char magic[8];
    uint64_t total_size, offset, size;
};

/* The journal of evidence lies among the records in the same way, in files too. */
#define JOURNAL_PIECE_MAGIC "LOCUSJNL"

struct journal_piece {
    char magic[8];
    uint64_t offset, size;
};

/* So do the records of extension.h. */
#define EXTENSION_MAGIC "LOCUSEXT"

enum simpleperf_record_type {
    SIMPLEPERF_FIRST = 32768,
    SIMPLEPERF_SPLIT = 32772, /* a piece of a record of over 64 KiB */
    SIMPLEPERF_SPLIT_END,
    SIMPLEPERF_EVENT_ID,
    SIMPLEPERF_TRACING_DATA = 32777,
    RECORD_TYPE_LIMIT = 65536, /* no tool has a type this high, so one is a sign of damage */
};

/* These limit what a recording may hold. */
enum {
    LIMIT_EVENTS = 65536,
    LIMIT_EVENT_IDS = 16 << 20,
    LIMIT_CPUS = 1 << 20, /* perf refuses a file that tells of more */
    LIMIT_ATTR_SIZE = 4096,
    LIMIT_DEFERRED_FRAMES = 1024, /* twice what the kernel writes; many samples may share them */
    LIMIT_HEADER_BYTES = 1 << 30, /* of all feature sections together */
    LIMIT_EXPANSION = 4096,       /* decompressed bytes for each compressed byte, */
    FREE_EXPANSION = 64 << 20,    /* beyond this many */
};
