/* What a new mapping means for its process: the executable, the heap, a stack, a copy of code. */
#include "machine/regions.h"
#include "machine/data/data_name.h"
#include "machine/evidence/maps_snapshots.h"
#include "machine/state.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/mman.h>

#define STACK_PREFIX "[stack:"

enum {
    GUARD_LIMIT = 1 << 20,
    LARGE_STACK = 1 << 20,
    /* The kernel puts the heap at a random distance of up to 1 GiB above the executable. */
    HEAP_DISTANCE = (1 << 30) + (64 << 20),
};

struct error *thread_stack_module(struct machine *machine, int32_t tid, const struct module **out)
{
    char name[32];
    snprintf(name, sizeof name, STACK_PREFIX "%d]", tid);
    return module_named(machine, MODULE_REGION, name, name, 0, out);
}

static bool is_thread_stack(const struct module *module)
{
    return !strncmp(module->name, STACK_PREFIX, strlen(STACK_PREFIX));
}

bool module_describe_segment(const struct module *module, struct output *out)
{
    static const struct {
        const char *prefix, *kind;
        bool has_name, has_number;
    } segments[] = {
        {"/SYSV", "sysv", false, true}, /* The kernel gives the segment's id as its inode. */
        {"/dev/shm/", "shm", true, false},    {"/memfd:", "memfd", true, true},
        {"/dev/zero", "shared", false, true}, {"[anon_shmem:", "shared", true, true},
    };
    for (size_t i = 0; module->kind == MODULE_FILE && i < COUNT_OF(segments); i++) {
        size_t length = strlen(segments[i].prefix);
        if (strncmp(module->path, segments[i].prefix, length) != 0)
            continue;
        if (!out)
            return true;
        const char *name = module->path + length;
        const char *end = strstr(name, " (deleted)") ?: strchrnul(name, ']');
        output_string(out, segments[i].kind);
        if (segments[i].has_name)
            output_printf(out, ":%.*s", (int)(end - name), name);
        if (segments[i].has_number)
            output_printf(out, ":%" PRIu64, state_of(module)->key.inode);
        return true;
    }
    return false;
}

static bool is_reservation(const struct machine *machine, const struct mapping *mapping)
{
    return mapping && mapping->module == machine->anonymous && mapping->prot == PROT_NONE;
}

bool mapping_may_be_stack(const struct machine *machine, const struct space *space,
                          const struct mapping *mapping)
{
    if (mapping->module != machine->anonymous)
        return is_thread_stack(mapping->module);
    const struct mapping *guard = space_find(space, mapping->start - 1);
    return is_reservation(machine, guard) && guard->end - guard->start <= GUARD_LIMIT;
}

struct error *regions_label_stack(struct machine *machine, struct process *process,
                                  struct address_range range, int32_t tid, uint64_t time)
{
    const struct mapping *old = space_find(process_latest_space(process), range.start);
    if (!old || range.start >= range.end ||
        (old->module != machine->anonymous && !is_thread_stack(old->module)))
        return NULL;
    struct mapping stack = *old;
    stack.start = stack.offset = range.start;
    stack.end = MIN(range.end, old->end);
    stack.module = machine->anonymous;
    if (tid)
        TRY(thread_stack_module(machine, tid, &stack.module));
    TRY_ALLOC(process_map(process, &stack, time));
    return NULL;
}

/* A thread library reserves a stack, then makes all of it but a guard at the bottom writable. */
static void notice_stack(const struct machine *machine, const struct process *process,
                         const struct mapping *mapping, struct address_range *stack)
{
    const struct mapping *reserved = space_find(process_latest_space(process), mapping->start);
    if (!is_reservation(machine, reserved) || !(mapping->prot & PROT_WRITE))
        return;
    uint64_t guard = mapping->start - reserved->start;
    bool fills_it = mapping->end >= reserved->end || mapping->end - mapping->start >= LARGE_STACK;
    if (guard && guard <= GUARD_LIMIT && fills_it)
        *stack = (struct address_range){mapping->start, MIN(mapping->end, reserved->end)};
}

/* The kernel names the heap's first pages "//anon", since it moves the break after the record. */
static bool is_first_heap(const struct process *process, const struct mapping *mapping)
{
    return process->loaded && !process->has_heap && mapping->prot == (PROT_READ | PROT_WRITE) &&
           mapping->start >= process->executable_end &&
           mapping->start - process->executable_end < HEAP_DISTANCE;
}

/* Some programs copy their code onto huge pages, at its own address. The names stay good. */
static struct error *holds_same_code(struct machine *machine, const struct process *process,
                                     const struct mapping *old, const struct mapping *mapping,
                                     bool *out)
{
    *out = false;
    if (old->module->kind != MODULE_FILE || !(old->prot & PROT_EXEC))
        return NULL;
    /* Unlike a library, a running executable is never unloaded to make room for something else. */
    if (old->module == process->executable && process->loaded && mapping->prot & PROT_EXEC) {
        *out = true;
        return NULL;
    }
    struct address_range overlap = {MAX(old->start, mapping->start), MIN(old->end, mapping->end)};
    return maps_snapshots_show_copy(machine, process, old, overlap, mapping->since, out);
}

static struct error *map_around_copies(struct machine *machine, struct process *process,
                                       struct mapping rest, uint64_t time)
{
    for (uint64_t at = rest.start; at < rest.end;) {
        const struct mapping *old = space_next(process_latest_space(process), at);
        if (!old || old->start >= rest.end)
            break;
        at = old->end;
        bool is_copy = false;
        TRY(holds_same_code(machine, process, old, &rest, &is_copy));
        if (!is_copy)
            continue;
        struct mapping before = rest;
        before.end = old->start;
        TRY_ALLOC(before.start >= before.end || process_map(process, &before, time));
        rest.offset += at - rest.start;
        rest.start = at;
    }
    TRY_ALLOC(rest.start >= rest.end || process_map(process, &rest, time));
    return NULL;
}

static void notice_file(struct process *process, const struct mapping *mapping)
{
    const struct module *module = mapping->module;
    if (state_of(module)->is_jitdump)
        process->jitdump = module;
    else if (!process->executable)
        process->executable = module;
    if (module == process->executable && !process->loaded)
        process->executable_end = MAX(process->executable_end, mapping->end);
}

struct error *regions_map(struct machine *machine, struct process *process, struct mapping mapping,
                          struct address_range *stack)
{
    uint64_t time = mapping.since;
    /* Without times, one CPU's samples may stand in the file before another's mappings. */
    if (!machine->timed)
        mapping.since = 0;
    if (mapping.module == machine->anonymous) {
        notice_stack(machine, process, &mapping, stack);
        if (is_first_heap(process, &mapping))
            TRY(module_named(machine, MODULE_REGION, "[heap]", "[heap]", 0, &mapping.module));
    }
    process->has_heap |=
        mapping.module->kind == MODULE_REGION && !strcmp(mapping.module->name, "[heap]");
    if (state_of(mapping.module)->is_anonymous)
        return map_around_copies(machine, process, mapping, time);
    /* The vdso is the last thing that exec maps. */
    if (mapping.module->kind == MODULE_VDSO && !process->loaded)
        process->loaded = MAX(time, 1);
    if (mapping.module->kind == MODULE_FILE)
        notice_file(process, &mapping);
    TRY_ALLOC(process_map(process, &mapping, time));
    return NULL;
}
