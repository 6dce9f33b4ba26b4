#include "record/process_filter.h"

#include "events/system_files.h"

enum verdict { UNKNOWN, OURS, FOREIGN };
enum { GENERATIONS_MAX = 64 };

struct error *process_filter_open(struct process_filter *filter, const struct target *target)
{
    AUTO(vec) u32_vec pids = {0};
    TRY(directory_numbers("/proc", &pids));
    VEC_EACH (pid, &pids)
        TRY_ALLOC(table_put(&filter->verdicts, *pid, FOREIGN));
    VEC_EACH (task, &target->named)
        TRY_ALLOC(table_put(&filter->verdicts, (uint64_t)task->pid, OURS));
    return NULL;
}

/* A new process's FORK record may still lie in another CPU's ring, so /proc is asked. */
static enum verdict judge(const struct process_filter *filter, pid_t pid)
{
    for (int generation = 0; generation < GENERATIONS_MAX && pid > 0; generation++) {
        enum verdict verdict = (enum verdict)table_get(&filter->verdicts, (uint64_t)pid);
        struct task_status status;
        if (verdict || !task_status_read(pid, &status))
            return verdict ?: FOREIGN;
        pid = status.parent_pid;
    }
    return FOREIGN;
}

struct error *process_filter_check(struct process_filter *filter,
                                   const struct perf_event_header *record,
                                   const struct record_source *source, bool *is_foreign)
{
    *is_foreign = false;
    if (record->type == PERF_RECORD_LOST || record->type == PERF_RECORD_KSYMBOL)
        return NULL;
    enum verdict verdict = judge(filter, source->pid);
    *is_foreign = verdict == FOREIGN;
    TRY_ALLOC(table_put(&filter->verdicts, (uint64_t)source->pid, verdict));
    if (record->type == PERF_RECORD_FORK)
        TRY_ALLOC(table_put(&filter->verdicts, fork_body_of(record)->pid, verdict));
    return NULL;
}

void process_filter_cleanup(struct process_filter *filter)
{
    table_cleanup(&filter->verdicts);
}
