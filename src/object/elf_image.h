/*
 * The headers of one ELF file of either class and byte order, checked against its size. Contents
 * stay where they are mapped. Every function but elf_image_close is thread-safe.
 */
#pragma once

#include "base/arena.h"
#include "base/build_id.h"
#include "base/cursor.h"
#include "base/file.h"
#include "object/zip.h"

#include <elf.h>
#include <pthread.h>

struct elf_section {
    const char *name;
    uint32_t type, link, info;
    uint64_t flags, address, offset, size, alignment, entry_size;
    struct bytes stored;   /* as in the file; empty for SHT_NOBITS or if it lies outside */
    struct bytes expanded; /* private to elf_image_contents, like the lock */
    pthread_mutex_t lock;
};

/* A PT_LOAD, or an allocated section of a file that has none. */
struct segment {
    uint64_t offset, address, file_size, memory_size;
    bool executable, writable;
};

struct elf_image {
    const char *path;
    struct bytes bytes;
    bool swapped, is_64;
    bool debug_only; /* its segments describe code that it does not hold */
    uint16_t type, machine;
    struct build_id build_id;
    struct elf_section *sections; /* by index, so the first is the null section */
    size_t section_count;
    struct segment *segments;
    size_t segment_count;
    struct segment dynamic, eh_frame_header; /* from the program headers; zero if absent */

    struct file_view view;
    byte_vec owned;
    struct arena arena;
};

/* Borrows `fd`. ERROR_FORMAT says that this is no ELF file. A compressed file is expanded. */
struct error *elf_image_open_fd(int fd, const char *path, struct elf_image **out);
/* This is the same for a member of the archive in `fd`. A zeroed member is the whole file. */
struct error *elf_image_open_member(int fd, const char *path, const struct zip_member *member,
                                    struct elf_image **out);
/* Copies `bytes`, and expands them if they are compressed. */
struct error *elf_image_open_memory(struct bytes bytes, const char *name, struct elf_image **out);
void elf_image_close(struct elf_image *image);
DEFINE_CLEANUP(elf_image, elf_image_close)
/*
 * Lets go of the file but keeps every pointer valid: its bytes become zeros. `image` may be NULL.
 */
void elf_image_detach(struct elf_image *image);

/* A section that has contents, or NULL. ".debug_x" also finds ".zdebug_x". `image` may be NULL. */
struct elf_section *elf_image_section(const struct elf_image *image, const char *name);
struct elf_section *elf_image_section_of_type(const struct elf_image *image, uint32_t type);
/* Returns the allocated section around `address`, or NULL. */
const struct elf_section *elf_image_section_at(const struct elf_image *image, uint64_t address);
/* Decompresses zlib and zstd, once. Empty if `section` is NULL. Valid while the image is open. */
struct error *elf_image_contents(struct elf_image *image, struct elf_section *section,
                                 struct bytes *out);
/* Returns the file's bytes from `address` to the end of its segment; empty if there are none. */
struct bytes elf_image_bytes_at(const struct elf_image *image, uint64_t address);

/* Gives the build id of a file or of its member, or one of size 0 if it has none or is not ELF. */
struct error *elf_read_build_id(int fd, const struct zip_member *member, struct build_id *out);
/* Returns the GNU build id among `notes`, or one of size 0. */
struct build_id build_id_in_notes(struct cursor notes);

static inline struct cursor elf_image_cursor(const struct elf_image *image, struct bytes bytes)
{
    struct cursor in = cursor_over(bytes.data, bytes.size);
    in.swapped = image->swapped;
    return in;
}

/* An address, offset or size, as wide as the file's class makes it. */
static inline uint64_t elf_image_word(const struct elf_image *image, struct cursor *in)
{
    return image->is_64 ? cursor_u64(in) : cursor_u32(in);
}

/* Returns whether it has addresses of its own. .tbss only borrows those of the next section. */
static inline bool section_is_loaded(const struct elf_section *section)
{
    return (section->flags & (SHF_ALLOC | SHF_EXECINSTR)) &&
           !((section->flags & SHF_TLS) && section->type == SHT_NOBITS);
}

/* `bytes` up to their last NUL, so that every offset in them starts a string. */
static inline struct bytes string_table(struct bytes bytes)
{
    while (bytes.size && bytes.data[bytes.size - 1])
        bytes.size--;
    return bytes;
}

static inline const char *string_at(struct bytes table, uint64_t offset)
{
    return offset < table.size ? (const char *)table.data + offset : "";
}

struct elf_relocation {
    uint64_t address, addend;
    uint32_t symbol, type;
};

static inline bool section_is_dynamic_relocations(const struct elf_section *section)
{
    return (section->type == SHT_RELA || section->type == SHT_REL) && (section->flags & SHF_ALLOC);
}

/* Reads the next relocation of `section` from `in`. */
struct elf_relocation elf_image_relocation(const struct elf_image *image,
                                           const struct elf_section *section, struct cursor *in);
