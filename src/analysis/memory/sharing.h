/* The cache lines that threads or processes contend for, with their fields, threads and code. */
#pragma once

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
    bool double_lines; /* take two neighbours as one, as some prefetchers do */
    enum ranking ranking;
    unsigned row_keys;
    bool with_source;
    bool without_transfers; /* also list the hardware's shared lines that have no HITM */
    struct filter *filter;  /* or NULL */
};

struct line_thread {
    int32_t pid, tid;
    const char *comm;
    uint64_t samples, writes;
};

struct line_code {
    uint64_t address;
    const struct location *location;
    const char *file; /* or NULL */
    uint32_t line;
};

/* Its thread and code are those of one of its samples, as far as `row_keys` leaves them open. */
struct line_row {
    struct line_thread thread;
    struct line_code code;
    struct access_counts counts;
    u32_vec cpus, nodes; /* sorted */
};

/* The bytes that accesses start at one offset. */
struct line_field {
    unsigned offset, size; /* the size is 0 if unknown */
    const char *name;      /* or NULL */
    const char *type;      /* of the field itself, or NULL */
    uint64_t depth;        /* into that type, as in a union that is named as a whole */
    bool name_is_inferred;
    uint64_t samples, writes;
    u32_vec tids; /* sorted */
    VEC(struct line_row) rows;
};

/* How to part two fields that different threads use. */
struct padding {
    const struct line_field *before, *after;
    unsigned bytes;
    bool between_elements; /* they are of one array, whose elements should be a line apart */
};

struct shared_line {
    uint64_t address;            /* in the process that used it first */
    const struct module *module; /* the file or region that holds it */
    const char *symbol;          /* its busiest variable, or else the module's name */
    const char *type;            /* of that variable or object, or NULL */
    enum verdict verdict;
    uint64_t score; /* what it is ranked by: HITMs, or samples */
    struct access_counts counts;
    VEC(struct line_field) fields; /* by offset */
    VEC(struct line_thread) threads;
    VEC(struct padding) paddings;
};

struct sharing {
    bool is_inferred;
    struct sharing_options options;
    unsigned line_size;
    struct coverage coverage;         /* if it is inferred */
    struct access_counts all, shared; /* of every sample, and of those in `lines` */
    uint64_t total_score;
    uint64_t lone_lines;           /* with a HITM, but with no second thread among the samples */
    VEC(struct shared_line) lines; /* worst first */
    struct arena names;
};

/* The result points into the session. */
struct error *sharing_find(struct session *session, const struct sharing_options *options,
                           struct sharing *out);
void sharing_cleanup(struct sharing *sharing);

const char *verdict_name(enum verdict verdict);
