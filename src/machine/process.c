/*
 * One process's address space over time. A mapping over empty space needs no new version, since it
 * carries its own time; so versions grow only with overlaps.
 */
#include "machine/process.h"
#include "base/sort.h"
#include "machine/state.h"
#include "machine/tasks.h"

#include <sys/mman.h>

const struct space *process_latest_space(const struct process *process)
{
    return process->versions.count ? VEC_LAST(&process->versions).space : NULL;
}

static bool changes_nothing(const struct mapping *old, const struct mapping *mapping)
{
    bool same_bytes = old->offset - old->start == mapping->offset - mapping->start;
    return old->start <= mapping->start && old->end >= mapping->end && same_bytes &&
           old->module == mapping->module && old->prot == mapping->prot;
}

bool process_map(struct process *process, const struct mapping *mapping, uint64_t time)
{
    if (!process->versions.count && !VEC_PUSH(&process->versions, (struct space_version){0}))
        return false;
    struct space_version latest = VEC_LAST(&process->versions);
    const struct mapping *old = space_next(latest.space, mapping->start);
    if (old && old->since >= process->doubted_before && changes_nothing(old, mapping))
        return true;
    process->code_files +=
        mapping->prot & PROT_EXEC && mapping->module && mapping->module->kind == MODULE_FILE;
    if (old && old->start < mapping->end && time > latest.since) {
        if (!VEC_PUSH(&process->versions, (struct space_version){time, latest.space}))
            return false;
        space_share(latest.space);
    }
    return space_map(&VEC_LAST(&process->versions).space, mapping);
}

const struct space *process_space(const struct process *process, uint64_t time, struct span *valid)
{
    const struct space_version *versions = process->versions.items;
    size_t next = count_at_or_below(versions, process->versions.count, sizeof *versions, time);
    if (next < process->versions.count)
        span_cut(valid, time, versions[next].since);
    if (!next)
        return NULL;
    span_cut(valid, time, versions[next - 1].since);
    return versions[next - 1].space;
}

const struct mapping *process_mapping(const struct process *process, uint64_t time,
                                      uint64_t address, struct span *valid, bool *uncertain)
{
    const struct mapping *recorded = space_find(process_space(process, time, valid), address);
    if (recorded) {
        span_cut(valid, time, recorded->since);
        if (recorded->since > time)
            recorded = NULL;
    }
    const struct mapping *found = recorded;
    *uncertain = false;
    VEC_EACH (correction, &process->corrections) {
        const struct mapping *seen = &correction->mapping;
        if (address < seen->start || address >= seen->end)
            continue;
        span_cut(valid, time, seen->since);
        span_cut(valid, time, correction->certain_from);
        if (time < seen->since || (recorded && recorded->since > correction->certain_from))
            continue;
        *uncertain = found && time < correction->certain_from;
        found = seen;
    }
    return found;
}

const struct mapping *moment_mapping_during(const struct moment *moment, uint64_t address,
                                            struct span *valid)
{
    bool uncertain = false;
    if (!moment->process)
        return NULL;
    return process_mapping(moment->process, moment->time, address, valid, &uncertain);
}

const struct mapping *moment_mapping(const struct moment *moment, uint64_t address)
{
    return moment_mapping_during(moment, address, &ALL_TIME);
}

struct moment machine_kernel_moment(const struct machine *machine, uint64_t time)
{
    return (struct moment){&machine->kernel_space, time};
}

const struct mapping *moment_latest_mapping_from(const struct moment *moment, uint64_t address)
{
    return moment->process ? space_next(process_latest_space(moment->process), address) : NULL;
}

struct process_state moment_process_state(const struct moment *moment)
{
    const struct process *process = moment->process;
    if (!process)
        return (struct process_state){0};
    return (struct process_state){process->serial, process->code_files,
                                  MIN(process->exited ?: UINT64_MAX, process->replaced),
                                  process->jitdump || process->inherits_jitdump};
}

struct process_state machine_process_state(const struct machine *machine, int32_t pid,
                                           uint64_t time)
{
    return moment_process_state(&(struct moment){process_at(machine, pid, time), time});
}

void process_forget_before(struct process *process, uint64_t time)
{
    struct space_version *versions = process->versions.items;
    size_t begun = count_at_or_below(versions, process->versions.count, sizeof *versions, time);
    if (begun < 2)
        return;
    for (size_t i = 0; i < begun - 1; i++)
        space_release(versions[i].space);
    process->versions.count -= begun - 1;
    memmove(versions, versions + begun - 1, process->versions.count * sizeof *versions);
    versions[0].since = 0;
}

void process_clear_spaces(struct process *process)
{
    VEC_EACH (version, &process->versions)
        space_release(version->space);
    vec_cleanup(&process->versions);
    space_release(process->reused);
    vec_cleanup(&process->corrections);
    vec_cleanup(&process->vacated_stacks);
}
