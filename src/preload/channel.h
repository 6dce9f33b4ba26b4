/* The process's connection to a recorder. Nothing here allocates, or changes errno. */
#pragma once

#include "preload/protocol.h"

/* A fork's child sees this zeroed, and makes a connection of its own. */
struct connection {
    _Atomic(struct heap_region *) region;
    atomic_bool is_busy; /* A thread is changing the connection or the settings. */
};

struct channel {
    struct heap_settings settings; /* They are zeros while no recorder listens. */
    struct connection *connection;
    bool has_started; /* The environment has been read. */
};

extern struct channel channel;
extern __thread unsigned preferred_ring;

static inline bool channel_is_active(void)
{
    return channel.settings.interval || channel.settings.flags & HEAP_LOGS;
}

/* Returns the time as messages give it, or 0 if the channel is not active. */
static inline uint64_t channel_time(void)
{
    return channel_is_active() ? heap_time(channel.settings.flags) : 0;
}

/* While the channel is not active, this polls now and then for a recorder. */
void channel_poll(void);

struct heap_region *channel_connect(void);

/* Returns the region to write to, or NULL if no recorder listens. */
static inline struct heap_region *channel_region(void)
{
    return atomic_load_explicit(&channel.connection->region, memory_order_acquire)
               ?: channel_connect();
}

/* Room for one message, which belongs to this thread until channel_send. */
struct slot {
    struct heap_ring *ring;
    struct heap_message *message; /* It is NULL if the message must be dropped. */
};

struct slot channel_reserve_slowly(struct heap_region *region, size_t size);

extern char is_single_threaded __asm__("__libc_single_threaded") __attribute__((weak));

/* Like glibc's malloc, it spares a lone thread the atomic instruction. */
static inline bool ring_take(struct heap_ring *ring)
{
    if (&is_single_threaded && is_single_threaded) {
        bool was_taken = atomic_load_explicit(&ring->is_taken, memory_order_relaxed);
        atomic_store_explicit(&ring->is_taken, true, memory_order_relaxed);
        atomic_signal_fence(memory_order_seq_cst);
        return !was_taken;
    }
    return !atomic_exchange_explicit(&ring->is_taken, true, memory_order_acquire);
}

static inline void ring_give_back(struct heap_ring *ring)
{
    atomic_store_explicit(&ring->is_taken, false, memory_order_release);
}

/* `size` includes the body, and is at most HEAP_MESSAGE_MAX. */
static inline struct slot channel_reserve(struct heap_region *region, size_t size)
{
    unsigned index = preferred_ring;
    struct heap_ring *ring = &region->rings[index];
    if (LIKELY(ring_take(ring))) {
        uint64_t head = atomic_load_explicit(&ring->head, memory_order_relaxed);
        if (LIKELY(head + size <= ring->limit))
            return (struct slot){ring, (void *)&region->data[index][head % HEAP_RING_SIZE]};
        ring_give_back(ring);
    }
    return channel_reserve_slowly(region, size);
}

/* Stamps the message and publishes it. A body of `body_size` bytes has been written after it. */
static inline void channel_send(struct slot slot, uint64_t tag, const void *address, uint64_t extra,
                                size_t body_size)
{
    enum { PREFETCH_DISTANCE = 1024 };
    slot.message->tag = tag;
    slot.message->address = (uintptr_t)address;
    slot.message->extra = extra;
    slot.message->time = heap_time(channel.settings.flags);
    /* The recorder's CPU had these lines last, and taking the ring waits for all stores. */
    __builtin_prefetch((const void *)((uintptr_t)slot.message + PREFETCH_DISTANCE), true);
    uint64_t head = atomic_load_explicit(&slot.ring->head, memory_order_relaxed);
    atomic_store_explicit(&slot.ring->head, head + sizeof *slot.message + body_size,
                          memory_order_release);
    ring_give_back(slot.ring);
}
