/* Names in the recorded kernel and its modules, from kallsyms, a vmlinux or module files. */
#pragma once

#include "object/elf_object.h"

struct kernel;

/* What the recording and the user say. Borrowed for the kernel's life; strings may be NULL. */
struct kernel_options {
    const char *kallsyms, *vmlinux; /* the user's */
    const char *release, *hostname;
    enum arch arch;
    struct build_id build_id;
    const char *reference_name; /* such as "_text" */
    uint64_t reference_address; /* where it lay when recorded; 0 if that was hidden */
    uint64_t end_address;       /* of the recorded kernel mapping, or 0 */
    bool no_queries;            /* Read the running kernel's whole list, even with privilege. */
    const struct search_paths *search;
};

struct kernel_module {
    const char *path; /* as recorded: a file's path, or "[name]" */
    uint64_t start, size;
    struct build_id build_id;
};

/* Cheap: symbols load on first need. Every function but kernel_close is thread-safe. */
struct error *kernel_open(const struct kernel_options *options, struct kernel **out);
void kernel_close(struct kernel *kernel);
/* Adds a user, who closes it before the one who opened it does. */
struct kernel *kernel_share(struct kernel *kernel);
/* Returns whether both describe one build of the kernel at one address. */
bool kernel_is_same_boot(const struct kernel_options *first, const struct kernel_options *second);

/*
 * Names `address`, code or data, in `module`, or in the kernel proper when that is NULL.
 * Addresses, in and out, are those of the recorded boot. Sets `*reason` when there is no name.
 */
struct error *kernel_symbol(struct kernel *kernel, const struct kernel_module *module,
                            uint64_t address, struct symbol *out, enum reason *reason);

/*
 * Finds the matching vmlinux or module file, or NULL. Its addresses are the recorded less `*bias`.
 */
struct error *kernel_elf(struct kernel *kernel, const struct kernel_module *module,
                         struct elf_object **out, uint64_t *bias);

/* Returns false if the running kernel does not tell it. */
bool running_kernel_build_id(struct build_id *out);
/* As the kernel knows it: "snd_pcm" for "/lib/modules/6.1/snd-pcm.ko.xz" or for "[snd_pcm]". */
void kernel_module_name(const char *path, char *name, size_t size);
