/*
 * The recorded machine: its threads, processes and address spaces over time. One thread builds it
 * from side-band records; while that thread rests, any number may query it and resolve addresses.
 */
#pragma once

#include "arch/arch.h"
#include "base/notes.h"
#include "machine/resolver.h"
#include "machine/space.h"
#include "perfdata/record.h"

struct evidence;

/* Borrowed for the machine's life. Any string may be NULL. */
struct naming_options {
    const char *symfs, *kallsyms, *vmlinux;
    const char *build_id_cache, *debuginfod_urls;
    bool no_demangle;
    bool demangle_parameters;
    bool own_lines;         /* Code inlined from a library counts as the line that called it. */
    bool no_source_lines;   /* Only the names of inlined functions will be shown. */
    bool live;              /* the processes are running here now, so /proc may be asked */
    bool merge_unmapped;    /* all addresses with no mapping are one location, at UINT64_MAX */
    bool any_owner;         /* use a perf map whoever owns it */
    bool no_kernel_preload; /* Kernel names are unlikely to be needed. */
    bool no_kernel_queries; /* See object/kernel_query.h. */
    /* If it recorded the same boot, its kernel's symbols are shared. Its options are the same. */
    struct machine *sibling;
    struct evidence *gathered; /* the recorder's, in place of the recording's own */
    const struct notes *notes;
    const struct notes *steps; /* how each answer was reached, for `explain` */
};

/* `header` is borrowed, and may still grow. */
struct error *machine_new(const struct recording_header *header,
                          const struct naming_options *options, struct machine **out);
void machine_free(struct machine *machine);
DEFINE_CLEANUP(machine, machine_free)

/* Returns whether machine_apply has any use for this record. */
bool machine_wants(const struct perf_event_header *record);

/* What the recording's file says of it, from which wall-clock times are estimated. */
struct recording_stamp {
    uint64_t last_time; /* of any record */
    uint64_t modified;  /* the file's mtime in nanoseconds; 0 if unknown */
    uint32_t owner;
};

void machine_set_stamp(struct machine *machine, const struct recording_stamp *stamp);

/*
 * Returns whether all records carry times. If not, a record's position in the file serves as its
 * time.
 */
bool header_is_timed(const struct recording_header *header);

/* Records come in order of `time`. */
struct error *machine_apply(struct machine *machine, const struct side_record *record,
                            uint64_t time);
/*
 * Shows it, early and out of order, a record of the kernel's, so that it can load the kernel's
 * symbols on a thread of its own. The header must be complete.
 */
struct error *machine_look_ahead(struct machine *machine, const struct side_record *record);
/* While this is true, resolving a kernel address waits. */
bool machine_kernel_is_loading(const struct machine *machine);
/* Returns whether that thread has finished, which the next function needs. */
bool machine_kernel_is_loaded(const struct machine *machine);
/* Fetches the name of an address in the kernel for later. It may run while records are applied. */
void machine_preload_kernel_name(struct machine *machine, uint64_t address);
/* Call after a run of machine_apply and before resolving. It also reads what JIT maps gained. */
struct error *machine_settle(struct machine *machine);
/* Frees threads, processes and versions that no question about `time` or later can need. */
void machine_forget_before(struct machine *machine, uint64_t time);

enum arch machine_arch(const struct machine *machine);
/* Whose an address is, for when no sample's mode tells, as with data. */
enum privilege machine_privilege_of(const struct machine *machine, uint64_t address);

/* A thread at one time. */
struct task {
    struct moment moment;
    const char *comm;  /* interned (base/intern.h); ":TID" if unknown, as in perf */
    struct span valid; /* the times for which `comm` and the process are the same */
};

/* Thread-safe. */
struct error *machine_task(struct machine *machine, int32_t pid, int32_t tid, uint64_t time,
                           struct task *out);
/* Returns the mapping at a user address, or NULL. Valid until the machine next changes. */
const struct mapping *moment_mapping(const struct moment *moment, uint64_t address);
/* Does the same, and narrows `valid` to times at which the address has that mapping. */
const struct mapping *moment_mapping_during(const struct moment *moment, uint64_t address,
                                            struct span *valid);

/* Returns the kernel's address space at `time`, for moment_mapping. */
struct moment machine_kernel_moment(const struct machine *machine, uint64_t time);

/* Returns the first mapping that ends above `address` in the process's newest address space. */
const struct mapping *moment_latest_mapping_from(const struct moment *moment, uint64_t address);

/* A process, as far as the records applied so far tell. It is all zeros if there is none. */
struct process_state {
    uint32_t serial;     /* No other process has it. An exec starts another process. */
    uint32_t code_files; /* This grows whenever the process maps a file as code. */
    uint64_t ended;      /* This is when it exited or called exec, or else UINT64_MAX. */
    bool has_jitdump;
};

/* Tells whether the process names its generated code itself, in a perf map or a jitdump. */
struct error *moment_has_jit_map(struct machine *machine, const struct moment *moment, bool *out);
struct process_state moment_process_state(const struct moment *moment);
struct process_state machine_process_state(const struct machine *machine, int32_t pid,
                                           uint64_t time);

/* Everything that has been resolved so far, by id. Call these while no thread resolves. */
size_t machine_location_count(const struct machine *machine);
const struct location *machine_location(const struct machine *machine, uint32_t id);
size_t machine_module_count(const struct machine *machine);
const struct module *machine_module(const struct machine *machine, uint32_t id);
