#include "machine/harvest.h"

#include "machine/internal.h"
#include "machine/vdso.h"

static struct error *keep_symbol(struct evidence *evidence, const struct function *function)
{
    struct file_evidence *file = state_of(function->module)->evidence;
    enum module_kind kind = function->module->kind;
    bool in_kernel = kind == MODULE_KERNEL || kind == MODULE_KERNEL_MODULE;
    if ((!file && !in_kernel) || is_generated(function->source))
        return NULL;
    struct symbol symbol = {function->start, MAX(function->size, 1), .source = function->source};
    if (function->source != SOURCE_UNWIND_ENTRY)
        TRY_ALLOC(symbol.name = arena_string(&evidence->arena, function->raw_name));
    symbol_vec *symbols = in_kernel ? &evidence->kernel_symbols : &file->symbols;
    TRY_ALLOC(VEC_PUSH(symbols, symbol));
    return NULL;
}

static int compare_annotations(const void *left, const void *right)
{
    const struct annotation *a = left;
    const struct annotation *b = right;
    return a->address != b->address ? COMPARE(a->address, b->address) : COMPARE(a->kind, b->kind);
}

static struct error *describe_file(struct module_state *state)
{
    struct file_evidence *file = state->evidence;
    if (!file || !state->elf || file->segments.count)
        return NULL;
    size_t count = 0;
    const struct segment *segments = elf_object_segments(state->elf, &count);
    TRY_ALLOC(VEC_APPEND(&file->segments, segments, count));
    file->build_id = state->module.build_id = *elf_object_build_id(state->elf);
    symbols_sort(&file->symbols);
    VEC_SORT(&file->annotations, compare_annotations);
    return NULL;
}

static struct error *list_build_id(struct evidence *evidence, const struct module_state *state,
                                   struct recording_header *header)
{
    const struct module *module = &state->module;
    if (!module->build_id.size || state->superseded)
        return NULL;
    bool in_kernel = module->kind == MODULE_KERNEL || module->kind == MODULE_KERNEL_MODULE;
    const char *path =
        module->kind == MODULE_VDSO ? vdso_build_id_path(&state->key) : state->key.path;
    struct recorded_build_id listed = {arena_string(&evidence->arena, path), -1,
                                       in_kernel ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER,
                                       module->build_id};
    VEC_EACH (other, &header->build_ids)
        if (!strcmp(other->path, path) && build_id_matches(&other->id, &listed.id))
            return NULL;
    TRY_ALLOC(listed.path && VEC_PUSH(&header->build_ids, listed));
    return NULL;
}

struct error *machine_harvest(struct machine *machine, struct recording_header *header)
{
    struct evidence *evidence = machine->evidence;
    for (size_t i = 0; i < SHARD_COUNT; i++)
        TABLE_EACH (slot, &machine->shards[i].functions.table)
            TRY(keep_symbol(evidence, table_slot_pointer(slot)));
    symbols_sort(&evidence->kernel_symbols);
    evidence->kernel_reason = machine->kernel_reason;
    VEC_EACH (state, &machine->modules) {
        TRY(describe_file(*state));
        TRY(list_build_id(evidence, *state, header));
    }
    return generated_harvest(machine);
}
