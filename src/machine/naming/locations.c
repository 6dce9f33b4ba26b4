/* Interning of functions and locations. */
#include "machine/naming/locations.h"
#include "base/hex_text.h"
#include "machine/aliases.h"
#include "machine/state.h"

struct location_state {
    struct location location;
    _Atomic(const void *) attachments[ATTACH_LOCATION_COUNT];
};

struct function_state {
    struct function function;
    _Atomic(const char *) shown_name;
    /* Most functions have one location, so the first is kept here rather than in a table. */
    const struct location *first_location;
};

static struct shard *shard_for(struct machine *machine, uint64_t hash)
{
    return &machine->shards[(hash >> 40) % SHARD_COUNT];
}

static bool is_same_function(const void *item, const void *key)
{
    const struct function *a = item;
    const struct function *b = key;
    return a->module == b->module && a->start == b->start && a->size == b->size &&
           a->source == b->source && a->code == b->code &&
           (!b->raw_name || a->raw_name == b->raw_name || !strcmp(a->raw_name, b->raw_name));
}

/* A name that lasts as long as the machine; a process's map and a released file do not. */
static const char *lasting_name(struct arena *arena, const struct function *function)
{
    if (!function->raw_name) {
        char name[sizeof "[unnamed@0x]" + 2 * HEX_DIGITS_MAX];
        char *end = stpcpy(hex_unpadded(stpcpy(name, "[unnamed@0x"), function->start), "]");
        return arena_text(arena, name, (size_t)(end - name));
    }
    const struct file_evidence *file = state_of(function->module)->evidence;
    return function->source == SOURCE_PERF_MAP || (file && file->pins_mount)
               ? arena_string(arena, function->raw_name)
               : function->raw_name;
}

static uint64_t hash_function(const struct answer *answer)
{
    const struct symbol *symbol = &answer->symbol;
    uint64_t hash = hash_pair(hash_pair(answer->module->id, symbol->size), symbol->start);
    /* One address may have had thousands of generated functions. */
    return is_generated(symbol->source) ? hash ^ hash_bytes(symbol->name, strlen(symbol->name))
                                        : hash;
}

/* The caller holds the shard's lock. */
static struct error *function_intern(struct machine *machine, struct shard *shard,
                                     const struct answer *answer, uint64_t hash,
                                     struct function_state **out)
{
    const struct symbol *symbol = &answer->symbol;
    struct function wanted = {.source = symbol->source,
                              .module = answer->module,
                              .start = symbol->start,
                              .size = symbol->size,
                              .raw_name = symbol->name,
                              .code = answer->code};
    *out = set_find(&shard->functions, hash, is_same_function, &wanted);
    if (*out)
        return NULL;
    struct function_state *state = ARENA_NEW(&shard->arena, struct function_state);
    wanted.raw_name = lasting_name(&shard->arena, &wanted);
    TRY_ALLOC(state && wanted.raw_name);
    wanted.id = atomic_fetch_add(&machine->function_count, 1);
    state->function = wanted;
    TRY_ALLOC(set_add(&shard->functions, hash, state));
    *out = state;
    return aliases_keep(&state->function, symbol->is_folded);
}

static bool is_same_location(const void *item, const void *key)
{
    const struct location *a = item;
    const struct location *b = key;
    return a->module == b->module && a->offset == b->offset && a->address == b->address &&
           a->function == b->function && a->kind == b->kind && a->reason == b->reason &&
           a->in_kernel == b->in_kernel;
}

static bool give_id(struct machine *machine, struct location *location)
{
    HOLD(&machine->locations_lock);
    location->id = (uint32_t)machine->locations.count;
    return VEC_PUSH(&machine->locations, location);
}

struct error *location_intern(struct machine *machine, const struct answer *answer,
                              enum address_kind kind, bool in_kernel, const struct location **out)
{
    struct location wanted = {.kind = (uint8_t)kind,
                              .reason = (uint8_t)answer->reason,
                              .in_kernel = in_kernel,
                              .module = answer->module,
                              .offset = answer->offset,
                              .address = answer->address};
    bool has_function = answer->symbol.source != SOURCE_NONE;
    uint64_t hash =
        has_function ? hash_function(answer) : hash_pair(wanted.module->id, wanted.offset);
    struct shard *shard = shard_for(machine, hash);
    HOLD(&shard->lock);
    struct function_state *function = NULL;
    if (has_function) {
        TRY(function_intern(machine, shard, answer, hash, &function));
        wanted.function = &function->function;
        hash = hash_pair(hash, wanted.offset);
        if ((*out = function->first_location) && is_same_location(*out, &wanted))
            return NULL;
    }
    bool is_first = function && !function->first_location;
    if (!is_first && (*out = set_find(&shard->locations, hash, is_same_location, &wanted)))
        return NULL;
    struct location_state *state = ARENA_NEW(&shard->arena, struct location_state);
    TRY_ALLOC(state);
    state->location = wanted;
    TRY_ALLOC(give_id(machine, &state->location) &&
              (is_first || set_add(&shard->locations, hash, state)));
    if (is_first)
        function->first_location = &state->location;
    *out = &state->location;
    return NULL;
}

static void tell_of_missing_demangler(struct machine *machine, const char *name)
{
    if (!strncmp(name, "_Z", 2) && !demangler_has_llvm() &&
        !atomic_exchange(&machine->told_of_demangler, true))
        note(machine->options.notes, NOTE_INFO,
             "some C++ names stay mangled, since they need the demangler of LLVM 18 or later.\n"
             "Install its library: libllvm19 on Debian and Ubuntu, llvm-libs on Fedora.");
}

const char *function_name(const struct function *function)
{
    struct function_state *state = (struct function_state *)function;
    const char *shown = atomic_load_explicit(&state->shown_name, memory_order_acquire);
    if (LIKELY(shown))
        return shown;
    struct machine *machine = state_of(function->module)->machine;
    bool as_stored = machine->options.no_demangle || function->source == SOURCE_PERF_MAP ||
                     function->source == SOURCE_RUNTIME;
    if (as_stored || function->source == SOURCE_UNWIND_ENTRY || !is_mangled(function->raw_name))
        return function->raw_name;
    AUTO(heap) char *plain = demangle(function->raw_name, machine->options.demangle_parameters);
    if (!plain)
        tell_of_missing_demangler(machine, function->raw_name);
    struct shard *shard = shard_for(machine, hash_u64(function->id));
    HOLD(&shard->lock);
    shown = atomic_load(&state->shown_name);
    if (!shown && plain)
        shown = arena_string(&shard->arena, plain);
    shown = shown ? shown : function->raw_name;
    atomic_store(&state->shown_name, shown);
    return shown;
}

_Atomic(const void *) *location_attachment(const struct location *location,
                                           enum attachment_slot slot)
{
    return &((struct location_state *)location)->attachments[slot];
}

size_t machine_location_count(const struct machine *machine)
{
    return machine->locations.count;
}

const struct location *machine_location(const struct machine *machine, uint32_t id)
{
    return machine->locations.items[id];
}

void locations_cleanup(struct machine *machine)
{
    for (size_t i = 0; i < SHARD_COUNT; i++) {
        arena_cleanup(&machine->shards[i].arena);
        set_cleanup(&machine->shards[i].functions);
        set_cleanup(&machine->shards[i].locations);
    }
    vec_cleanup(&machine->locations);
}
