#include "machine/data/heap_history.h"

#include "base/cursor.h"
#include "base/sort.h"

/* The blocks that one granule of one process has had, in order of time. */
typedef VEC(struct heap_block) block_vec;

static struct error *encode_numbers(uint32_t kind, uint64_t time, const uint64_t *numbers,
                                    size_t count, byte_vec *records)
{
    AUTO(output) struct output payload = {0};
    for (size_t i = 0; i < count; i++)
        output_uleb(&payload, numbers[i]);
    return extension_encode_output(kind, time, &payload, records);
}

struct error *heap_settings_encode(uint64_t interval, bool has_log, byte_vec *records)
{
    const uint64_t numbers[] = {interval, has_log};
    return encode_numbers(EXTENSION_HEAP_SETTINGS, 0, numbers, COUNT_OF(numbers), records);
}

struct error *heap_change_encode(const struct heap_change *change, byte_vec *records)
{
    const uint64_t numbers[] = {(uint32_t)change->pid, change->time - change->allocated,
                                change->bytes};
    return encode_numbers(change->kind, change->time, numbers, COUNT_OF(numbers), records);
}

struct error *heap_block_encode(uint32_t kind, uint64_t time, int32_t pid,
                                const struct heap_block *block, byte_vec *records)
{
    const uint64_t numbers[] = {(uint32_t)pid, time - block->moment.time, block->size, block->start,
                                block->site};
    return encode_numbers(kind, time, numbers, COUNT_OF(numbers), records);
}

static uint64_t release_key(int32_t pid, uint64_t allocated)
{
    return hash_pair((uint32_t)pid, allocated);
}

static struct error *add_change(struct heap_history *history, struct heap_change change)
{
    uint64_t key = release_key(change.pid, change.allocated);
    if (history->changes.count >= UINT32_MAX)
        return error_new(ERROR_LIMIT, "the recording has over 2^32 changes of the heap");
    if (change.kind != EXTENSION_HEAP_ALLOCATED) {
        change.earlier = (uint32_t)table_get(&history->last_releases, key);
        TRY_ALLOC(VEC_RESERVE(&history->changes, history->changes.count + 1) &&
                  table_put(&history->last_releases, key, history->changes.count + 1));
    }
    TRY_ALLOC(VEC_PUSH(&history->changes, change));
    return NULL;
}

static uint64_t granule_of(const struct moment *moment, unsigned size_class, uint64_t address,
                           unsigned back)
{
    return hash_pair(moment_process_state(moment).serial,
                     heap_granule_key(size_class, address, back));
}

/* A new block also ends the granule's previous one, in case that one's end was lost. */
static struct error *change_block(struct heap_history *history, const struct heap_block *block,
                                  bool is_new)
{
    unsigned size_class = heap_size_class(block->size);
    uint64_t key = granule_of(&block->moment, size_class, block->start, 0);
    block_vec *blocks = table_get_pointer(&history->granules, key);
    if (blocks && blocks->count) {
        struct span *known = &VEC_LAST(blocks).known;
        known->until = MAX(known->from, MIN(known->until, block->known.from));
    }
    if (!is_new)
        return NULL;
    if (!blocks) {
        AUTO(heap) block_vec *fresh = calloc(1, sizeof *fresh);
        TRY_ALLOC(fresh && table_put_pointer(&history->granules, key, fresh));
        blocks = TAKE(fresh);
    }
    history->size_classes |= UINT64_C(1) << size_class;
    TRY_ALLOC(VEC_PUSH(blocks, *block));
    return NULL;
}

struct error *heap_history_apply(struct heap_history *history, struct machine *machine,
                                 const struct extension_record *record)
{
    struct cursor in = cursor_over(record->payload.data, record->payload.size);
    if (record->kind == EXTENSION_HEAP_SETTINGS) {
        history->interval = cursor_uleb(&in);
        history->has_log = cursor_uleb(&in);
        return NULL;
    }
    int32_t pid = (int32_t)cursor_uleb(&in);
    uint64_t allocated = record->time - cursor_uleb(&in);
    uint64_t bytes = cursor_uleb(&in);
    if (record->kind < EXTENSION_HEAP_BLOCK) {
        struct heap_change change = {record->time, allocated, bytes, pid, record->kind};
        return in.overrun ? NULL : add_change(history, change);
    }
    struct task task;
    struct heap_block block = {{record->time, UINT64_MAX}, cursor_uleb(&in), bytes};
    block.site = cursor_uleb(&in);
    TRY(machine_task(machine, pid, pid, record->time, &task));
    block.moment = (struct moment){task.moment.process, allocated};
    return in.overrun ? NULL : change_block(history, &block, record->kind == EXTENSION_HEAP_BLOCK);
}

void heap_history_cleanup(struct heap_history *history)
{
    TABLE_EACH (slot, &history->granules) {
        vec_cleanup(table_slot_pointer(slot));
        free(table_slot_pointer(slot));
    }
    table_cleanup(&history->granules);
    table_cleanup(&history->last_releases);
    vec_cleanup(&history->changes);
}

const struct heap_block *heap_history_block_at(const struct heap_history *history,
                                               const struct moment *moment, uint64_t address)
{
    for (uint64_t rest = history->size_classes; rest; rest &= rest - 1)
        for (unsigned back = 0; back < HEAP_GRANULES_TO_SEARCH; back++) {
            uint64_t key = granule_of(moment, (unsigned)__builtin_ctzll(rest), address, back);
            const block_vec *blocks = table_get_pointer(&history->granules, key);
            size_t begun = blocks ? count_at_or_below(blocks->items, blocks->count,
                                                      sizeof *blocks->items, moment->time)
                                  : 0;
            const struct heap_block *block = begun ? &blocks->items[begun - 1] : NULL;
            if (block && block->moment.process == moment->process &&
                span_holds(block->known, moment->time) && address - block->start < block->size)
                return block;
        }
    return NULL;
}

const struct heap_change *heap_history_last_release(const struct heap_history *history, int32_t pid,
                                                    uint64_t allocated)
{
    uint64_t number = table_get(&history->last_releases, release_key(pid, allocated));
    return number ? &history->changes.items[number - 1] : NULL;
}
