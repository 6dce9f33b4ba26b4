/* The cache lines that threads or processes contend for, with their fields, threads and code. */
#pragma once

#include "analysis/heap/allocation.h"
#include "analysis/memory/access.h"
#include "analysis/memory/access_counts.h"
#include "analysis/memory/contention.h"
#include "base/arena.h"
#include "session/filter.h"

/* What the hardware's lines are ranked by. */
enum ranking { RANK_HITM, RANK_LOCAL_HITM, RANK_REMOTE_HITM, RANK_PEER };

/* What tells the rows of a line apart, besides their bytes. */
enum { ROWS_BY_THREAD = 1, ROWS_BY_PROCESS = 2, ROWS_BY_CODE = 4, ROWS_BY_OBJECT = 8 };

struct sharing_options {
    bool double_lines; /* Two neighbours count as one, as for some prefetchers. */
    enum ranking ranking;
    unsigned row_keys;
    bool with_source, with_stacks;
    bool without_transfers; /* The hardware's shared lines are listed even with no HITM. */
    struct filter *filter;  /* It may be NULL. */
};

struct line_thread {
    int32_t pid, tid;
    const char *comm;
    uint64_t samples, writes;
};

struct line_code {
    uint64_t address;
    const struct location *location;
    const char *file; /* It is NULL if unknown. */
    uint32_t line;
};

struct line_stack {
    uint64_t samples;
    const char **frames; /* These are names, innermost first. */
    size_t depth;
    uint32_t id;
};

/* Its thread and code are those of one of its samples, as far as `row_keys` leaves them open. */
struct line_row {
    struct line_thread thread;
    struct line_code code;
    struct access_counts counts;
    u32_vec cpus, nodes;           /* They are sorted. */
    VEC(struct line_stack) stacks; /* The most frequent comes first. */
};

/* The bytes that accesses start at one offset. */
struct line_field {
    unsigned offset, size; /* The size is 0 if unknown. */
    const char *name;      /* It is NULL if unknown. */
    const char *type;      /* This is the field's own type, or NULL. */
    uint64_t depth; /* This is the offset in that type, as in a union that is named as a whole. */
    bool name_is_inferred;
    struct allocation allocation;
    uint64_t samples, writes;
    u32_vec tids; /* They are sorted. */
    VEC(struct line_row) rows;
};

/* How to part two fields that different threads use. */
struct padding {
    const struct line_field *before, *after;
    unsigned bytes;
    bool between_elements; /* They are of one array, whose elements should be a line apart. */
    bool between_blocks; /* They are of two heap blocks, which no padding inside one would part. */
};

struct shared_line {
    uint64_t address;            /* It is as in the process that used it first. */
    const struct module *module; /* This is the file or region that holds it. */
    const char *symbol;          /* This names its busiest variable or block, or else the module. */
    const char *type;            /* This is the type of that variable or object, or NULL. */
    enum verdict verdict;
    bool is_concurrent; /* Otherwise its threads took turns on one CPU, which cost nothing. */
    uint64_t score;     /* It is ranked by this: its HITMs, or its samples. */
    struct access_counts counts;
    VEC(struct line_field) fields; /* They are in order of offset. */
    VEC(struct line_thread) threads;
    VEC(struct padding) paddings;
};

struct sharing {
    bool is_inferred;
    bool has_transfers; /* The hardware reports HITMs. Otherwise lines are judged by timing. */
    struct sharing_options options;
    unsigned line_size;
    struct coverage coverage;
    struct access_counts all, shared; /* These count every sample, and those in `lines`. */
    uint64_t total_score;
    uint64_t lone_lines;           /* These have a HITM, but samples of only one thread. */
    VEC(struct shared_line) lines; /* The worst comes first. */
    struct arena names;
};

/* The result points into the session. */
struct error *sharing_find(struct session *session, const struct sharing_options *options,
                           struct sharing *out);
void sharing_cleanup(struct sharing *sharing);

const char *verdict_name(enum verdict verdict);
