/*
 * What `--heap` adds to a recording besides samples: the changes of the sampled heap, and the
 * blocks that held sampled addresses. The recorder encodes them, and a machine keeps them.
 */
#pragma once

#include "base/table.h"
#include "machine/machine.h"

/* The values are stored in recordings; docs/file-format.md gives the payloads. */
enum {
    EXTENSION_HEAP_SETTINGS = EXTENSION_FIRST_OF_HEAP,
    EXTENSION_HEAP_ALLOCATED,
    EXTENSION_HEAP_FREED,
    EXTENSION_HEAP_EXITED, /* The block was still allocated when its process exited. */
    EXTENSION_HEAP_BLOCK,
    EXTENSION_HEAP_BLOCK_FREED,
};

static inline bool extension_is_of_heap(uint32_t kind)
{
    return kind >= EXTENSION_HEAP_SETTINGS && kind <= EXTENSION_HEAP_BLOCK_FREED;
}

/* A sampled block was allocated, or some or all of it was released. */
struct heap_change {
    uint64_t time;
    uint64_t allocated; /* This is the time of its sample, which with `pid` identifies it. */
    uint64_t bytes;     /* These are the bytes that it stands for, not its own. */
    int32_t pid;
    uint32_t kind;    /* It is EXTENSION_HEAP_ALLOCATED, _FREED or _EXITED. */
    uint32_t earlier; /* This is the index plus 1 of the block's previous release, or 0. */
};

struct heap_block {
    struct span known; /* It lasts from the first sample that used the block until it was freed. */
    uint64_t start, size;
    uint64_t site;        /* This is the return address of the call that allocated it. */
    struct moment moment; /* This is the process, at the time of that call. */
};

/* A zeroed history is empty. It is read-only outside this folder. */
struct heap_history {
    uint64_t interval; /* This is the mean of the bytes between samples, or 0 if none was taken. */
    bool has_log;      /* Every allocation was logged, so accesses have their blocks. */
    VEC(struct heap_change) changes; /* They are in order of time. */
    struct table last_releases;
    struct table granules;
    uint64_t size_classes;
};

/* These three append one record. */
struct error *heap_settings_encode(uint64_t interval, bool has_log, byte_vec *records);
struct error *heap_change_encode(const struct heap_change *change, byte_vec *records);
/* `kind` is EXTENSION_HEAP_BLOCK or _BLOCK_FREED. Of the block's times it takes `moment.time`. */
struct error *heap_block_encode(uint32_t kind, uint64_t time, int32_t pid,
                                const struct heap_block *block, byte_vec *records);

struct error *heap_history_apply(struct heap_history *history, struct machine *machine,
                                 const struct extension_record *record);
void heap_history_cleanup(struct heap_history *history);

const struct heap_history *machine_heap_history(const struct machine *machine);

/* Returns the smallest block that held the address at that moment, or NULL. Thread-safe. */
const struct heap_block *heap_history_block_at(const struct heap_history *history,
                                               const struct moment *moment, uint64_t address);

/* Returns the newest release of the block that was sampled at that time, or NULL. Thread-safe. */
const struct heap_change *heap_history_last_release(const struct heap_history *history, int32_t pid,
                                                    uint64_t allocated);

/*
 * A block of at least 2^k and under 2^(k+1) bytes is of size class k. No two live blocks of a class
 * start in the same granule of 2^k bytes, and one that holds an address starts in the address's
 * granule or in one of the two before it.
 */
enum { HEAP_GRANULES_TO_SEARCH = 3 };

static inline unsigned heap_size_class(uint64_t size)
{
    return 63 - (unsigned)__builtin_clzll(size | 1);
}

static inline uint64_t heap_granule_key(unsigned size_class, uint64_t address, unsigned back)
{
    return ((address >> size_class) - back) << 6 | size_class;
}
