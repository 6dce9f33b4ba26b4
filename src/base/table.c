#include "base/table.h"

#include "base/pages.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

uint64_t hash_bytes(const void *data, size_t size)
{
    return XXH3_64bits(data, size);
}

struct wide_hash hash_bytes_widely(const void *data, size_t size, uint64_t seed)
{
    /* xxHash's own seeding is slow for long inputs. */
    XXH128_hash_t hash = XXH3_128bits(data, size);
    return (struct wide_hash){hash.low64 + hash_u64(seed), hash.high64 + seed};
}

static void place(struct table *table, struct table_slot slot)
{
    size_t mask = table->capacity - 1;
    size_t i = hash_u64(slot.key) & mask;
    while (table->slots[i].value)
        i = (i + 1) & mask;
    table->slots[i] = slot;
    table->count++;
}

static bool is_crowded(size_t count, size_t capacity)
{
    return count * 8 > capacity * 5;
}

bool table_reserve(struct table *table, size_t count)
{
    if (!is_crowded(count, table->capacity))
        return true;
    struct table larger = {.capacity = MAX(table->capacity * 2, 16)};
    while (is_crowded(count, larger.capacity))
        larger.capacity *= 2;
    larger.slots = calloc(larger.capacity, sizeof *larger.slots);
    if (!larger.slots)
        return false;
    pages_populate(larger.slots, larger.capacity * sizeof *larger.slots);
    TABLE_EACH (slot, table)
        place(&larger, *slot);
    free(table->slots);
    *table = larger;
    return true;
}

bool table_add(struct table *table, uint64_t key, uint64_t value)
{
    if (!table_reserve(table, table->count + 1))
        return false;
    place(table, (struct table_slot){key, value});
    return true;
}

static struct table_slot *find(const struct table *table, uint64_t key)
{
    if (!table->count)
        return NULL;
    size_t mask = table->capacity - 1;
    for (size_t i = hash_u64(key) & mask; table->slots[i].value; i = (i + 1) & mask)
        if (table->slots[i].key == key)
            return &table->slots[i];
    return NULL;
}

bool table_put(struct table *table, uint64_t key, uint64_t value)
{
    struct table_slot *slot = find(table, key);
    if (!slot)
        return table_add(table, key, value);
    slot->value = value;
    return true;
}

void table_remove(struct table *table, uint64_t key)
{
    const struct table_slot *slot = find(table, key);
    if (!slot)
        return;
    size_t mask = table->capacity - 1;
    size_t hole = (size_t)(slot - table->slots);
    /* Later slots of the run move back, so that no search stops short at the hole. */
    for (size_t i = (hole + 1) & mask; table->slots[i].value; i = (i + 1) & mask) {
        size_t home = hash_u64(table->slots[i].key) & mask;
        if (((i - home) & mask) >= ((i - hole) & mask)) {
            table->slots[hole] = table->slots[i];
            hole = i;
        }
    }
    table->slots[hole] = (struct table_slot){0};
    table->count--;
}

void table_cleanup(struct table *table)
{
    free(table->slots);
    *table = (struct table){0};
}

bool set_add(struct set *set, uint64_t hash, const void *item)
{
    return table_add(&set->table, hash, (uintptr_t)item);
}

void set_cleanup(struct set *set)
{
    table_cleanup(&set->table);
}
