#include "object/zip.h"

#include "base/cursor.h"
#include "base/file.h"

#include <elf.h>
#include <endian.h>

enum {
    LOCAL_HEADER = 0x04034b50,
    DIRECTORY_ENTRY = 0x02014b50,
    DIRECTORY_END = 0x06054b50,
    DIRECTORY_END_SIZE = 22,
    LONGEST_COMMENT = UINT16_MAX,
    METHOD_STORED = 0,
};

static struct cursor cursor_at(struct bytes archive, uint64_t offset)
{
    struct cursor in = cursor_over(archive.data, archive.size);
    in.swapped = BYTE_ORDER != LITTLE_ENDIAN;
    cursor_take(&in, offset);
    return in;
}

/* The record that ends the directory is followed only by the archive's comment. */
static struct cursor find_directory(struct bytes archive)
{
    for (size_t comment = 0;
         comment <= LONGEST_COMMENT && comment + DIRECTORY_END_SIZE <= archive.size; comment++) {
        struct cursor in = cursor_at(archive, archive.size - DIRECTORY_END_SIZE - comment);
        if (cursor_u32(&in) != DIRECTORY_END)
            continue;
        cursor_take(&in, 12); /* These are disks, counts of entries and the directory's size. */
        return cursor_at(archive, cursor_u32(&in));
    }
    return cursor_over(NULL, 0);
}

/* Only the local header has the padding that aligns the contents. */
static struct cursor contents_after(struct bytes archive, uint64_t local_header, uint64_t size)
{
    struct cursor in = cursor_at(archive, local_header);
    if (cursor_u32(&in) != LOCAL_HEADER)
        return cursor_over(NULL, 0);
    cursor_take(&in, 22); /* These repeat the directory's entry. */
    uint64_t name_size = cursor_u16(&in);
    cursor_take(&in, name_size + cursor_u16(&in));
    return cursor_slice(&in, size);
}

struct error *zip_find_elf(struct bytes archive, uint64_t offset, struct arena *arena,
                           struct zip_member *out)
{
    *out = (struct zip_member){0};
    for (struct cursor in = find_directory(archive); cursor_u32(&in) == DIRECTORY_ENTRY;) {
        cursor_take(&in, 6); /* These are versions and flags. */
        uint16_t method = cursor_u16(&in);
        cursor_take(&in, 8); /* These are the time and the checksum. */
        uint32_t size = cursor_u32(&in);
        cursor_u32(&in); /* This is the expanded size. */
        uint16_t name_size = cursor_u16(&in);
        uint64_t rest_size = cursor_u16(&in);
        rest_size += cursor_u16(&in);
        cursor_take(&in, 8); /* These are the disk and the attributes. */
        uint32_t local_header = cursor_u32(&in);
        const char *name = (const char *)cursor_take(&in, name_size);
        cursor_take(&in, rest_size);
        if (!name || method != METHOD_STORED || local_header > offset)
            continue;
        struct cursor contents = contents_after(archive, local_header, size);
        if (cursor_left(&contents) < SELFMAG)
            continue;
        struct zip_member member = {NULL, (uint64_t)(contents.at - archive.data), size};
        if (zip_member_holds(&member, offset) && !memcmp(contents.at, ELFMAG, SELFMAG)) {
            TRY_ALLOC(member.name = arena_text(arena, name, name_size));
            *out = member;
            break;
        }
    }
    return NULL;
}

struct error *zip_find_elf_in_file(int fd, uint64_t offset, struct arena *arena,
                                   struct zip_member *out)
{
    *out = (struct zip_member){0};
    /* A runtime's own code may be in a file too, and reading that would fault its pages in. */
    uint32_t signature = 0;
    if (pread(fd, &signature, sizeof signature, 0) < 0 || le32toh(signature) != LOCAL_HEADER)
        return NULL;
    AUTO(file_view) struct file_view view = {0};
    TRY(error_if_fatal(file_view_of_fd(&view, fd, "a mapped archive")));
    return zip_find_elf((struct bytes){view.data, view.size}, offset, arena, out);
}
