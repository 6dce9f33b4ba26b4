#include "object/jit_elf.h"

#include "base/intern.h"

#include <dwarf.h>
#include <elf.h>
#include <endian.h>
#include <inttypes.h>

enum { CODE_LIMIT = 1 << 30, DWARF_VERSION = 4, SEGMENT_COUNT = 2, TABLE_ALIGNMENT = 8 };

enum section_index {
    TEXT = 1,
    EH_FRAME,
    EH_FRAME_HEADER,
    DEBUG_LINE,
    DEBUG_ABBREV,
    DEBUG_INFO,
    DEBUG_ARANGES,
    SYMTAB,
    STRTAB,
    BUILD_ID_NOTE,
    SECTION_NAMES,
    SECTION_COUNT
};

static const struct {
    const char *name;
    uint32_t type, flags;
} section_kinds[SECTION_COUNT] = {
    {""},
    [TEXT] = {".text", SHT_PROGBITS, SHF_ALLOC | SHF_EXECINSTR},
    [EH_FRAME] = {".eh_frame", SHT_PROGBITS, SHF_ALLOC},
    [EH_FRAME_HEADER] = {".eh_frame_hdr", SHT_PROGBITS, SHF_ALLOC},
    [DEBUG_LINE] = {".debug_line", SHT_PROGBITS},
    [DEBUG_ABBREV] = {".debug_abbrev", SHT_PROGBITS},
    [DEBUG_INFO] = {".debug_info", SHT_PROGBITS},
    [DEBUG_ARANGES] = {".debug_aranges", SHT_PROGBITS},
    [SYMTAB] = {".symtab", SHT_SYMTAB},
    [STRTAB] = {".strtab", SHT_STRTAB},
    [BUILD_ID_NOTE] = {".note.gnu.build-id", SHT_NOTE},
    [SECTION_NAMES] = {".shstrtab", SHT_STRTAB},
};

struct builder {
    struct output *out;
    const struct jit_entry *entry;
    const struct jit_code *code;
    enum arch arch;
    uint8_t word_size;
    struct interner files;
    struct {
        uint64_t offset, size;
    } sections[SECTION_COUNT];
};

static void builder_cleanup(struct builder *builder)
{
    interner_cleanup(&builder->files);
}

/* In this machine's byte order. */
static void put(struct output *out, uint64_t value, size_t size)
{
    output_bytes(
        out, (const uint8_t *)&value + (BYTE_ORDER == BIG_ENDIAN ? sizeof value - size : 0), size);
}

static void put_word(const struct builder *builder, uint64_t value)
{
    put(builder->out, value, builder->word_size);
}

static void put_string(struct output *out, const char *string)
{
    output_bytes(out, string, strlen(string) + 1);
}

static void put_sleb(struct output *out, int64_t value)
{
    for (; value < -0x40 || value >= 0x40; value >>= 7)
        put(out, (value & 0x7f) | 0x80, 1);
    put(out, value & 0x7f, 1);
}

static void align(struct output *out)
{
    output_repeat(out, 0, -out->size % TABLE_ALIGNMENT);
}

/* DWARF puts the length of a part before it. */
static size_t begin_length(struct output *out)
{
    put(out, 0, sizeof(uint32_t));
    return out->size;
}

static void end_length(struct output *out, size_t start)
{
    uint32_t length = (uint32_t)(out->size - start);
    if (!out->failure)
        memcpy(out->data + start - sizeof length, &length, sizeof length);
}

static void put_text(struct builder *builder)
{
    size_t known = MIN(builder->code->code.size, builder->entry->size);
    output_bytes(builder->out, builder->code->code.data, known);
    output_repeat(builder->out, 0, builder->entry->size - known);
}

static size_t eh_frame_size(const struct jit_code *code)
{
    return code->unwind_info.size - code->eh_frame_header_size;
}

static void put_eh_frame(struct builder *builder)
{
    output_bytes(builder->out, builder->code->unwind_info.data, eh_frame_size(builder->code));
}

static void put_eh_frame_header(struct builder *builder)
{
    const struct jit_code *code = builder->code;
    if (eh_frame_size(code))
        output_bytes(builder->out, code->unwind_info.data + eh_frame_size(code),
                     code->eh_frame_header_size);
}

/* An empty name would end the list of files. */
static const char *intern_file(struct builder *builder, const struct jit_line *line)
{
    return intern(&builder->files, line->file[0] ? line->file : "?");
}

static void put_line_header(struct builder *builder)
{
    /* Instruction size, operations, is_stmt, line base and range, then the opcodes' operands. */
    static const uint8_t parameters[] = {1, 1, 1, 0, 1, 13, 0, 1, 1, 1, 1, 0, 0, 0, 1, 0, 0, 1};
    struct output *out = builder->out;
    put(out, DWARF_VERSION, sizeof(uint16_t));
    size_t header = begin_length(out);
    output_bytes(out, parameters, sizeof parameters);
    put(out, 0, 1); /* no folders */
    VEC_EACH (file, &builder->files.by_id) {
        put_string(out, *file);
        output_repeat(out, 0, 3); /* its folder, time and size */
    }
    put(out, 0, 1);
    end_length(out, header);
}

static void put_debug_line(struct builder *builder)
{
    struct output *out = builder->out;
    size_t unit = begin_length(out);
    put_line_header(builder);
    output_bytes(out, (uint8_t[]){0, builder->word_size + 1, DW_LNE_set_address}, 3);
    put_word(builder, JIT_ELF_CODE_OFFSET);
    struct jit_line last = {.line = 1};
    for (size_t i = 0; i < builder->code->line_count; i++) {
        const struct jit_line *line = &builder->code->lines[i];
        const char *file = intern_file(builder, line);
        if (!file || line->offset < last.offset || line->offset >= builder->entry->size)
            continue;
        put(out, DW_LNS_set_file, 1);
        output_uleb(out, interned_id(file) + 1);
        put(out, DW_LNS_advance_pc, 1);
        output_uleb(out, line->offset - last.offset);
        put(out, DW_LNS_advance_line, 1);
        put_sleb(out, (int64_t)line->line - last.line);
        put(out, DW_LNS_copy, 1);
        last = *line;
    }
    put(out, DW_LNS_advance_pc, 1);
    output_uleb(out, builder->entry->size - last.offset);
    output_bytes(out, (uint8_t[]){0, 1, DW_LNE_end_sequence}, 3);
    end_length(out, unit);
}

static void put_debug_abbrev(struct builder *builder)
{
    static const uint8_t attributes[][2] = {
        {DW_AT_name, DW_FORM_string},
        {DW_AT_stmt_list, DW_FORM_sec_offset},
        {DW_AT_low_pc, DW_FORM_addr},
        {DW_AT_high_pc, DW_FORM_udata},
        {0, 0},
    };
    output_bytes(builder->out, (uint8_t[]){1, DW_TAG_compile_unit, DW_CHILDREN_no}, 3);
    output_bytes(builder->out, attributes, sizeof attributes);
    put(builder->out, 0, 1);
}

static void put_debug_info(struct builder *builder)
{
    struct output *out = builder->out;
    size_t unit = begin_length(out);
    put(out, DWARF_VERSION, sizeof(uint16_t));
    put(out, 0, sizeof(uint32_t)); /* where its abbreviations are */
    put(out, builder->word_size, 1);
    output_uleb(out, 1);
    put_string(out, builder->code->lines[0].file);
    put(out, 0, sizeof(uint32_t));
    put_word(builder, JIT_ELF_CODE_OFFSET);
    output_uleb(out, builder->entry->size);
    end_length(out, unit);
}

static void put_debug_aranges(struct builder *builder)
{
    enum { ARANGES_VERSION = 2, SELECTOR_AND_PADDING = 5 };
    struct output *out = builder->out;
    size_t unit = begin_length(out);
    put(out, ARANGES_VERSION, sizeof(uint16_t));
    put(out, 0, sizeof(uint32_t)); /* where its unit is */
    put(out, builder->word_size, 1);
    output_repeat(out, 0, SELECTOR_AND_PADDING);
    put_word(builder, JIT_ELF_CODE_OFFSET);
    put_word(builder, builder->entry->size);
    output_repeat(out, 0, 2 * builder->word_size);
    end_length(out, unit);
}

static bool is_64(const struct builder *builder)
{
    return builder->word_size == sizeof(uint64_t);
}

/* The structures of the two classes differ in order, but not in the names of their fields. */
#define PUT_STRUCT(builder, type, ...)                                                             \
    do {                                                                                           \
        const Elf64_##type wide = {__VA_ARGS__};                                                   \
        const Elf32_##type narrow = {__VA_ARGS__};                                                 \
        const void *chosen = is_64(builder) ? (const void *)&wide : &narrow;                       \
        output_bytes((builder)->out, chosen, STRUCT_SIZE(builder, type));                          \
    } while (0)
#define STRUCT_SIZE(builder, type) (is_64(builder) ? sizeof(Elf64_##type) : sizeof(Elf32_##type))

static void put_symtab(struct builder *builder)
{
    PUT_STRUCT(builder, Sym, 0);
    PUT_STRUCT(builder, Sym, .st_name = 1, .st_info = ELF64_ST_INFO(STB_GLOBAL, STT_FUNC),
               .st_shndx = TEXT, .st_value = JIT_ELF_CODE_OFFSET, .st_size = builder->entry->size);
}

static void put_strtab(struct builder *builder)
{
    put_string(builder->out, "");
    put_string(builder->out, builder->entry->name);
}

static void put_build_id(struct builder *builder)
{
    struct output *out = builder->out;
    uint64_t words[ALIGN_UP(BUILD_ID_RECORDED, sizeof(uint64_t)) / sizeof(uint64_t)];
    uint64_t hash = out->failure ? 0 : hash_bytes(out->data, out->size);
    for (size_t i = 0; i < COUNT_OF(words); i++)
        words[i] = hash_pair(hash, i);
    PUT_STRUCT(builder, Nhdr, sizeof ELF_NOTE_GNU, BUILD_ID_RECORDED, NT_GNU_BUILD_ID);
    put_string(out, ELF_NOTE_GNU);
    output_bytes(out, words, BUILD_ID_RECORDED);
}

static void put_section_names(struct builder *builder)
{
    for (size_t i = 0; i < SECTION_COUNT; i++)
        put_string(builder->out, section_kinds[i].name);
}

static void put_sections(struct builder *builder)
{
    static void (*const writers[SECTION_COUNT])(struct builder *) = {
        NULL,           put_text,         put_eh_frame,   put_eh_frame_header,
        put_debug_line, put_debug_abbrev, put_debug_info, put_debug_aranges,
        put_symtab,     put_strtab,       put_build_id,   put_section_names,
    };
    for (size_t i = TEXT; i < SECTION_COUNT; i++) {
        /* The unwind rules expect to lie 8-aligned after the code, and their header just after
         * them. */
        if (i != EH_FRAME_HEADER)
            align(builder->out);
        builder->sections[i].offset = builder->out->size;
        if (builder->code->line_count || i < DEBUG_LINE || i > DEBUG_ARANGES)
            writers[i](builder);
        builder->sections[i].size = builder->out->size - builder->sections[i].offset;
    }
    align(builder->out);
}

static void put_section_headers(struct builder *builder)
{
    for (size_t i = 0, name = 0; i < SECTION_COUNT; name += strlen(section_kinds[i++].name) + 1) {
        uint64_t offset = builder->sections[i].offset;
        PUT_STRUCT(builder, Shdr, .sh_name = name, .sh_type = section_kinds[i].type,
                   .sh_flags = section_kinds[i].flags,
                   .sh_addr = section_kinds[i].flags ? offset : 0, .sh_offset = offset,
                   .sh_size = builder->sections[i].size, .sh_link = i == SYMTAB ? STRTAB : 0,
                   .sh_info = i == SYMTAB,
                   .sh_addralign = i == BUILD_ID_NOTE ? sizeof(uint32_t) : i != 0,
                   .sh_entsize = i == SYMTAB ? STRUCT_SIZE(builder, Sym) : 0);
    }
}

static unsigned elf_machine_of(enum arch arch)
{
    unsigned machine = EM_NONE;
    while (machine < EM_NUM && arch_from_elf(machine) != arch)
        machine++;
    return machine;
}

static void put_file_headers(struct builder *builder, uint64_t section_headers)
{
    uint8_t order = BYTE_ORDER == BIG_ENDIAN ? ELFDATA2MSB : ELFDATA2LSB;
    uint8_t class = is_64(builder) ? ELFCLASS64 : ELFCLASS32;
    PUT_STRUCT(
        builder, Ehdr, .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, class, order, EV_CURRENT},
        .e_type = ET_DYN, .e_machine = elf_machine_of(builder->arch), .e_version = EV_CURRENT,
        .e_phoff = STRUCT_SIZE(builder, Ehdr), .e_shoff = section_headers,
        .e_ehsize = STRUCT_SIZE(builder, Ehdr), .e_phentsize = STRUCT_SIZE(builder, Phdr),
        .e_phnum = SEGMENT_COUNT, .e_shentsize = STRUCT_SIZE(builder, Shdr),
        .e_shnum = SECTION_COUNT, .e_shstrndx = SECTION_NAMES);
    uint64_t offset = builder->sections[EH_FRAME_HEADER].offset;
    uint64_t size = builder->sections[EH_FRAME_HEADER].size;
    PUT_STRUCT(builder, Phdr, .p_type = PT_LOAD, .p_flags = PF_R | PF_X, .p_filesz = offset + size,
               .p_memsz = offset + size, .p_align = 1);
    PUT_STRUCT(builder, Phdr, .p_type = size ? PT_GNU_EH_FRAME : PT_NULL, .p_flags = PF_R,
               .p_offset = offset, .p_vaddr = offset, .p_filesz = size, .p_memsz = size,
               .p_align = 1);
}

struct error *jit_elf_build(const struct jit_entry *entry, enum arch arch, struct output *out,
                            struct build_id *id)
{
    static const struct jit_code unknown;
    if (entry->size > CODE_LIMIT)
        return error_new(ERROR_LIMIT,
                         "a generated function of %" PRIu64 " bytes is over the limit of %d",
                         entry->size, CODE_LIMIT);
    AUTO(builder)
    struct builder builder = {
        .out = out,
        .entry = entry,
        .code = entry->code ? entry->code : &unknown,
        .arch = arch,
        .word_size = arch == ARCH_I386 || arch == ARCH_ARM ? sizeof(uint32_t) : sizeof(uint64_t),
    };
    for (size_t i = 0; i < builder.code->line_count; i++)
        TRY_ALLOC(intern_file(&builder, &builder.code->lines[i]));
    output_repeat(out, 0, JIT_ELF_CODE_OFFSET);
    put_sections(&builder);
    uint64_t section_headers = out->size;
    put_section_headers(&builder);

    size_t size = out->size;
    out->size = 0; /* back to the room that was left at the start */
    put_file_headers(&builder, section_headers);
    out->size = size;
    TRY(output_flush(out));
    uint64_t note_end =
        builder.sections[BUILD_ID_NOTE].offset + builder.sections[BUILD_ID_NOTE].size;
    *id = build_id_from(out->data + note_end - BUILD_ID_RECORDED, BUILD_ID_RECORDED);
    return NULL;
}
