#include "runtime/jvm/blobs.h"

/* No two blobs share a granule, since no segment of a code heap is smaller. */
enum { GRANULE_SHIFT = 6, SEGMENT_SHIFT_MAX = 16, HEAPS_MAX = 8, FREE_SEGMENT = 0xff };
enum {
    BLOB_SIZE_MAX = 16 << 20,
    SEGMENT_HOPS_MAX = 4096,
    FRAME_WORDS_MAX = 1 << 17,
    NAME_SIZE = 128
};

/* A heap's map has a byte for each segment, which says how many to go back toward the block's
 * start. */
static uint64_t start_in_heap(const struct vm_structs *vm, uint64_t heap, uint64_t pc)
{
    bool ok = true;
    uint64_t space = heap + vm->fields[HEAP_MEMORY].offset,
             low = vm_field(vm, space, SPACE_LOW, &ok);
    uint64_t shift = vm_field(vm, heap, HEAP_SEGMENT_SHIFT, &ok);
    if (pc < low || pc >= vm_field(vm, space, SPACE_HIGH, &ok) || shift > SEGMENT_SHIFT_MAX)
        return 0;
    uint64_t map = vm_field(vm, heap + vm->fields[HEAP_SEGMENT_MAP].offset, SPACE_LOW, &ok);
    uint64_t segment = (pc - low) >> shift;
    for (size_t hops = 0; hops < SEGMENT_HOPS_MAX; hops++) {
        uint8_t back = remote_u8(vm->memory, map + segment, &ok);
        uint64_t block = low + (segment << shift);
        if (!ok || back == FREE_SEGMENT || back > segment)
            return 0;
        if (!back)
            return vm_field(vm, block, BLOCK_IS_USED, &ok) ? block + vm->sizes[TYPE_HEAP_BLOCK] : 0;
        segment -= back;
    }
    return 0;
}

static uint64_t start_of_blob(const struct vm_structs *vm, uint64_t pc)
{
    bool ok = true;
    uint64_t heaps = vm_field(vm, 0, CODE_CACHE_HEAPS, &ok), start = 0;
    uint64_t count = vm_field(vm, heaps, ARRAY_LENGTH, &ok),
             items = vm_field(vm, heaps, ARRAY_DATA, &ok);
    for (size_t i = 0; ok && !start && i < MIN(count, HEAPS_MAX); i++)
        start = start_in_heap(vm, remote_u64(vm->memory, items + i * sizeof items, &ok), pc);
    return start;
}

/* Returns 0 if the blob cannot be read. */
static uint64_t identity_of(const struct vm_structs *vm, const struct blob *blob)
{
    bool ok = true;
    uint64_t identity = hash_pair(vm_field(vm, blob->start, BLOB_NAME, &ok),
                                  vm_field(vm, blob->start, BLOB_SIZE, &ok));
    if (blob->kind == BLOB_NMETHOD)
        identity = hash_pair(identity, vm_field(vm, blob->start, NMETHOD_COMPILE_ID, &ok));
    return ok ? identity | 1 : 0;
}

static enum blob_kind kind_of(const char *name)
{
    static const struct {
        const char *part;
        enum blob_kind kind;
    } kinds[] = {
        {"vtable chunks", BLOB_DISPATCH},          {"InlineCacheBuffer", BLOB_DISPATCH},
        {"MethodHandles adapters", BLOB_DISPATCH}, {"I2C/C2I adapters", BLOB_ADAPTER},
        {"continuation", BLOB_CONTINUATION},       {"upcall_stub", BLOB_UPCALL},
    };
    if (!strcmp(name, "nmethod") || !strcmp(name, "native nmethod"))
        return BLOB_NMETHOD;
    if (!strcmp(name, "Interpreter"))
        return BLOB_INTERPRETER;
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (strstr(name, kinds[i].part))
            return kinds[i].kind;
    return BLOB_STUB;
}

static struct address_range range_between(uint64_t start, uint64_t end)
{
    return (struct address_range){start, end - start <= BLOB_SIZE_MAX ? end - start : 0};
}

static void read_nmethod(const struct vm_structs *vm, struct blob *blob, bool *ok)
{
    uint64_t start = blob->start, pcs = vm_field(vm, start, NMETHOD_PCS, ok);
    blob->method = vm_field(vm, start, NMETHOD_METHOD, ok);
    blob->osr_entry = vm_field(vm, start, NMETHOD_OSR_ENTRY, ok);
    blob->stubs = start + vm_field(vm, start, NMETHOD_STUBS, ok);
    blob->original_pc_offset = vm_field(vm, start, NMETHOD_ORIGINAL_PC, ok);
    if (!vm->release->has_data_outside) {
        uint64_t scopes = vm_field(vm, start, OLD_SCOPES, ok);
        blob->verified_entry = vm_field(vm, start, OLD_VERIFIED_ENTRY, ok);
        blob->deopt_handlers[0] = vm_field(vm, start, OLD_DEOPT_HANDLER, ok);
        blob->deopt_handlers[1] = vm_field(vm, start, OLD_DEOPT_MH_HANDLER, ok);
        blob->metadata = range_between(start + vm_field(vm, start, OLD_METADATA, ok), scopes);
        blob->scopes = range_between(scopes, start + pcs);
        blob->pc_descs =
            range_between(start + pcs, start + vm_field(vm, start, OLD_DEPENDENCIES, ok));
        return;
    }
    uint64_t fixed = vm_field(vm, start, NEW_IMMUTABLE, ok),
             changing = vm_field(vm, start, NEW_MUTABLE, ok);
    uint64_t scopes = fixed + vm_field(vm, start, NEW_SCOPES, ok);
    blob->verified_entry = blob->code + vm_field(vm, start, NEW_VERIFIED_ENTRY, ok);
    blob->deopt_handlers[0] = start + vm_field(vm, start, NEW_DEOPT_HANDLER, ok);
    blob->deopt_handlers[1] = start + vm_field(vm, start, NEW_DEOPT_MH_HANDLER, ok);
    blob->metadata = range_between(changing + vm_field(vm, start, NEW_RELOCATION_SIZE, ok),
                                   changing + vm_field(vm, start, NEW_MUTABLE_SIZE, ok));
    blob->scopes = range_between(scopes, fixed + vm_field(vm, start, NEW_IMMUTABLE_SIZE, ok));
    blob->pc_descs = range_between(fixed + pcs, scopes);
}

static bool read_blob(struct hotspot *jvm, uint64_t pc, struct blob *blob)
{
    const struct vm_structs *vm = &jvm->vm;
    uint64_t start = blob->start = start_of_blob(vm, pc);
    bool ok = true;
    char name[NAME_SIZE];
    if (!start ||
        !remote_string(vm->memory, vm_field(vm, start, BLOB_NAME, &ok), name, sizeof name))
        return false;
    uint64_t size = vm_field(vm, start, BLOB_SIZE, &ok),
             words = vm_field(vm, start, BLOB_FRAME_WORDS, &ok);
    blob->end = start + size;
    blob->kind = kind_of(name);
    blob->identity = identity_of(vm, blob);
    blob->generation = vm->memory->generation;
    blob->code = vm->release->has_data_outside ? start + vm_field(vm, start, NEW_CODE_OFFSET, &ok)
                                               : vm_field(vm, start, OLD_CODE_BEGIN, &ok);
    blob->frame_complete = blob->code + vm_field(vm, start, BLOB_FRAME_COMPLETE, &ok);
    blob->frame_size = words < FRAME_WORDS_MAX ? words * sizeof words : 0;
    if (blob->kind == BLOB_NMETHOD)
        read_nmethod(vm, blob, &ok);
    if (!ok || size > BLOB_SIZE_MAX || blob->code < start || pc < blob->code || pc >= blob->end)
        return false;
    if (blob->kind != BLOB_NMETHOD)
        blob->label = hotspot_label(jvm, name, REASON_NONE);
    return true;
}

static void blob_free(struct blob *blob)
{
    table_cleanup(&blob->return_addresses);
    table_cleanup(&blob->chain_at);
    vec_cleanup(&blob->scope_at);
    vec_cleanup(&blob->chains);
    free(blob);
}

#define EACH_GRANULE(granule, blob)                                                                \
    for (uint64_t granule = (blob)->start >> GRANULE_SHIFT;                                        \
         (granule) <= ((blob)->end - 1) >> GRANULE_SHIFT; (granule)++)

static bool evict(struct hotspot *jvm, struct blob *blob)
{
    if (!VEC_PUSH(&jvm->evicted, blob))
        return false;
    EACH_GRANULE(granule, blob)
    table_remove(&jvm->blobs, granule);
    return true;
}

static bool add(struct hotspot *jvm, struct blob *blob)
{
    size_t count = 0;
    EACH_GRANULE(granule, blob)
    {
        struct blob *earlier = table_get_pointer(&jvm->blobs, granule);
        if (earlier)
            blob->certain_from =
                MAX(blob->certain_from, hotspot_certain_from(jvm, earlier->generation));
        if (earlier && !evict(jvm, earlier))
            return false;
        count++;
    }
    bool is_added = table_reserve(&jvm->blobs, jvm->blobs.count + count);
    EACH_GRANULE(granule, blob)
    is_added = is_added && table_put_pointer(&jvm->blobs, granule, blob);
    return is_added;
}

static struct blob *current_blob(struct hotspot *jvm, uint64_t pc)
{
    if (!hotspot_is_in_code_cache(jvm, pc))
        return NULL;
    uint64_t generation = jvm->vm.memory->generation;
    struct blob *known = table_get_pointer(&jvm->blobs, pc >> GRANULE_SHIFT);
    if (known && known->generation != generation && identity_of(&jvm->vm, known) == known->identity)
        known->generation = generation;
    if (known && (pc < known->code || pc >= known->end))
        known = NULL;
    if (known && known->generation == generation)
        return known;
    struct blob found = {0};
    /* If nothing has taken its place, the sample was from before a blob was freed. */
    if (!read_blob(jvm, pc, &found))
        return known;
    AUTO(heap) struct blob *blob = malloc(sizeof *blob);
    if (blob)
        *blob = found;
    return hotspot_allocated(jvm, blob && add(jvm, blob)) ? TAKE(blob) : NULL;
}

struct blob *blob_at(struct hotspot *jvm, uint64_t pc)
{
    struct blob *blob = current_blob(jvm, pc);
    return blob && blob->certain_from <= jvm->vm.memory->generation ? blob : NULL;
}

void blobs_free_evicted(struct hotspot *jvm)
{
    VEC_EACH (blob, &jvm->evicted)
        blob_free(*blob);
    jvm->evicted.count = 0;
}

void blobs_cleanup(struct hotspot *jvm)
{
    blobs_free_evicted(jvm);
    /* Each blob is freed from its first granule, once no other granule needs to look at it. */
    TABLE_EACH (slot, &jvm->blobs) {
        const struct blob *blob = table_slot_pointer(slot);
        if (slot->key != blob->start >> GRANULE_SHIFT)
            slot->value = 0;
    }
    TABLE_EACH (slot, &jvm->blobs)
        blob_free(table_slot_pointer(slot));
    table_cleanup(&jvm->blobs);
    vec_cleanup(&jvm->evicted);
}
