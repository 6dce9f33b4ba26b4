/*
 * Finds the member of a zip archive that a mapping lies in, as Android loads libraries from an APK.
 */
#pragma once

#include "base/arena.h"
#include "base/error.h"

/* A zeroed one stands for a whole file that is no archive. */
struct zip_member {
    const char *name;
    uint64_t offset, size; /* These are of its contents, in the archive. */
};

static inline bool zip_member_holds(const struct zip_member *member, uint64_t offset)
{
    return offset - member->offset < member->size;
}

/*
 * Finds the uncompressed ELF file that holds `offset`, and keeps its name in `arena`. It zeroes
 * `out` if there is none, or if `archive` is no zip archive or is damaged.
 */
struct error *zip_find_elf(struct bytes archive, uint64_t offset, struct arena *arena,
                           struct zip_member *out);
/* This is the same for an open file. */
struct error *zip_find_elf_in_file(int fd, uint64_t offset, struct arena *arena,
                                   struct zip_member *out);
