#include "preload/python_frames.h"

#include "preload/stack_copy.h"
#include "runtime/cpython/layouts.h"
#include "runtime/cpython/walk.h"

#include <pthread.h>
#include <sys/uio.h>

/* Only a program that is linked with CPython has these. */
extern const char *python_version(void) __asm__("Py_GetVersion") __attribute__((weak));
extern const uint8_t python_runtime[] __asm__("_PyRuntime") __attribute__((weak));
extern const uint8_t python_code_type[] __asm__("PyCode_Type") __attribute__((weak));

enum { DEBUG_OFFSETS_SIZE = 1024, BLOCK_SIZE = 512, BLOCKS = 64 };
enum {
    WALK_HEADER_SIZE = offsetof(struct python_walk, frames),
    FRAMES_MAX = (HEAP_SAMPLE_WALK - WALK_HEADER_SIZE) / sizeof(struct walk_frame),
};

struct scratch {
    struct remote memory; /* It comes first, so that remote_read can find the rest. */
    struct walker walker;
    size_t count;
    uint64_t used; /* It has a bit for each block that this walk has read. */
    struct iovec ranges[BLOCKS];
    uint8_t blocks[BLOCKS][BLOCK_SIZE];
};

_Static_assert(sizeof(struct scratch) <= HEAP_SAMPLE_STACK, "room for the walk");

/* The next walk is likely to need the same blocks, and one system call can fetch them all. */
static __thread uint64_t last_used[BLOCKS];

static void fetch_last_used(struct scratch *scratch)
{
    size_t count = 0;
    for (; count < BLOCKS && last_used[count]; count++)
        scratch->ranges[count] = (struct iovec){(void *)last_used[count], BLOCK_SIZE};
    scratch->count = read_own_memory(scratch->memory.pid, scratch->blocks, count * BLOCK_SIZE,
                                     scratch->ranges, count) /
                     BLOCK_SIZE;
    memset(last_used, 0, sizeof last_used);
}

/* Other threads free what the walk reads, so the kernel must do the reading. */
static const uint8_t *block_at(struct scratch *scratch, uint64_t start)
{
    size_t slot = 0;
    while (slot < scratch->count && (uintptr_t)scratch->ranges[slot].iov_base != start)
        slot++;
    if (slot == scratch->count) {
        struct iovec range = {(void *)start, BLOCK_SIZE};
        slot = MIN(slot, BLOCKS - 1);
        if (!read_own_memory(scratch->memory.pid, scratch->blocks[slot], BLOCK_SIZE, &range, 1))
            return NULL;
        scratch->ranges[slot] = range;
        scratch->count = slot + 1;
    }
    if (!(scratch->used >> slot & 1))
        last_used[__builtin_popcountll(scratch->used)] = start;
    scratch->used |= UINT64_C(1) << slot;
    return scratch->blocks[slot];
}

/* The walk calls this. */
bool remote_read(struct remote *remote, uint64_t address, void *buffer, size_t size)
{
    for (size_t done = 0, part = 0; done < size; done += part) {
        uint64_t within = (address + done) % BLOCK_SIZE;
        const uint8_t *block = block_at((struct scratch *)remote, address + done - within);
        if (!block)
            return false;
        part = MIN(size - done, BLOCK_SIZE - within);
        memcpy((uint8_t *)buffer + done, block + within, part);
    }
    return true;
}

static bool identify(struct python *python)
{
    static _Atomic uint32_t minor;
    if (!python_version || !python_runtime || !python_code_type)
        return false;
    if (!minor) {
        const char *text = python_version() + strlen("3.");
        minor = text[1] == '.' ? text[0] - '0' : (text[0] - '0') * 10 + text[1] - '0';
    }
    *python = (struct python){(uintptr_t)python_runtime, (uintptr_t)python_code_type};
    return !python_layout_of(minor, (struct bytes){python_runtime, DEBUG_OFFSETS_SIZE},
                             &python->layout);
}

size_t python_frames_copy(uint8_t *to)
{
    struct python_walk *walk = (void *)to;
    struct scratch *scratch = (void *)(to + HEAP_SAMPLE_WALK);
    struct walker *walker = &scratch->walker;
    struct python python;
    if (!identify(&python))
        return 0;
    memset(walk, 0, WALK_HEADER_SIZE);
    memset(scratch, 0, offsetof(struct scratch, blocks));
    scratch->memory.pid = getpid();
    fetch_last_used(scratch);
    walker->python = python;
    walker->memory = &scratch->memory;
    begin_search(walker, (uint64_t)pthread_self());
    for (size_t i = 0; i < WALK_THREADS_MAX && search_step(walker);)
        i++;
    if (walker->found_id != walker->wanted_id)
        return 0;
    for (size_t i = 0; i < WALK_STEPS_MAX && walk->count < FRAMES_MAX && walk_step(walker, walk);)
        i++;
    walk->runtime = python.runtime;
    return WALK_HEADER_SIZE + walk->count * sizeof *walk->frames;
}
