/* What one resolver has learned of files, so that the next process to run them costs one probe. */
#include "machine/internal.h"

/* Functions are remembered for each block of a file that they were met in. */
enum { OFFSET_BITS = 40, MODULE_BITS = 22, KIND_BITS = 2, BLOCK_BITS = 9 };

struct known_function {
    struct address_range offsets;
    const struct location *location;
    const struct known_function *next; /* in the same block */
};

static bool fits_in_key(const struct module *module, uint64_t offset)
{
    return !(offset >> OFFSET_BITS) && !(module->id >> MODULE_BITS);
}

static uint64_t key_of(const struct module *module, uint64_t offset, enum address_kind kind)
{
    if (kind == ADDRESS_FUNCTION)
        offset >>= BLOCK_BITS;
    return ((uint64_t)module->id << OFFSET_BITS | offset) << KIND_BITS | kind;
}

const struct location *known_location(const struct known_locations *known,
                                      const struct module *module, uint64_t offset,
                                      enum address_kind kind, struct address_range *offsets)
{
    if (!fits_in_key(module, offset))
        return NULL;
    const void *found = table_get_pointer(&known->by_offset, key_of(module, offset, kind));
    *offsets = (struct address_range){offset, offset + 1};
    if (kind != ADDRESS_FUNCTION)
        return found;
    for (const struct known_function *function = found; function; function = function->next)
        if (offset >= function->offsets.start && offset < function->offsets.end) {
            *offsets = function->offsets;
            return function->location;
        }
    return NULL;
}

bool known_location_add(struct known_locations *known, uint64_t offset, enum address_kind kind,
                        const struct location *location, struct address_range offsets)
{
    if (!fits_in_key(location->module, offset))
        return true;
    uint64_t key = key_of(location->module, offset, kind);
    if (kind != ADDRESS_FUNCTION)
        return table_put_pointer(&known->by_offset, key, location);
    /* Single addresses would make the block's list long. */
    if (offsets.end - offsets.start < 2)
        return true;
    struct known_function *function = ARENA_NEW(&known->arena, struct known_function);
    if (!function)
        return false;
    *function =
        (struct known_function){offsets, location, table_get_pointer(&known->by_offset, key)};
    return table_put_pointer(&known->by_offset, key, function);
}

void known_locations_cleanup(struct known_locations *known)
{
    table_cleanup(&known->by_offset);
    arena_cleanup(&known->arena);
}
