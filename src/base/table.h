/*
 * Hash tables with open addressing. A zeroed one is empty. Reading from several threads is safe
 * while none writes.
 *
 * `struct table` maps a 64-bit key to a non-zero 64-bit value. `struct set` holds pointers to
 * items that the caller hashes and compares, for keys that do not fit in 64 bits.
 */
#pragma once

#include "base/macros.h"

uint64_t hash_bytes(const void *data, size_t size);

/* This hash is so wide that it can stand for what was hashed. */
struct wide_hash {
    uint64_t low, high;
};

struct wide_hash hash_bytes_widely(const void *data, size_t size, uint64_t seed);

static inline uint64_t hash_u64(uint64_t value)
{
    value = (value ^ value >> 32) * 0x9e3779b97f4a7c15ULL;
    return value ^ value >> 29;
}

static inline uint64_t hash_pair(uint64_t first, uint64_t second)
{
    return hash_u64(first * 0xd6e8feb86659fd93ULL + second);
}

static inline uint64_t pack_pair(uint32_t high, uint32_t low)
{
    return (uint64_t)high << 32 | low;
}

static inline uint32_t pair_high(uint64_t pair)
{
    return (uint32_t)(pair >> 32);
}

static inline uint32_t pair_low(uint64_t pair)
{
    return (uint32_t)pair;
}

struct table_slot {
    uint64_t key, value; /* The slot is free when the value is 0. */
};

struct table {
    struct table_slot *slots;
    size_t count, capacity;
};

/* Returns 0 if the key is absent. */
static inline uint64_t table_get(const struct table *table, uint64_t key)
{
    if (!table->count)
        return 0;
    size_t mask = table->capacity - 1;
    for (size_t i = hash_u64(key) & mask;; i = (i + 1) & mask)
        if (table->slots[i].key == key || !table->slots[i].value)
            return table->slots[i].value;
}

/* Sets the key's value, and returns false when memory runs out. */
MUST_USE bool table_put(struct table *table, uint64_t key, uint64_t value);
/* Makes room for `count` keys in all. */
MUST_USE bool table_reserve(struct table *table, size_t count);
void table_remove(struct table *table, uint64_t key);
void table_cleanup(struct table *table);

/* For a set, the key is the hash. */
static inline void table_prefetch(const struct table *table, uint64_t key)
{
    if (table->capacity)
        prefetch(&table->slots[hash_u64(key) & (table->capacity - 1)]);
}

static inline void *table_slot_pointer(const struct table_slot *slot)
{
    return (void *)(uintptr_t)slot->value;
}

static inline void *table_get_pointer(const struct table *table, uint64_t key)
{
    return (void *)(uintptr_t)table_get(table, key);
}

MUST_USE static inline bool table_put_pointer(struct table *table, uint64_t key, const void *value)
{
    return table_put(table, key, (uintptr_t)value);
}

/* `slot` points to each used slot in turn, in no useful order. */
#define TABLE_EACH(slot, table)                                                                    \
    for (struct table_slot *slot = (table)->slots;                                                 \
         slot && slot < (table)->slots + (table)->capacity; slot++)                                \
        if (slot->value)

/*
 * For keys that do not fit in 64 bits, a table may hold their hashes, and several values for each.
 * This returns the one that `matches` accepts, or 0.
 */
static inline uint64_t table_find(const struct table *table, uint64_t hash,
                                  bool (*matches)(uint64_t value, const void *key), const void *key)
{
    if (!table->count)
        return 0;
    size_t mask = table->capacity - 1;
    for (size_t i = hash_u64(hash) & mask;; i = (i + 1) & mask) {
        const struct table_slot *slot = &table->slots[i];
        if (!slot->value || (slot->key == hash && matches(slot->value, key)))
            return slot->value;
    }
}

/* Adds a value beside any that the key has. It returns false when memory runs out. */
MUST_USE bool table_add(struct table *table, uint64_t key, uint64_t value);

/* Slots hold (hash, item), so TABLE_EACH and table_slot_pointer walk `table`. */
struct set {
    struct table table;
};

struct set_query {
    bool (*matches)(const void *item, const void *key);
    const void *key;
};

static inline bool set_query_matches(uint64_t item, const void *context)
{
    const struct set_query *query = context;
    return query->matches((const void *)(uintptr_t)item, query->key);
}

static inline void *set_find(const struct set *set, uint64_t hash,
                             bool (*matches)(const void *item, const void *key), const void *key)
{
    struct set_query query = {matches, key};
    return (void *)(uintptr_t)table_find(&set->table, hash, set_query_matches, &query);
}

/* Adds an item that set_find did not find. False when memory runs out. */
MUST_USE bool set_add(struct set *set, uint64_t hash, const void *item);
void set_cleanup(struct set *set);
