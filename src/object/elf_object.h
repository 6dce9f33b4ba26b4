/*
 * One ELF file with its debug files. Addresses are the file's own virtual addresses. Symbols load
 * on first need, and every function but elf_object_close is thread-safe.
 */
#pragma once

#include "arch/arch.h"
#include "base/build_id.h"
#include "base/error.h"
#include "base/notes.h"
#include "object/elf_image.h"
#include "object/symbol.h"

#include <stdatomic.h>

struct elf_object;

/* Where else files may be found. Borrowed for the object's life; any string may be NULL. */
struct search_paths {
    const char *symfs;               /* a root that replaces "/" */
    const char *build_id_cache;      /* perf's ~/.debug, or an unpacked archive */
    const char *debuginfod_urls;     /* nothing is fetched without it */
    const struct notes *notes;       /* what cannot be read */
    const struct notes *steps;       /* each file tried, and why it was taken or refused */
    atomic_bool *debuginfod_stalled; /* if given, one timeout ends all further requests */
};

/*
 * Takes `fd`, and closes it once the file is mapped. Debug files are looked for relative to `path`,
 * and also below `root_fd` (a container's root, borrowed) unless that is -1. ERROR_FORMAT says that
 * this is no ELF file. Compressed kernel modules are accepted.
 */
struct error *elf_object_open_fd(int fd, const char *path, int root_fd,
                                 const struct search_paths *search, struct elf_object **out);
/* This is the same for a member of the archive in `fd`. A zeroed member is the whole file. */
struct error *elf_object_open_member(int fd, const char *path, const struct zip_member *member,
                                     int root_fd, const struct search_paths *search,
                                     struct elf_object **out);
/* Opens exactly `path`: putting the symfs before it is up to the caller. */
struct error *elf_object_open(const char *path, const struct search_paths *search,
                              struct elf_object **out);
/* Copies `image`, such as a vdso. */
struct error *elf_object_open_memory(struct bytes image, const char *name,
                                     const struct search_paths *search, struct elf_object **out);
/* Looks in the caches, the debug folders and debuginfod. `*out` is NULL if none has it. */
struct error *elf_object_find(const struct build_id *id, const char *path,
                              const struct search_paths *search, struct elf_object **out);
void elf_object_close(struct elf_object *object);
DEFINE_CLEANUP(elf_object, elf_object_close)
/* Lets go of its files, whose bytes become zeros, and opens no more. No other thread may use it. */
void elf_object_detach(struct elf_object *object);

const char *elf_object_path(const struct elf_object *object);
enum arch elf_object_arch(const struct elf_object *object);
const struct build_id *elf_object_build_id(const struct elf_object *object);
struct bytes elf_object_image(const struct elf_object *object);

const struct segment *elf_object_segments(const struct elf_object *object, size_t *count);
/* Returns the file's bytes from `address` to the end of its segment; empty if there are none. */
struct bytes elf_object_bytes_at(const struct elf_object *object, uint64_t address);

/* In these three, `out->source` is SOURCE_NONE when nothing is found. */

/* Finds the sized symbol, of code or data, that covers `address`; among aliases, perf's choice. */
struct error *elf_object_symbol(struct elf_object *object, uint64_t address, struct symbol *out);
/* For code with no sized symbol: a label within its bounds, or else an unwind entry. */
struct error *elf_object_guess(struct elf_object *object, uint64_t address, struct symbol *out);
struct error *elf_object_symbol_named(struct elf_object *object, const char *name,
                                      struct symbol *out);
/* Appends the other names of a symbol that elf_object_symbol gave. They last as the object does. */
struct error *elf_object_aliases(struct elf_object *object, const struct symbol *symbol,
                                 string_vec *names);
/* Where the next symbol or label starts, in the tables loaded so far; UINT64_MAX if none does. */
uint64_t elf_object_next_start(const struct elf_object *object, uint64_t address);

/*
 * Visits the defined symbols, aliases too, a table at a time. A name from a symtab may end in a
 * version, as in "memcpy@@GLIBC_2.14". Stops at the visitor's first error.
 */
struct error *elf_object_each_symbol(struct elf_object *object, symbol_visitor *visit,
                                     void *context);
