/*
 * Finding the ELF file that belongs to a build id or to another file. A candidate is taken only if
 * its build id or checksum is right, and each one is told to `search->steps`. `*out` is NULL if
 * none is found: the only error is a lack of memory.
 */
#pragma once

#include "object/elf_object.h"

/* Where a file was found, which is where its relatives are looked for. */
struct file_origin {
    const struct search_paths *search;
    const char *path; /* may be NULL */
    int root_fd;      /* a container's root, or -1 */
};

/* Finds the file itself if possible, and else its debug file. */
struct error *find_by_build_id(const struct file_origin *origin, const struct build_id *id,
                               struct elf_image **out);
struct error *find_debug_file(const struct file_origin *origin, const struct elf_image *image,
                              struct elf_image **out);
/* Finds the dwz file that `debug` shares with others. */
struct error *find_shared_debug_file(const struct file_origin *origin,
                                     const struct elf_image *debug, struct elf_image **out);

/* Writes "CACHE/.build-id/ab/cdef...", the link to a file's folder in perf's cache. */
bool build_id_cache_link(const char *cache, const struct build_id *id, char path[PATH_MAX]);
