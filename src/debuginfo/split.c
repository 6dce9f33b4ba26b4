#include "debuginfo/split.h"

/* The columns of a package's index that are read here (DWARF 5, section 7.3.5.3). */
enum { COLUMN_INFO = 1, COLUMN_ABBREV = 3, COLUMN_STR_OFFSETS = 6, COLUMN_RNGLISTS = 8 };

static struct error *open_image(const char *path, struct elf_image **out)
{
    TRY_ALLOC(path);
    AUTO(fd) int fd = -1;
    TRY(file_open_regular(path, &fd));
    return elf_image_open_fd(fd, path, out);
}

struct error *split_search_open(struct split_search *search)
{
    AUTO(arena) struct arena arena = {0};
    const char *paths[] = {
        arena_printf(&arena, "%s%s.dwp", search->symfs ? search->symfs : "", search->program_path),
        arena_printf(&arena, "%s.dwp", search->program_path),
        arena_printf(&arena, "%s.dwp", search->debug_path),
    };
    for (size_t i = 0; i < COUNT_OF(paths) && !search->package; i++)
        TRY(error_if_fatal(open_image(paths[i], &search->package)));
    return NULL;
}

void split_search_cleanup(struct split_search *search)
{
    if (search->package)
        elf_image_close(TAKE(search->package));
}

static uint32_t u32_at(struct cursor table, uint64_t index)
{
    cursor_take_array(&table, index, sizeof(uint32_t));
    return cursor_u32(&table);
}

static struct cursor take_table(struct cursor *in, uint64_t count, size_t item_size)
{
    return cursor_slice(in, count <= SIZE_MAX / item_size ? count * item_size : UINT64_MAX);
}

/* The row of a unit in the index's hash table, from 1; 0 if it has none. */
static uint32_t package_row(struct cursor ids, struct cursor rows, uint32_t slot_count, uint64_t id)
{
    uint64_t mask = slot_count - 1, slot = id & mask, stride = (id >> 32 & mask) | 1;
    for (uint32_t i = 0; i < slot_count && u32_at(rows, slot); i++, slot = (slot + stride) & mask) {
        struct cursor at = ids;
        cursor_take_array(&at, slot, sizeof id);
        if (cursor_u64(&at) == id)
            return u32_at(rows, slot);
    }
    return 0;
}

static void narrow(struct dwarf_sections *sections, enum dwarf_section section, uint32_t offset,
                   uint32_t size)
{
    struct cursor in = dwarf_cursor(sections, section, offset);
    const uint8_t *start = cursor_take(&in, size);
    sections->of[section] = (struct bytes){start, start ? size : 0};
}

/* Cuts a package's sections down to one unit's parts, which then look like a .dwo file. */
static bool narrow_to_unit(struct dwarf_sections *sections, struct cursor index,
                           const struct dwarf_unit *skeleton)
{
    cursor_u32(&index); /* the version, which follows that of the units */
    uint32_t column_count = cursor_u32(&index), unit_count = cursor_u32(&index);
    uint32_t slot_count = cursor_u32(&index);
    uint64_t cell_count = (uint64_t)column_count * unit_count;
    struct cursor ids = take_table(&index, slot_count, sizeof(uint64_t));
    struct cursor rows = take_table(&index, slot_count, sizeof(uint32_t));
    struct cursor columns = take_table(&index, column_count, sizeof(uint32_t));
    struct cursor offsets = take_table(&index, cell_count, sizeof(uint32_t));
    struct cursor sizes = take_table(&index, cell_count, sizeof(uint32_t));
    uint32_t row = index.overrun ? 0 : package_row(ids, rows, slot_count, skeleton->split_id);
    for (uint32_t i = 0; row && i < column_count; i++) {
        uint64_t cell = (uint64_t)(row - 1) * column_count + i;
        uint32_t column = u32_at(columns, i), offset = u32_at(offsets, cell);
        uint32_t size = u32_at(sizes, cell);
        if (column == COLUMN_INFO)
            narrow(sections, DEBUG_INFO, offset, size);
        else if (column == COLUMN_ABBREV)
            narrow(sections, DEBUG_ABBREV, offset, size);
        else if (column == COLUMN_STR_OFFSETS)
            narrow(sections, DEBUG_STR_OFFSETS, offset, size);
        else if (column == COLUMN_RNGLISTS && skeleton->format.version >= 5)
            narrow(sections, DEBUG_RNGLISTS, offset, size);
    }
    return row;
}

static struct error *read_from(struct elf_image *image, const struct dwarf_unit *skeleton,
                               struct split_unit *out)
{
    struct dwarf_sections *sections = &out->file.sections;
    struct bytes index = {0};
    TRY(dwarf_sections_load(image, ".dwo", SECTIONS_OF_SOURCE, &out->arena, sections));
    TRY(elf_image_contents(image, elf_image_section(image, ".debug_cu_index"), &index));
    if (index.size && !narrow_to_unit(sections, elf_image_cursor(image, index), skeleton))
        return NULL;

    /* What needs relocation stayed in the program. */
    const struct dwarf_sections *program = &skeleton->file->sections;
    sections->of[DEBUG_ADDR] = program->of[DEBUG_ADDR];
    sections->of[DEBUG_RANGES] = program->of[DEBUG_RANGES];
    sections->code_start = program->code_start;
    sections->code_end = program->code_end;
    out->file.is_split = true;
    TRY(dwarf_file_read_units(&out->file, NULL));
    VEC_EACH (unit, &out->file.units) {
        if (unit->is_compilation && unit->split_id == skeleton->split_id) {
            unit->base_address = skeleton->base_address;
            unit->addresses_base = skeleton->addresses_base;
            unit->ranges_base = skeleton->ranges_base;
            out->unit = unit;
            break;
        }
    }
    return NULL;
}

static struct error *read_from_path(const char *path, const struct dwarf_unit *skeleton,
                                    struct split_unit *out)
{
    TRY(open_image(path, &out->image));
    return read_from(out->image, skeleton, out);
}

struct error *split_unit_open(const struct split_search *search, const struct dwarf_unit *skeleton,
                              struct split_unit *out)
{
    if (search->package)
        TRY(error_if_fatal(read_from(search->package, skeleton, out)));

    AUTO(arena) struct arena arena = {0};
    const char *name = skeleton->split_name, *program = search->program_path;
    const char *root = search->symfs ? search->symfs : "";
    const char *folder = *name != '/' && skeleton->folder ? skeleton->folder : "";
    const char *separator = *folder ? "/" : "";
    int beside = (int)(basename(program) - program);
    const char *paths[] = {
        arena_printf(&arena, "%s%s%s%s", root, folder, separator, name),
        arena_printf(&arena, "%s%s%s", folder, separator, name),
        arena_printf(&arena, "%.*s%s", beside, program, name),
        arena_printf(&arena, "%.*s%s", beside, program, basename(name)),
    };
    for (size_t i = 0; i < COUNT_OF(paths) && !out->unit; i++) {
        split_unit_cleanup(out);
        TRY(error_if_fatal(read_from_path(paths[i], skeleton, out)));
    }
    return NULL;
}

void split_unit_cleanup(struct split_unit *split)
{
    dwarf_file_cleanup(&split->file);
    if (split->image)
        elf_image_close(split->image);
    arena_cleanup(&split->arena);
    *split = (struct split_unit){0};
}
