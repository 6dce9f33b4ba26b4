#include "analysis/trace/descriptors.h"

#include <fcntl.h>
#include <linux/close_range.h>

/* A process's table leads from a descriptor to its path's address, whose last bit is this. */
enum { CLOSES_ON_EXEC = 1, NO_ARGUMENT = -1 };

enum effect { OPENS, MAKES_SOCKET, DUPLICATES, CONTROLS, CLOSES, CLOSES_RANGE };

static const struct descriptor_call {
    const char *name;
    enum effect effect;
    int path, flags; /* These are indices of its arguments. */
} calls[] = {
    {"open", OPENS, 0, 1},
    {"creat", OPENS, 0, NO_ARGUMENT},
    {"openat", OPENS, 1, 2},
    {"socket", MAKES_SOCKET, NO_ARGUMENT, 1},
    {"accept", MAKES_SOCKET, NO_ARGUMENT, NO_ARGUMENT},
    {"accept4", MAKES_SOCKET, NO_ARGUMENT, 3},
    {"dup", DUPLICATES, NO_ARGUMENT, NO_ARGUMENT},
    {"dup2", DUPLICATES, NO_ARGUMENT, NO_ARGUMENT},
    {"dup3", DUPLICATES, NO_ARGUMENT, 2},
    {"fcntl", CONTROLS, NO_ARGUMENT, NO_ARGUMENT},
    {"fcntl64", CONTROLS, NO_ARGUMENT, NO_ARGUMENT},
    {"close", CLOSES, NO_ARGUMENT, NO_ARGUMENT},
    {"close_range", CLOSES_RANGE, NO_ARGUMENT, NO_ARGUMENT},
};

static const struct descriptor_call *find_call(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(calls); i++)
        if (*name == *calls[i].name && !strcmp(name, calls[i].name))
            return &calls[i];
    return NULL;
}

bool syscall_changes_descriptors(const char *name)
{
    return find_call(name);
}

static struct table *table_of(const struct descriptors *descriptors, int32_t pid)
{
    return table_get_pointer(&descriptors->by_pid, (uint32_t)pid);
}

static const char *path_of(const struct descriptors *descriptors, int32_t pid, uint64_t fd)
{
    const struct table *table = table_of(descriptors, pid);
    uint64_t value = table ? table_get(table, (uint32_t)fd) : 0;
    return (const char *)(uintptr_t)(value & ~(uint64_t)CLOSES_ON_EXEC);
}

struct error *descriptors_set(struct descriptors *descriptors, int32_t pid, int32_t fd,
                              const char *path, bool closes_on_exec)
{
    struct table *table = table_of(descriptors, pid);
    if (!table) {
        AUTO(heap) struct table *made = calloc(1, sizeof *made);
        TRY_ALLOC(made && table_put_pointer(&descriptors->by_pid, (uint32_t)pid, made));
        table = TAKE(made);
    }
    table_remove(table, (uint32_t)fd);
    TRY_ALLOC(!path || ((path = intern(&descriptors->paths, path)) &&
                        table_put(table, (uint32_t)fd, (uintptr_t)path | closes_on_exec)));
    return NULL;
}

void descriptors_name(const struct descriptors *descriptors, int32_t pid, struct syscall_call *call)
{
    const char *word = call->syscall->signature;
    for (size_t i = 0; word && i < SYSCALL_ARGUMENTS; i++, word = strchr(word + 1, ' '))
        if (word[i > 0] == '@')
            call->paths[i] = path_of(descriptors, pid, call->arguments[i]);
}

static struct error *follow_open(struct descriptors *descriptors, int32_t pid,
                                 const struct syscall_call *call, int index, bool closes_on_exec)
{
    const char *name = syscall_string_at(call, call->arguments[index]);
    AUTO(output) struct output path = {0};
    if (name && *name != '/' && index && (int32_t)call->arguments[0] != AT_FDCWD) {
        output_printf(&path, "%s/%s", call->paths[0] ?: "...", name);
        TRY_ALLOC(name = output_text(&path));
    }
    return descriptors_set(descriptors, pid, (int32_t)call->result, name, closes_on_exec);
}

/* Drops, or marks to be closed on exec, those in the range that have all the bits of `mask`. */
static struct error *close_some(struct table *table, uint32_t first, uint32_t last, uint64_t mask,
                                bool only_marks)
{
    AUTO(vec) u32_vec closed = {0};
    TABLE_EACH (slot, table) {
        if (slot->key < first || slot->key > last || (slot->value & mask) != mask)
            continue;
        slot->value |= CLOSES_ON_EXEC;
        TRY_ALLOC(only_marks || VEC_PUSH(&closed, (uint32_t)slot->key));
    }
    VEC_EACH (fd, &closed)
        table_remove(table, *fd);
    return NULL;
}

struct error *descriptors_follow(struct descriptors *descriptors, int32_t pid,
                                 const struct syscall_call *call)
{
    const struct descriptor_call *known = find_call(call->syscall->name);
    if (!known || (syscall_failed(call) && known->effect != CLOSES))
        return NULL;
    const uint64_t *arguments = call->arguments;
    int32_t fd = (int32_t)arguments[0], result = (int32_t)call->result,
            command = (int32_t)arguments[1];
    bool closes_on_exec = known->flags != NO_ARGUMENT && arguments[known->flags] & O_CLOEXEC;
    struct table *table = table_of(descriptors, pid);
    switch (known->effect) {
    case OPENS:
        return follow_open(descriptors, pid, call, known->path, closes_on_exec);
    case MAKES_SOCKET:
        return descriptors_set(descriptors, pid, result, "socket", closes_on_exec);
    case DUPLICATES:
        return descriptors_set(descriptors, pid, result, call->paths[0], closes_on_exec);
    case CONTROLS:
        if (command == F_SETFD)
            return descriptors_set(descriptors, pid, fd, call->paths[0], arguments[2] & FD_CLOEXEC);
        return command == F_DUPFD || command == F_DUPFD_CLOEXEC
                   ? descriptors_set(descriptors, pid, result, call->paths[0], command != F_DUPFD)
                   : NULL;
    case CLOSES:
        /* Another thread may have been given the number while this call was returning. */
        return call->has_entry && path_of(descriptors, pid, arguments[0]) == call->paths[0]
                   ? descriptors_set(descriptors, pid, fd, NULL, false)
                   : NULL;
    default:
        return table ? close_some(table, (uint32_t)fd, (uint32_t)command, 0,
                                  arguments[2] & CLOSE_RANGE_CLOEXEC)
                     : NULL;
    }
}

static void table_free(struct table *table)
{
    if (table)
        table_cleanup(table);
    free(table);
}

static void forget_all(struct descriptors *descriptors)
{
    TABLE_EACH (slot, &descriptors->by_pid)
        table_free(table_slot_pointer(slot));
    table_cleanup(&descriptors->by_pid);
}

struct error *descriptors_follow_record(struct descriptors *descriptors,
                                        const struct side_record *record)
{
    if (record->type == PERF_RECORD_LOST)
        forget_all(descriptors);
    if (record->type == PERF_RECORD_COMM && record->misc & PERF_RECORD_MISC_COMM_EXEC) {
        struct table *table = table_of(descriptors, record->comm.pid);
        return table ? close_some(table, 0, UINT32_MAX, CLOSES_ON_EXEC, false) : NULL;
    }
    const struct task_record *task = &record->task;
    if ((record->type != PERF_RECORD_FORK && record->type != PERF_RECORD_EXIT) ||
        task->pid != task->tid || !record->origin.time)
        return NULL;
    table_free(table_of(descriptors, task->pid));
    table_remove(&descriptors->by_pid, (uint32_t)task->pid);
    const struct table *inherited = table_of(descriptors, task->parent_pid);
    if (record->type == PERF_RECORD_EXIT || !inherited)
        return NULL;
    TABLE_EACH (slot, inherited)
        TRY(descriptors_set(descriptors, task->pid, (int32_t)slot->key,
                            path_of(descriptors, task->parent_pid, slot->key),
                            slot->value & CLOSES_ON_EXEC));
    return NULL;
}

void descriptors_cleanup(struct descriptors *descriptors)
{
    forget_all(descriptors);
    interner_cleanup(&descriptors->paths);
}
