#include "object/go_pclntab.h"

#define MAGIC_GO_1_2 0xfffffffbU
#define MAGIC_GO_1_16 0xfffffffaU
#define MAGIC_GO_1_18 0xfffffff0U
#define MAGIC_GO_1_20 0xfffffff1U

/* These count words: in the table's header, and in the runtime's `moduledata`. */
enum { TEXT_START_WORD = 2, MODULE_MAX_PC_WORD = 21, MODULE_TEXT_WORD = 22 };
enum { FIXED_HEADER_SIZE = 8, LARGEST_PADDING = 64 };

static uint64_t read_field(const struct go_pclntab *table, struct cursor *in)
{
    return table->field_size == sizeof(uint64_t) ? cursor_u64(in) : cursor_u32(in);
}

static struct cursor advanced(struct cursor in, uint64_t offset)
{
    cursor_take(&in, offset);
    return in;
}

static uint64_t row_start(const struct go_pclntab *table, uint64_t row)
{
    struct cursor in = advanced(table->rows, row * 2 * table->field_size);
    return table->text_start + read_field(table, &in);
}

/* In a position-independent file, the value of a pointer may be only in its relocation. */
static uint64_t relocated_pointer(const struct elf_image *image, uint64_t address)
{
    const struct elf_section *section = elf_image_section_of_type(image, SHT_RELA);
    struct cursor in = elf_image_cursor(image, section ? section->stored : (struct bytes){0});
    while (section && cursor_left(&in)) {
        struct elf_relocation relocation = elf_image_relocation(image, section, &in);
        if (relocation.address == address)
            return relocation.addend;
    }
    return 0;
}

static uint64_t pointer_at(const struct elf_image *image, uint64_t address)
{
    struct cursor in = elf_image_cursor(image, elf_image_bytes_at(image, address));
    return elf_image_word(image, &in) ?: relocated_pointer(image, address);
}

/* Since Go 1.26 only the module's data has the start. Its end of code must agree with the table. */
static uint64_t text_start_in_module(const struct elf_image *image, const struct go_pclntab *table,
                                     size_t word_size)
{
    const struct elf_section *module = elf_image_section(image, ".go.module");
    if (!module)
        return 0;
    uint64_t start = pointer_at(image, module->address + MODULE_TEXT_WORD * word_size);
    uint64_t end = pointer_at(image, module->address + MODULE_MAX_PC_WORD * word_size);
    return end - start == row_start(table, table->count) ? start : 0;
}

/* For a header that does not tell. .text starts with Go's code if it has room for no other. */
static uint64_t find_text_start(const struct elf_image *image, const struct go_pclntab *table,
                                uint64_t header_address)
{
    size_t word_size = image->is_64 ? sizeof(uint64_t) : sizeof(uint32_t);
    uint64_t start =
        relocated_pointer(image, header_address + FIXED_HEADER_SIZE + TEXT_START_WORD * word_size);
    start = start ?: text_start_in_module(image, table, word_size);
    const struct elf_section *text = elf_image_section(image, ".text");
    if (!start && text && text->size - row_start(table, table->count) < LARGEST_PADDING)
        return text->address;
    return start;
}

static bool read_table(const struct elf_image *image, struct bytes bytes, uint64_t address,
                       struct go_pclntab *table)
{
    const struct cursor whole = elf_image_cursor(image, bytes);
    struct cursor in = whole;
    uint32_t magic = cursor_u32(&in);
    bool relative = magic == MAGIC_GO_1_18 || magic == MAGIC_GO_1_20;
    if ((!relative && magic != MAGIC_GO_1_16 && magic != MAGIC_GO_1_2) || cursor_u16(&in))
        return false;
    cursor_u8(&in); /* the size of the smallest instruction */
    uint8_t word_size = cursor_u8(&in);
    if (word_size != (image->is_64 ? sizeof(uint64_t) : sizeof(uint32_t)))
        return false;

    *table = (struct go_pclntab){.field_size = relative ? sizeof(uint32_t) : word_size};
    table->count = elf_image_word(image, &in);
    struct cursor names = whole;
    table->rows = in;
    table->records = whole;
    if (magic != MAGIC_GO_1_2) {
        elf_image_word(image, &in); /* the number of files */
        table->text_start = relative ? elf_image_word(image, &in) : 0;
        names = advanced(whole, elf_image_word(image, &in));
        cursor_take_array(&in, 3, word_size); /* where the units, files and lines are */
        table->rows = table->records = advanced(whole, elf_image_word(image, &in));
    }
    table->names = string_table((struct bytes){names.at, cursor_left(&names)});
    if (in.overrun || !table->count ||
        table->count >= cursor_left(&table->rows) / 2 / table->field_size)
        return false;
    if (relative && !table->text_start &&
        !(table->text_start = find_text_start(image, table, address)))
        return false;
    struct symbol first;
    return go_pclntab_function(table, 0, &first);
}

void go_pclntab_open(const struct elf_image *image, struct go_pclntab *out)
{
    static const char *const homes[] = {".gopclntab", ".data.rel.ro.gopclntab"};
    for (size_t i = 0; i < COUNT_OF(homes); i++) {
        const struct elf_section *section = elf_image_section(image, homes[i]);
        if (section && read_table(image, section->stored, section->address, out))
            return;
    }
    /* An external linker merges the table into another section. */
    const struct elf_section *merged = elf_image_section(image, ".data.rel.ro");
    bool is_go =
        elf_image_section(image, ".go.buildinfo") || elf_image_section(image, ".note.go.buildid");
    for (size_t at = 0; is_go && merged && at < merged->stored.size; at += sizeof(uint32_t)) {
        struct bytes rest = {merged->stored.data + at, merged->stored.size - at};
        if (read_table(image, rest, merged->address + at, out))
            return;
    }
    *out = (struct go_pclntab){0};
}

bool go_pclntab_function(const struct go_pclntab *table, uint64_t row, struct symbol *out)
{
    struct cursor in = advanced(table->rows, row * 2 * table->field_size);
    uint64_t start = read_field(table, &in);
    struct cursor record = advanced(table->records, read_field(table, &in));
    uint64_t end = read_field(table, &in);
    bool agrees = read_field(table, &record) == start;
    const char *name = string_at(table->names, cursor_u32(&record));
    if (!agrees || record.overrun || end < start || !name[0])
        return false;
    *out = (struct symbol){table->text_start + start, end - start, name, SOURCE_GO_PCLNTAB};
    return true;
}

bool go_pclntab_find(const struct go_pclntab *table, uint64_t address, struct symbol *out)
{
    uint64_t low = 0;
    for (uint64_t high = table->count; low < high;) {
        uint64_t middle = low + (high - low) / 2;
        if (row_start(table, middle) <= address)
            low = middle + 1;
        else
            high = middle;
    }
    struct symbol found;
    if (!low || !go_pclntab_function(table, low - 1, &found) || address - found.start >= found.size)
        return false;
    *out = found;
    return true;
}
