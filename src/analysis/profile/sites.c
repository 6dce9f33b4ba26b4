/* A profile's modules, functions and sites, which are shared by all of its recordings. */
#include "analysis/profile/index.h"

enum { ADDRESS_DIGITS = 16, PAGE_OFFSET_MASK = 0xfff };

void site_map_cleanup(struct site_map *map)
{
    vec_cleanup(&map->modules);
    vec_cleanup(&map->functions);
    vec_cleanup(&map->sites);
}

void location_describe(const struct location *location, struct output *out)
{
    if (location->function) {
        output_string(out, function_name(location->function));
        if (reason_is_doubt(location->reason))
            output_printf(out, DOUBT_FORMAT, reason_name(location->reason));
    } else if (location->reason == REASON_NO_MAPPING && location->offset == UINT64_MAX) {
        output_string(out, "[unmapped]");
    } else if (location->module->kind == MODULE_FILE || location->module->kind == MODULE_VDSO) {
        output_string(out, location->module->name);
        output_string(out, "+0x");
        output_hex(out, location->offset, 0, '0');
    } else {
        output_string(out, "0x");
        output_hex(out, location->offset, ADDRESS_DIGITS, '0');
    }
}

static int compare_modules(const struct module *a, const struct module *b)
{
    int order = strcmp(a->name, b->name);
    order = order ? order : strcmp(a->path, b->path);
    order = order ? order : COMPARE(a->kind, b->kind);
    order = order ? order : COMPARE(a->build_id.size, b->build_id.size);
    return order ? order : memcmp(a->build_id.bytes, b->build_id.bytes, a->build_id.size);
}

int profile_module_compare(const struct profile_module *a, const struct profile_module *b)
{
    return a && b && a != b ? compare_modules(a->module, b->module) : COMPARE(!a, !b);
}

static bool is_module(const void *item, const void *key)
{
    return !compare_modules(((const struct profile_module *)item)->module, key);
}

/* Old recorders pad a short id with zeros. */
static uint64_t hash_build_id(const struct build_id *id)
{
    uint8_t recorded[BUILD_ID_RECORDED] = {0};
    memcpy(recorded, id->bytes, MIN(id->size, sizeof recorded));
    return hash_bytes(recorded, sizeof recorded);
}

struct error *profile_index_build_ids(struct profile *profile)
{
    struct table *table = &profile->index->modules_by_build_id;
    VEC_EACH (module, &profile->modules) {
        if (!(*module)->module->build_id.size)
            continue;
        uint64_t hash = hash_build_id(&(*module)->module->build_id);
        const struct profile_module *other = table_get_pointer(table, hash);
        if (!other || profile_module_compare(*module, other) < 0)
            TRY_ALLOC(table_put_pointer(table, hash, *module));
    }
    return NULL;
}

static const struct profile_module *intern_module(struct profile *profile,
                                                  const struct module *module)
{
    struct profile_index *index = profile->index;
    uint64_t hash = hash_bytes(module->path, strlen(module->path));
    struct profile_module *found = set_find(&index->modules, hash, is_module, module);
    if (!found && module->build_id.size)
        found = table_get_pointer(&index->modules_by_build_id, hash_build_id(&module->build_id));
    if (found)
        return found;
    found = ARENA_NEW(&index->arena, struct profile_module);
    if (!found)
        return NULL;
    *found = (struct profile_module){(uint32_t)profile->modules.count, module};
    return VEC_PUSH(&profile->modules, found) && set_add(&index->modules, hash, found) ? found
                                                                                       : NULL;
}

static const char *stored_name(const struct profile_function *function)
{
    return function->symbol ? function->symbol->raw_name : function->text;
}

/* Each boot moves the kernel and its modules, but by whole pages. */
static uint64_t stable_start(const struct profile_function *function)
{
    return function->kind == FRAME_KERNEL ? function->start & PAGE_OFFSET_MASK : function->start;
}

static int compare_all_but_names(const struct profile_function *a, const struct profile_function *b)
{
    int order = profile_module_compare(a->module, b->module);
    order = order ? order : COMPARE(stable_start(a), stable_start(b));
    order = order ? order : COMPARE(a->kind, b->kind);
    order = order ? order : COMPARE(a->reason, b->reason);
    order = order ? order : COMPARE(a->in_kernel, b->in_kernel);
    return order ? order : strcmp(stored_name(a), stored_name(b));
}

int profile_function_compare(const struct profile_function *a, const struct profile_function *b)
{
    if (a == b)
        return 0;
    int order = strcmp(profile_function_name(a), profile_function_name(b));
    return order ? order : compare_all_but_names(a, b);
}

static bool is_function(const void *item, const void *key)
{
    return !compare_all_but_names(item, key);
}

/* The name of a bare address follows from its place. */
static uint64_t hash_of_place(const struct profile_module *module, uint64_t start)
{
    return hash_pair(module ? module->id : 0, start);
}

const struct profile_function *profile_intern_function(struct profile *profile,
                                                       struct profile_function key)
{
    struct profile_index *index = profile->index;
    const char *name = stored_name(&key);
    uint64_t hash = hash_of_place(key.module, stable_start(&key));
    /* In a file, a place has one name, which is slow to fetch. */
    if ((key.kind != FRAME_UNNAMED && key.kind != FRAME_USER) ||
        (key.symbol && key.symbol->source == SOURCE_RUNTIME))
        hash = hash_pair(hash_bytes(name, strlen(name)), hash);
    const struct profile_function *found = set_find(&index->functions, hash, is_function, &key);
    if (found)
        return found;
    key.id = (uint32_t)profile->functions.count;
    if (key.text && !(key.text = arena_string(&index->arena, key.text)))
        return NULL;
    struct profile_function *added = arena_copy(&index->arena, &key, sizeof key);
    return added && VEC_PUSH(&profile->functions, added) && set_add(&index->functions, hash, added)
               ? added
               : NULL;
}

const char *frame_kind_name(enum frame_kind kind)
{
    static const char *const NAMES[] = {"user", "kernel", "generated", "inlined", "unnamed", "cut"};
    return NAMES[kind];
}

static enum frame_kind kind_of(const struct location *location)
{
    const struct function *symbol = location->function;
    if (!symbol || symbol->source == SOURCE_UNWIND_ENTRY ||
        (symbol->source == SOURCE_RUNTIME && location->reason))
        return FRAME_UNNAMED;
    if (location->in_kernel)
        return FRAME_KERNEL;
    return symbol->source == SOURCE_JITDUMP || symbol->source == SOURCE_PERF_MAP ||
                   symbol->source == SOURCE_RUNTIME
               ? FRAME_GENERATED
               : FRAME_USER;
}

static const struct profile_function *make_function(struct profile *profile, struct site_map *map,
                                                    const struct location *location)
{
    const struct profile_module **module = VEC_SLOT(&map->modules, location->module->id);
    if (!module || (!*module && !(*module = intern_module(profile, location->module))))
        return NULL;
    enum frame_kind kind = kind_of(location);
    struct profile_function key = {
        .kind = kind,
        .reason = kind == FRAME_UNNAMED || reason_is_doubt(location->reason) ? location->reason
                                                                             : REASON_NONE,
        .in_kernel = location->in_kernel,
        .module = *module,
        .symbol = location->function,
        .start = location->function ? location->function->start : location->offset,
    };
    if (key.symbol && !reason_is_doubt(key.reason))
        return profile_intern_function(profile, key);
    /* The name must be that of the shared module, whatever this recording calls it. */
    struct location shared = *location;
    shared.module = (*module)->module;
    struct output *text = &profile->index->scratch;
    text->size = 0;
    location_describe(&shared, text);
    key.text = output_text(text);
    return key.text ? profile_intern_function(profile, key) : NULL;
}

static const struct profile_function *function_at(struct profile *profile, struct site_map *map,
                                                  const struct location *location)
{
    if (!location->function || reason_is_doubt(location->reason))
        return make_function(profile, map, location);
    const struct profile_function **known = VEC_SLOT(&map->functions, location->function->id);
    if (known && !*known)
        *known = make_function(profile, map, location);
    return known ? *known : NULL;
}

static struct error *intern_site(struct profile *profile, const struct profile_function *function,
                                 const struct location *location, uint32_t *id)
{
    TRY_ALLOC(function);
    if (profile->options.whole_functions) {
        uint32_t *known = VEC_SLOT(&profile->index->site_of_function, function->id);
        TRY_ALLOC(known);
        *known = *known ? *known : (uint32_t)profile->sites.count + 1;
        *id = *known - 1;
    } else {
        uint32_t flavour = location ? (uint32_t)location->kind << CHAR_BIT | location->reason : 0;
        uint64_t key[] = {pack_pair(function->id, flavour), location_offset_in_function(location)};
        TRY_ALLOC(tuples_intern(&profile->index->sites, key, id));
    }
    if (*id == profile->sites.count)
        TRY_ALLOC(VEC_PUSH(&profile->sites,
                           (struct profile_site){.location = location, .frame = {function}}));
    return NULL;
}

struct error *profile_expect_sites(struct profile *profile, size_t count)
{
    TRY_ALLOC(VEC_RESERVE(&profile->sites, profile->sites.count + count));
    struct table *functions = &profile->index->functions.table;
    TRY_ALLOC(!profile->options.whole_functions ||
              table_reserve(functions, functions->count + count));
    return NULL;
}

void profile_prefetch_site(const struct profile *profile, const struct site_map *map,
                           const struct location *location)
{
    if (location->function)
        prefetch(location->function);
    else if (location->module->id < map->modules.count)
        table_prefetch(&profile->index->functions.table,
                       hash_of_place(map->modules.items[location->module->id], location->offset));
}

struct error *profile_intern_site(struct profile *profile, struct site_map *map,
                                  const struct location *location, uint32_t *id)
{
    uint32_t *known = VEC_SLOT(&map->sites, location->id);
    TRY_ALLOC(known);
    TRY(intern_site(profile, function_at(profile, map, location), location, id));
    *known = *id + 1;
    return NULL;
}

struct error *profile_intern_cut(struct profile *profile, enum stack_end end, uint32_t *id)
{
    static const char *const names[STACK_END_COUNT] = {
        [STACK_CUT_NO_BYTES] = "[cut: too few stack bytes]",
        [STACK_CUT_NO_RULE] = "[cut: no unwind information]",
        [STACK_CUT_NO_FILE] = "[cut: file missing or changed]",
        [STACK_CUT_CORRUPT] = "[cut: corrupt stack]",
        [STACK_CUT_LIMIT] = "[cut: too many frames]",
        [STACK_CUT_ALTERNATE] = "[cut: alternate signal stack]",
        [STACK_CUT_NO_CODE] = "[cut: no frame pointer]",
        [STACK_CUT_KERNEL_LIMIT] = "[cut: kernel depth limit]",
    };
    struct profile_function key = {
        .kind = FRAME_CUT, .text = names[end] ? names[end] : "[cut]", .start = end};
    return intern_site(profile, profile_intern_function(profile, key), NULL, id);
}
