#include "machine/function_index.h"

#include "base/workers.h"

#include <string.h>

enum { FIRST_CAPACITY = 16, BLOCK_SIZE = 1 << INDEX_BLOCK_BITS };

static bool has_key(const void *item, const void *key)
{
    return !memcmp(&((const struct function_index *)item)->key, key, sizeof(struct index_key));
}

struct function_index *function_index_for(struct set *indexes, const struct index_key *key)
{
    uint64_t hash =
        hash_pair(hash_pair((uintptr_t)key->module, (uintptr_t)key->process), key->megabyte);
    struct function_index *index = set_find(indexes, hash, has_key, key);
    if (index)
        return index;
    index = calloc(1, sizeof *index);
    if (!index || !set_add(indexes, hash, index)) {
        free(index);
        return NULL;
    }
    index->key = *key;
    pthread_mutex_init(&index->lock, NULL);
    return index;
}

void function_indexes_cleanup(struct set *indexes)
{
    TABLE_EACH (slot, &indexes->table) {
        struct function_index *index = table_slot_pointer(slot);
        arena_cleanup(&index->arrays);
        free(index);
    }
    set_cleanup(indexes);
}

static bool overlaps_another(const struct function_index *index, const struct known_function *added)
{
    for (uint32_t at = added->start; at < added->end; at = ALIGN_UP(at + 1, BLOCK_SIZE)) {
        const struct known_function *other = function_index_from(index, at);
        if (other && other->start < added->end)
            return true;
    }
    return false;
}

static bool make_room(struct function_index *index)
{
    if (index->count < index->capacity)
        return true;
    uint32_t capacity = MAX(4 * index->capacity, FIRST_CAPACITY);
    struct known_function *larger = arena_reserve(&index->arrays, capacity * sizeof *larger);
    if (!larger)
        return false;
    if (index->count)
        memcpy(larger, index->functions, index->count * sizeof *larger);
    index->capacity = capacity;
    atomic_store_explicit(&index->functions, larger, memory_order_release);
    return true;
}

/* The function is whole before any link leads to it. */
static void link_last(struct function_index *index)
{
    struct known_function *all = index->functions;
    struct known_function *added = &all[index->count - 1];
    uint32_t first_block = added->start / BLOCK_SIZE, last_block = (added->end - 1) / BLOCK_SIZE;
    _Atomic uint16_t *link = &index->first[first_block];
    while (*link && all[*link - 1].end <= added->start)
        link = &all[*link - 1].next;
    atomic_init(&added->next, first_block == last_block ? *link : index->first[last_block]);
    atomic_store_explicit(link, (uint16_t)index->count, memory_order_release);
    for (uint32_t block = first_block + 1; block <= last_block; block++)
        atomic_store_explicit(&index->first[block], (uint16_t)index->count, memory_order_release);
}

bool function_index_add(struct function_index *index, const struct known_function *added)
{
    HOLD(&index->lock);
    struct known_function *old = (struct known_function *)function_index_from(index, added->start);
    if (old && old->start == added->start && old->end == added->end) {
        if (old->valid.from != added->valid.from || old->valid.until != added->valid.until) {
            uint16_t next = old->next;
            memcpy(old, added, sizeof *old);
            atomic_init(&old->next, next);
        }
        return true;
    }
    if (index->count >= UINT16_MAX || overlaps_another(index, added))
        return true;
    if (!make_room(index))
        return false;
    memcpy(&index->functions[index->count++], added, sizeof *added);
    link_last(index);
    return true;
}
