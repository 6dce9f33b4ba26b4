/* What probes are put in: a program, a library or the kernel. It serves one thread. */
#pragma once

#include "debuginfo/source_functions.h"
#include "probe/probe_syntax.h"

/* Borrowed for the target's life. Any string may be NULL. */
struct probe_target_options {
    const char *path; /* It names a program or a library; NULL means the kernel. */
    const char *vmlinux, *module;
    const char *source_folder;
    pid_t namespace_of; /* Unless this is 0, `path` is as this process sees it. */
    bool offline;       /* `vmlinux` need not be the running kernel's. */
    struct search_paths search;
};

/* A function, as the symbol table or kallsyms has it. */
struct probe_symbol {
    uint64_t address, size;
    const char *name;
    const char *module; /* This is the kernel module, or NULL. */
    bool is_ifunc;
};

/* Zeroed is safe to clean up. */
struct probe_target {
    const struct probe_target_options *options;
    const struct notes *notes;
    bool is_kernel;
    const char *name;        /* Messages use this: an absolute path, or "the kernel". */
    const char *kernel_path; /* This is the file, in a form that a definition can hold. */
    int fd;                  /* `kernel_path` may lead through this. */
    enum arch arch;
    /* Its `object` is NULL for a kernel with no vmlinux, and its `info` without DWARF. */
    struct function_finder finder;
    VEC(struct probe_symbol) symbols; /* They are sorted by address. */
    struct arena arena;               /* It also holds what is worked out about the target. */
};

struct error *probe_target_open(struct probe_target *target,
                                const struct probe_target_options *options);
void probe_target_cleanup(struct probe_target *target);

/* An error that says how to get DWARF, which `purpose` needs, unless the target has it. */
struct error *probe_target_need_dwarf(const struct probe_target *target, const char *purpose);
/* Finds the functions of that name, an alias included, or in that file. None is no error. */
struct error *probe_target_functions(struct probe_target *target, const char *name,
                                     const char *file, struct source_functions *out);
/* Returns the error for a function that is not there. */
struct error *probe_target_lacks(const struct probe_target *target, const char *name,
                                 const char *file);

/* Returns the function around `address`, or NULL. */
const struct probe_symbol *probe_target_symbol_at(const struct probe_target *target,
                                                  uint64_t address);
/* Returns the first whose name is exactly that, or NULL. */
const struct probe_symbol *probe_target_symbol_named(const struct probe_target *target,
                                                     const char *name);
/* "describe+12", demangled; or the bare address. It is in the target's arena, or NULL. */
const char *probe_target_place_name(struct probe_target *target, uint64_t address);

/* These are false for what is not in the file. */
bool probe_target_offset_of(const struct probe_target *target, uint64_t address, uint64_t *offset);
bool probe_target_address_of(const struct probe_target *target, uint64_t offset, uint64_t *address);
