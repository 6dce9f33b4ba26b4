/* Follows the heap of one process, and adds to the recording what its messages mean. */
#pragma once

#include "machine/machine.h"
#include "record/heap/block_map.h"
#include "record/heap/region_reader.h"

/* What all the processes of a recording share. */
struct heap_recording {
    struct heap_settings settings;
    struct tick_clock clock;
    struct machine *machine;
    struct resolver *resolver; /* It is made on first need. */
    const struct event *event; /* This is heap-allocated, or NULL if nothing is sampled. */
    byte_vec records;          /* They are waiting to join the batch. */
    uint64_t lost;             /* This counts the messages that processes had to drop. */
};

/* Start with the first four fields. */
struct process_heap {
    struct heap_recording *recording;
    int32_t pid;
    uint32_t serial;
    uint64_t since; /* The machine knows the process by its id at this time. */
    bool is_examined;
    struct region_reader reader; /* Its region is NULL until the process offers one. */
    struct block_map sampled, logged;
    struct live_block newest; /* It is logged, but kept aside, since many are freed at once. */
    uint64_t now;             /* Each record about the process gets a later time than the last. */
    uint32_t release_kind;
    uint32_t code_files, lost;
};

/* Takes the region. */
void process_heap_connect(struct process_heap *heap, struct heap_region *region);
/* Reads the messages up to `time`. The next three do so first. */
struct error *process_heap_advance(struct process_heap *heap, uint64_t time);
/* Tells the recording of the block that holds the address at that time, if there is one. */
struct error *process_heap_name(struct process_heap *heap, uint64_t time, uint64_t address);
/* Gives a new child the parent's logged blocks. Sampled ones stay the parent's alone. */
struct error *process_heap_fork(struct process_heap *parent, struct process_heap *child);
/* An exec frees all the blocks, while an exit leaves them as leaks. */
struct error *process_heap_end(struct process_heap *heap, uint64_t time, bool is_exec);
void process_heap_cleanup(struct process_heap *heap);
