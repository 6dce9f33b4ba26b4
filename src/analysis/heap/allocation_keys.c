#include "analysis/heap/allocation_keys.h"

#include "analysis/heap/allocation.h"
#include "analysis/memory/access.h"
#include "base/arena.h"
#include "base/workers.h"

#include <inttypes.h>

/* A larger block is mostly an array, and would get a row for each element. */
enum { OFFSETS_UP_TO = 4096 };

#define NO_OFFSET UINT64_MAX

enum detail { DETAIL_SITE, DETAIL_FIELD, DETAIL_OFFSET };

/* A key's value is one of these, or else points to a `struct use`. */
enum { VALUE_NO_ADDRESS, VALUE_NOT_HEAP, VALUE_NO_BLOCK, FIRST_POINTER };

struct use_key {
    const struct location *site;
    const struct data_name *field;
    uint64_t size, offset;
};

struct use {
    struct use_key key;
    const struct heap_block *example;
};

struct uses {
    struct resolver *resolver;
    struct {
        struct arena arena;
        struct set set;
    } workers[WORKERS_MAX];
};

static void close_uses(void *state)
{
    struct uses *uses = state;
    for (size_t i = 0; i < WORKERS_MAX; i++) {
        arena_cleanup(&uses->workers[i].arena);
        set_cleanup(&uses->workers[i].set);
    }
    resolver_cleanup(&uses->resolver);
    free(uses);
}

static struct error *open_uses(struct session *session, void **state)
{
    struct machine *machine = session_machine(session);
    if (!machine_heap_history(machine)->has_log)
        return error_new(ERROR_NOT_FOUND,
                         "%s has no log of allocations.\nRecord with `locus mem record --heap`.",
                         recording_name(session_recording(session)));
    struct uses *uses = *state = calloc(1, sizeof *uses);
    TRY_ALLOC(uses);
    return resolver_new(machine, &uses->resolver);
}

static bool is_same_use(const void *item, const void *key)
{
    return !memcmp(item, key, sizeof(struct use_key));
}

static struct error *intern_use(struct uses *uses, unsigned worker, const struct use *wanted,
                                uint64_t *out)
{
    uint64_t hash = hash_bytes(&wanted->key, sizeof wanted->key);
    const struct use *use = set_find(&uses->workers[worker].set, hash, is_same_use, &wanted->key);
    if (!use)
        TRY_ALLOC((use = arena_copy(&uses->workers[worker].arena, wanted, sizeof *wanted)) &&
                  set_add(&uses->workers[worker].set, hash, use));
    *out = (uintptr_t)use;
    return NULL;
}

static struct error *find_use(struct uses *uses, const struct hit *hit, enum detail detail,
                              uint64_t *out)
{
    struct access access = {0};
    TRY((detail == DETAIL_FIELD ? hit_access : hit_address)(hit, &access));
    *out = VALUE_NO_ADDRESS;
    if (access.inference != INFERENCE_FOUND)
        return NULL;
    const struct heap_block *block = hit_heap_block(hit, access.address);
    *out = hit_uses_heap(hit, access.address) ? VALUE_NO_BLOCK : VALUE_NOT_HEAP;
    if (!block)
        return NULL;
    struct use use = {{.size = NO_OFFSET, .offset = NO_OFFSET}, block};
    TRY(resolve(hit->resolver, &block->moment, PRIVILEGE_USER, ADDRESS_RETURN, block->site,
                &use.key.site));
    if (detail != DETAIL_SITE)
        use.key.size = block->size;
    if (detail == DETAIL_FIELD)
        use.key.field = access.operand;
    if (detail == DETAIL_OFFSET || use.key.size <= OFFSETS_UP_TO)
        use.key.offset = access.address - block->start;
    return intern_use(uses, hit->worker, &use, out);
}

static struct error *describe_use(void *state, uint64_t value, struct output *out)
{
    static const char *const absent[] = {"[no address]", "[not heap]", "[no live block]"};
    if (value < FIRST_POINTER) {
        output_string(out, absent[value]);
        return NULL;
    }
    const struct use *use = (const void *)(uintptr_t)value;
    struct allocation allocation;
    TRY(allocation_of_block(((struct uses *)state)->resolver, use->example, &allocation));
    allocation_describe_site(&allocation, out);
    if (use->key.size != NO_OFFSET)
        output_printf(out, ", %" PRIu64 " bytes", use->key.size);
    if (use->key.offset != NO_OFFSET)
        output_printf(out, " +0x%" PRIx64, use->key.offset);
    if (use->key.field && use->key.field->path)
        output_printf(out, ", %s (inferred)", use->key.field->path);
    return NULL;
}

#define DEFINE_VALUE(name, detail)                                                                 \
    static struct error *name(void *state, const struct key_input *input, uint64_t *out)           \
    {                                                                                              \
        return find_use(state, input->hit, detail, out);                                           \
    }
DEFINE_VALUE(field_value, DETAIL_FIELD)
DEFINE_VALUE(site_value, DETAIL_SITE)
DEFINE_VALUE(offset_value, DETAIL_OFFSET)

static const struct sample_key allocation_keys[] = {
    {"alloc", "Allocation", false, open_uses, close_uses, field_value, describe_use},
    {"alloc_site", "Allocation Site", false, open_uses, close_uses, site_value, describe_use},
    {"alloc_offset", "Allocation Offset", false, open_uses, close_uses, offset_value, describe_use},
    {0},
};

const struct sample_key *allocation_key_find(const char *name)
{
    return sample_key_in(allocation_keys, name);
}
