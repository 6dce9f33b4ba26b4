/*
 * The rows of `mem report` under its default keys. With a latency and an address in its key, nearly
 * every sample is a row of its own, which is not what analysis/report/rows.h is built for. Here a
 * sample is two integers, which are sorted rather than hashed, and text is made only for the parts
 * that repeat: the circumstances, the costs and the names.
 */
#pragma once

#include "analysis/memory/memory_summary.h"
#include "analysis/profile/profile.h"
#include "base/intern.h"
#include "base/sort.h"

enum access_cell {
    CELL_LEVEL,
    CELL_SYMBOL,
    CELL_OBJECT,
    CELL_DATA_OBJECT,
    CELL_SNOOP,
    CELL_TLB,
    CELL_LOCKED,
    CELL_BLOCKED,
    ACCESS_CELLS
};

/* All about an access but its cost and its address. */
struct circumstance {
    const char *cells[ACCESS_CELLS];
    uint64_t function_start; /* tells apart functions of one name */
    uint32_t event;
    bool data_is_bare, data_in_kernel;
};

struct access_cost {
    uint64_t weight, instruction_latency;
};

struct access_row {
    uint64_t data; /* a bare address, or an index in `names` */
    uint32_t circumstance, cost;
    uint64_t samples;
};

struct access_event {
    const struct event *event;
    struct tally total;     /* as a profile_event's */
    VEC(struct keyed) rows; /* heaviest first; `value` is an index in the table's `rows` */
};

struct access_table {
    VEC(struct access_event) events;
    VEC(struct access_row) rows;
    VEC(struct circumstance) circumstances;
    VEC(struct access_cost) costs;
    string_vec names;
    struct unnamed_share unnamed;
    struct memory_summary summary;
    struct interner texts;
};

/* A sample that has no weight counts as 1. */
static inline uint64_t access_row_weight(const struct access_table *table,
                                         const struct access_row *row)
{
    return row->samples * MAX(table->costs.items[row->cost].weight, 1);
}

/* Fills a zeroed table. Rows below `percent_limit` of their event are in no event's list. */
struct error *access_table_read(struct session *session, const struct filter_spec *filter,
                                double percent_limit, struct access_table *table);
void access_table_cleanup(struct access_table *table);
