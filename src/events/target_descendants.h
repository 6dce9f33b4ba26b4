/* The processes that descend from those of -p and were there before it, so that none inherits. */
#pragma once

#include "base/notes.h"
#include "events/target.h"

/* Appends the living descendants of `processes` to it, except this process and its own. */
struct error *add_descendants(thread_vec *processes);

struct cpu_use {
    pid_t pid;
    bool is_recorded;
    uint64_t before; /* This is its CPU time in nanoseconds. */
};

/* A zeroed one is empty. Clean it up as a vector. */
typedef VEC(struct cpu_use) cpu_use_vec;

/* Notes the CPU time of the target's processes and of the descendants that it leaves out. */
struct error *left_out_begin(const struct target *target, cpu_use_vec *uses);
/* Warns if those that were left out have done much of the work since. */
void left_out_warn(const cpu_use_vec *uses, const struct notes *notes);
