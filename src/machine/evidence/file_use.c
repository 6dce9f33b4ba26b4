#include "machine/evidence/file_use.h"

#include "machine/state.h"
#include "machine/tasks.h"

static bool add_file(struct table *files, const struct mapping *mapping)
{
    const struct file_evidence *file = state_of(mapping->module)->evidence;
    return !file || !file->pins_mount || table_put(files, (uintptr_t)file, true);
}

struct listing {
    uint64_t time;
    struct table *files;
};

static struct error *list_files_of(void *context, const struct process *process)
{
    const struct listing *listing = context;
    if (MIN(process->exited ?: UINT64_MAX, process->replaced) < listing->time)
        return NULL;
    for (size_t i = process->versions.count; i--;) {
        const struct space_version *version = &process->versions.items[i];
        for (const struct mapping *mapping = space_next(version->space, 0); mapping;
             mapping = space_next(version->space, mapping->end))
            TRY_ALLOC(add_file(listing->files, mapping));
        if (version->since < listing->time)
            break;
    }
    VEC_EACH (correction, &process->corrections)
        TRY_ALLOC(add_file(listing->files, &correction->mapping));
    return NULL;
}

struct error *machine_list_mapped_files(const struct machine *machine, uint64_t time,
                                        struct table *files)
{
    return tasks_each_process(machine, list_files_of, &(struct listing){time, files});
}

void machine_close_released_files(struct machine *machine)
{
    VEC_EACH (listed, &machine->modules) {
        struct module_state *state = *listed;
        if (!state->evidence || !state->evidence->is_released || state->is_closed)
            continue;
        if (state->elf)
            state->rewritten_elf = TAKE(state->elf);
        if (state->rewritten_elf)
            elf_object_detach(state->rewritten_elf);
        state->why_no_elf = REASON_FILE_MISSING;
        state->is_searched = state->is_closed = true;
    }
}
