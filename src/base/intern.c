#include "base/intern.h"

struct interned {
    uint32_t id, length;
    char text[];
};

static bool has_text(const void *item, const void *key)
{
    const struct interned *interned = item;
    const struct bytes *text = key;
    return interned->length == text->size && !memcmp(interned->text, text->data, text->size);
}

const char *intern_text(struct interner *interner, const char *text, size_t length)
{
    if (length > UINT32_MAX)
        return NULL;
    uint64_t hash = hash_bytes(text, length);
    struct bytes key = {(const uint8_t *)text, length};
    struct interned *interned = set_find(&interner->set, hash, has_text, &key);
    if (interned)
        return interned->text;
    interned = arena_alloc(&interner->arena, sizeof *interned + length + 1);
    if (!interned)
        return NULL;
    interned->id = (uint32_t)interner->by_id.count;
    interned->length = (uint32_t)length;
    memcpy(interned->text, text, length);
    if (!VEC_PUSH(&interner->by_id, interned->text) || !set_add(&interner->set, hash, interned))
        return NULL;
    return interned->text;
}

const char *intern(struct interner *interner, const char *string)
{
    return intern_text(interner, string, strlen(string));
}

void interner_cleanup(struct interner *interner)
{
    arena_cleanup(&interner->arena);
    set_cleanup(&interner->set);
    vec_cleanup(&interner->by_id);
}

static const struct interned *header_of(const char *interned)
{
    return (const void *)(interned - offsetof(struct interned, text));
}

uint32_t interned_id(const char *interned)
{
    return header_of(interned)->id;
}

size_t interned_length(const char *interned)
{
    return header_of(interned)->length;
}
