/* This is what the evidence collector's thread works on. Only this folder uses it. */
#pragma once

#include "base/clock.h"
#include "base/intern.h"
#include "machine/evidence/evidence.h"
#include "machine/map_follower.h"
#include "machine/procfs.h"
#include "record/evidence/collector.h"

/* A perf map is polled this often, or more often while it grows, to date its lines closely. */
#define GATHERING_TICK (10 * NS_PER_MS)
#define BUSY_MAP_TICK (2 * NS_PER_MS)
#define BUSY_MAP_TIME (200 * NS_PER_MS)

/* A root directory and its /tmp, held open so that they outlive their namespace. */
struct root {
    int fd, tmp_fd; /* They are -1 while nothing needs them. */
    uint64_t identity;
    struct table old_maps; /* By pid, this has the map_mark of what an earlier process left. */
};

struct tracked_process {
    int32_t pid;
    uint64_t first_record_at; /* This is the time of its earliest record. */
    uint64_t born;            /* This is on the wall clock, or 0 if unknown. */
    bool saw_fork, generates_code;
    struct process_identity identity;
    struct root *root;
    uint64_t next_snapshot, snapshot_interval;
    uint64_t cpu_time; /* It had used this much at the last snapshot. */

    struct map_follower follower;
    bool map_refused;
    bool map_is_buffered;    /* Its lines reach the file long after they were written. */
    uint64_t map_read_at;    /* This is the date of its newest lines. */
    uint64_t map_checked_at; /* The file had no further lines then. */
    struct jit_evidence *map;

    uint64_t mappings_seen_at;
    struct table mappings_seen; /* These are the hashes of its mappings then. */
};

struct gathering {
    struct evidence evidence;
    const struct notes *notes;
    clockid_t clock;
    enum arch arch;
    bool wants_data; /* Mappings that are not executable are recorded too. */
    uint64_t started_at;
    struct table processes;   /* The key is the pid. */
    VEC(struct root *) roots; /* The first is our own. */
    struct interner paths;
    size_t held_file_limit;
    uint64_t roots_swept_at;
};

static inline uint64_t gathering_now(const struct gathering *gathering)
{
    return clock_ns(gathering->clock);
}

/* A file's time on the samples' clock; 0 if it is before that clock began. */
static inline uint64_t gathering_time_of(const struct gathering *gathering, struct timespec wall)
{
    uint64_t ahead = timespec_ns(wall) + gathering_now(gathering);
    return ahead - MIN(ahead, clock_ns(CLOCK_REALTIME));
}

/* A file's time is read from a clock that is up to two ticks behind. */
static inline uint64_t file_time_lag(void)
{
    struct timespec tick = {0};
    clock_getres(CLOCK_REALTIME_COARSE, &tick);
    return 2 * timespec_ns(tick);
}

/* files.c */

/* Takes hold of the file that a mapping made at `time` holds. */
struct error *gather_file(struct gathering *gathering, const struct tracked_process *process,
                          const struct mmap_record *mmap, uint64_t time);

/* perf_maps.c */

/* Takes `root_fd`, and gives the root that it stands for, or NULL if that cannot be held. */
struct error *root_hold(struct gathering *gathering, int root_fd, struct root **out);
/* Closes the roots that no process or file needs, so that they can be unmounted. */
struct error *roots_close_unused(struct gathering *gathering);
void root_free(struct root *root);
/* Finds the process's perf map, and reads what is new in it. */
struct error *gather_perf_map(struct gathering *gathering, struct tracked_process *process,
                              bool is_last);

/* maps_snapshots.c */

struct error *gather_maps_snapshot(struct gathering *gathering, struct tracked_process *process);

/* processes.c */

struct error *gathering_start(struct gathering *gathering);
struct error *gathering_take(struct gathering *gathering, const struct side_record *record);
/* Does what is due, and says when something next will be. */
struct error *gathering_tick(struct gathering *gathering, uint64_t *next_due);
struct error *gathering_end(struct gathering *gathering);
void gathering_cleanup(struct gathering *gathering);
