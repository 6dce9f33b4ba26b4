#include "object/elf_image.h"

#include "base/workers.h"
#include "object/decompress.h"

#include <endian.h>
#include <sys/mman.h>

#define EXPANDED_FILE_LIMIT (UINT64_C(1) << 30)
#define EXPANDED_SECTION_LIMIT (UINT64_C(16) << 30)
/* Where sections of a relocatable file go when their place in a loaded module is not known. */
#define UNPLACED_BASE (UINT64_C(1) << 30)

enum { COMPRESS_ZSTD = 2 }; /* ELFCOMPRESS_ZSTD, which older C libraries lack */

/* Where a table of section or program headers lies. */
struct header_table {
    uint64_t offset, count, entry_size;
};

static struct bytes file_range(const struct elf_image *image, uint64_t offset, uint64_t size)
{
    if (offset > image->bytes.size || size > image->bytes.size - offset)
        return (struct bytes){0};
    return (struct bytes){image->bytes.data + offset, size};
}

static struct cursor header_at(const struct elf_image *image, const struct header_table *table,
                               uint64_t index)
{
    uint64_t offset = table->offset + index * table->entry_size;
    return elf_image_cursor(image, file_range(image, offset, table->entry_size));
}

static bool table_fits(const struct elf_image *image, const struct header_table *table,
                       size_t smallest_entry)
{
    return table->offset && table->entry_size >= smallest_entry && table->count <= UINT32_MAX &&
           file_range(image, table->offset, table->count * table->entry_size).size;
}

/* Returns the offset of the section's name. */
static uint32_t read_section(const struct elf_image *image, struct cursor in,
                             struct elf_section *section)
{
    uint32_t name = cursor_u32(&in);
    section->type = cursor_u32(&in);
    section->flags = elf_image_word(image, &in);
    section->address = elf_image_word(image, &in);
    section->offset = elf_image_word(image, &in);
    section->size = elf_image_word(image, &in);
    section->link = cursor_u32(&in);
    section->info = cursor_u32(&in);
    section->alignment = elf_image_word(image, &in);
    section->entry_size = elf_image_word(image, &in);
    if (section->type != SHT_NOBITS && section->type != SHT_NULL)
        section->stored = file_range(image, section->offset, section->size);
    return name;
}

/* A file whose section headers are gone or damaged still has its segments. */
static struct error *read_sections(struct elf_image *image, struct header_table table,
                                   uint32_t names_index)
{
    /* The null section holds the numbers that do not fit in the file's header. */
    struct elf_section first = {0};
    read_section(image, header_at(image, &table, 0), &first);
    table.count = table.count ? table.count : first.size;
    names_index = names_index == SHN_XINDEX ? first.link : names_index;
    if (!table_fits(image, &table, image->is_64 ? sizeof(Elf64_Shdr) : sizeof(Elf32_Shdr)))
        return NULL;

    struct elf_section names = {0};
    if (names_index < table.count)
        read_section(image, header_at(image, &table, names_index), &names);
    struct bytes strings = string_table(names.stored);
    TRY_ALLOC(image->sections = arena_array(&image->arena, table.count, sizeof first));
    image->section_count = table.count;
    for (size_t i = 0; i < table.count; i++) {
        uint32_t name = read_section(image, header_at(image, &table, i), &image->sections[i]);
        image->sections[i].name = string_at(strings, name);
        pthread_mutex_init(&image->sections[i].lock, NULL);
    }
    return NULL;
}

static void place_section(struct elf_section *section, uint64_t *next)
{
    section->address = ALIGN_UP(*next, MAX(section->alignment, 1));
    *next = section->address + section->size;
}

/*
 * Gives a relocatable file addresses. Its code is laid out as the kernel loads a module, up to the
 * first section that the loader resizes.
 */
static void place_sections(struct elf_image *image)
{
    uint64_t next_code = 0;
    uint64_t next_other = UNPLACED_BASE;
    bool predictable = true;
    for (size_t i = 0; i < image->section_count; i++) {
        struct elf_section *section = &image->sections[i];
        if (!(section->flags & SHF_ALLOC))
            continue;
        predictable &= strcmp(section->name, ".plt") != 0;
        bool stays_loaded = strncmp(section->name, ".init", strlen(".init")) != 0;
        bool is_code = section->flags & SHF_EXECINSTR;
        place_section(section, predictable && is_code && stays_loaded ? &next_code : &next_other);
    }
}

struct program_header {
    uint32_t type;
    uint64_t alignment;
    struct segment segment;
};

static struct program_header read_program_header(const struct elf_image *image, struct cursor in)
{
    struct program_header header = {.type = cursor_u32(&in)};
    uint32_t flags = image->is_64 ? cursor_u32(&in) : 0;
    header.segment.offset = elf_image_word(image, &in);
    header.segment.address = elf_image_word(image, &in);
    elf_image_word(image, &in); /* the physical address */
    header.segment.file_size = elf_image_word(image, &in);
    header.segment.memory_size = elf_image_word(image, &in);
    flags = image->is_64 ? flags : cursor_u32(&in);
    header.alignment = elf_image_word(image, &in);
    header.segment.executable = flags & PF_X;
    header.segment.writable = flags & PF_W;
    return header;
}

/*
 * objcopy --only-keep-debug collapses the segments' offsets. A linker puts each at the first offset
 * after the last that agrees with its address modulo its alignment, which gives them back.
 */
static void restore_offset(struct program_header *header, const struct segment *previous)
{
    struct segment *segment = &header->segment;
    uint64_t after = previous ? previous->offset + previous->file_size : 0;
    segment->offset = after + (segment->address - after) % MAX(header->alignment, 1);
    segment->file_size = segment->memory_size;
}

static bool has_collapsed_code(const struct elf_image *image, const struct header_table *table)
{
    for (size_t i = 0; image->debug_only && i < table->count; i++) {
        struct program_header header = read_program_header(image, header_at(image, table, i));
        if (header.type == PT_LOAD && header.segment.executable &&
            header.segment.file_size < header.segment.memory_size)
            return true;
    }
    return false;
}

static struct error *read_segments(struct elf_image *image, struct header_table table)
{
    if (table.count == PN_XNUM && image->section_count)
        table.count = image->sections[0].info;
    if (!table_fits(image, &table, image->is_64 ? sizeof(Elf64_Phdr) : sizeof(Elf32_Phdr)))
        return NULL;
    TRY_ALLOC(image->segments = arena_array(&image->arena, table.count, sizeof *image->segments));
    bool collapsed = has_collapsed_code(image, &table);
    for (size_t i = 0; i < table.count; i++) {
        struct program_header header = read_program_header(image, header_at(image, &table, i));
        if (header.type == PT_LOAD) {
            struct segment *next = &image->segments[image->segment_count++];
            if (collapsed)
                restore_offset(&header, next > image->segments ? next - 1 : NULL);
            *next = header.segment;
        } else if (header.type == PT_DYNAMIC) {
            image->dynamic = header.segment;
        } else if (header.type == PT_GNU_EH_FRAME) {
            image->eh_frame_header = header.segment;
        } else if (header.type == PT_NOTE && !image->build_id.size && !image->debug_only) {
            struct bytes notes = file_range(image, header.segment.offset, header.segment.file_size);
            image->build_id = build_id_in_notes(elf_image_cursor(image, notes));
        }
    }
    return NULL;
}

static struct error *segments_from_sections(struct elf_image *image)
{
    TRY_ALLOC(image->segments =
                  arena_array(&image->arena, image->section_count, sizeof *image->segments));
    for (size_t i = 0; i < image->section_count; i++) {
        const struct elf_section *section = &image->sections[i];
        if (section_is_loaded(section) && section->size)
            image->segments[image->segment_count++] = (struct segment){
                .offset = section->offset,
                .address = section->address,
                .file_size = section->type == SHT_NOBITS ? 0 : section->size,
                .memory_size = section->size,
                .executable = section->flags & SHF_EXECINSTR,
                .writable = section->flags & SHF_WRITE,
            };
    }
    return NULL;
}

struct build_id build_id_in_notes(struct cursor notes)
{
    while (cursor_left(&notes)) {
        uint64_t name_size = cursor_u32(&notes);
        uint64_t size = cursor_u32(&notes);
        uint32_t type = cursor_u32(&notes);
        const uint8_t *name = cursor_take(&notes, ALIGN_UP(name_size, 4));
        const uint8_t *contents = cursor_take(&notes, size);
        if (name && contents && type == NT_GNU_BUILD_ID && name_size == sizeof ELF_NOTE_GNU &&
            !memcmp(name, ELF_NOTE_GNU, name_size))
            return build_id_from(contents, size);
        cursor_take(&notes, ALIGN_UP(size, 4) - size);
    }
    return (struct build_id){0};
}

static void survey_sections(struct elf_image *image)
{
    for (size_t i = 0; i < image->section_count; i++) {
        const struct elf_section *section = &image->sections[i];
        if (section->type == SHT_NOTE && !image->build_id.size)
            image->build_id = build_id_in_notes(elf_image_cursor(image, section->stored));
        if (section->type == SHT_NOBITS && !strcmp(section->name, ".text"))
            image->debug_only = true;
    }
}

static struct error *read_headers(struct elf_image *image)
{
    struct cursor in = cursor_over(image->bytes.data, image->bytes.size);
    const uint8_t *ident = cursor_take(&in, EI_NIDENT);
    if (!ident || memcmp(ident, ELFMAG, SELFMAG) != 0)
        return error_new(ERROR_FORMAT, "%s is not an ELF file", image->path);
    image->is_64 = ident[EI_CLASS] == ELFCLASS64;
    image->swapped = in.swapped = (ident[EI_DATA] == ELFDATA2MSB) != (BYTE_ORDER == BIG_ENDIAN);
    image->type = cursor_u16(&in);
    image->machine = cursor_u16(&in);
    cursor_u32(&in);            /* the version */
    elf_image_word(image, &in); /* the entry point */
    struct header_table programs = {.offset = elf_image_word(image, &in)};
    struct header_table sections = {.offset = elf_image_word(image, &in)};
    cursor_u32(&in); /* flags */
    cursor_u16(&in); /* this header's size */
    programs.entry_size = cursor_u16(&in);
    programs.count = cursor_u16(&in);
    sections.entry_size = cursor_u16(&in);
    sections.count = cursor_u16(&in);
    uint32_t names_index = cursor_u16(&in);
    if (in.overrun)
        return error_new(ERROR_FORMAT, "%s ends inside its ELF header", image->path);

    TRY(read_sections(image, sections, names_index));
    survey_sections(image);
    if (image->type == ET_REL)
        place_sections(image);
    TRY(read_segments(image, programs));
    return image->segment_count ? NULL : segments_from_sections(image);
}

static struct elf_image *image_new(const char *path)
{
    struct elf_image *image = calloc(1, sizeof *image);
    if (!image)
        return NULL;
    image->path = arena_string(&image->arena, path);
    if (image->path)
        return image;
    elf_image_close(image);
    return NULL;
}

static struct error *expand_file(struct elf_image *image, struct bytes stored)
{
    TRY(decompress(compression_of(stored), stored, EXPANDED_FILE_LIMIT, image->path,
                   &image->owned));
    image->bytes = (struct bytes){image->owned.items, image->owned.count};
    file_view_cleanup(&image->view);
    return NULL;
}

struct error *elf_image_open_member(int fd, const char *path, const struct zip_member *member,
                                    struct elf_image **out)
{
    AUTO(elf_image) struct elf_image *image = image_new(path);
    TRY_ALLOC(image);
    TRY(file_view_of_fd(&image->view, fd, path));
    image->bytes = (struct bytes){image->view.data, image->view.size};
    if (member->size)
        image->bytes = file_range(image, member->offset, member->size);
    if (compression_of(image->bytes) != COMPRESSION_NONE)
        TRY(expand_file(image, image->bytes));
    TRY(read_headers(image));
    *out = TAKE(image);
    return NULL;
}

struct error *elf_image_open_fd(int fd, const char *path, struct elf_image **out)
{
    return elf_image_open_member(fd, path, &(struct zip_member){0}, out);
}

struct error *elf_read_build_id(int fd, const struct zip_member *member, struct build_id *out)
{
    AUTO(elf_image) struct elf_image *image = NULL;
    TRY(error_if_fatal(elf_image_open_member(fd, "a mapped file", member, &image)));
    *out = image ? image->build_id : (struct build_id){0};
    return NULL;
}

struct error *elf_image_open_memory(struct bytes bytes, const char *name, struct elf_image **out)
{
    AUTO(elf_image) struct elf_image *image = image_new(name);
    TRY_ALLOC(image);
    if (compression_of(bytes) != COMPRESSION_NONE) {
        TRY(expand_file(image, bytes));
    } else {
        TRY_ALLOC(VEC_APPEND(&image->owned, bytes.data, bytes.size));
        image->bytes = (struct bytes){image->owned.items, image->owned.count};
    }
    TRY(read_headers(image));
    *out = TAKE(image);
    return NULL;
}

void elf_image_close(struct elf_image *image)
{
    if (!image)
        return;
    for (size_t i = 0; i < image->section_count; i++) {
        free((void *)image->sections[i].expanded.data);
        pthread_mutex_destroy(&image->sections[i].lock);
    }
    file_view_cleanup(&image->view);
    vec_cleanup(&image->owned);
    arena_cleanup(&image->arena);
    free(image);
}

void elf_image_detach(struct elf_image *image)
{
    /* If this fails, the file stays mapped, which harms nothing here. */
    if (image && image->view.size)
        (void)!mmap((void *)image->view.data, image->view.size, PROT_READ,
                    MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
}

/* The old GNU way to mark a compressed section. */
static bool is_zdebug(const struct elf_section *section)
{
    return !strncmp(section->name, ".zdebug", strlen(".zdebug"));
}

struct elf_section *elf_image_section(const struct elf_image *image, const char *name)
{
    for (size_t i = 0; image && i < image->section_count; i++) {
        struct elf_section *section = &image->sections[i];
        if (section->stored.size && (!strcmp(section->name, name) ||
                                     (is_zdebug(section) && !strcmp(section->name + 2, name + 1))))
            return section;
    }
    return NULL;
}

struct elf_section *elf_image_section_of_type(const struct elf_image *image, uint32_t type)
{
    for (size_t i = 0; image && i < image->section_count; i++)
        if (image->sections[i].type == type && image->sections[i].stored.size)
            return &image->sections[i];
    return NULL;
}

const struct elf_section *elf_image_section_at(const struct elf_image *image, uint64_t address)
{
    for (size_t i = 0; i < image->section_count; i++) {
        const struct elf_section *section = &image->sections[i];
        if (section_is_loaded(section) && address - section->address < section->size)
            return section;
    }
    return NULL;
}

static struct error *expand_section(const struct elf_image *image, struct elf_section *section)
{
    struct cursor in = elf_image_cursor(image, section->stored);
    enum compression format = COMPRESSION_ZLIB;
    uint64_t size = 0;
    if (section->flags & SHF_COMPRESSED) {
        uint32_t type = cursor_u32(&in);
        if (type != ELFCOMPRESS_ZLIB)
            format = type == COMPRESS_ZSTD ? COMPRESSION_ZSTD : COMPRESSION_NONE;
        cursor_take(&in, image->is_64 ? sizeof(uint32_t) : 0);
        size = elf_image_word(image, &in);
        elf_image_word(image, &in); /* the alignment */
    } else {
        cursor_take(&in, strlen("ZLIB"));
        in.swapped = BYTE_ORDER != BIG_ENDIAN;
        size = cursor_u64(&in);
    }
    AUTO(vec) byte_vec expanded = {0};
    struct error *error = decompress(format, (struct bytes){in.at, cursor_left(&in)},
                                     MIN(size, EXPANDED_SECTION_LIMIT), section->name, &expanded);
    if (error)
        return error_wrap(error, "%s", image->path);
    section->expanded.size = expanded.count;
    section->expanded.data = TAKE(expanded.items);
    return NULL;
}

struct error *elf_image_contents(struct elf_image *image, struct elf_section *section,
                                 struct bytes *out)
{
    *out = (struct bytes){0};
    if (!section)
        return NULL;
    if (!(section->flags & SHF_COMPRESSED) && !is_zdebug(section)) {
        *out = section->stored;
        return NULL;
    }
    HOLD(&section->lock);
    if (!section->expanded.data)
        TRY(expand_section(image, section));
    *out = section->expanded;
    return NULL;
}

struct bytes elf_image_bytes_at(const struct elf_image *image, uint64_t address)
{
    for (size_t i = 0; !image->debug_only && i < image->segment_count; i++) {
        const struct segment *segment = &image->segments[i];
        uint64_t into = address - segment->address;
        uint64_t offset = segment->offset + into;
        if (into < segment->file_size && offset < image->bytes.size)
            return file_range(image, offset,
                              MIN(segment->file_size - into, image->bytes.size - offset));
    }
    return (struct bytes){0};
}

struct elf_relocation elf_image_relocation(const struct elf_image *image,
                                           const struct elf_section *section, struct cursor *in)
{
    struct elf_relocation relocation = {.address = elf_image_word(image, in)};
    uint64_t info = elf_image_word(image, in);
    relocation.symbol = image->is_64 ? ELF64_R_SYM(info) : ELF32_R_SYM(info);
    relocation.type = image->is_64 ? ELF64_R_TYPE(info) : ELF32_R_TYPE(info);
    relocation.addend = section->type == SHT_RELA ? elf_image_word(image, in) : 0;
    return relocation;
}
