/*
 * The walks that the BPF program made as samples were taken, joined to those samples. Thread-safe.
 */
#pragma once

#include "runtime/cpython/codes.h"
#include "runtime/runtime.h"

struct exact_walks;

/* Leaves `*out` NULL if BPF cannot be used. */
struct error *exact_walks_open(const struct runtime_setup *setup, struct exact_walks **out);
void exact_walks_close(struct exact_walks *walks);

/* Has a process and its forks walked from now on. */
void exact_walks_watch(struct exact_walks *walks, int32_t pid, const struct python *python);

/* `sp` and `pc` are the sample's user registers. `walker` is of its process. */
struct walk_query {
    const struct sample *sample;
    uint64_t sp, pc;
    struct walker *walker;
    struct runtime_names *names;
};

/* Gives the sample's Python frames, innermost first, if it has a walk. */
struct error *exact_walks_find(struct exact_walks *walks, const struct walk_query *query,
                               python_frame_vec *frames, bool *is_found);
