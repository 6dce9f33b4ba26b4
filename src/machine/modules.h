/* The machine's table of modules, and all that it knows of each. Only this folder uses these. */
#pragma once

#include "base/workers.h"
#include "machine/attachment.h"
#include "machine/evidence/evidence.h"
#include "machine/machine.h"
#include "machine/naming/simpleperf.h"
#include "object/kernel.h"

#include <stdatomic.h>

struct module_state {
    struct module module;
    struct machine *machine;
    struct file_key key;
    struct build_id mapped_build_id; /* It is from its MMAP2 record or from the evidence. */
    bool is_anonymous;               /* No file holds its bytes, even if it has a file's name. */
    bool is_jitdump;
    bool superseded; /* A later file on the same device took its path. */
    struct file_evidence *evidence;
    /* Only the build id ties the evidence to it, and GNU ld leaves symbols out of that. */
    bool is_unproved;
    struct zip_member member; /* If the file is an archive, this is the ELF file in it. */
    const struct simpleperf_file *embedded; /* These symbols serve if the file itself has none. */
    struct segment embedded_segment;
    uint64_t first_mapped;
    struct mmap_record last_mapping; /* This finds the file in /proc/PID/map_files. */
    struct kernel_module kernel_module;

    pthread_mutex_t file_lock;
    atomic_bool is_searched;
    struct elf_object *elf;
    struct elf_object *rewritten_elf; /* It is no longer read, but functions point into it. */
    bool is_touched;                  /* The recorder has resolved an address in it. */
    bool is_closed;                   /* The recorder has let go of its file. */
    bool is_described;                /* The journal has its segments. */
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

struct error *mapping_of_record(struct machine *machine, const struct mmap_record *mmap,
                                uint64_t time, struct mapping *out);
/* Gives the module with no file that has this kind, path and `distinction`. It is thread-safe. */
struct error *module_named(struct machine *machine, enum module_kind kind, const char *path,
                           const char *name, uint64_t distinction, const struct module **out);
struct error *modules_settle(struct machine *machine);
/* Frees all that was attached to modules, which is worked out again on need. */
void modules_detach(struct machine *machine);
void modules_cleanup(struct machine *machine);
