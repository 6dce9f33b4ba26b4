/* Puts Python frames among a sample's native ones, in place of the calls of the evaluation loop. */
#pragma once

#include "runtime/cpython/codes.h"
#include "runtime/cpython/native.h"

struct merge {
    const struct native_stack *stack;
    const u64_vec *native;           /* These are the sample's user frames. */
    const python_frame_vec *python;  /* The innermost is the first. */
    bool anchors_are_frames;         /* This is so before 3.11. */
    bool is_cut;                     /* The outermost native frames are missing. */
    uint64_t python_gap, native_gap; /* These are the addresses of the marked gaps. */
};

/* Replaces `*out`. `*fits` is false if the Python frames cannot belong to this native stack. */
struct error *merge_frames(const struct merge *merge, u64_vec *out, bool *fits);
