#include "machine/snapshot.h"

#include "base/clock.h"
#include "machine/state.h"
#include "machine/tasks.h"

#include <sys/mman.h>

/* The kernel stamps a sample a moment before it is in the ring, so it may precede the snapshot. */
#define THREADS_AHEAD NS_PER_MS

struct snapshot {
    const struct machine *machine;
    uint64_t time;
    side_record_visitor *visit;
    void *context;
};

static struct error *add(const struct snapshot *snapshot, struct side_record record, int32_t pid,
                         int32_t tid, uint64_t time)
{
    record.origin = (struct record_origin){.time = time, .pid = pid, .tid = tid};
    /* cppcheck-suppress returnDanglingLifetime */
    return snapshot->visit(snapshot->context, &record);
}

static struct error *add_mapping(const struct snapshot *snapshot, const struct process *process,
                                 const struct mapping *mapping, uint64_t time)
{
    const struct module_state *state = state_of(mapping->module);
    struct side_record record = {.type = PERF_RECORD_MMAP2,
                                 .misc =
                                     PERF_RECORD_MISC_USER |
                                     (mapping->prot & PROT_EXEC ? 0 : PERF_RECORD_MISC_MMAP_DATA)};
    struct mmap_record *mmap = &record.mmap;
    if (mapping->module->kind == MODULE_FILE)
        *mmap = state->last_mapping;
    mmap->pid = mmap->tid = process->pid;
    mmap->start = mapping->start;
    mmap->size = mapping->end - mapping->start;
    mmap->offset = mapping->offset;
    mmap->prot = mapping->prot;
    mmap->flags = mapping->flags;
    mmap->path = mapping->module == snapshot->machine->anonymous ? "//anon" : mapping->module->path;
    /* What a child inherited must follow its fork. */
    return time > snapshot->time
               ? NULL
               : add(snapshot, record, process->pid, process->pid, MAX(time, process->born));
}

static bool is_alive(const struct process *process, uint64_t time)
{
    return process && process->born <= time && time < process->replaced &&
           (!process->exited || time < process->exited);
}

static struct error *add_process(const struct snapshot *snapshot, const struct process *process)
{
    /* A child names its parent's generated code by the parent's map. */
    if (is_alive(process->parent, snapshot->time)) {
        int32_t pid = process->pid, parent = process->parent->pid;
        struct side_record fork = {PERF_RECORD_FORK,
                                   .task = {pid, parent, pid, parent, process->born}};
        TRY(add(snapshot, fork, parent, parent, process->born));
    }
    struct span valid = ALL_TIME;
    const struct space *space = process_space(process, snapshot->time, &valid);
    for (const struct mapping *mapping = space_next(space, 0); mapping;
         mapping = space_next(space, mapping->end))
        TRY(add_mapping(snapshot, process, mapping, mapping->since));
    VEC_EACH (correction, &process->corrections) {
        bool is_uncertain = false;
        if (process_mapping(process, snapshot->time, correction->mapping.start, &valid,
                            &is_uncertain) == &correction->mapping)
            TRY(add_mapping(snapshot, process, &correction->mapping, correction->certain_from));
    }
    return NULL;
}

static struct error *add_thread(void *context, int32_t pid, int32_t tid, const char *comm)
{
    const struct snapshot *snapshot = context;
    const struct process *process = process_at(snapshot->machine, pid, snapshot->time);
    if (!is_alive(process, snapshot->time))
        return NULL;
    uint64_t time = MAX(process->born, snapshot->time - MIN(snapshot->time, THREADS_AHEAD));
    struct side_record birth = {PERF_RECORD_FORK, .task = {pid, pid, tid, pid, time}};
    if (tid != pid)
        TRY(add(snapshot, birth, pid, tid, time));
    struct side_record naming = {PERF_RECORD_COMM, .comm = {pid, tid, comm}};
    return comm ? add(snapshot, naming, pid, tid, time) : NULL;
}

static struct error *add_kernel_symbols(const struct snapshot *snapshot)
{
    struct span valid = ALL_TIME;
    const struct space *space =
        process_space(&snapshot->machine->kernel_space, snapshot->time, &valid);
    for (const struct mapping *mapping = space_next(space, 0); mapping;
         mapping = space_next(space, mapping->end)) {
        struct side_record record = {
            PERF_RECORD_KSYMBOL,
            .ksymbol = {mapping->start, (uint32_t)(mapping->end - mapping->start),
                        PERF_RECORD_KSYMBOL_TYPE_BPF, 0, mapping->module->path}};
        if (mapping->module->kind == MODULE_KSYMBOL && mapping->since <= snapshot->time)
            TRY(add(snapshot, record, 0, 0, mapping->since));
    }
    return NULL;
}

struct error *machine_snapshot(const struct machine *machine, uint64_t time,
                               side_record_visitor *visit, void *context)
{
    struct snapshot snapshot = {machine, time, visit, context};
    TRY(add_kernel_symbols(&snapshot));
    TABLE_EACH (slot, &machine->pids) {
        const struct process *process = process_at(machine, (int32_t)slot->key, time);
        if (is_alive(process, time))
            TRY(add_process(&snapshot, process));
    }
    return tasks_each_thread(machine, time, add_thread, &snapshot);
}
