#include "machine/naming/simpleperf.h"

#include "base/cursor.h"
#include "perfdata/format.h"
#include "perfdata/header.h"

enum { PROT_JIT_SYMBOLS = 0x4000 };
enum file_type { TYPE_KERNEL, TYPE_KERNEL_MODULE, TYPE_ELF, TYPE_DEX, TYPE_SYMBOL_MAP };

/* These are the numbers of protobuf's wire types, and of the fields of simpleperf's messages. */
enum { WIRE_NUMBER = 0, WIRE_BYTES = 2 };
enum { FILE_PATH = 1, FILE_TYPE, FILE_CODE_ADDRESS, FILE_SYMBOL, FILE_ELF_DETAILS = 6 };
enum { SYMBOL_START = 1, SYMBOL_SIZE, SYMBOL_NAME };

#define LOWEST_KERNEL_ADDRESS UINT64_C(0x80000000)

struct entry {
    uint64_t type;
    struct simpleperf_file file;
};

static void entry_cleanup(struct entry *entry)
{
    vec_cleanup(&entry->file.symbols);
}

static struct error *read_plain_entry(struct cursor *in, struct entry *entry)
{
    struct simpleperf_file *file = &entry->file;
    file->path = cursor_string(in);
    entry->type = cursor_u32(in);
    file->code_address = cursor_u64(in);
    for (uint32_t left = cursor_u32(in); left && !in->overrun; left--) {
        struct symbol symbol = {.start = cursor_u64(in), .source = SOURCE_SYMTAB};
        symbol.size = cursor_u32(in);
        symbol.name = cursor_string(in);
        TRY_ALLOC(VEC_PUSH(&file->symbols, symbol));
    }
    if (entry->type == TYPE_ELF && cursor_left(in)) {
        file->code_offset = cursor_u64(in);
        file->has_code_offset = file->code_offset != UINT64_MAX;
    }
    return NULL;
}

struct field {
    uint64_t number, value;
    struct cursor contents;
};

static bool next_field(struct cursor *in, struct field *out)
{
    if (!cursor_left(in))
        return false;
    uint64_t tag = cursor_uleb(in);
    *out = (struct field){tag >> 3, cursor_uleb(in), cursor_over(NULL, 0)};
    if ((tag & 7) == WIRE_BYTES)
        out->contents = cursor_slice(in, out->value);
    else if ((tag & 7) != WIRE_NUMBER)
        cursor_take(in, UINT64_MAX);
    return !in->overrun;
}

static const char *field_text(struct arena *arena, const struct field *field)
{
    return arena_text(arena, (const char *)field->contents.at, cursor_left(&field->contents));
}

static struct error *read_symbol_message(struct cursor *in, struct arena *arena, symbol_vec *out)
{
    struct symbol symbol = {.name = "", .source = SOURCE_SYMTAB};
    for (struct field field; next_field(in, &field);) {
        if (field.number == SYMBOL_START)
            symbol.start = field.value;
        else if (field.number == SYMBOL_SIZE)
            symbol.size = field.value;
        else if (field.number == SYMBOL_NAME)
            TRY_ALLOC(symbol.name = field_text(arena, &field));
    }
    TRY_ALLOC(in->overrun || VEC_PUSH(out, symbol));
    return NULL;
}

static struct error *read_file_message(struct cursor *in, struct arena *arena, struct entry *entry)
{
    struct simpleperf_file *file = &entry->file;
    for (struct field field, offset; next_field(in, &field);) {
        if (field.number == FILE_PATH) {
            TRY_ALLOC(file->path = field_text(arena, &field));
        } else if (field.number == FILE_TYPE) {
            entry->type = field.value;
        } else if (field.number == FILE_CODE_ADDRESS) {
            file->code_address = field.value;
        } else if (field.number == FILE_SYMBOL) {
            TRY(read_symbol_message(&field.contents, arena, &file->symbols));
        } else if (field.number == FILE_ELF_DETAILS) {
            file->code_offset = next_field(&field.contents, &offset) ? offset.value : 0;
            file->has_code_offset = file->code_offset != UINT64_MAX;
        }
    }
    return NULL;
}

static uint64_t path_hash(const char *path)
{
    return hash_bytes(path, strlen(path));
}

static struct error *keep_entry(struct entry *entry, struct simpleperf_symbols *out,
                                symbol_vec *kernel)
{
    /* A module's symbols count from its start in newer recordings, and those are left out. */
    if (entry->type <= TYPE_KERNEL_MODULE)
        VEC_EACH (symbol, &entry->file.symbols)
            TRY_ALLOC(symbol->start < LOWEST_KERNEL_ADDRESS || VEC_PUSH(kernel, *symbol));
    uint64_t hash = path_hash(entry->file.path);
    if (entry->type < TYPE_ELF || entry->type > TYPE_DEX || table_get(&out->files, hash))
        return NULL;
    entry->file.is_elf = entry->type == TYPE_ELF;
    symbols_sort(&entry->file.symbols);
    struct simpleperf_file *kept = arena_copy(&out->arena, &entry->file, sizeof *kept);
    TRY_ALLOC(kept && table_put_pointer(&out->files, hash, kept));
    entry->file.symbols = (symbol_vec){0};
    return NULL;
}

struct error *simpleperf_read(const struct recording_header *header, struct simpleperf_symbols *out,
                              symbol_vec *kernel)
{
    struct bytes messages = header_feature(header, FEATURE_SIMPLEPERF_FILES2);
    struct bytes section =
        messages.size ? messages : header_feature(header, FEATURE_SIMPLEPERF_FILES);
    struct cursor in = cursor_over(section.data, section.size);
    while (cursor_left(&in)) {
        struct cursor stored = cursor_slice(&in, cursor_u32(&in));
        AUTO(entry) struct entry entry = {.file.path = ""};
        TRY(messages.size ? read_file_message(&stored, &out->arena, &entry)
                          : read_plain_entry(&stored, &entry));
        if (stored.overrun)
            break;
        TRY(keep_entry(&entry, out, kernel));
    }
    if (section.size)
        symbols_sort(kernel);
    return NULL;
}

void simpleperf_symbols_cleanup(struct simpleperf_symbols *symbols)
{
    TABLE_EACH (slot, &symbols->files)
        vec_cleanup(&((struct simpleperf_file *)table_slot_pointer(slot))->symbols);
    table_cleanup(&symbols->files);
    arena_cleanup(&symbols->arena);
}

const struct simpleperf_file *simpleperf_find(const struct simpleperf_symbols *symbols,
                                              const char *path)
{
    const struct simpleperf_file *file =
        symbols->files.count ? table_get_pointer(&symbols->files, path_hash(path)) : NULL;
    return file && !strcmp(file->path, path) ? file : NULL;
}

bool simpleperf_maps_jit_code(const struct mmap_record *mmap)
{
    return mmap->prot & PROT_JIT_SYMBOLS;
}

struct segment simpleperf_segment(const struct simpleperf_file *file,
                                  const struct mmap_record *mmap)
{
    if (!file->is_elf || simpleperf_maps_jit_code(mmap))
        return (struct segment){0, 0, UINT64_MAX, UINT64_MAX, .executable = true};
    uint64_t offset = file->has_code_offset ? file->code_offset : mmap->offset;
    return (struct segment){offset, file->code_address, UINT64_MAX - offset, UINT64_MAX - offset,
                            .executable = true};
}
