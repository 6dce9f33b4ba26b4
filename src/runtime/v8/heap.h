/*
 * Objects in V8's heap. An object is a tagged pointer, and 0 stands for one that could not be read
 * or has the wrong type. Every function takes 0 and passes it on, so one check serves a chain.
 */
#pragma once

#include "runtime/v8/layout.h"

struct v8_heap {
    struct remote *memory;
    const struct v8_layout *layout;
};

enum { V8_WORD = 8, V8_TAG = 1, V8_ARRAY_LENGTH = 8, V8_ARRAY_DATA = 16, V8_NO_TYPE = -1 };

static inline bool v8_is_object(uint64_t word)
{
    return word % V8_WORD == V8_TAG && word > UINT16_MAX && !(word >> 56);
}

static inline bool v8_is_smi(uint64_t word)
{
    return !(uint32_t)word;
}

static inline int32_t v8_smi(uint64_t word)
{
    return (int32_t)(word >> 32);
}

/* Returns the word at `offset`, or 0. */
uint64_t v8_field(const struct v8_heap *heap, uint64_t object, int64_t offset);
/* Returns an element of an array, with a weak reference made strong, or 0 if there is none. */
uint64_t v8_element(const struct v8_heap *heap, uint64_t array, int64_t index);
/* Returns the instance type, even of an object that has just been moved, or V8_NO_TYPE. */
int32_t v8_type(const struct v8_heap *heap, uint64_t object);
/* Returns the object if it has this type, and else 0. */
uint64_t v8_cast(const struct v8_heap *heap, uint64_t object, int32_t type);

/* Replaces `out` with the contents of a byte array or bytecode array. It is empty on failure. */
struct error *v8_read_bytes(const struct v8_heap *heap, uint64_t array, int64_t data_offset,
                            byte_vec *out);

/* The characters of a string that lie together in memory, as Latin-1 or as UTF-16. */
struct v8_characters {
    uint64_t address;
    uint32_t count;
    bool is_wide;
};

typedef VEC(uint16_t) v8_text;

/* Returns false for what is no string, and for a concatenation that was never flattened. */
bool v8_flat_string(const struct v8_heap *heap, uint64_t string, struct v8_characters *out);
/* Appends `count` characters from `first` on, or clears `*ok`. */
struct error *v8_read_characters(const struct v8_heap *heap, const struct v8_characters *characters,
                                 uint32_t first, uint32_t count, v8_text *out, bool *ok);
/* Replaces `out` with the start of a string of any kind, or clears `*ok`. */
struct error *v8_read_string(const struct v8_heap *heap, uint64_t string, uint32_t limit,
                             v8_text *out, bool *ok);
