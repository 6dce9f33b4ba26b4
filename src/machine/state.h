/* The fields of a machine. Other folders reach them through machine.h. */
#pragma once

#include "base/intern.h"
#include "machine/data/heap_history.h"
#include "machine/modules.h"
#include "machine/process.h"
#include "machine/runtime_functions.h"

#include <stdatomic.h>

#define KERNEL_PATH "[kernel.kallsyms]"

enum { SHARD_COUNT = 32, RECENT_FILES = 512 };

/* Interned functions and locations are spread over shards, so that workers seldom meet. */
struct shard {
    pthread_mutex_t lock;
    struct arena arena;
    struct set functions, locations;
    char apart[CACHE_LINE]; /* This keeps the next shard off its cache line. */
};

struct machine {
    const struct recording_header *header;
    struct naming_options options;
    struct search_paths search;
    atomic_bool debuginfod_stalled, told_of_demangler, told_of_other_kernel;
    struct recording_stamp stamp;
    int tmp_fd; /* Perf maps are here, below the symfs if there is one. */
    struct table pids_with_maps;
    bool knows_all_maps; /* `pids_with_maps` lists every map that is there. */
    enum arch arch;
    bool started, timed, on_this_host;
    bool has_registers; /* Some event's samples have those of user code. */
    uint64_t now;       /* This is the time of the last record applied. */
    uint64_t epoch;     /* It grows whenever an earlier answer may have changed. */
    struct evidence *evidence, stored_evidence;
    struct simpleperf_symbols simpleperf;
    struct table maps_entries_by_pid; /* Each value is a u32_vec of indices. */
    size_t indexed_maps_entries, judged_maps_entries;
    size_t harvested_locations;
    uint32_t harvested_functions;

    VEC(struct span) gaps;
    bool has_damage;       /* Some of the gaps are damage to the file. */
    bool has_certain_gaps; /* If not, the records that were lost may all have been samples. */

    struct table threads, pids; /* These hold struct thread and struct pid_history. */
    uint32_t process_count;
    struct module_state *recent_files[RECENT_FILES]; /* They are by inode or build id. */
    struct process kernel_space;
    struct kernel_options kernel_options;
    _Atomic(struct kernel *) kernel;
    _Atomic(enum reason) kernel_reason;
    pthread_t kernel_loader;
    bool has_kernel_loader;
    atomic_bool kernel_is_loading;

    pthread_mutex_t lock; /* It guards what follows, which resolving adds to. */
    struct arena arena;
    struct interner strings;
    VEC(struct module_state *) modules;
    struct set module_set;
    struct table modules_by_path;
    size_t settled_modules;
    const struct module *unknown, *anonymous, *kernel_proper;
    VEC(struct generated_code *) generated;
    struct table runtime_functions; /* The key is the id. */
    VEC(struct runtime_notice) runtime_notices;
    struct heap_history heap;
    struct set function_indexes; /* The resolvers share those of code that no process renames. */
    uint64_t epoch_of_indexes;

    char apart_from_what_is_read[CACHE_LINE];
    pthread_mutex_t locations_lock;
    VEC(const struct location *) locations;
    atomic_uint function_count;
    char apart_from_shards[CACHE_LINE];
    struct shard shards[SHARD_COUNT];
};

/* Gives the wall-clock times that `time` may have been. Returns false if nothing tells. */
bool wall_clock_bounds(const struct machine *machine, uint64_t time, struct span *out);
