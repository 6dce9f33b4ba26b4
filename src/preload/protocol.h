/*
 * What the preloaded library and the recorder share. Each process makes a sealed memfd that holds a
 * `struct heap_region`, and sends it to the recorder's abstract Unix socket. It then writes
 * messages into the region's rings, and the recorder merges them by time.
 */
#pragma once

#include "base/clock.h"
#include "base/macros.h"

#include <stdatomic.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>

/* Its value is "SOCKET,INTERVAL,FLAGS", in decimal. Without it, SOCKET is the process's own id. */
#define HEAP_VARIABLE "LOCUS_HEAP"
/* This changes whenever the layout does. */
#define HEAP_REGION_MAGIC UINT64_C(0x31706165682e636c)

enum {
    HEAP_RINGS = 32,
    HEAP_RING_SIZE = 4 << 20,
    HEAP_MESSAGE_MAX = 64 << 10,
    HEAP_SAMPLE_STACK = 56 << 10, /* With the other fields, these two fit in a perf record. */
    HEAP_SAMPLE_WALK = 7 << 10,
    HEAP_SITE_STACK = 1024,
    HEAP_REGISTERS = 33,
    HEAP_SITE_BITS = 15,
    HEAP_SITE_PROBES = 8,
};

enum heap_flag {
    HEAP_LOGS = 1,     /* Every allocation is logged, with its site. */
    HEAP_THINS = 2,    /* A site that is sampled very often is sampled less. */
    HEAP_USES_TSC = 4, /* Times are those of the time-stamp counter, not of CLOCK_MONOTONIC. */
};

struct heap_settings {
    uint64_t interval; /* This is the mean number of bytes between samples, or 0 for none. */
    uint64_t flags;
};

enum heap_message_kind {
    /* `extra` is the site. */
    HEAP_MESSAGE_BLOCK,
    /* A block whose site takes rules that are not known yet. A `struct heap_site_body` follows. */
    HEAP_MESSAGE_BLOCK_AND_STACK,
    /* A `struct heap_sample_body` follows. */
    HEAP_MESSAGE_SAMPLE,
    /* It ends the block at `address`, unless that was allocated after the time in `extra`. */
    HEAP_MESSAGE_FREE,
    /* It ends what was mapped in the range, with the same exception. */
    HEAP_MESSAGE_UNMAP,
};

/* A block is stamped after it is allocated and before it is freed, so times give the true order. */
struct heap_message {
    uint64_t tag; /* It holds the block's size, whether that is a mapping, and the kind. */
    uint64_t time, address;
    uint64_t extra; /* If a body follows, this is its size, which is a multiple of 8. */
};

/* Bit fields would be assembled in memory, which costs more than all the rest of a message. */
enum { HEAP_TAG_KIND = 7, HEAP_TAG_MAPPING = 8, HEAP_TAG_SIZE_SHIFT = 4 };

static inline uint64_t heap_tag(uint64_t size, bool is_mapping)
{
    return size << HEAP_TAG_SIZE_SHIFT | (is_mapping ? HEAP_TAG_MAPPING : 0);
}

static inline uint64_t heap_message_size(const struct heap_message *message)
{
    return message->tag >> HEAP_TAG_SIZE_SHIFT;
}

static inline enum heap_message_kind heap_message_kind(const struct heap_message *message)
{
    return (enum heap_message_kind)(message->tag & HEAP_TAG_KIND);
}

struct heap_frame {
    uint64_t pc, sp, fp;
};

struct heap_site_body {
    struct heap_frame frame;
    uint8_t stack[]; /* It starts at `frame.sp`. */
};

struct heap_sample_body {
    uint32_t tid;                       /* It is as the process sees it. */
    float kept;                         /* This is the probability that thinning kept the sample. */
    uint64_t registers[HEAP_REGISTERS]; /* They go by perf's numbers. */
    uint64_t walk_size; /* A runtime's frames come first in `data`, and then the stack. */
    uint8_t data[];
};

/* Positions only grow. A message that starts near the end of a ring runs on into spare room. */
struct heap_ring {
    _Alignas(2 * CACHE_LINE) atomic_bool is_taken; /* A thread is writing. */
    uint64_t limit;                                /* This much is known to be writable. */
    _Atomic uint64_t head;
    _Alignas(2 * CACHE_LINE) _Atomic uint64_t tail;
};

enum heap_region_state { HEAP_REGION_OFFERED, HEAP_REGION_ACCEPTED, HEAP_REGION_CLOSED };

struct heap_region {
    uint64_t magic;
    uint64_t created; /* This is a time like those of messages, or 0 if there were no settings. */
    int32_t pid;      /* It is as the process sees it. */
    struct heap_settings settings; /* The recorder writes them before it accepts. */
    _Atomic uint32_t state;
    _Atomic uint32_t lost; /* This counts the messages that found no room. */
    bool is_bypassed;      /* The executable has a malloc of its own. */
    struct heap_ring rings[HEAP_RINGS];
    _Atomic uint64_t sites[1 << HEAP_SITE_BITS]; /* The recorder writes a `site_rule` for each. */
    uint8_t data[HEAP_RINGS][HEAP_RING_SIZE + HEAP_MESSAGE_MAX];
};

static inline uint64_t heap_time(uint64_t flags)
{
#ifdef __x86_64__
    if (LIKELY(flags & HEAP_USES_TSC))
        return __builtin_ia32_rdtsc();
#endif
    (void)flags;
    return clock_ns(CLOCK_MONOTONIC);
}

/* Fills in a zeroed address, and returns its size. */
static inline socklen_t heap_socket_address(uint64_t number, struct sockaddr_un *address)
{
    static const char prefix[] = "\0locus-heap-";
    size_t length = sizeof prefix - 1;
    address->sun_family = AF_UNIX;
    memcpy(address->sun_path, prefix, length);
    for (; number; number /= 16)
        address->sun_path[length++] = "0123456789abcdef"[number % 16];
    return (socklen_t)(offsetof(struct sockaddr_un, sun_path) + length);
}

/* The control data of a message that passes one descriptor. */
union heap_descriptor_message {
    struct cmsghdr header;
    char room[CMSG_SPACE(sizeof(int))];
};
