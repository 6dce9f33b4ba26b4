/* Sets what the recorder saw in /proc against the records, for changes that have no record. */
#include "machine/evidence/maps_snapshots.h"
#include "machine/state.h"
#include "machine/tasks.h"

#include <sys/mman.h>

/* Every lookup in a process reads all its corrections. */
enum { CORRECTION_LIMIT = 4096 };

struct error *maps_snapshots_index(struct machine *machine)
{
    const struct evidence *evidence = machine->evidence;
    while (machine->indexed_maps_entries < evidence->maps_entries.count) {
        size_t i = machine->indexed_maps_entries++;
        uint32_t pid = (uint32_t)evidence->maps_entries.items[i].mmap.pid;
        u32_vec *indices = table_get_pointer(&machine->maps_entries_by_pid, pid);
        if (!indices) {
            AUTO(heap) u32_vec *added = calloc(1, sizeof *added);
            TRY_ALLOC(added && table_put_pointer(&machine->maps_entries_by_pid, pid, added));
            indices = TAKE(added);
        }
        TRY_ALLOC(VEC_PUSH(indices, (uint32_t)i));
    }
    return NULL;
}

void maps_snapshots_cleanup(struct machine *machine)
{
    TABLE_EACH (slot, &machine->maps_entries_by_pid) {
        vec_cleanup(table_slot_pointer(slot));
        free(table_slot_pointer(slot));
    }
    table_cleanup(&machine->maps_entries_by_pid);
}

static bool is_filler(const uint8_t *probe)
{
    return !memcmp(probe, probe + 1, PROBE_SIZE - 1);
}

/* While recording, compares the bytes that were seen with the file's, and keeps the verdict. */
static struct error *judge_copy(struct maps_entry *entry, const struct mapping *file)
{
    if (!entry->has_probes || entry->is_copy)
        return NULL;
    struct elf_object *elf = NULL;
    uint64_t bias = 0;
    TRY(module_elf(file->module, &elf, &bias));
    struct bytes image = elf ? elf_object_image(elf) : (struct bytes){0};
    for (unsigned i = 0; i < PROBE_COUNT && image.size >= PROBE_SIZE; i++) {
        const uint8_t *probe = entry->probes + i * PROBE_SIZE;
        uint64_t offset = maps_entry_probe_address(&entry->mmap, i) - file->start + file->offset;
        if (offset <= image.size - PROBE_SIZE && !is_filler(probe) &&
            !memcmp(probe, image.data + offset, PROBE_SIZE))
            entry->is_copy = entry->needed = true;
    }
    return NULL;
}

struct error *maps_snapshots_show_copy(struct machine *machine, const struct process *process,
                                       const struct mapping *file, struct address_range range,
                                       uint64_t time, bool *out)
{
    *out = false;
    const u32_vec *indices =
        table_get_pointer(&machine->maps_entries_by_pid, (uint32_t)process->pid);
    if (!indices)
        return NULL;
    VEC_EACH (index, indices) {
        struct maps_entry *entry = &machine->evidence->maps_entries.items[*index];
        const struct mmap_record *seen = &entry->mmap;
        if (entry->absent_at > time || entry->read_until < time || seen->start >= range.end ||
            seen->start + seen->size <= range.start)
            continue;
        TRY(judge_copy(entry, file));
        *out |= entry->is_copy;
    }
    return NULL;
}

static bool agrees(const struct mapping *recorded, const struct mmap_record *seen)
{
    const struct module_state *state = state_of(recorded->module);
    if (is_named_region_path(seen->path))
        return !strcmp(recorded->module->path, seen->path);
    if (state->is_anonymous)
        return !seen->inode || seen->inode == state->key.inode;
    /* A file keeps its inode when it is renamed or deleted. */
    bool is_same_file = seen->inode == state->key.inode ||
                        (state->mapped_build_id.size &&
                         !strncmp(seen->path, state->key.path, strlen(state->key.path)));
    return is_same_file &&
           recorded->offset + state->member.offset - recorded->start == seen->offset - seen->start;
}

/* The recorder applies a mapping's record before it has seen whether the memory is a copy. */
static struct error *restore_copied_file(struct process *process, struct maps_entry *entry,
                                         const struct mapping *copy)
{
    struct span valid = ALL_TIME;
    const struct mapping *file =
        space_find(process_space(process, copy->since - 1, &valid), copy->start);
    if (!file || file->module->kind != MODULE_FILE || !(file->prot & PROT_EXEC))
        return NULL;
    TRY(judge_copy(entry, file));
    struct correction correction = {*file, copy->since};
    correction.mapping.offset += copy->start - file->start;
    correction.mapping.start = copy->start;
    correction.mapping.end = MIN(copy->end, file->end);
    correction.mapping.since = copy->since;
    if (entry->is_copy && process->corrections.count < CORRECTION_LIMIT)
        TRY_ALLOC(VEC_PUSH(&process->corrections, correction));
    return NULL;
}

/* Corrects the part of a snapshot entry that starts at `*at`, and moves `*at` past it. */
static struct error *correct_part(struct machine *machine, struct process *process,
                                  struct maps_entry *entry, uint64_t *at)
{
    const struct mmap_record *seen = &entry->mmap;
    struct span valid = ALL_TIME;
    const struct mapping *recorded =
        space_next(process_space(process, entry->read_until, &valid), *at);
    uint64_t start = *at;
    *at = seen->start + seen->size;
    if (recorded)
        *at = MIN(*at, recorded->start > start ? recorded->start : recorded->end);
    if (recorded && (recorded->start > start || recorded->since > entry->read_until))
        recorded = NULL;
    if (recorded && entry->has_probes && recorded->since &&
        state_of(recorded->module)->is_anonymous)
        TRY(restore_copied_file(process, entry, recorded));
    if (recorded && (agrees(recorded, seen) || recorded->since >= entry->read_from))
        return NULL;
    if (recorded && recorded->module->kind == MODULE_FILE && recorded->prot & PROT_EXEC) {
        TRY(judge_copy(entry, recorded));
        if (entry->is_copy || recorded->module == process->executable)
            return NULL;
    }
    struct correction correction = {.certain_from = entry->read_until};
    TRY(mapping_of_record(machine, seen, entry->read_until, &correction.mapping));
    correction.mapping.offset += start - seen->start;
    correction.mapping.start = start;
    correction.mapping.end = *at;
    correction.mapping.since = MAX(entry->absent_at, recorded ? recorded->since : 0);
    entry->needed = true;
    if (process->corrections.count < CORRECTION_LIMIT)
        TRY_ALLOC(VEC_PUSH(&process->corrections, correction));
    return NULL;
}

struct error *maps_snapshots_correct(struct machine *machine)
{
    const struct evidence *evidence = machine->evidence;
    for (; machine->judged_maps_entries < evidence->maps_entries.count;
         machine->judged_maps_entries++) {
        struct maps_entry *entry = &evidence->maps_entries.items[machine->judged_maps_entries];
        if (!evidence_knows_time(evidence, entry->read_until))
            break;
        const struct mmap_record *seen = &entry->mmap;
        struct process *process = process_at(machine, seen->pid, entry->read_until);
        /* Around an exec, /proc may have shown either program. */
        if (!process || MAX(process->born, process->loaded) >= entry->read_from)
            continue;
        for (uint64_t at = seen->start; at < seen->start + seen->size;)
            TRY(correct_part(machine, process, entry, &at));
    }
    return NULL;
}
