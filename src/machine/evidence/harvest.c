#include "machine/evidence/harvest.h"

#include "base/clock.h"
#include "machine/evidence/maps_snapshots.h"
#include "machine/naming/locations.h"
#include "machine/state.h"
#include "machine/vdso.h"

#include <sys/stat.h>

static struct error *add_symbol(struct evidence *evidence, symbol_vec *symbols,
                                struct symbol symbol)
{
    symbol.size = MAX(symbol.size, 1);
    if (symbol.source == SOURCE_UNWIND_ENTRY)
        symbol.name = NULL;
    else
        TRY_ALLOC(symbol.name = arena_string(&evidence->increment_arena, symbol.name));
    TRY_ALLOC(VEC_PUSH(symbols, symbol));
    return NULL;
}

static struct error *keep_symbol(struct evidence *evidence, const struct function *function)
{
    struct file_evidence *file = state_of(function->module)->evidence;
    enum module_kind kind = function->module->kind;
    bool in_kernel = kind == MODULE_KERNEL || kind == MODULE_KERNEL_MODULE;
    if ((!file && !in_kernel) || is_generated(function->source))
        return NULL;
    struct symbol symbol = {function->start, function->size, function->raw_name, function->source};
    return add_symbol(evidence, in_kernel ? &evidence->kernel_symbols : &file->symbols, symbol);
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
    file_evidence_sort(file);
    return NULL;
}

static struct error *list_build_id(const struct module_state *state,
                                   struct recording_header *header)
{
    const struct module *module = &state->module;
    if (!module->build_id.size || state->superseded)
        return NULL;
    bool in_kernel = module->kind == MODULE_KERNEL || module->kind == MODULE_KERNEL_MODULE;
    const char *path =
        module->kind == MODULE_VDSO ? vdso_build_id_path(&state->key) : state->key.path;
    struct recorded_build_id listed = {
        path, -1, in_kernel ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER, module->build_id};
    VEC_EACH (other, &header->build_ids)
        if (!strcmp(other->path, path) && build_id_matches(&other->id, &listed.id))
            return NULL;
    TRY_ALLOC(VEC_PUSH(&header->build_ids, listed));
    return NULL;
}

/* Reading on would give the new content's names, or zeros where the file has shrunk. */
static bool withdraw_if_rewritten(struct module_state *state)
{
    if (!state->elf || !state->evidence || !file_evidence_is_rewritten(state->evidence))
        return false;
    state->rewritten_elf = TAKE(state->elf);
    state->why_no_elf = REASON_FILE_CHANGED;
    return true;
}

struct error *machine_list_build_ids(struct machine *machine, struct recording_header *header)
{
    VEC_EACH (state, &machine->modules)
        if ((*state)->is_touched || (*state)->module.kind != MODULE_FILE)
            TRY(list_build_id(*state, header));
    return NULL;
}

struct error *machine_begin_round(struct machine *machine)
{
    return maps_snapshots_index(machine);
}

/* Samples after the journal's end may fall in these, and must not get the outer symbol's name. */
static struct error *keep_inner_symbols(struct evidence *evidence, const struct function *outer)
{
    struct module_state *state = state_of(outer->module);
    if (!state->elf || !state->evidence)
        return NULL;
    for (uint64_t at = elf_object_next_start(state->elf, outer->start);
         at != UINT64_MAX && at - outer->start < outer->size;
         at = elf_object_next_start(state->elf, at)) {
        struct symbol inner;
        TRY(elf_object_symbol(state->elf, at, &inner));
        if (!inner.source)
            TRY(elf_object_guess(state->elf, at, &inner));
        if (inner.source && inner.start == at)
            TRY(add_symbol(evidence, &state->evidence->symbols, inner));
    }
    return NULL;
}

static struct error *keep_new_functions(struct machine *machine)
{
    AUTO(vec) VEC(bool) is_kept = {0};
    uint32_t first = machine->harvested_functions;
    machine->harvested_functions = machine->function_count;
    TRY_ALLOC(VEC_RESIZE(&is_kept, machine->harvested_functions - first));
    while (machine->harvested_locations < machine->locations.count) {
        const struct location *location = machine->locations.items[machine->harvested_locations++];
        const struct function *function = location->function;
        state_of(location->module)->is_touched = true;
        if (!function || function->id < first || is_kept.items[function->id - first])
            continue;
        is_kept.items[function->id - first] = true;
        TRY(keep_symbol(machine->evidence, function));
        TRY(keep_inner_symbols(machine->evidence, function));
    }
    return NULL;
}

/* Of a file that is not held, only this shows that it stayed the same while it was read. */
static bool is_at_its_path(const struct file_evidence *file)
{
    struct stat status;
    return !stat(file->key.path, &status) && file->size == (uint64_t)status.st_size &&
           file->modified == timespec_ns(status.st_mtim);
}

static struct error *end_round_of_file(struct module_state *state)
{
    struct file_evidence *file = state->evidence;
    if (!file || !state->elf || !state->is_touched ||
        (state->is_described && !file->symbols.count && !file->annotations.count))
        return NULL;
    if (withdraw_if_rewritten(state) ||
        (file->fd < 0 && !file->image.size && !is_at_its_path(file))) {
        file->symbols.count = file->annotations.count = 0;
        return NULL;
    }
    if (state->is_described) {
        file_evidence_sort(file);
        return NULL;
    }
    state->is_described = true;
    return describe_file(state);
}

struct error *machine_harvest_round(struct machine *machine)
{
    TRY(keep_new_functions(machine));
    symbols_sort(&machine->evidence->kernel_symbols);
    machine->evidence->kernel_reason = machine->kernel_reason;
    VEC_EACH (state, &machine->modules)
        TRY(end_round_of_file(*state));
    return NULL;
}

struct error *machine_drop_evidence_before(struct machine *machine, uint64_t time)
{
    struct evidence *evidence = machine->evidence;
    size_t judged = 0;
    while (judged < machine->judged_maps_entries &&
           evidence->maps_entries.items[judged].read_until < time)
        judged++;
    if (!judged)
        return NULL;
    evidence->maps_entries.count -= judged;
    memmove(evidence->maps_entries.items, evidence->maps_entries.items + judged,
            evidence->maps_entries.count * sizeof *evidence->maps_entries.items);
    machine->judged_maps_entries -= judged;
    machine->indexed_maps_entries = 0;
    maps_snapshots_cleanup(machine);
    return maps_snapshots_index(machine);
}

void machine_forget_locations(struct machine *machine, bool begins_file)
{
    modules_detach(machine);
    locations_cleanup(machine);
    machine->harvested_locations = machine->harvested_functions = 0;
    machine->function_count = 0;
    machine->epoch++;
    VEC_EACH (state, &machine->modules)
        if (begins_file)
            (*state)->is_touched = (*state)->is_described = false;
}
