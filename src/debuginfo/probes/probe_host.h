/*
 * A host is an out-of-line function that holds instances of a function to probe: its line table,
 * its control flow, and the calls inlined into those instances. The caller holds the mutex.
 */
#pragma once

#include "debuginfo/passes.h"
#include "debuginfo/source_functions.h"

struct host_row {
    uint64_t address;
    const char *file; /* interned by the finder */
    uint32_t line, column;
    bool is_statement, ends_prologue, is_inlined;
};

/* One range of a call's code. */
struct host_call {
    struct host_row place; /* of the call; its address is the range's start */
    uint64_t end;
    size_t instance;
};

/* Zeroed is empty. */
struct host {
    const struct source_function *function;
    const struct function_instance *instances;
    size_t instance_count;
    VEC(struct host_row) rows; /* by address; of several at one, the last is the code's own */
    VEC(struct host_call) calls;
    bool has_markers; /* gcc's: a row for each statement, apart from the rows for its code */
    struct flow_graph graph;
    VEC(struct pass_mark) marks; /* for each step */
};

/* Takes the instances from `first` on that share a host. */
struct error *host_open(struct function_finder *finder, const struct source_function *function,
                        size_t first, struct host *host);
/* Fills `graph`, and makes room in `marks`. */
struct error *host_decode(struct function_finder *finder, struct host *host);
void host_cleanup(struct host *host);

/* Returns the innermost of the host's instances at `address`, counted from 1; or 0. */
size_t host_instance_at(const struct host *host, uint64_t address);
/* Returns the last row at or before `address`, or NULL. */
const struct host_row *host_row_at(const struct host *host, uint64_t address);
/* The same, but code inlined into an instance has the line of its call. Zeros if there is none. */
struct host_row host_own_row_at(const struct host *host, uint64_t address);

/* Finds the line whose code begins at or covers `address`; 0 if there is none. */
struct error *line_of_site(struct function_finder *finder, uint64_t address, const char **file,
                           uint32_t *line);
