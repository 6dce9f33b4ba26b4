/* Describes one shared line from its samples. It is private to sharing.c. */
#pragma once

#include "analysis/memory/sharing.h"

/* This is who took a sample. Each worker keeps one for a thread, as long as it stays the same. */
struct sampled_thread {
    int32_t pid, tid;
    const struct process *process;
    const char *comm;
};

struct line_sample {
    uint64_t time, address, instruction;
    const struct sampled_thread *thread;
    const struct data_name *operand;
    const struct heap_block *block; /* It is NULL unless one is known. */
    uint32_t line;                  /* This is the number of its line. */
    uint32_t stack;
    uint32_t weight;
    access_class class;
    int32_t cpu;
    uint8_t size; /* It counts only bytes within the line, and is 0 if unknown. */
    bool writes;
};

struct line_describer {
    struct sharing *sharing;
    struct resolver *resolver;
    struct table node_of_cpu; /* The values are node numbers plus 1. */
    const struct stack_table *stacks;
};

struct error *line_describer_open(struct line_describer *describer, struct session *session,
                                  struct sharing *sharing);
void line_describer_cleanup(struct line_describer *describer);

/* Fills in a zeroed line but for its score. `samples` are in order of time, and at least one. */
struct error *shared_line_describe(struct line_describer *describer,
                                   const struct line_sample *samples, size_t count,
                                   const struct contention *contention, struct shared_line *line);
void shared_line_cleanup(struct shared_line *line);
