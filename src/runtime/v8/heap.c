#include "runtime/v8/heap.h"

enum { WEAK_BIT = 2, BYTES_MAX = 16 << 20, STRING_PARTS_MAX = 64 };

/* A string's representation and encoding are bits of its instance type. */
enum { SEQUENTIAL = 0, CONS = 1, EXTERNAL = 2, SLICED = 3, THIN = 5, REPRESENTATION_MASK = 7 };
enum { ONE_BYTE_BIT = 8, UNCACHED_BIT = 16 };
enum { STRING_LENGTH = 12, STRING_FIRST = 16, STRING_SECOND = 24 };

uint64_t v8_field(const struct v8_heap *heap, uint64_t object, int64_t offset)
{
    bool ok = v8_is_object(object);
    return ok ? remote_u64(heap->memory, object - V8_TAG + (uint64_t)offset, &ok) : 0;
}

uint64_t v8_element(const struct v8_heap *heap, uint64_t array, int64_t index)
{
    if (index < 0 || index >= v8_smi(v8_field(heap, array, V8_ARRAY_LENGTH)))
        return 0;
    return v8_field(heap, array, V8_ARRAY_DATA + index * V8_WORD) & ~(uint64_t)WEAK_BIT;
}

static int32_t type_in(const struct v8_heap *heap, uint64_t map)
{
    bool ok = v8_is_object(map);
    uint64_t address = map - V8_TAG + (uint64_t)heap->layout->map_type;
    uint16_t type = ok ? remote_u16(heap->memory, address, &ok) : 0;
    return ok ? type : V8_NO_TYPE;
}

int32_t v8_type(const struct v8_heap *heap, uint64_t object)
{
    uint64_t map = v8_field(heap, object, 0);
    /*
     * The collector leaves the new address in place of the map, and the other fields as they were.
     */
    if (v8_is_object(map + V8_TAG))
        map = v8_field(heap, map + V8_TAG, 0);
    return type_in(heap, v8_field(heap, map, 0)) == heap->layout->type.map ? type_in(heap, map)
                                                                           : V8_NO_TYPE;
}

uint64_t v8_cast(const struct v8_heap *heap, uint64_t object, int32_t type)
{
    return v8_type(heap, object) == type ? object : 0;
}

struct error *v8_read_bytes(const struct v8_heap *heap, uint64_t array, int64_t data_offset,
                            byte_vec *out)
{
    uint64_t length = v8_field(heap, array, V8_ARRAY_LENGTH);
    uint32_t size = (uint32_t)v8_smi(length);
    out->count = 0;
    if (!v8_is_smi(length) || !size || size > BYTES_MAX)
        return NULL;
    TRY_ALLOC(VEC_RESERVE(out, size));
    if (remote_read(heap->memory, array - V8_TAG + (uint64_t)data_offset, out->items, size))
        out->count = size;
    return NULL;
}

/* Returns the instance type of a string, or V8_NO_TYPE. */
static int32_t string_type(const struct v8_heap *heap, uint64_t string)
{
    int32_t type = v8_type(heap, string);
    return type < heap->layout->type.first_non_string ? type : V8_NO_TYPE;
}

static uint32_t string_length(const struct v8_heap *heap, uint64_t string)
{
    return (uint32_t)(v8_field(heap, string, STRING_LENGTH - sizeof(uint32_t)) >> 32);
}

bool v8_flat_string(const struct v8_heap *heap, uint64_t string, struct v8_characters *out)
{
    uint64_t first = 0;
    out->count = string_length(heap, string);
    for (unsigned i = 0; i < STRING_PARTS_MAX; i++) {
        int32_t type = string_type(heap, string);
        if (type == V8_NO_TYPE || first + out->count > string_length(heap, string))
            return false;
        out->is_wide = !(type & ONE_BYTE_BIT);
        switch (type & REPRESENTATION_MASK) {
        case SEQUENTIAL:
            out->address = string - V8_TAG + STRING_FIRST + (first << out->is_wide);
            return true;
        case EXTERNAL:
            out->address = v8_field(heap, string, STRING_SECOND) + (first << out->is_wide);
            return !(type & UNCACHED_BIT);
        case SLICED:
            first += (uint32_t)v8_smi(v8_field(heap, string, STRING_SECOND));
            break;
        case CONS: /* Once it is flattened, its first part is the whole. */
        case THIN:
            break;
        default:
            return false;
        }
        string = v8_field(heap, string, STRING_FIRST);
    }
    return false;
}

struct error *v8_read_characters(const struct v8_heap *heap, const struct v8_characters *characters,
                                 uint32_t first, uint32_t count, v8_text *out, bool *ok)
{
    if (!count)
        return NULL;
    TRY_ALLOC(VEC_RESERVE(out, out->count + count));
    uint16_t *units = out->items + out->count;
    bool is_wide = characters->is_wide;
    if (!remote_read(heap->memory, characters->address + ((uint64_t)first << is_wide), units,
                     (size_t)count << is_wide)) {
        *ok = false;
        return NULL;
    }
    for (size_t i = count; !is_wide && i-- > 0;)
        units[i] = ((const uint8_t *)units)[i];
    out->count += count;
    return NULL;
}

struct error *v8_read_string(const struct v8_heap *heap, uint64_t string, uint32_t limit,
                             v8_text *out, bool *ok)
{
    uint64_t pending[STRING_PARTS_MAX + 1] = {string};
    size_t count = 1;
    out->count = 0;
    for (unsigned i = 0; count && i < STRING_PARTS_MAX; i++) {
        struct v8_characters characters;
        string = pending[--count];
        if (v8_flat_string(heap, string, &characters)) {
            uint32_t room = limit - (uint32_t)out->count;
            TRY(v8_read_characters(heap, &characters, 0, MIN(characters.count, room), out, ok));
        } else if ((string_type(heap, string) & REPRESENTATION_MASK) == CONS) {
            pending[count++] = v8_field(heap, string, STRING_SECOND);
            pending[count++] = v8_field(heap, string, STRING_FIRST);
        } else {
            *ok = false;
        }
    }
    return NULL;
}
