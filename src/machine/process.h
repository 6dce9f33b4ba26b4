/* A process and its address space over time. Only this folder uses these. */
#pragma once

#include "base/vec.h"
#include "machine/machine.h"

#include <stdatomic.h>

struct address_range {
    uint64_t start, end;
};

struct space_version {
    uint64_t since;
    struct space *space;
};

/* A correction is a mapping in a maps snapshot that the records do not explain. */
struct correction {
    struct mapping mapping;
    uint64_t certain_from;
};

/* A process is one program run by one pid, so exec starts another. */
struct process {
    uint32_t serial; /* It is never reused, unlike its address. */
    int32_t pid;
    uint64_t born;          /* It was forked or called exec then; 0 is before the recording. */
    uint64_t loaded;        /* Until exec is done, user addresses are those of `before_exec`. */
    uint64_t exited;        /* Its last thread exited then, or this is 0. */
    uint64_t replaced;      /* The next process took its pid then, or this is UINT64_MAX. */
    struct span pid_held;   /* This lasts from the fork to the next that gave out this pid. */
    uint64_t launched;      /* The recorder ran it as its command then, or this is 0. */
    struct process *parent; /* It inherited the memory of this one. */
    struct process *before_exec;
    unsigned references, thread_count;
    uint32_t code_files; /* It has mapped files as code so many times. */
    VEC(struct space_version) versions;
    VEC(struct correction) corrections;
    struct space *reused;    /* This has the code that something else was mapped over. */
    uint64_t doubted_before; /* A record that repeats an older mapping renews it. */
    const struct module *executable, *jitdump;
    uint64_t executable_end;
    bool has_heap, inherits_jitdump;
    VEC(struct address_range) vacated_stacks;
    _Atomic(struct generated_code *) generated;
};

MUST_USE bool process_map(struct process *process, const struct mapping *mapping, uint64_t time);
const struct space *process_latest_space(const struct process *process);
/* These narrow `valid` to the times for which the answer is the same. */
const struct space *process_space(const struct process *process, uint64_t time, struct span *valid);
const struct mapping *process_mapping(const struct process *process, uint64_t time,
                                      uint64_t address, struct span *valid, bool *uncertain);
void process_forget_before(struct process *process, uint64_t time);
void process_clear_spaces(struct process *process);
