#include "runtime/names.h"

#include "base/intern.h"
#include "base/workers.h"

enum { NOTICES_MAX = 4096 };

struct named_function {
    struct runtime_function function; /* Its strings are interned. */
    uint32_t id;
    bool is_described;
};

struct kept_notice {
    uint32_t serial;
    bool is_taken, has_ended;
    byte_vec record;
};

struct runtime_names {
    pthread_mutex_t lock;
    struct interner strings;
    struct set set;
    VEC(struct named_function *) by_id;
    VEC(struct kept_notice) notices; /* The oldest is first. */
    bool has_new_notices;
    byte_vec records;
};

struct error *runtime_names_new(struct runtime_names **out)
{
    TRY_ALLOC(*out = calloc(1, sizeof **out));
    pthread_mutex_init(&(*out)->lock, NULL);
    return NULL;
}

void runtime_names_free(struct runtime_names *names)
{
    interner_cleanup(&names->strings);
    set_cleanup(&names->set);
    vec_cleanup(&names->by_id);
    VEC_EACH (notice, &names->notices)
        vec_cleanup(&notice->record);
    vec_cleanup(&names->notices);
    vec_cleanup(&names->records);
    pthread_mutex_destroy(&names->lock);
    free(names);
}

static bool is_same_function(const void *item, const void *key)
{
    const struct runtime_function *a = item, *b = key;
    return a->name == b->name && a->module == b->module && a->file == b->file &&
           a->first_line == b->first_line && a->reason == b->reason;
}

struct error *runtime_names_intern(struct runtime_names *names,
                                   const struct runtime_function *function, uint32_t *id)
{
    HOLD(&names->lock);
    struct runtime_function key = *function;
    TRY_ALLOC((key.name = intern(&names->strings, key.name)) &&
              (key.module = intern(&names->strings, key.module)) &&
              (!key.file || (key.file = intern(&names->strings, key.file))));
    uint64_t hash =
        hash_pair(hash_pair(interned_id(key.name), interned_id(key.module)), key.first_line);
    struct named_function *named = set_find(&names->set, hash, is_same_function, &key);
    if (!named) {
        TRY_ALLOC(named = ARENA_NEW(&names->strings.arena, struct named_function));
        *named = (struct named_function){key, (uint32_t)names->by_id.count};
        TRY_ALLOC(VEC_PUSH(&names->by_id, named) && set_add(&names->set, hash, named));
    }
    *id = named->id;
    return NULL;
}

const struct runtime_function *runtime_names_get(struct runtime_names *names, uint32_t id)
{
    HOLD(&names->lock);
    return id < names->by_id.count ? &names->by_id.items[id]->function : NULL;
}

static void drop_ended_notices(struct runtime_names *names, bool only_taken)
{
    size_t kept = 0;
    VEC_EACH (notice, &names->notices)
        if (notice->has_ended && (notice->is_taken || !only_taken))
            vec_cleanup(&notice->record);
        else
            names->notices.items[kept++] = *notice;
    names->notices.count = kept;
}

struct error *runtime_names_notify(struct runtime_names *names, uint32_t serial,
                                   const struct runtime_notice *notice)
{
    HOLD(&names->lock);
    /* A flight recorder may take none for weeks. */
    if (names->notices.count == NOTICES_MAX)
        drop_ended_notices(names, false);
    if (names->notices.count == NOTICES_MAX)
        return NULL;
    TRY_ALLOC(VEC_PUSH(&names->notices, (struct kept_notice){serial}));
    names->has_new_notices = true;
    return runtime_notice_encode(notice, &VEC_LAST(&names->notices).record);
}

void runtime_names_end_process(struct runtime_names *names, uint32_t serial)
{
    HOLD(&names->lock);
    VEC_EACH (notice, &names->notices)
        notice->has_ended |= notice->serial == serial;
}

struct error *runtime_names_use(struct runtime_names *names, const uint64_t *addresses,
                                size_t count)
{
    HOLD(&names->lock);
    for (size_t i = 0; i < count; i++) {
        uint32_t id = runtime_address_id(addresses[i]);
        if (!is_runtime_address(addresses[i]) || id >= names->by_id.count)
            continue;
        struct named_function *named = names->by_id.items[id];
        if (!named->is_described)
            TRY(runtime_function_encode(id, &named->function, &names->records));
        named->is_described = true;
    }
    return NULL;
}

struct error *runtime_names_take_records(struct runtime_names *names, byte_vec *records)
{
    HOLD(&names->lock);
    for (size_t i = 0; names->has_new_notices && i < names->notices.count; i++) {
        struct kept_notice *notice = &names->notices.items[i];
        TRY_ALLOC(notice->is_taken ||
                  VEC_APPEND(records, notice->record.items, notice->record.count));
        notice->is_taken = true;
    }
    names->has_new_notices = false;
    TRY_ALLOC(VEC_APPEND(records, names->records.items, names->records.count));
    names->records.count = 0;
    return NULL;
}

void runtime_names_restart(struct runtime_names *names)
{
    HOLD(&names->lock);
    VEC_EACH (named, &names->by_id)
        (*named)->is_described = false;
    drop_ended_notices(names, true);
    VEC_EACH (notice, &names->notices)
        notice->is_taken = false;
    names->has_new_notices = true;
}
