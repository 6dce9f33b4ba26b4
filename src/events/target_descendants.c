#include "events/target_descendants.h"

#include "base/clock.h"
#include "base/table.h"
#include "events/system_files.h"

#define NOTICEABLE_TIME (10 * NS_PER_MS)

struct error *add_descendants(thread_vec *processes)
{
    AUTO(vec) u32_vec pids = {0};
    AUTO(table) struct table parents = {0};
    AUTO(table) struct table listed = {0};
    TRY(directory_numbers("/proc", &pids));
    VEC_EACH (pid, &pids) {
        struct task_status status;
        if ((pid_t)*pid != getpid() && task_status_read((pid_t)*pid, &status) && status.parent_pid)
            TRY_ALLOC(table_put(&parents, *pid, (uint64_t)status.parent_pid));
    }
    VEC_EACH (process, processes)
        TRY_ALLOC(table_put(&listed, (uint64_t)process->pid, true));
    for (size_t count = 0; count != processes->count;) {
        count = processes->count;
        VEC_EACH (pid, &pids)
            if (!table_get(&listed, *pid) && table_get(&listed, table_get(&parents, *pid)))
                TRY_ALLOC(table_put(&listed, *pid, true) &&
                          VEC_PUSH(processes, (struct target_thread){(pid_t)*pid, (pid_t)*pid}));
    }
    return NULL;
}

/* Returns 0 if the process has gone. */
static uint64_t cpu_time_of(pid_t pid)
{
    clockid_t clock = 0;
    return clock_getcpuclockid(pid, &clock) ? 0 : clock_ns(clock);
}

struct error *left_out_begin(const struct target *target, cpu_use_vec *uses)
{
    if (target->kind != TARGET_PROCESSES || target->options.descendants ||
        target->options.no_inherit)
        return NULL;
    AUTO(vec) thread_vec processes = {0};
    TRY_ALLOC(VEC_APPEND(&processes, target->named.items, target->named.count));
    TRY(add_descendants(&processes));
    for (size_t i = 0; i < processes.count; i++) {
        pid_t pid = processes.items[i].pid;
        TRY_ALLOC(VEC_PUSH(uses, (struct cpu_use){pid, i < target->named.count, cpu_time_of(pid)}));
    }
    return NULL;
}

void left_out_warn(const cpu_use_vec *uses, const struct notes *notes)
{
    static const char fix[] = "To record them too, add --descendants.";
    uint64_t recorded = 0, left_out = 0;
    size_t count = 0, ended = 0;
    bool is_target_gone = false;
    VEC_EACH (use, uses) {
        uint64_t now = cpu_time_of(use->pid);
        *(use->is_recorded ? &recorded : &left_out) += now - MIN(use->before, now);
        count += !use->is_recorded;
        ended += !use->is_recorded && !now;
        is_target_gone |= use->is_recorded && !now;
    }
    /* The time of one that has ended cannot be read, so it matters only beside an idle target. */
    if (left_out >= NOTICEABLE_TIME && left_out >= recorded / 2)
        note(notes, NOTE_WARNING,
             "-p left out the descendants that were already running (%zu), and they used %.2f s of "
             "CPU time.\n%s",
             count, (double)left_out / NS_PER_SECOND, fix);
    else if (ended && recorded < NOTICEABLE_TIME && !is_target_gone)
        note(notes, NOTE_WARNING,
             "The target was idle, and -p left out the descendants that were already running "
             "(%zu).\n%s",
             count, fix);
}
