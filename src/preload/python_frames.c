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

enum { DEBUG_OFFSETS_SIZE = 1024, BLOCK_SIZE = 1024, BLOCKS = 32 };
enum {
    WALK_HEADER_SIZE = offsetof(struct python_walk, frames),
    FRAMES_MAX = (HEAP_SAMPLE_WALK - WALK_HEADER_SIZE) / sizeof(struct walk_frame),
};

struct scratch {
    struct remote memory; /* It comes first, so that remote_read can find the rest. */
    struct walker walker;
    uint64_t starts[BLOCKS];
    uint8_t blocks[BLOCKS][BLOCK_SIZE];
};

_Static_assert(sizeof(struct scratch) <= HEAP_SAMPLE_STACK, "room for the walk");

/* The walk calls this. Other threads free what it reads, so the kernel must do the reading. */
bool remote_read(struct remote *remote, uint64_t address, void *buffer, size_t size)
{
    struct scratch *scratch = (struct scratch *)remote;
    for (size_t done = 0, part = 0; done < size; done += part) {
        uint64_t within = (address + done) % BLOCK_SIZE, start = address + done - within;
        size_t slot = start / BLOCK_SIZE % BLOCKS;
        if (!start ||
            (scratch->starts[slot] != start &&
             read_own_memory(remote->pid, scratch->blocks[slot], BLOCK_SIZE,
                             &(struct iovec){(void *)start, BLOCK_SIZE}, 1) != BLOCK_SIZE))
            return false;
        scratch->starts[slot] = start;
        part = MIN(size - done, BLOCK_SIZE - within);
        memcpy((uint8_t *)buffer + done, scratch->blocks[slot] + within, part);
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
