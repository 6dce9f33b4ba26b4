/* Keeps the list of tracked processes, and takes maps snapshots of each when they are due. */
#include "record/evidence/gathering.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>

/* Most processes are gone before their first snapshot, so the interval starts short and grows. */
#define FIRST_SNAPSHOT (25 * NS_PER_MS)
#define LONGEST_INTERVAL (400 * NS_PER_MS)
#define ROOT_SWEEP_INTERVAL (100 * NS_PER_MS)

/* The snapshots of a process may take at most a 200th of the time. */
enum { SNAPSHOT_COST_FACTOR = 200, DESCRIPTOR_SHARE = 3 };

struct error *gathering_start(struct gathering *gathering)
{
    gathering->started_at = gathering_now(gathering);
    struct rlimit descriptors = {0};
    getrlimit(RLIMIT_NOFILE, &descriptors);
    gathering->held_file_limit = descriptors.rlim_cur / DESCRIPTOR_SHARE;
    struct root *own = NULL;
    return root_hold(gathering, open("/", O_PATH | O_CLOEXEC), &own);
}

static void tracked_process_free(struct tracked_process *process)
{
    map_follower_cleanup(&process->follower);
    table_cleanup(&process->mappings_seen);
    free(process);
}

static struct error *stop_tracking(struct gathering *gathering, struct tracked_process *process)
{
    struct error *error = gather_perf_map(gathering, process, true);
    if (process->map)
        process->map->ended_at = gathering_now(gathering);
    table_remove(&gathering->processes, (uint32_t)process->pid);
    tracked_process_free(process);
    return error;
}

static struct error *track(struct gathering *gathering, int32_t pid, uint64_t time,
                           struct tracked_process **out)
{
    *out = table_get_pointer(&gathering->processes, (uint32_t)pid);
    if (*out)
        return NULL;
    AUTO(heap) struct tracked_process *process = malloc(sizeof *process);
    TRY_ALLOC(process && table_put_pointer(&gathering->processes, (uint32_t)pid, process));
    *process = (struct tracked_process){.pid = pid,
                                        .first_record_at = time,
                                        .identity = {pid, geteuid()},
                                        .root = gathering->roots.items[0],
                                        .next_snapshot = gathering_now(gathering) + FIRST_SNAPSHOT,
                                        .snapshot_interval = FIRST_SNAPSHOT,
                                        .follower = map_follower_for(pid)};
    *out = TAKE(process);
    return NULL;
}

/* A process may enter a namespace, mount another /tmp or change its user at any time. */
static struct error *locate(struct gathering *gathering, struct tracked_process *process)
{
    int root_fd = procfs_open_root(process->pid);
    if (root_fd < 0)
        return NULL;
    struct root *root = NULL;
    TRY(root_hold(gathering, root_fd, &root));
    if (root)
        process->root = root;
    procfs_identity(process->pid, &process->identity);
    return NULL;
}

static struct error *take_fork(struct gathering *gathering, const struct side_record *record)
{
    const struct task_record *task = &record->task;
    uint64_t time = record->origin.time;
    struct tracked_process *process = table_get_pointer(&gathering->processes, (uint32_t)task->pid);
    bool is_real = time && !(record->misc & PERF_RECORD_MISC_FORK_EXEC);
    /* A child's first records may overtake its FORK, through another CPU's ring. */
    if (process && is_real && process->first_record_at < time)
        TRY(stop_tracking(gathering, process));
    TRY(track(gathering, task->pid, time, &process));
    const struct tracked_process *parent =
        table_get_pointer(&gathering->processes, (uint32_t)task->parent_pid);
    if (is_real) {
        process->saw_fork = true;
        process->born = clock_ns(CLOCK_REALTIME) - (gathering_now(gathering) - time);
    }
    if (is_real && parent && !process->mappings_seen_at) {
        process->root = parent->root;
        process->identity.user = parent->identity.user;
    }
    return NULL;
}

static struct error *take_mmap(struct gathering *gathering, struct tracked_process *process,
                               const struct side_record *record)
{
    const struct mmap_record *mmap = &record->mmap;
    if (!is_anonymous_path(mmap->path))
        return gather_file(gathering, process, mmap, record->origin.time);
    if (!(mmap->prot & PROT_EXEC) || process->follower.fd >= 0 || process->generates_code)
        return NULL;
    /* It is likely to write a perf map soon, and may not live until its next snapshot. */
    process->generates_code = true;
    process->snapshot_interval = FIRST_SNAPSHOT;
    process->next_snapshot = MIN(process->next_snapshot, gathering_now(gathering) + FIRST_SNAPSHOT);
    return locate(gathering, process);
}

struct error *gathering_take(struct gathering *gathering, const struct side_record *record)
{
    bool is_mmap = record->type == PERF_RECORD_MMAP || record->type == PERF_RECORD_MMAP2;
    int32_t pid = is_mmap                            ? record->mmap.pid
                  : record->type == PERF_RECORD_COMM ? record->comm.pid
                                                     : record->task.pid;
    bool is_task = record->type == PERF_RECORD_FORK || record->type == PERF_RECORD_EXIT;
    if (!(is_mmap || is_task || record->type == PERF_RECORD_COMM) || pid <= 0 ||
        (is_task && record->task.tid != pid))
        return NULL;
    if (record->type == PERF_RECORD_FORK)
        return take_fork(gathering, record);
    struct tracked_process *process = NULL;
    TRY(track(gathering, pid, record->origin.time, &process));
    if (!process->born && record->type == PERF_RECORD_COMM)
        process->born = procfs_start_time(pid);
    if (is_mmap)
        return take_mmap(gathering, process, record);
    if (record->type == PERF_RECORD_EXIT || record->misc & PERF_RECORD_MISC_COMM_EXEC) {
        process->snapshot_interval = FIRST_SNAPSHOT;
        process->next_snapshot = gathering_now(gathering) + FIRST_SNAPSHOT;
    }
    /* In the next container, another process may have its pid and go on with its map at once. */
    if (record->type == PERF_RECORD_EXIT && (process->generates_code || process->follower.fd >= 0))
        return gather_perf_map(gathering, process, true);
    return NULL;
}

/* Returns false if it has not run since the last snapshot, so that nothing about it can have
 * changed. */
static bool has_run(struct tracked_process *process)
{
    clockid_t clock;
    uint64_t before = process->cpu_time;
    process->cpu_time = clock_getcpuclockid(process->pid, &clock) ? 0 : clock_ns(clock);
    return !process->cpu_time || process->cpu_time != before;
}

static struct error *inspect(struct gathering *gathering, struct tracked_process *process)
{
    uint64_t work_before = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    if (has_run(process)) {
        TRY(locate(gathering, process));
        TRY(gather_maps_snapshot(gathering, process));
    }
    uint64_t cost = clock_ns(CLOCK_THREAD_CPUTIME_ID) - work_before;
    process->snapshot_interval = MIN(process->snapshot_interval * 2, LONGEST_INTERVAL);
    process->next_snapshot =
        gathering_now(gathering) + MAX(process->snapshot_interval, cost * SNAPSHOT_COST_FACTOR);
    return gather_perf_map(gathering, process, false);
}

static bool awaits_lines(const struct tracked_process *process)
{
    return process->follower.fd >= 0 ||
           (process->generates_code && process->snapshot_interval < LONGEST_INTERVAL);
}

struct error *gathering_tick(struct gathering *gathering, uint64_t *next_due)
{
    uint64_t now = gathering_now(gathering);
    *next_due = now + LONGEST_INTERVAL;
    uint64_t tick = GATHERING_TICK;
    AUTO(vec) VEC(struct tracked_process *) gone = {0};
    TABLE_EACH (slot, &gathering->processes) {
        struct tracked_process *process = table_slot_pointer(slot);
        bool is_due = process->next_snapshot <= now;
        if (is_due && kill(process->pid, 0) && errno == ESRCH)
            TRY_ALLOC(VEC_PUSH(&gone, process));
        else if (is_due)
            TRY(inspect(gathering, process));
        else if (awaits_lines(process))
            TRY(gather_perf_map(gathering, process, false));
        *next_due = MIN(*next_due, awaits_lines(process) ? now : process->next_snapshot);
        if (process->map_read_at + BUSY_MAP_TIME > now)
            tick = BUSY_MAP_TICK;
    }
    VEC_EACH (process, &gone)
        TRY(stop_tracking(gathering, *process));
    *next_due = MAX(*next_due, now + tick);
    if (now < gathering->roots_swept_at + ROOT_SWEEP_INTERVAL)
        return NULL;
    gathering->roots_swept_at = now;
    return roots_close_unused(gathering);
}

struct error *gathering_end(struct gathering *gathering)
{
    TABLE_EACH (slot, &gathering->processes) {
        struct tracked_process *process = table_slot_pointer(slot);
        if (!process->mappings_seen_at)
            TRY(locate(gathering, process));
        TRY(gather_perf_map(gathering, process, true));
    }
    return NULL;
}

void gathering_cleanup(struct gathering *gathering)
{
    TABLE_EACH (slot, &gathering->processes)
        tracked_process_free(table_slot_pointer(slot));
    VEC_EACH (root, &gathering->roots)
        root_free(*root);
    table_cleanup(&gathering->processes);
    vec_cleanup(&gathering->roots);
    interner_cleanup(&gathering->paths);
    evidence_cleanup(&gathering->evidence);
}
