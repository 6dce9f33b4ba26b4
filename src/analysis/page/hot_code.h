/* The instructions and source lines of the hottest functions, with their samples. */
#pragma once

#include "analysis/annotate/listing.h"
#include "analysis/profile/paths.h"

struct hot_function {
    uint32_t frame;
    struct listing listing;
    struct error *problem; /* If set, it says why there is no listing. */
    u32_vec shown;         /* These instructions are kept: all, or those near samples. */
    uint32_t first;        /* The functions before it show so many instructions. */
};

struct code_sample {
    uint32_t context;     /* It is one of the profile of the paths. */
    uint32_t instruction; /* It counts through the shown instructions of all functions. */
    uint64_t period;
};

/* A zeroed one is empty. It borrows from the sessions. */
struct hot_code {
    struct profile *by_address;
    VEC(struct hot_function) functions;
    VEC(struct code_sample) samples; /* They are in order of context. */
};

/* Reads the recordings again, by address. The options' events are ignored. */
struct error *hot_code_find(const struct paths *paths, struct listing_options options,
                            struct hot_code *code);
void hot_code_cleanup(struct hot_code *code);
