/*
 * Typed growable arrays: `AUTO(vec) VEC(int) numbers = {0};`. What can allocate gives false or
 * NULL when memory runs out. The vector argument is a pointer, and may be evaluated twice.
 */
#pragma once

#include "base/macros.h"

#include <string.h>

#define VEC(type)                                                                                  \
    struct {                                                                                       \
        type *items;                                                                               \
        size_t count, capacity;                                                                    \
    }

MUST_USE bool vec_grow(void *items_pointer, size_t *capacity, size_t needed, size_t item_size);
MUST_USE bool vec_set_count(void *vec, size_t count, size_t item_size);
void vec_cleanup(void *vec);

#define VEC_ITEM_SIZE(v) sizeof(__typeof__(*(v)->items))

/* Makes room for `needed` items in all. */
#define VEC_RESERVE(v, needed)                                                                     \
    (LIKELY((needed) <= (v)->capacity) ||                                                          \
     vec_grow(&(v)->items, &(v)->capacity, (needed), VEC_ITEM_SIZE(v)))

#define VEC_PUSH(v, ...)                                                                           \
    (VEC_RESERVE(v, (v)->count + 1) && ((v)->items[(v)->count] = (__VA_ARGS__), (v)->count++, true))

/* Sets the count; new items are zero. */
#define VEC_RESIZE(v, new_count) vec_set_count(v, new_count, VEC_ITEM_SIZE(v))

#define VEC_APPEND(v, source, n)                                                                   \
    ((n) == 0 ||                                                                                   \
     (VEC_RESERVE(v, (v)->count + (n)) &&                                                          \
      (memcpy((v)->items + (v)->count, source, (n)*VEC_ITEM_SIZE(v)), (v)->count += (n), true)))

/* Points to the item at `index`, for which the vector grows with zeros, or else is NULL. */
#define VEC_SLOT(v, index)                                                                         \
    ((index) < (v)->count || VEC_RESIZE(v, (size_t)(index) + 1) ? &(v)->items[index] : NULL)

#define VEC_LAST(v) ((v)->items[(v)->count - 1])

#define VEC_SORT(v, compare)                                                                       \
    ((v)->count > 1 ? qsort((v)->items, (v)->count, VEC_ITEM_SIZE(v), compare) : (void)0)

/* `item` points to each item in turn. */
#define VEC_EACH(item, v)                                                                          \
    for (__typeof__(*(v)->items) *item = (v)->items; item && item < (v)->items + (v)->count; item++)

typedef VEC(uint8_t) byte_vec;
typedef VEC(uint32_t) u32_vec;
typedef VEC(uint64_t) u64_vec;
typedef VEC(const char *) string_vec;
