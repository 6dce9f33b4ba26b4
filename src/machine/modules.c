/* The table of modules: what a mapping's record names, interned by identity. */
#include "machine/modules.h"
#include "base/file.h"
#include "machine/evidence/annotations.h"
#include "machine/module_file.h"
#include "machine/state.h"

#include "base/sort.h"
#include "machine/naming/jit_source.h"
#include "machine/vdso.h"

#include <sys/mman.h>

static bool is_same_module(const void *item, const void *key)
{
    const struct module_state *a = item;
    const struct module_state *b = key;
    return a->module.kind == b->module.kind && a->evidence == b->evidence &&
           file_key_matches(&a->key, &b->key) && a->member.offset == b->member.offset &&
           a->is_unproved == b->is_unproved &&
           !memcmp(&a->mapped_build_id, &b->mapped_build_id, sizeof a->mapped_build_id);
}

static struct error *intern_module(struct machine *machine, const struct module_state *wanted,
                                   struct module_state **out)
{
    uint64_t hash = file_key_hash(&wanted->key);
    HOLD(&machine->lock);
    *out = set_find(&machine->module_set, hash, is_same_module, wanted);
    if (*out && !(*out)->key.generation && wanted->key.generation)
        (*out)->key.generation = wanted->key.generation;
    if (*out)
        return NULL;
    struct module_state *state = arena_copy(&machine->arena, wanted, sizeof *wanted);
    TRY_ALLOC(state);
    state->machine = machine;
    state->module.id = (uint32_t)machine->modules.count;
    state->module.path = state->key.path = intern(&machine->strings, wanted->key.path);
    if (state->key.path && wanted->member.size) {
        const char *path =
            arena_printf(&machine->arena, "%s!/%s", state->key.path, wanted->member.name);
        state->module.path = path ? intern(&machine->strings, path) : NULL;
    }
    state->module.name = intern(&machine->strings, wanted->module.name);
    pthread_mutex_init(&state->file_lock, NULL);
    for (size_t i = 0; i < ATTACH_COUNT; i++)
        pthread_mutex_init(&state->attachment_locks[i], NULL);
    TRY_ALLOC(state->module.path && state->module.name && VEC_PUSH(&machine->modules, state) &&
              set_add(&machine->module_set, hash, state));
    *out = state;
    return NULL;
}

struct error *module_named(struct machine *machine, enum module_kind kind, const char *path,
                           const char *name, uint64_t distinction, const struct module **out)
{
    struct module_state wanted = {.module = {.kind = kind, .name = name},
                                  .key = {.path = path, .inode = distinction},
                                  .is_anonymous = kind == MODULE_REGION};
    struct module_state *state = NULL;
    TRY(intern_module(machine, &wanted, &state));
    *out = &state->module;
    return NULL;
}

static bool has_prefix(const char *text, const char *prefix)
{
    return !strncmp(text, prefix, strlen(prefix));
}

static bool is_unnamed_memory(const char *path)
{
    return is_anonymous_path(path) && path[0] != '[' && !has_prefix(path, "/SYSV");
}

/* Which of a file's contents was mapped, as far as the recording's evidence tells. */
struct content {
    struct file_evidence *evidence;
    bool is_unproved;
};

/* Mappings of one content are of one module, whether their records have an inode or a build id. */
static struct error *identify_content(struct machine *machine, const struct mmap_record *mmap,
                                      uint64_t time, struct content *out)
{
    *out = (struct content){0};
    if (evidence_knows_time(machine->evidence, time))
        TRY(evidence_of_mapping(machine->evidence, mmap, time, &out->evidence));
    out->is_unproved =
        out->evidence && !evidence_proves_content(machine->evidence, out->evidence, time);
    return NULL;
}

static struct error *intern_file(struct machine *machine, const struct mmap_record *mmap,
                                 uint64_t time, struct content content, struct module_state **out)
{
    struct module_state wanted = {
        .module = {.kind = MODULE_FILE, .name = path_base_name(mmap->path)},
        .key = file_key_of(mmap),
        .mapped_build_id = mmap->build_id,
        .first_mapped = time};
    wanted.is_anonymous = is_anonymous_path(mmap->path);
    if (wanted.is_anonymous && is_unnamed_memory(mmap->path))
        wanted.module.name = machine->anonymous->name;
    if (!strcmp(mmap->path, VDSO_PATH)) {
        wanted.module.kind = MODULE_VDSO;
        wanted.key = vdso_key(mmap->start, machine_arch(machine));
        /* Nothing writes over the vdso. */
        wanted.evidence = evidence_file(machine->evidence, &wanted.key, time);
    } else if (content.evidence) {
        wanted.evidence = content.evidence;
        wanted.is_unproved = content.is_unproved;
        wanted.key = content.evidence->key;
        wanted.mapped_build_id = content.evidence->build_id;
        wanted.member = content.evidence->member;
    } else {
        TRY(module_find_member(machine, mmap, &wanted.member));
    }
    if (wanted.member.size)
        wanted.module.name = path_base_name(wanted.member.name);
    wanted.module.build_id = wanted.evidence ? wanted.evidence->build_id : mmap->build_id;
    wanted.embedded = simpleperf_find(&machine->simpleperf, mmap->path);
    if (wanted.embedded)
        wanted.embedded_segment = simpleperf_segment(wanted.embedded, mmap);
    wanted.is_jitdump = is_jitdump_path(wanted.key.path);
    return intern_module(machine, &wanted, out);
}

static bool maps_same_bytes(const struct mmap_record *a, const struct mmap_record *b)
{
    return a->inode == b->inode && a->generation == b->generation && a->offset == b->offset &&
           a->major == b->major && a->minor == b->minor && a->build_id.size == b->build_id.size &&
           !memcmp(a->build_id.bytes, b->build_id.bytes, BUILD_ID_RECORDED) &&
           !strcmp(a->path, b->path);
}

/* Most records map what an earlier one did, so its module is tried first. */
static struct error *file_module(struct machine *machine, const struct mmap_record *mmap,
                                 uint64_t time, const struct module **out)
{
    struct content content;
    TRY(identify_content(machine, mmap, time, &content));
    uint64_t id_start = 0;
    memcpy(&id_start, mmap->build_id.bytes, sizeof id_start);
    struct module_state **recent = &machine->recent_files[(mmap->inode ^ id_start) % RECENT_FILES];
    struct module_state *state = *recent;
    if (!state || state->module.kind != MODULE_FILE || state->evidence != content.evidence ||
        state->is_unproved != content.is_unproved || !maps_same_bytes(&state->last_mapping, mmap))
        TRY(intern_file(machine, mmap, time, content, &state));
    state->last_mapping = *mmap;
    state->last_mapping.path = state->key.path;
    *recent = state;
    *out = &state->module;
    return NULL;
}

struct error *mapping_of_record(struct machine *machine, const struct mmap_record *mmap,
                                uint64_t time, struct mapping *out)
{
    *out = (struct mapping){.start = mmap->start,
                            .end = mmap->start + MIN(mmap->size, UINT64_MAX - mmap->start),
                            .offset = mmap->start,
                            .since = time,
                            .module = machine->anonymous,
                            .prot = mmap->prot,
                            .flags = mmap->flags};
    const char *path = mmap->path;
    /* Shared memory has an inode, by which the processes that map it can be matched. */
    bool is_shared = mmap->inode && mmap->flags & MAP_SHARED;
    if (!is_shared && is_unnamed_memory(path))
        return NULL;
    if (!is_shared && path[0] == '[' && is_anonymous_path(path))
        return module_named(machine, MODULE_REGION, path, path, 0, &out->module);
    out->offset = !strcmp(path, VDSO_PATH) ? 0 : mmap->offset;
    if (simpleperf_maps_jit_code(mmap))
        out->offset = mmap->start;
    TRY(file_module(machine, mmap, time, &out->module));
    out->offset -= state_of(out->module)->member.offset;
    return NULL;
}

/* perf's table of build ids goes by path, so it speaks only of the last file to have that path. */
static struct error *note_superseded(struct machine *machine, struct module_state *state)
{
    uint64_t place =
        hash_pair(hash_pair((uintptr_t)state->module.path, state->key.major), state->key.minor);
    struct module_state *earlier = table_get_pointer(&machine->modules_by_path, place);
    if (earlier && state->module.kind == MODULE_FILE)
        earlier->superseded = true;
    TRY_ALLOC(table_put_pointer(&machine->modules_by_path, place, state));
    return NULL;
}

static uint64_t path_hash(const char *path)
{
    return hash_bytes(path, strlen(path));
}

/* A path that has two different ids, as in two containers, is given none. */
static struct error *index_build_ids(const struct recording_header *header, struct table *by_path)
{
    static const struct build_id none;
    VEC_EACH (recorded, &header->build_ids) {
        if (recorded->cpumode == PERF_RECORD_MISC_GUEST_KERNEL ||
            recorded->cpumode == PERF_RECORD_MISC_GUEST_USER)
            continue;
        const struct build_id *other = table_get_pointer(by_path, path_hash(recorded->path));
        bool differs = other && !build_id_matches(other, &recorded->id);
        TRY_ALLOC(
            table_put_pointer(by_path, path_hash(recorded->path), differs ? &none : &recorded->id));
    }
    return NULL;
}

struct error *modules_settle(struct machine *machine)
{
    if (machine->settled_modules == machine->modules.count)
        return NULL;
    AUTO(table) struct table by_path = {0};
    TRY(index_build_ids(machine->header, &by_path));
    for (size_t i = machine->settled_modules; i < machine->modules.count; i++)
        TRY(note_superseded(machine, machine->modules.items[i]));
    for (; machine->settled_modules < machine->modules.count; machine->settled_modules++) {
        struct module_state *state = machine->modules.items[machine->settled_modules];
        const char *path = state->module.kind == MODULE_VDSO ? vdso_build_id_path(&state->key)
                                                             : state->module.path;
        const struct build_id *id = table_get_pointer(&by_path, path_hash(path));
        if (id && !state->module.build_id.size && !state->superseded && !state->evidence)
            state->module.build_id = *id;
        state->kernel_module.build_id = state->module.build_id;
        /* perf shows a kernel module's file only if it knows that file's build id. */
        if (state->module.kind == MODULE_KERNEL_MODULE && !state->module.build_id.size)
            state->module.path = state->module.name;
    }
    return NULL;
}

size_t machine_module_count(const struct machine *machine)
{
    return machine->modules.count;
}

const struct module *machine_module(const struct machine *machine, uint32_t id)
{
    return &machine->modules.items[id]->module;
}

const struct naming_options *module_naming_options(const struct module *module)
{
    return &state_of(module)->machine->options;
}

struct error *module_attachment(const struct module *module, const struct attachment_type *type,
                                void **out)
{
    struct module_state *state = state_of(module);
    *out = atomic_load_explicit(&state->attachments[type->slot], memory_order_acquire);
    if (LIKELY(*out))
        return NULL;
    HOLD(&state->attachment_locks[type->slot]);
    *out = atomic_load(&state->attachments[type->slot]);
    if (*out || state->attachment_types[type->slot])
        return NULL;
    TRY(type->create(module, out));
    state->attachment_types[type->slot] = type;
    atomic_store(&state->attachments[type->slot], *out);
    return NULL;
}

struct error *location_annotate(const struct location *location, uint32_t kind, const char *text)
{
    struct module_state *state = state_of(location->module);
    struct machine *machine = state->machine;
    if (!machine->options.gathered || !state->evidence)
        return NULL;
    HOLD(&machine->lock);
    struct annotation annotation = {location->address, kind,
                                    arena_string(&machine->evidence->increment_arena, text)};
    TRY_ALLOC(annotation.text && VEC_PUSH(&state->evidence->annotations, annotation));
    return NULL;
}

bool module_gathers_rules(const struct module *module)
{
    const struct machine *machine = state_of(module)->machine;
    return machine->options.gathered && machine->has_registers;
}

const struct annotation *module_annotations(const struct module *module, uint64_t address,
                                            uint32_t kind, size_t *count)
{
    const struct module_state *state = state_of(module);
    *count = 0;
    if (!state->evidence || state->machine->options.gathered)
        return NULL;
    const struct annotation *all = state->evidence->annotations.items;
    size_t i = count_at_or_below(all, state->evidence->annotations.count, sizeof *all, address);
    for (; i > 0 && all[i - 1].address == address && all[i - 1].kind >= kind; i--)
        *count += all[i - 1].kind == kind;
    return *count ? &all[i] : NULL;
}

const char *location_annotation(const struct location *location, uint32_t kind)
{
    size_t count = 0;
    const struct annotation *all =
        module_annotations(location->module, location->address, kind, &count);
    return all ? all[count - 1].text : NULL;
}

void modules_detach(struct machine *machine)
{
    /* Attachments may use the files of any module, and those in earlier slots. */
    for (size_t slot = ATTACH_COUNT; slot-- > 0;)
        VEC_EACH (state, &machine->modules) {
            if ((*state)->attachments[slot])
                (*state)->attachment_types[slot]->destroy((*state)->attachments[slot]);
            (*state)->attachments[slot] = NULL;
            (*state)->attachment_types[slot] = NULL;
        }
}

void modules_cleanup(struct machine *machine)
{
    modules_detach(machine);
    VEC_EACH (state, &machine->modules) {
        elf_object_cleanup(&(*state)->elf);
        elf_object_cleanup(&(*state)->rewritten_elf);
        jit_source_free((*state)->jitdump);
    }
    vec_cleanup(&machine->modules);
    set_cleanup(&machine->module_set);
    table_cleanup(&machine->modules_by_path);
}
