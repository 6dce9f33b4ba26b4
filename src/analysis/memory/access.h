/* Finds the memory access behind a sample, which is measured or inferred from registers. */
#pragma once

#include "machine/data/code_access.h"
#include "machine/data/heap_history.h"
#include "session/session.h"

enum { CACHE_LINE_SIZE = 64 };

/* Whether the event's samples say which address was used. */
bool event_measures_addresses(const struct event *event);
/* Whether it is a timer whose samples hold the registers to infer addresses from. */
bool event_infers_addresses(const struct event *event);

struct access {
    bool is_inferred;
    enum inference inference; /* If measured, it is INFERENCE_FOUND or INFERENCE_NO_ACCESS. */
    uint64_t address;         /* It is valid with INFERENCE_FOUND. */
    uint64_t data_source;     /* If inferred, it has only the operation and the lock. */
    uint64_t instruction;     /* This is the instruction's address. */
    unsigned size;            /* It is 0 if unknown. */
    bool writes;              /* It writes, or a store to the same place must follow. */
    const struct data_name *operand; /* This is what the code says it refers to, or NULL. */
};

/* Leaves out what a measured sample's instruction would add, which takes its binary. */
struct error *hit_address(const struct hit *hit, struct access *out);
struct error *hit_access(const struct hit *hit, struct access *out);

/*
 * Like hit_data_location, but far cheaper for the heap and its like, whose addresses have no names
 * of their own: it gives the region's start, and `*distance` from there. Otherwise that is 0.
 */
struct error *hit_data_anchor(const struct hit *hit, uint64_t address, const struct location **out,
                              uint64_t *distance);

/*
 * The best name for what an access used: a global's own, or else what the code says, which is
 * inferred. `data` is the location of its address, or NULL. `*out` may be NULL.
 */
struct error *access_name(const struct location *data, const struct data_name *operand,
                          const struct data_name **out, bool *is_inferred);

/* Returns the heap block that held the address at the time of the hit, or NULL. */
static inline const struct heap_block *hit_heap_block(const struct hit *hit, uint64_t address)
{
    return heap_history_block_at(machine_heap_history(resolver_machine(hit->resolver)),
                                 &hit->task.moment, address);
}

/* Whether the address is in a region that an allocator may use: [heap], or anonymous memory. */
bool hit_uses_heap(const struct hit *hit, uint64_t address);

/* The recorder calls this to ask all that a report will ask about the sample's data. */
struct error *hit_look_up_data(const struct hit *hit);

/* This counts how many samples got an address, and how many of those in the heap got a block. */
struct coverage {
    uint64_t samples[INFERENCE_COUNT]; /* These are only the samples of timers. */
    uint64_t addressed, in_heap, in_blocks;
    bool has_heap_log;
};

void coverage_count(struct coverage *coverage, const struct hit *hit, const struct access *access);
/* Whether most addresses are in the heap, and lack the names that --heap would give. */
static inline bool coverage_wants_heap_log(const struct coverage *coverage)
{
    return !coverage->has_heap_log && coverage->in_heap > coverage->addressed / 2;
}

uint64_t coverage_total(const struct coverage *coverage);
uint64_t coverage_undetermined(const struct coverage *coverage);
void coverage_add(struct coverage *sum, const struct coverage *part);
