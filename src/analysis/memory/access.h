/* The memory access behind a sample: measured by the event, or inferred from a timer's registers.
 */
#pragma once

#include "machine/code_access.h"
#include "session/session.h"

enum { CACHE_LINE_SIZE = 64 };

/* Whether the event's samples say which address was used. */
bool event_measures_addresses(const struct event *event);
/* Whether it is a timer whose samples hold the registers to infer addresses from. */
bool event_infers_addresses(const struct event *event);

struct access {
    bool is_inferred;
    enum inference inference; /* for a measured one, INFERENCE_FOUND or INFERENCE_NO_ACCESS */
    uint64_t address;         /* with INFERENCE_FOUND */
    uint64_t data_source;     /* if inferred, only the operation and the lock */
    uint64_t instruction;     /* its address */
    unsigned size;            /* 0 if unknown */
    bool writes;              /* itself, or in the store that must follow it */
    const struct data_name *operand; /* what the code says that it refers to, or NULL */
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

/* For the recorder's last pass: asks all that a report will ask about the sample's data. */
struct error *hit_look_up_data(const struct hit *hit);

/* How the samples of timers fared. */
struct coverage {
    uint64_t samples[INFERENCE_COUNT];
};

uint64_t coverage_total(const struct coverage *coverage);
uint64_t coverage_undetermined(const struct coverage *coverage);
void coverage_add(struct coverage *sum, const struct coverage *part);
