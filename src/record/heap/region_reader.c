#include "record/heap/region_reader.h"

struct open_ring {
    unsigned index;
    uint64_t head;
    uint64_t time; /* This is the time of its next message, or UINT64_MAX if it has none. */
};

static const struct heap_message *next_message(const struct region_reader *reader, unsigned index)
{
    return (const void *)&reader->region->data[index][reader->tails[index] % HEAP_RING_SIZE];
}

static void peek(const struct region_reader *reader, struct tick_clock *clock,
                 struct open_ring *ring)
{
    ring->time = reader->tails[ring->index] == ring->head
                     ? UINT64_MAX
                     : tick_clock_convert(clock, next_message(reader, ring->index)->time);
}

static struct error *read_run(struct region_reader *reader, struct tick_clock *clock,
                              struct open_ring *ring, uint64_t until, message_visitor *visit,
                              void *context)
{
    enum { PREFETCH_DISTANCE = 512 };
    uint64_t *tail = &reader->tails[ring->index];
    while (ring->time <= until) {
        const struct heap_message *stored = next_message(reader, ring->index);
        prefetch((const void *)((uintptr_t)stored + PREFETCH_DISTANCE));
        struct heap_message message = *stored;
        bool has_body = heap_message_kind(&message) == HEAP_MESSAGE_SAMPLE ||
                        heap_message_kind(&message) == HEAP_MESSAGE_BLOCK_AND_STACK;
        struct bytes body = {(const uint8_t *)(stored + 1), has_body ? message.extra : 0};
        if (UNLIKELY(body.size > HEAP_MESSAGE_MAX - sizeof message ||
                     body.size % sizeof(uint64_t) ||
                     sizeof message + body.size > ring->head - *tail)) {
            reader->region->lost++;
            *tail = ring->head;
        } else {
            message.time = ring->time;
            /* cppcheck-suppress returnDanglingLifetime */
            TRY(visit(context, &message, body));
            *tail += sizeof message + body.size;
        }
        peek(reader, clock, ring);
    }
    return NULL;
}

static size_t open_rings(const struct region_reader *reader, struct tick_clock *clock,
                         uint64_t until, struct open_ring *rings)
{
    size_t count = 0;
    for (unsigned i = 0; i < HEAP_RINGS; i++) {
        uint64_t head = atomic_load_explicit(&reader->region->rings[i].head, memory_order_acquire);
        if (head - reader->tails[i] > HEAP_RING_SIZE || head % sizeof(uint64_t))
            continue;
        rings[count] = (struct open_ring){i, head};
        peek(reader, clock, &rings[count]);
        count += rings[count].time <= until;
    }
    return count;
}

struct error *region_read(struct region_reader *reader, struct tick_clock *clock, uint64_t until,
                          message_visitor *visit, void *context)
{
    struct open_ring rings[HEAP_RINGS];
    until = MIN(until, UINT64_MAX - 1);
    for (size_t count = open_rings(reader, clock, until, rings); count;) {
        struct open_ring *first = rings;
        uint64_t limit = until;
        for (struct open_ring *ring = rings + 1; ring < rings + count; ring++) {
            limit = MIN(limit, MAX(ring->time, first->time));
            first = ring->time < first->time ? ring : first;
        }
        TRY(read_run(reader, clock, first, limit, visit, context));
        if (first->time <= until)
            continue;
        atomic_store_explicit(&reader->region->rings[first->index].tail,
                              reader->tails[first->index], memory_order_release);
        *first = rings[--count];
    }
    return NULL;
}
