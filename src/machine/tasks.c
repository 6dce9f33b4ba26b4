/* Which name each thread had, and which process each pid meant, at every time. */
#include "machine/tasks.h"
#include "base/sort.h"
#include "machine/gaps.h"
#include "machine/naming/generated.h"
#include "machine/regions.h"
#include "machine/state.h"

#include <stdio.h>

struct thread_name {
    uint64_t since;
    const char *comm; /* NULL if unknown */
};

/* All the threads that had one tid. The other fields are of the latest. */
struct thread {
    VEC(struct thread_name) names;
    uint32_t counted_in; /* the serial of the process whose thread_count includes it */
    int32_t pid;
    uint64_t born, exited;
    struct address_range stack;
    struct address_range prepared_stack; /* for the next thread that it starts */
};

struct pid_use {
    uint64_t since;
    struct process *process;
};

struct pid_history {
    VEC(struct pid_use) uses;
};

/* The zeroed item of `size` bytes that `table` holds for `id`, added if need be. */
static void *entry_for(struct table *table, int32_t id, size_t size)
{
    void *entry = table_get_pointer(table, (uint32_t)id);
    if (entry)
        return entry;
    entry = calloc(1, size);
    if (entry && table_put_pointer(table, (uint32_t)id, entry))
        return entry;
    free(entry);
    return NULL;
}

static struct thread *thread_for(struct machine *machine, int32_t tid)
{
    return entry_for(&machine->threads, tid, sizeof(struct thread));
}

static struct process *latest_process(const struct machine *machine, int32_t pid)
{
    const struct pid_history *history = table_get_pointer(&machine->pids, (uint32_t)pid);
    return history && history->uses.count ? VEC_LAST(&history->uses).process : NULL;
}

static struct process *retain(struct process *process)
{
    if (process)
        process->references++;
    return process;
}

static void release(struct machine *machine, struct process *process)
{
    while (process && --process->references == 0) {
        struct process *origin = process->parent ? process->parent : process->before_exec;
        generated_free(machine, process);
        process_clear_spaces(process);
        free(process);
        process = origin;
    }
}

static struct process *start_process(struct machine *machine, int32_t pid, uint64_t time)
{
    struct process *previous = latest_process(machine, pid);
    struct pid_history *history = entry_for(&machine->pids, pid, sizeof *history);
    struct process *process = history ? malloc(sizeof *process) : NULL;
    if (!process || !VEC_PUSH(&history->uses, (struct pid_use){time, process})) {
        free(process);
        return NULL;
    }
    *process = (struct process){.serial = ++machine->process_count,
                                .pid = pid,
                                .born = time,
                                .replaced = UINT64_MAX,
                                .pid_held = {time, UINT64_MAX},
                                .references = 1};
    if (previous)
        previous->replaced = time;
    return process;
}

static struct process *process_for(struct machine *machine, int32_t pid)
{
    struct process *process = latest_process(machine, pid);
    return process ? process : start_process(machine, pid, 0);
}

static void count_thread(struct thread *thread, struct process *process)
{
    if (thread->counted_in != process->serial)
        process->thread_count++;
    thread->counted_in = process->serial;
    thread->pid = process->pid;
    thread->exited = process->exited = 0;
}

static bool name_thread(struct thread *thread, const char *comm, uint64_t time)
{
    if (thread->names.count && VEC_LAST(&thread->names).since >= time) {
        VEC_LAST(&thread->names).comm = comm;
        return true;
    }
    return VEC_PUSH(&thread->names, (struct thread_name){time, comm});
}

static struct error *fork_process(struct machine *machine, const struct side_record *record,
                                  uint64_t time)
{
    struct process *previous = latest_process(machine, record->task.pid);
    /* A recorder that attaches makes up FORK records for what was already running. */
    if (record->misc & PERF_RECORD_MISC_FORK_EXEC || !time) {
        TRY_ALLOC(process_for(machine, record->task.pid));
        return NULL;
    }
    struct process *parent = latest_process(machine, record->task.parent_pid);
    struct process *child = start_process(machine, record->task.pid, time);
    TRY_ALLOC(child);
    for (; previous; previous = previous->before_exec)
        previous->pid_held.until = time;
    if (!parent || !parent->versions.count)
        return NULL;
    struct space *inherited = VEC_LAST(&parent->versions).space;
    TRY_ALLOC(VEC_PUSH(&child->versions, (struct space_version){0, inherited}));
    space_share(inherited);
    child->reused = space_share(parent->reused);
    child->parent = retain(parent);
    child->executable = parent->executable;
    child->executable_end = parent->executable_end;
    child->has_heap = parent->has_heap;
    child->inherits_jitdump = parent->inherits_jitdump || parent->jitdump;
    return NULL;
}

/* A thread library maps a stack just before it starts the thread, or reuses a vacated one. */
static struct error *give_stack(struct machine *machine, struct process *process,
                                struct thread *creator, int32_t tid, uint64_t time)
{
    struct thread *thread = table_get_pointer(&machine->threads, (uint32_t)tid);
    thread->stack = creator->prepared_stack;
    creator->prepared_stack = (struct address_range){0};
    if (!thread->stack.end && process->vacated_stacks.count == 1)
        thread->stack = process->vacated_stacks.items[--process->vacated_stacks.count];
    return regions_label_stack(machine, process, thread->stack, tid, time);
}

struct error *tasks_apply_fork(struct machine *machine, const struct side_record *record,
                               uint64_t time)
{
    const struct task_record *task = &record->task;
    if (task->pid == task->tid && task->pid != task->parent_pid)
        TRY(fork_process(machine, record, time));
    struct process *process = process_for(machine, task->pid);
    struct thread *thread = thread_for(machine, task->tid);
    TRY_ALLOC(process && thread);
    count_thread(thread, process);
    thread->born = time;
    thread->stack = thread->prepared_stack = (struct address_range){0};

    struct thread *creator = table_get_pointer(&machine->threads, (uint32_t)task->parent_tid);
    const char *comm = creator && creator->names.count ? VEC_LAST(&creator->names).comm : NULL;
    if (!thread->names.count || VEC_LAST(&thread->names).since < time)
        TRY_ALLOC(name_thread(thread, comm, time));
    if (creator && task->pid != task->tid)
        return give_stack(machine, process, creator, task->tid, time);
    return NULL;
}

struct error *tasks_apply_comm(struct machine *machine, const struct side_record *record,
                               uint64_t time)
{
    struct process *process = process_for(machine, record->comm.pid);
    struct thread *thread = thread_for(machine, record->comm.tid);
    const char *comm = intern(&machine->strings, record->comm.name);
    TRY_ALLOC(process && thread && comm);
    const char *old_comm = thread->names.count ? VEC_LAST(&thread->names).comm : NULL;
    bool is_launch =
        old_comm && (!strcmp(old_comm, "perf-exec") || !strcmp(old_comm, "locus-exec"));
    TRY_ALLOC(name_thread(thread, comm, time));
    if (record->misc & PERF_RECORD_MISC_COMM_EXEC && time) {
        struct process *previous = process;
        TRY_ALLOC(process = start_process(machine, record->comm.pid, time));
        process->before_exec = retain(previous);
        process->pid_held = previous->pid_held;
        process->launched = is_launch ? time : previous->launched;
        thread->stack = thread->prepared_stack = (struct address_range){0};
    }
    count_thread(thread, process);
    return NULL;
}

struct error *tasks_apply_exit(struct machine *machine, const struct side_record *record,
                               uint64_t time)
{
    struct thread *thread = table_get_pointer(&machine->threads, (uint32_t)record->task.tid);
    struct process *process = latest_process(machine, record->task.pid);
    if (!thread)
        return NULL;
    thread->exited = time;
    if (!process || thread->counted_in != process->serial)
        return NULL;
    thread->counted_in = 0;
    if (--process->thread_count == 0)
        process->exited = time;
    if (!thread->stack.end)
        return NULL;
    /* With two vacated stacks there is no telling which is reused, so more need no room. */
    if (process->vacated_stacks.count < 2)
        TRY_ALLOC(VEC_PUSH(&process->vacated_stacks, thread->stack));
    return regions_label_stack(machine, process, thread->stack, 0, time);
}

struct error *tasks_apply_mmap(struct machine *machine, const struct mmap_record *mmap,
                               uint64_t time)
{
    struct process *process = process_for(machine, mmap->pid);
    struct thread *thread = thread_for(machine, mmap->tid);
    TRY_ALLOC(process && thread);
    struct mapping mapping;
    TRY(mapping_of_record(machine, mmap, time, &mapping));
    TRY(gaps_note_mapping(machine, process, &mapping));
    return regions_map(machine, process, mapping, &thread->prepared_stack);
}

/* Of items that start with their time: the one in force at `time`. The first also serves before. */
static const void *in_force(const void *items, size_t count, size_t size, uint64_t time,
                            struct span *valid)
{
    if (!count)
        return NULL;
    size_t next = count_at_or_below(items, count, size, time);
    next = MAX(next, 1);
    const uint8_t *found = (const uint8_t *)items + (next - 1) * size;
    if (next > 1)
        span_cut(valid, time, *(const uint64_t *)found);
    if (next < count)
        span_cut(valid, time, *(const uint64_t *)(found + size));
    return found;
}

static struct process *process_in_force(const struct machine *machine, int32_t pid, uint64_t time,
                                        struct span *valid)
{
    const struct pid_history *history = table_get_pointer(&machine->pids, (uint32_t)pid);
    if (!history)
        return NULL;
    const struct pid_use *use =
        in_force(history->uses.items, history->uses.count, sizeof *use, time, valid);
    return use ? use->process : NULL;
}

struct process *process_at(const struct machine *machine, int32_t pid, uint64_t time)
{
    struct span valid = ALL_TIME;
    return process_in_force(machine, pid, time, &valid);
}

struct error *machine_task(struct machine *machine, int32_t pid, int32_t tid, uint64_t time,
                           struct task *out)
{
    *out = (struct task){.moment.time = time, .valid = ALL_TIME};
    out->moment.process = process_in_force(machine, pid, time, &out->valid);
    const struct thread *thread = table_get_pointer(&machine->threads, (uint32_t)tid);
    const struct thread_name *name =
        thread ? in_force(thread->names.items, thread->names.count, sizeof *name, time, &out->valid)
               : NULL;
    if (name && name->comm) {
        out->comm = name->comm;
        return NULL;
    }
    char number[16];
    snprintf(number, sizeof number, ":%d", tid);
    HOLD(&machine->lock);
    TRY_ALLOC(out->comm = intern(&machine->strings, tid ? number : "swapper"));
    return NULL;
}

struct error *tasks_each_thread(const struct machine *machine, uint64_t time, thread_visitor *visit,
                                void *context)
{
    TABLE_EACH (slot, &machine->threads) {
        const struct thread *thread = table_slot_pointer(slot);
        const struct thread_name *name =
            in_force(thread->names.items, thread->names.count, sizeof *name, time, &ALL_TIME);
        if (thread->pid && thread->born <= time && (!thread->exited || time < thread->exited))
            TRY(visit(context, thread->pid, (int32_t)slot->key, name ? name->comm : NULL));
    }
    return NULL;
}

struct error *tasks_each_process(const struct machine *machine,
                                 struct error *(*visit)(void *context,
                                                        const struct process *process),
                                 void *context)
{
    TABLE_EACH (slot, &machine->pids) {
        const struct pid_history *history = table_slot_pointer(slot);
        VEC_EACH (use, &history->uses)
            TRY(visit(context, use->process));
    }
    return NULL;
}

/* True if nothing is left of it. */
static bool forget_in_history(struct machine *machine, struct pid_history *history, uint64_t time)
{
    size_t kept = 0;
    VEC_EACH (use, &history->uses) {
        struct process *process = use->process;
        if (process->loaded < time) {
            release(machine, process->before_exec);
            process->before_exec = NULL;
        }
        if (process->replaced < time || (process->exited && process->exited < time)) {
            release(machine, process);
        } else {
            process_forget_before(process, time);
            history->uses.items[kept++] = *use;
        }
    }
    history->uses.count = kept;
    return !kept;
}

static bool forget_in_thread(struct thread *thread, uint64_t time)
{
    if (thread->names.count > 1 && VEC_LAST(&thread->names).since < time) {
        thread->names.items[0] = VEC_LAST(&thread->names);
        thread->names.count = 1;
    }
    return thread->exited && thread->exited < time;
}

/* Threads and histories both begin with the one vector that they own. */
static void free_entry(struct table_slot *slot)
{
    vec_cleanup(table_slot_pointer(slot));
    free(table_slot_pointer(slot));
}

static void remove_entry(struct table *table, struct table_slot *slot)
{
    free_entry(slot);
    table_remove(table, slot->key);
}

void machine_forget_before(struct machine *machine, uint64_t time)
{
    /* A removal may move another entry into the slot, so each slot is tried until it stays. */
    TABLE_EACH (slot, &machine->pids)
        while (slot->value && forget_in_history(machine, table_slot_pointer(slot), time))
            remove_entry(&machine->pids, slot);
    TABLE_EACH (slot, &machine->threads)
        while (slot->value && forget_in_thread(table_slot_pointer(slot), time))
            remove_entry(&machine->threads, slot);
    process_forget_before(&machine->kernel_space, time);
    machine->epoch++;
}

void tasks_cleanup(struct machine *machine)
{
    TABLE_EACH (slot, &machine->pids) {
        const struct pid_history *history = table_slot_pointer(slot);
        VEC_EACH (use, &history->uses)
            release(machine, use->process);
        free_entry(slot);
    }
    TABLE_EACH (slot, &machine->threads)
        free_entry(slot);
    table_cleanup(&machine->pids);
    table_cleanup(&machine->threads);
}
