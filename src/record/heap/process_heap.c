#include "record/heap/process_heap.h"

#include "machine/data/heap_history.h"
#include "record/heap/heap_sample.h"
#include "record/heap/listener.h"
#include "record/heap/sites.h"

#include <math.h>

static struct error *write_change(struct process_heap *heap, uint32_t kind,
                                  const struct live_block *block, uint64_t bytes)
{
    struct heap_change change = {heap->now, block->allocated, bytes, heap->pid, kind};
    return heap_change_encode(&change, &heap->recording->records);
}

static struct error *write_block(struct process_heap *heap, uint32_t kind, uint64_t time,
                                 const struct live_block *block)
{
    struct heap_block written = {.start = block->start,
                                 .size = block->size,
                                 .site = block->value,
                                 .moment.time = MIN(block->allocated, time)};
    return heap_block_encode(kind, time, heap->pid, &written, &heap->recording->records);
}

static struct error *release_sampled(void *context, const struct live_block *whole, uint64_t bytes)
{
    struct process_heap *heap = context;
    return write_change(heap, heap->release_kind ?: EXTENSION_HEAP_FREED, whole, bytes);
}

static struct error *release_logged(void *context, const struct live_block *whole,
                                    UNUSED uint64_t value)
{
    struct process_heap *heap = context;
    return whole->is_written ? write_block(heap, EXTENSION_HEAP_BLOCK_FREED, heap->now, whole)
                             : NULL;
}

#define OF_SAMPLED(heap) (&(struct release_listener){release_sampled, heap, .divides_value = true})
#define OF_LOGGED(heap) (&(struct release_listener){release_logged, heap})

static struct error *settle_newest(struct process_heap *heap)
{
    struct live_block block = heap->newest;
    heap->newest.start = 0;
    return block.start ? block_map_add(&heap->logged, block, OF_LOGGED(heap)) : NULL;
}

static struct error *log_block(struct process_heap *heap, const struct heap_message *message,
                               uint64_t site)
{
    struct live_block block = {message->address, heap_message_size(message), false, message->time,
                               site};
    if (message->tag & HEAP_TAG_MAPPING)
        return block_map_add_mapping(&heap->logged, block, OF_LOGGED(heap));
    TRY(settle_newest(heap));
    heap->newest = block;
    return NULL;
}

/* A sample counts for its size over the probability that it was taken, which has no bias. */
static uint64_t bytes_stood_for(uint64_t size, uint64_t interval, double kept)
{
    double bytes = (double)size / -expm1(-(double)size / (double)interval) / kept;
    return bytes >= 1 && bytes < (double)INT64_MAX ? (uint64_t)llround(bytes) : 0;
}

static struct error *add_sample(struct process_heap *heap, const struct heap_message *message,
                                struct bytes body)
{
    struct heap_recording *recording = heap->recording;
    struct heap_sample_body fixed;
    if (!recording->event || body.size < sizeof fixed)
        return NULL;
    memcpy(&fixed, body.data, sizeof fixed);
    struct bytes walk = {body.data + sizeof fixed, fixed.walk_size};
    size_t stack_size = body.size - sizeof fixed - walk.size;
    if (walk.size > HEAP_SAMPLE_WALK || walk.size % sizeof(uint64_t) ||
        stack_size > HEAP_SAMPLE_STACK)
        return NULL;
    /* In another pid namespace, the thread's id means nothing here. */
    bool knows_tid = heap->reader.region->pid == heap->pid;
    struct heap_sample sample = {
        heap->pid,
        knows_tid ? (int32_t)fixed.tid : heap->pid,
        heap->now,
        bytes_stood_for(heap_message_size(message), recording->settings.interval, fixed.kept),
        heap_message_size(message),
        .walk = walk,
        .stack = {walk.data + walk.size, stack_size}};
    memcpy(sample.registers, fixed.registers, sizeof sample.registers);
    struct live_block block = {message->address, heap_message_size(message), false, sample.time,
                               sample.bytes};
    TRY((message->tag & HEAP_TAG_MAPPING ? block_map_add_mapping
                                         : block_map_add)(&heap->sampled, block, OF_SAMPLED(heap)));
    TRY(write_change(heap, EXTENSION_HEAP_ALLOCATED, &block, sample.bytes));
    return heap_sample_encode(recording->event, &sample, &recording->records);
}

static struct error *release(struct process_heap *heap, const struct heap_message *message)
{
    uint64_t start = message->address, started = message->extra;
    if (started != UINT64_MAX)
        started = tick_clock_convert(&heap->recording->clock, started);
    if (heap_message_kind(message) == HEAP_MESSAGE_UNMAP) {
        TRY(block_map_unmap(&heap->logged, start, heap_message_size(message), started,
                            OF_LOGGED(heap)));
        return block_map_unmap(&heap->sampled, start, heap_message_size(message), started,
                               OF_SAMPLED(heap));
    }
    /* After a realloc, the address may have been handed out again, and both blocks be here. */
    if (heap->newest.start == start && heap->newest.allocated <= started)
        heap->newest.start = 0;
    else
        TRY(block_map_free(&heap->logged, start, started, OF_LOGGED(heap)));
    return heap->sampled.by_start.count
               ? block_map_free(&heap->sampled, start, started, OF_SAMPLED(heap))
               : NULL;
}

static struct error *log_unknown_site(struct process_heap *heap, const struct heap_message *message,
                                      struct bytes body)
{
    struct heap_recording *recording = heap->recording;
    struct task task;
    uint64_t site = 0;
    if (!recording->resolver)
        TRY(resolver_new(recording->machine, &recording->resolver));
    TRY(machine_task(recording->machine, heap->pid, heap->pid, message->time, &task));
    TRY(sites_walk(recording->resolver, &task.moment, heap->reader.region, body, &site));
    return log_block(heap, message, site);
}

static struct error *take_message(void *context, const struct heap_message *message,
                                  struct bytes body)
{
    struct process_heap *heap = context;
    heap->now = MAX(heap->now + 1, message->time);
    switch (heap_message_kind(message)) {
    case HEAP_MESSAGE_BLOCK:
        return log_block(heap, message, message->extra);
    case HEAP_MESSAGE_BLOCK_AND_STACK:
        return log_unknown_site(heap, message, body);
    case HEAP_MESSAGE_SAMPLE:
        return add_sample(heap, message, body);
    case HEAP_MESSAGE_FREE:
    case HEAP_MESSAGE_UNMAP:
        return release(heap, message);
    default:
        return NULL;
    }
}

void process_heap_connect(struct process_heap *heap, struct heap_region *region)
{
    region_close(heap->reader.region);
    heap->reader = (struct region_reader){region};
    heap->lost = 0;
    region->settings = heap->recording->settings;
    region->state = HEAP_REGION_ACCEPTED;
}

struct error *process_heap_advance(struct process_heap *heap, uint64_t time)
{
    struct heap_recording *recording = heap->recording;
    struct heap_region *region = heap->reader.region;
    if (!region)
        return NULL;
    uint32_t code_files = machine_process_state(recording->machine, heap->pid, time).code_files;
    if (code_files != heap->code_files && heap->code_files && recording->settings.flags & HEAP_LOGS)
        sites_forget(region);
    heap->code_files = code_files;
    TRY(region_read(&heap->reader, &recording->clock, time, take_message, heap));
    TRY(settle_newest(heap));
    uint32_t lost = region->lost;
    if (lost == heap->lost)
        return NULL;
    /* Any block may have been freed unheard, and no name is better than a stale one. */
    recording->lost += lost - heap->lost;
    heap->lost = lost;
    return block_map_release_all(&heap->logged, OF_LOGGED(heap));
}

struct error *process_heap_name(struct process_heap *heap, uint64_t time, uint64_t address)
{
    TRY(process_heap_advance(heap, time));
    struct live_block *block = block_map_find(&heap->logged, address);
    heap->now = MAX(heap->now, time);
    if (!block || block->is_written)
        return NULL;
    block->is_written = true;
    return write_block(heap, EXTENSION_HEAP_BLOCK, time, block);
}

struct error *process_heap_fork(struct process_heap *parent, struct process_heap *child)
{
    TRY(process_heap_advance(parent, child->since));
    return block_map_inherit(&child->logged, &parent->logged, child->since);
}

struct error *process_heap_end(struct process_heap *heap, uint64_t time, bool is_exec)
{
    TRY(process_heap_advance(heap, time));
    heap->now = MAX(heap->now + 1, time);
    heap->release_kind = is_exec ? EXTENSION_HEAP_FREED : EXTENSION_HEAP_EXITED;
    return block_map_release_all(&heap->sampled, OF_SAMPLED(heap));
}

void process_heap_cleanup(struct process_heap *heap)
{
    region_close(heap->reader.region);
    block_map_cleanup(&heap->sampled);
    block_map_cleanup(&heap->logged);
}
