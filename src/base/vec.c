#include "base/vec.h"

#include "base/pages.h"

/* Every VEC has this layout. It is copied in and out, since the item types differ. */
struct any_vec {
    uint8_t *items;
    size_t count, capacity;
};

bool vec_grow(void *items_pointer, size_t *capacity, size_t needed, size_t item_size)
{
    size_t larger = MAX(needed, MAX(*capacity * 2, 4));
    void *items = NULL;
    memcpy(&items, items_pointer, sizeof items);
    void *moved = reallocarray(items, larger, item_size);
    if (!moved)
        return false;
    memcpy(items_pointer, &moved, sizeof moved);
    *capacity = larger;
    // cppcheck-suppress memleak ; it went into the vector through memcpy
    return true;
}

bool vec_set_count(void *vec, size_t count, size_t item_size)
{
    struct any_vec any;
    memcpy(&any, vec, sizeof any);
    if (count > any.capacity && !vec_grow(&any.items, &any.capacity, count, item_size))
        return false;
    if (count > any.count) {
        pages_populate(any.items + any.count * item_size, (count - any.count) * item_size);
        memset(any.items + any.count * item_size, 0, (count - any.count) * item_size);
    }
    any.count = count;
    memcpy(vec, &any, sizeof any);
    return true;
}

void vec_cleanup(void *vec)
{
    struct any_vec any;
    memcpy(&any, vec, sizeof any);
    free(any.items);
    memset(vec, 0, sizeof any);
}
