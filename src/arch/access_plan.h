/*
 * From a timer sample to a data address. An interrupt waits for the running instruction, so the
 * sample shows the one after it. A plan, made once for each sampled instruction, says which
 * instructions can have run just before, and how to get their addresses from the registers.
 */
#pragma once

#include "arch/address_formula.h"
#include "arch/guard.h"
#include "base/output.h"

/* The values are stored in recordings: add only at the end. */
enum inference {
    INFERENCE_FOUND,
    INFERENCE_THREAD_LOCAL, /* the access is known, but not the thread pointer in its address */
    INFERENCE_NO_ACCESS,    /* the instruction before used no data */
    /* The rest are undetermined. */
    INFERENCE_OVERWRITTEN,
    INFERENCE_BRANCH_TARGET,
    INFERENCE_IRREGULAR,
    INFERENCE_NO_CODE,
    INFERENCE_NO_REGISTERS,
    INFERENCE_KERNEL,
    INFERENCE_UNSUPPORTED,
    INFERENCE_COUNT
};

/* "overwritten-register" and so on. */
const char *inference_name(enum inference inference);
/* A phrase for people. */
const char *inference_description(enum inference inference);

/* A way to the sampled instruction that ends with a use of memory. */
struct arrival {
    int64_t distance; /* from the sampled instruction to the one that used memory */
    struct guards guards;
    uint8_t inference;
    struct memory_use memory;
    bool is_updating; /* a load whose address is stored to before the next branch, as in x++ */
    struct address_formula formula;
};

enum { ARRIVALS_MAX = 2, IDLE_WAYS_MAX = 3 };

struct access_plan {
    uint8_t refusal;           /* the inference for every sample, unless it is INFERENCE_FOUND */
    uint32_t idle_conditions;  /* a bit for the condition of each other way that uses no memory */
    uint32_t other_conditions; /* and of each that did not fit in `arrivals` */
    uint64_t jump_registers;   /* one that holds the sampled address may have led here */
    unsigned arrival_count;
    struct arrival arrivals[ARRIVALS_MAX];
    unsigned idle_way_count;
    struct guards idle_ways[IDLE_WAYS_MAX]; /* that use no memory, and test registers */
};

/* For a sample at the instruction that starts at `address`. */
struct access_plan access_plan_before(const struct code_flow *flow, uint64_t address);
/* For a sample that shows the very instruction: one arrival, without a formula. */
struct access_plan access_plan_at(const struct code_flow *flow, uint64_t address);

struct sampled_state {
    uint64_t pc;
    uint64_t known;                 /* a bit for each of `values` */
    uint64_t values[LOAD_BIAS + 1]; /* by register number; LOAD_BIAS holds `pc` too */
};

/* Sets `*arrival` for INFERENCE_FOUND and INFERENCE_THREAD_LOCAL, and `*address` for the first. */
enum inference access_plan_apply(const struct access_plan *plan, const struct sampled_state *state,
                                 unsigned *arrival, uint64_t *address);

/* A plan as a line of numbers, so that it can travel in a recording. False if it is malformed. */
void access_plan_format(const struct access_plan *plan, struct output *out);
bool access_plan_parse(const char *text, struct access_plan *out);
