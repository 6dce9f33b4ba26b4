/* The parts of a machine, for the files of this folder alone. */
#pragma once

#include "base/intern.h"
#include "base/workers.h"
#include "machine/attachment.h"
#include "machine/evidence.h"
#include "machine/heap_history.h"
#include "machine/machine.h"
#include "machine/runtime_functions.h"
#include "machine/simpleperf.h"
#include "object/kernel.h"

#include <stdatomic.h>

#define KERNEL_PATH "[kernel.kallsyms]"

struct address_range {
    uint64_t start, end;
};

/* The addresses and the times, around those asked about, that have the same answer. */
struct scope {
    struct address_range addresses;
    struct span times;
};

static inline void scope_narrow(struct scope *scope, uint64_t start, uint64_t end)
{
    scope->addresses.start = MAX(scope->addresses.start, start);
    scope->addresses.end = MIN(scope->addresses.end, end);
}

struct space_version {
    uint64_t since;
    struct space *space;
};

/* A sighting that the records do not explain. */
struct correction {
    struct mapping mapping;
    uint64_t certain_from;
};

/* One program run by one pid: exec starts another. */
struct process {
    uint32_t serial; /* never reused, unlike its address */
    int32_t pid;
    uint64_t born;          /* by fork or exec; 0 if that was before the recording */
    uint64_t loaded;        /* when exec had done; until then user addresses are of `before_exec` */
    uint64_t exited;        /* when its last thread did, or 0 */
    uint64_t replaced;      /* by the next process with its pid, or UINT64_MAX */
    struct span pid_held;   /* from the fork to the next fork that gave out this pid */
    uint64_t launched;      /* when the recorder ran its command, whose fork has no record; or 0 */
    struct process *parent; /* whose memory it inherited */
    struct process *before_exec;
    unsigned references, thread_count;
    uint32_t code_files; /* It has mapped files as code so many times. */
    VEC(struct space_version) versions;
    VEC(struct correction) corrections;
    struct space *reused;    /* This has the code that something else was mapped over. */
    uint64_t doubted_before; /* A record that repeats an older mapping renews it. */
    const struct module *executable, *jitdump;
    uint64_t executable_end;
    bool has_heap, inherits_jitdump;
    VEC(struct address_range) vacated_stacks;
    _Atomic(struct generated_code *) generated;
};

struct module_state {
    struct module module;
    struct machine *machine;
    struct file_key key;
    struct build_id mapped_build_id; /* from its MMAP2 record, so it is beyond doubt */
    bool is_anonymous;               /* no file holds its bytes, even if it has a file's name */
    bool superseded;                 /* a later file on the same device took its path */
    struct file_evidence *evidence;
    /* Only the build id ties the evidence to it, and GNU ld leaves symbols out of that. */
    bool is_unproved;
    struct zip_member member; /* If the file is an archive, this is the ELF file in it. */
    const struct simpleperf_file *embedded; /* These symbols serve if the file itself has none. */
    struct segment embedded_segment;
    uint64_t first_mapped;
    struct mmap_record last_mapping; /* for /proc/PID/map_files */
    struct kernel_module kernel_module;

    pthread_mutex_t file_lock;
    atomic_bool looked_for;
    struct elf_object *elf;
    struct elf_object *rewritten_elf; /* no longer read, but its functions point into it */
    bool is_touched;                  /* The recorder has resolved an address in it. */
    bool is_closed;                   /* The recorder has let go of its file. */
    bool is_described;                /* in the journal */
    enum reason why_no_elf;
    struct jit_source *jitdump;

    pthread_mutex_t attachment_locks[ATTACH_COUNT];
    _Atomic(void *) attachments[ATTACH_COUNT];
    const struct attachment_type *attachment_types[ATTACH_COUNT];
};

static inline struct module_state *state_of(const struct module *module)
{
    return (struct module_state *)module;
}

enum { SHARD_COUNT = 32 };

/* Interned functions and locations are spread over shards, so that workers seldom meet. */
struct shard {
    pthread_mutex_t lock;
    struct arena arena;
    struct set functions, locations;
    char apart[CACHE_LINE]; /* from the next shard's cache line */
};

struct machine {
    const struct recording_header *header;
    struct naming_options options;
    struct search_paths search;
    atomic_bool debuginfod_stalled, told_of_demangler, told_of_other_kernel;
    struct recording_stamp stamp;
    int tmp_fd; /* where perf maps are; below the symfs if there is one */
    struct table pids_with_maps;
    bool knows_all_maps; /* that are there */
    enum arch arch;
    bool started, timed, on_this_host;
    uint64_t now;   /* the time of the last record applied */
    uint64_t epoch; /* grows whenever an earlier answer may have changed */
    struct evidence *evidence, stored_evidence;
    struct simpleperf_symbols simpleperf;
    struct table sightings_by_pid; /* each a u32_vec of indices */
    size_t indexed_sightings, judged_sightings;
    size_t harvested_locations;
    uint32_t harvested_functions;

    VEC(struct span) gaps;
    bool has_certain_gaps; /* If not, the records that were lost may all have been samples. */

    struct table threads, pids; /* of struct thread and struct pid_history */
    uint32_t process_count;
    struct process kernel_space;
    struct kernel_options kernel_options;
    struct kernel *kernel;
    _Atomic(enum reason) kernel_reason;
    pthread_t kernel_loader;
    bool has_kernel_loader;
    atomic_bool kernel_is_loading;

    pthread_mutex_t lock; /* of what follows, which resolving adds to */
    struct arena arena;
    struct interner strings;
    VEC(struct module_state *) modules;
    struct set module_set;
    struct table modules_by_path;
    size_t settled_modules;
    const struct module *unknown, *anonymous, *kernel_proper;
    VEC(struct generated_code *) generated;
    struct table runtime_functions; /* by id */
    VEC(struct runtime_notice) runtime_notices;
    struct heap_history heap;

    char apart_from_what_is_read[CACHE_LINE];
    pthread_mutex_t locations_lock;
    VEC(const struct location *) locations;
    atomic_uint function_count;
    char apart_from_shards[CACHE_LINE];
    struct shard shards[SHARD_COUNT];
};

/* Whether a source is asked only after the perf map. */
static inline bool is_guess(enum symbol_source source)
{
    return source == SOURCE_LABEL || source == SOURCE_UNWIND_ENTRY || source == SOURCE_JUMP_STUB;
}

static inline bool is_generated(enum symbol_source source)
{
    return source == SOURCE_PERF_MAP || source == SOURCE_JITDUMP;
}

/* machine.c */

/* The wall-clock times that `time` may have been; false if nothing tells. */
bool wall_clock_bounds(const struct machine *machine, uint64_t time, struct span *out);

/* tasks.c: threads and processes */

struct error *tasks_apply_fork(struct machine *machine, const struct side_record *record,
                               uint64_t time);
struct error *tasks_apply_comm(struct machine *machine, const struct side_record *record,
                               uint64_t time);
struct error *tasks_apply_exit(struct machine *machine, const struct side_record *record,
                               uint64_t time);
struct error *tasks_apply_mmap(struct machine *machine, const struct mmap_record *mmap,
                               uint64_t time);
struct process *process_at(const struct machine *machine, int32_t pid, uint64_t time);
typedef struct error *thread_visitor(void *context, int32_t pid, int32_t tid, const char *comm);
/* Visits the threads that lived at `time`. A thread's `comm` may be NULL. */
struct error *tasks_each_thread(const struct machine *machine, uint64_t time, thread_visitor *visit,
                                void *context);
struct error *tasks_each_process(const struct machine *machine,
                                 struct error *(*visit)(void *context,
                                                        const struct process *process),
                                 void *context);
void tasks_cleanup(struct machine *machine);

/* process.c: one process's address space over time */

MUST_USE bool process_map(struct process *process, const struct mapping *mapping, uint64_t time);
const struct space *process_latest_space(const struct process *process);
/* These narrow `valid` to the times for which the answer is the same. */
const struct space *process_space(const struct process *process, uint64_t time, struct span *valid);
const struct mapping *process_mapping(const struct process *process, uint64_t time,
                                      uint64_t address, struct span *valid, bool *uncertain);
void process_forget_before(struct process *process, uint64_t time);
void process_clear_spaces(struct process *process);

/* regions.c: what an anonymous mapping is for */

/* Maps it. If it looks like a new thread's stack, that is put in `*stack`. */
struct error *regions_map(struct machine *machine, struct process *process, struct mapping mapping,
                          struct address_range *stack);
/* Labels a range [stack:TID], or [anon] again if `tid` is 0. */
struct error *regions_label_stack(struct machine *machine, struct process *process,
                                  struct address_range range, int32_t tid, uint64_t time);
struct error *thread_stack_module(struct machine *machine, int32_t tid, const struct module **out);
bool mapping_may_be_stack(const struct machine *machine, const struct space *space,
                          const struct mapping *mapping);

/* sightings.c: what /proc showed */

/* This and sightings_correct take up the sightings that are new since their last call. */
struct error *sightings_index(struct machine *machine);
/* Whether the anonymous memory that replaced `file` in `range` at `time` was a copy of it. */
struct error *sightings_show_copy(struct machine *machine, const struct process *process,
                                  const struct mapping *file, struct address_range range,
                                  uint64_t time, bool *out);
struct error *sightings_correct(struct machine *machine);
void sightings_cleanup(struct machine *machine);

/* modules.c */

struct error *mapping_of_record(struct machine *machine, const struct mmap_record *mmap,
                                uint64_t time, struct mapping *out);
/* The module with no file that has this kind, path and `distinction`. Thread-safe. */
struct error *module_named(struct machine *machine, enum module_kind kind, const char *path,
                           const char *name, uint64_t distinction, const struct module **out);
struct error *modules_settle(struct machine *machine);
/* Frees all that was attached to modules, which is worked out again on need. */
void modules_detach(struct machine *machine);
void modules_cleanup(struct machine *machine);

/* module_file.c: finding the very file that was mapped */

/* For a recording that does not tell, finds the ELF file that a mapping of an archive lies in. */
struct error *module_find_member(struct machine *machine, const struct mmap_record *mmap,
                                 struct zip_member *out);
struct error *module_find_file(struct module_state *state);
/* For bytes that no build id covers. Leaves `*fd` at -1 unless the file is as it was when mapped.
 */
struct error *module_open_unchanged(struct module_state *state, int *fd);
/* Opens a mapped file that may have grown since, such as a jitdump. `*fd` is -1 if it is gone. */
struct error *module_open_growing(const struct module_state *state, int *fd);

/* What an address turned out to be, before it is interned. */
struct answer {
    const struct module *module;
    uint64_t offset, address;
    struct symbol symbol;
    const struct jit_code *code;
    enum reason reason;
};

/* file_names.c: each fills in `out` from its module and offset */

struct error *file_place(struct answer *out, bool writable_data);
struct error *file_sized_symbol(struct answer *out);
struct error *file_guess_symbol(struct answer *out);
struct error *file_lisp_symbol(struct answer *out);
/* Whether the file gives the answer's symbol for every address that the symbol covers. */
struct error *file_symbol_is_unbroken(const struct answer *answer, bool *out);
/* If `address` is in the zero-filled tail that follows the mapping `file`, places it there. */
struct error *file_place_in_bss(const struct mapping *file, uint64_t address, struct answer *out);

/* kernel_names.c */

struct error *kernel_apply_mmap(struct machine *machine, const struct mmap_record *mmap,
                                uint64_t time);
struct error *kernel_apply_ksymbol(struct machine *machine, const struct ksymbol_record *ksymbol,
                                   uint64_t time);
struct error *kernel_of(struct machine *machine, struct kernel **out);
struct error *kernel_start_loading(struct machine *machine, const struct mmap_record *mmap);
void kernel_cleanup(struct machine *machine);
struct error *kernel_answer(struct machine *machine, const struct mapping *mapping,
                            uint64_t address, struct answer *out);
/* Leaves `out` alone unless `address` is in the vsyscall page. */
struct error *vsyscall_answer(struct machine *machine, uint64_t address, struct answer *out);

/* generated.c: perf maps and jitdumps */

struct generated_match {
    const struct jit_entry *entry; /* or NULL */
    const struct process *owner;   /* the process or one of its ancestors */
    bool ambiguous;
};

struct error *generated_find(struct machine *machine, const struct moment *moment,
                             const struct mapping *mapping, enum symbol_source source,
                             uint64_t address, struct generated_match *out, struct scope *scope);
/* Whether neither the process nor any ancestor whose memory it has keeps a perf map. */
struct error *generated_has_no_map(struct machine *machine, const struct process *process,
                                   bool *out);
struct error *generated_module(struct machine *machine, const struct process *process,
                               const struct module **out);
/* Reads what the maps and dumps of live processes have gained. */
struct error *generated_refresh(struct machine *machine);
void generated_free(struct machine *machine, struct process *process);

/* runtime_functions.c */

struct error *runtime_apply(struct machine *machine, const struct extension_record *extension);
/* Leaves `out` alone unless `address` is in a function that a record has described. */
void runtime_answer(const struct machine *machine, uint64_t address, struct answer *out);

/* naming.c: the order of sources */

struct question {
    struct moment moment;
    enum privilege privilege;
    enum address_kind kind;
    uint64_t address;
};

/* `known` is the asking resolver's memory of locations that are the same in every process. */
struct error *naming_answer(struct machine *machine, const struct question *question,
                            struct table *known, const struct location **out, struct span *valid);

/* Tells apart the address spaces, in 34 bits. */
static inline uint64_t space_key(const struct moment *moment, enum privilege privilege)
{
    uint64_t serial = privilege == PRIVILEGE_USER && moment->process ? moment->process->serial : 0;
    return serial << 2 | privilege;
}

/* Where a question's address lay. */
struct placement {
    struct moment moment;          /* whose mapping it is, which around an exec is not the asker */
    const struct mapping *mapping; /* or NULL */
    bool uncertain;
    struct span times; /* `uncertain` is the same at these times, as far as gaps decide it. */
};

struct placement naming_place(const struct machine *machine, const struct question *question,
                              struct span *valid);
/* Whether, but for a perf map, the answers in this mapping are the same in every process. */
bool placement_is_plain_file(const struct placement *placement);
/* The first address of the function. `scope` is narrowed only by what is inside the mapping. */
struct error *naming_function(struct machine *machine, const struct question *question,
                              const struct placement *placement, const struct location **out,
                              struct scope *scope);

/* locations.c */

struct error *location_intern(struct machine *machine, const struct answer *answer,
                              enum address_kind kind, bool in_kernel, const struct location **out);
void locations_cleanup(struct machine *machine);
