/*
 * perf's cache of binaries, such as ~/.debug. A file is kept as PATH/BUILD-ID/elf, and the link
 * .build-id/ab/cdef... leads to that directory.
 */
#pragma once

#include "base/arena.h"
#include "base/build_id.h"
#include "base/error.h"
#include "base/vec.h"

struct cached_file {
    const char *build_id;  /* It is in hexadecimal. */
    const char *path;      /* The file was added from here. */
    const char *directory; /* It holds the copy. */
    const char *link;
};
typedef VEC(struct cached_file) cached_file_vec;

/* Appends the entries in order of build id, with their strings in `arena`. */
struct error *build_id_cache_list(const char *cache, struct arena *arena, cached_file_vec *files);
/* Copies an ELF file and its debug file, if it has one, in place of any earlier copies. */
struct error *build_id_cache_add(const char *cache, const char *path);
struct error *build_id_cache_remove(const struct cached_file *file);

/* Gives the build id of an ELF file. Having none is an ERROR_NOT_FOUND. */
struct error *build_id_of_file(const char *path, struct build_id *id);
