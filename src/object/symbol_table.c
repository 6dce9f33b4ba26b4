#include "object/symbol_table.h"

#include "arch/code_flow.h"

/* This bit of a row's choice among its aliases says that they are separate functions. */
#define FOLDED (UINT32_C(1) << 31)

static size_t entry_size(const struct elf_image *image)
{
    return image->is_64 ? sizeof(Elf64_Sym) : sizeof(Elf32_Sym);
}

static size_t symbol_count(const struct elf_symbols *symbols)
{
    return symbols->image ? MIN(symbols->entries.size / entry_size(symbols->image), INT32_MAX) : 0;
}

struct elf_symbols elf_symbols_in(const struct elf_image *image, const struct elf_section *section)
{
    if (!section || section->link >= image->section_count)
        return (struct elf_symbols){.image = image};
    const struct elf_section *indexes = elf_image_section_of_type(image, SHT_SYMTAB_SHNDX);
    return (struct elf_symbols){
        .image = image,
        .entries = section->stored,
        .names = string_table(image->sections[section->link].stored),
        .section_indexes = indexes ? indexes->stored : (struct bytes){0},
    };
}

/* The bytes that the dynamic entry `tag` points to. */
static struct bytes dynamic_target(const struct elf_image *image, uint64_t tag)
{
    struct cursor in = elf_image_cursor(image, elf_image_bytes_at(image, image->dynamic.address));
    for (uint64_t found; image->dynamic.file_size && (found = elf_image_word(image, &in));) {
        uint64_t address = elf_image_word(image, &in);
        if (found == tag)
            return elf_image_bytes_at(image, address);
    }
    return (struct bytes){0};
}

/* Only the hash tables tell how many dynamic symbols there are. */
static uint64_t dynamic_symbol_count(const struct elf_image *image)
{
    struct cursor in = elf_image_cursor(image, dynamic_target(image, DT_GNU_HASH));
    if (!cursor_left(&in)) {
        in = elf_image_cursor(image, dynamic_target(image, DT_HASH));
        cursor_u32(&in);
        return cursor_u32(&in);
    }
    uint32_t buckets = cursor_u32(&in);
    uint32_t first_hashed = cursor_u32(&in);
    uint32_t filter_words = cursor_u32(&in);
    cursor_u32(&in); /* the filter's shift */
    cursor_take_array(&in, filter_words, image->is_64 ? sizeof(uint64_t) : sizeof(uint32_t));
    uint64_t last = first_hashed;
    for (uint32_t i = 0; i < buckets && !in.overrun; i++) {
        uint32_t chain = cursor_u32(&in);
        last = MAX(last, chain);
    }
    cursor_take_array(&in, last - first_hashed, sizeof(uint32_t));
    while (!(cursor_u32(&in) & 1) && !in.overrun) /* the low bit ends a chain */
        last++;
    return in.overrun ? 0 : last + 1;
}

struct elf_symbols elf_symbols_dynamic(const struct elf_image *image)
{
    if (image->section_count)
        return elf_symbols_in(image, elf_image_section_of_type(image, SHT_DYNSYM));
    struct bytes entries = dynamic_target(image, DT_SYMTAB);
    uint64_t size = dynamic_symbol_count(image) * entry_size(image);
    entries.size = MIN(entries.size, size);
    return (struct elf_symbols){image, entries, string_table(dynamic_target(image, DT_STRTAB))};
}

static uint32_t section_index(const struct elf_symbols *symbols, size_t index, uint16_t stored)
{
    if (stored != SHN_XINDEX)
        return stored < SHN_LORESERVE ? stored : SHN_UNDEF;
    struct cursor in = elf_image_cursor(symbols->image, symbols->section_indexes);
    cursor_take_array(&in, index, sizeof(uint32_t));
    return cursor_u32(&in);
}

static Elf64_Sym convert_entry(const struct elf_image *image, const uint8_t *stored)
{
    struct cursor in = elf_image_cursor(image, (struct bytes){stored, entry_size(image)});
    Elf64_Sym entry = {.st_name = cursor_u32(&in)};
    if (!image->is_64) {
        entry.st_value = cursor_u32(&in);
        entry.st_size = cursor_u32(&in);
    }
    entry.st_info = cursor_u8(&in);
    entry.st_other = cursor_u8(&in);
    entry.st_shndx = cursor_u16(&in);
    if (image->is_64) {
        entry.st_value = cursor_u64(&in);
        entry.st_size = cursor_u64(&in);
    }
    return entry;
}

static inline struct elf_symbol decode(const struct elf_symbols *symbols, size_t index)
{
    const struct elf_image *image = symbols->image;
    const uint8_t *stored = symbols->entries.data + index * entry_size(image);
    Elf64_Sym entry;
    if (LIKELY(image->is_64 && !image->swapped))
        memcpy(&entry, stored, sizeof entry);
    else
        entry = convert_entry(image, stored);
    struct elf_symbol symbol = {
        .address = entry.st_value,
        .size = entry.st_size,
        .name = string_at(symbols->names, entry.st_name),
        .section = section_index(symbols, index, entry.st_shndx),
        .type = ELF64_ST_TYPE(entry.st_info),
        .binding = ELF64_ST_BIND(entry.st_info),
    };
    if (image->machine == EM_ARM && symbol.type != STT_OBJECT)
        symbol.address &= ~UINT64_C(1); /* the mark of Thumb code */
    if (image->type == ET_REL && symbol.section < image->section_count)
        symbol.address += image->sections[symbol.section].address;
    return symbol;
}

struct elf_symbol elf_symbols_at(const struct elf_symbols *symbols, size_t index)
{
    return index < symbol_count(symbols) ? decode(symbols, index) : (struct elf_symbol){.name = ""};
}

static inline bool names_an_address(const struct elf_symbols *symbols,
                                    const struct elf_symbol *symbol)
{
    const struct elf_image *image = symbols->image;
    const unsigned wanted = 1 << STT_FUNC | 1 << STT_GNU_IFUNC | 1 << STT_OBJECT | 1 << STT_NOTYPE;
    if (!(wanted >> symbol->type & 1) || symbol->section == SHN_UNDEF ||
        symbol->size > UINT64_MAX - symbol->address)
        return false;
    if (image->section_count && (symbol->section >= image->section_count ||
                                 !section_is_loaded(&image->sections[symbol->section])))
        return false;
    /* Reading each name here would page in the whole string table. */
    if (symbol->size)
        return symbol->name != (const char *)symbols->names.data;
    /* Assemblers and annobin leave marks such as $x and .L12 that name nothing. */
    return symbol->name[0] && symbol->name[0] != '$' && symbol->name[0] != '.';
}

static struct elf_symbol row_symbol(const struct symbol_table *table, const struct keyed *row)
{
    return decode(&table->symbols, (uint32_t)row->value);
}

static uint64_t row_end(const struct symbol_table *table, const struct keyed *row)
{
    uint64_t size = row->value >> 32;
    return row->key + (size < UINT32_MAX ? size : row_symbol(table, row).size);
}

static void link_enclosing(struct symbol_table *table)
{
    const struct keyed *rows = table->sized.items;
    for (uint32_t i = 0; i < table->sized.count; i++) {
        uint32_t outer = i;
        while (outer && row_end(table, &rows[outer - 1]) <= row_end(table, &rows[i]))
            outer = table->enclosing[outer - 1];
        table->enclosing[i] = outer;
    }
}

struct error *symbol_table_build(struct symbol_table *table, const struct elf_symbols *symbols,
                                 enum symbol_source source)
{
    symbol_table_cleanup(table);
    table->symbols = *symbols;
    table->source = source;
    size_t count = symbol_count(symbols);
    TRY_ALLOC(VEC_RESERVE(&table->sized, count));
    for (size_t i = 0; i < count; i++) {
        struct elf_symbol symbol = decode(symbols, i);
        if (!names_an_address(symbols, &symbol))
            continue;
        table->has_local_functions |= symbol.binding == STB_LOCAL && symbol.type == STT_FUNC;
        struct keyed row = {symbol.address, MIN(symbol.size, UINT32_MAX) << 32 | i};
        TRY_ALLOC(symbol.size ? VEC_PUSH(&table->sized, row) : VEC_PUSH(&table->labels, row));
    }
    TRY_ALLOC(sort_keyed(table->sized.items, table->sized.count));
    TRY_ALLOC(sort_keyed(table->labels.items, table->labels.count));
    TRY_ALLOC(table->enclosing = calloc(table->sized.count + 1, sizeof *table->enclosing));
    TRY_ALLOC(table->chosen = calloc(table->sized.count + 1, sizeof *table->chosen));
    link_enclosing(table);
    return NULL;
}

void symbol_table_cleanup(struct symbol_table *table)
{
    vec_cleanup(&table->sized);
    vec_cleanup(&table->labels);
    free(table->enclosing);
    free((void *)table->chosen);
    *table = (struct symbol_table){0};
}

static int binding_rank(const struct elf_symbol *symbol)
{
    return symbol->binding == STB_GLOBAL ? 2 : symbol->binding != STB_WEAK;
}

/*
 * Agrees with perf: global before local before weak; then, as shown, the fewest leading underscores
 * and the longest name.
 */
static bool is_better_alias(const struct elf_symbol *new, const struct elf_symbol *old)
{
    if (binding_rank(new) != binding_rank(old))
        return binding_rank(new) > binding_rank(old);
    AUTO(heap) char *new_plain = demangle(new->name, false);
    AUTO(heap) char *old_plain = demangle(old->name, false);
    const char *new_name = new_plain ? new_plain : new->name;
    const char *old_name = old_plain ? old_plain : old->name;
    if (strspn(new_name, "_") != strspn(old_name, "_"))
        return strspn(new_name, "_") < strspn(old_name, "_");
    return strlen(new_name) > strlen(old_name);
}

/*
 * Of the rows that start where `last` does, up to it, the best of those that end at or after `end`.
 */
static const struct keyed *best_alias(const struct symbol_table *table, const struct keyed *rows,
                                      const struct keyed *last, uint64_t end)
{
    const struct keyed *best = last;
    for (const struct keyed *row = last; row > rows && row[-1].key == last->key;) {
        row--;
        struct elf_symbol earlier = row_symbol(table, row);
        struct elf_symbol later = row_symbol(table, best);
        if (row_end(table, row) >= end && !is_better_alias(&later, &earlier))
            best = row;
    }
    return best;
}

/* A library gives one function several names by making them weak or versioned. */
static bool is_function_of_its_own(const struct elf_symbol *symbol)
{
    return symbol->type == STT_FUNC && (is_mangled(symbol->name) || (symbol->binding != STB_WEAK &&
                                                                     !strchr(symbol->name, '@')));
}

/* A compiler adds suffixes such as .localalias, and several symbols stand for one constructor. */
static bool is_same_in_source(const char *first, const char *second)
{
    AUTO(heap) char *first_plain = demangle(first, false);
    AUTO(heap) char *second_plain = demangle(second, false);
    if (first_plain && second_plain)
        return !strcmp(first_plain, second_plain);
    size_t length = MIN(strlen(first), strlen(second));
    const char *rest = first[length] ? first + length : second + length;
    return !strncmp(first, second, length) && (!*rest || *rest == '.');
}

/* These names mark the C library's aliases, which linking may have made local. */
static bool is_of_c_library(const char *name)
{
    static const char *const twins[] = {"memcpy", "bcmp", "index", "rindex"};
    for (size_t i = 0; i < COUNT_OF(twins); i++)
        if (!strcmp(name, twins[i]))
            return true;
    return name[0] == '_' && !is_mangled(name);
}

static bool is_folded(const struct symbol_table *table, const struct keyed *last, uint64_t end)
{
    const char *previous = NULL;
    bool differs = false;
    if (last == table->sized.items || last[-1].key != last->key)
        return false;
    for (size_t i = (size_t)(last - table->sized.items) + 1;
         i && table->sized.items[i - 1].key == last->key; i--) {
        struct elf_symbol symbol = row_symbol(table, &table->sized.items[i - 1]);
        if (is_of_c_library(symbol.name))
            return false;
        if (symbol.address + symbol.size != end || !is_function_of_its_own(&symbol))
            continue;
        differs = differs || (previous && !is_same_in_source(previous, symbol.name));
        previous = symbol.name;
    }
    return differs;
}

static struct symbol as_symbol(const struct symbol_table *table, const struct elf_symbol *symbol)
{
    return (struct symbol){symbol->address, symbol->size, symbol->name, table->source};
}

static size_t sized_at_or_below(const struct symbol_table *table, uint64_t address)
{
    return count_at_or_below(table->sized.items, table->sized.count, sizeof(struct keyed), address);
}

bool symbol_table_find(const struct symbol_table *table, uint64_t address, struct symbol *out)
{
    const struct keyed *rows = table->sized.items;
    size_t found = sized_at_or_below(table, address);
    while (found && row_end(table, &rows[found - 1]) <= address)
        found = table->enclosing[found - 1];
    if (!found)
        return false;
    /* Choosing may demangle, and identical-code folding makes hundreds of aliases. */
    const struct keyed *last = &rows[found - 1];
    uint32_t chosen = atomic_load_explicit(&table->chosen[found - 1], memory_order_relaxed);
    if (!chosen) {
        chosen = (uint32_t)(best_alias(table, rows, last, 0) - rows) + 1;
        chosen |= is_folded(table, last, row_end(table, &rows[chosen - 1])) ? FOLDED : 0;
        atomic_store_explicit(&table->chosen[found - 1], chosen, memory_order_relaxed);
    }
    const struct keyed *best = &rows[(chosen & ~FOLDED) - 1];
    if (row_end(table, best) <= address)
        best = best_alias(table, rows, last, address + 1);
    struct elf_symbol symbol = row_symbol(table, best);
    *out = as_symbol(table, &symbol);
    out->is_folded = chosen & FOLDED;
    return true;
}

struct error *symbol_table_aliases(const struct symbol_table *table, const struct symbol *symbol,
                                   string_vec *names)
{
    for (size_t i = sized_at_or_below(table, symbol->start);
         i && table->sized.items[i - 1].key == symbol->start; i--) {
        struct elf_symbol other = row_symbol(table, &table->sized.items[i - 1]);
        if (other.size == symbol->size && strcmp(other.name, symbol->name) != 0)
            TRY_ALLOC(VEC_PUSH(names, other.name));
    }
    return NULL;
}

bool symbol_table_ifunc(const struct symbol_table *table, uint64_t address, struct symbol *out)
{
    struct elf_symbol best = {0};
    for (size_t i = sized_at_or_below(table, address);
         i && table->sized.items[i - 1].key == address; i--) {
        struct elf_symbol symbol = row_symbol(table, &table->sized.items[i - 1]);
        if (symbol.type == STT_GNU_IFUNC && (!best.name || !is_better_alias(&best, &symbol)))
            best = symbol;
    }
    if (best.name)
        *out = as_symbol(table, &best);
    return best.name;
}

/*
 * Where the label at `start` stops naming: at the next sized symbol, or the end of one around it.
 */
static uint64_t sized_boundary_after(const struct symbol_table *table, uint64_t start)
{
    struct symbol around;
    if (symbol_table_find(table, start, &around))
        return around.start + around.size;
    size_t next = sized_at_or_below(table, start);
    return next < table->sized.count ? table->sized.items[next].key : UINT64_MAX;
}

/*
 * Where local symbols were stripped, other functions may follow a label's. So it ends with the last
 * instruction that its own code leads to, or at `limit` if that cannot be told.
 */
static uint64_t end_of_reach(const struct elf_image *image, uint64_t start, uint64_t limit)
{
    enum arch arch = arch_from_elf(image->machine);
    struct bytes code = elf_image_bytes_at(image, start);
    code.size = MIN(code.size, MIN(limit - start, FUNCTION_SIZE_MAX));
    uint64_t furthest_target = start;
    struct effect effect;
    for (size_t at = 0; at < code.size; at += effect.length) {
        struct bytes rest = {code.data + at, code.size - at};
        bool is_decoded =
            arch == ARCH_X86_64
                ? effect_decode_x86_64(rest, start + at, &effect)
                : arch == ARCH_AARCH64 && effect_decode_aarch64(rest, start + at, &effect);
        if (!is_decoded || effect.control == CONTROL_INDIRECT)
            break;
        bool is_jump = effect.control == CONTROL_BRANCH || effect.control == CONTROL_JUMP;
        if (is_jump && effect.target < limit)
            furthest_target = MAX(furthest_target, effect.target);
        if (!effect_falls_through(&effect) && furthest_target <= start + at)
            return start + at + effect.length;
    }
    return limit;
}

bool symbol_table_label(const struct symbol_table *table, uint64_t address, struct symbol *out)
{
    const struct keyed *rows = table->labels.items;
    size_t found = count_at_or_below(rows, table->labels.count, sizeof *rows, address);
    const struct elf_section *section =
        found ? elf_image_section_at(table->symbols.image, address) : NULL;
    if (!section || !(section->flags & SHF_EXECINSTR) || rows[found - 1].key < section->address)
        return false;
    struct elf_symbol label = row_symbol(table, best_alias(table, rows, &rows[found - 1], 0));
    if (&table->symbols.image->sections[label.section] != section)
        return false; /* it marks the end of the section before */
    uint64_t end = sized_boundary_after(table, label.address);
    end = MIN(end, section->address + section->size);
    if (found < table->labels.count)
        end = MIN(end, rows[found].key);
    if (address < end && !table->has_local_functions)
        end = end_of_reach(table->symbols.image, label.address, end);
    if (address >= end)
        return false;
    *out = (struct symbol){label.address, end - label.address, label.name, SOURCE_LABEL};
    return true;
}

uint64_t symbol_table_next_start(const struct symbol_table *table, uint64_t address, uint64_t limit)
{
    size_t sized = sized_at_or_below(table, address);
    size_t label =
        count_at_or_below(table->labels.items, table->labels.count, sizeof(struct keyed), address);
    if (sized < table->sized.count)
        limit = MIN(limit, table->sized.items[sized].key);
    return label < table->labels.count ? MIN(limit, table->labels.items[label].key) : limit;
}

bool symbol_table_named(const struct symbol_table *table, const char *name, struct symbol *out)
{
    enum { OTHER_VERSION = 1, LOCAL, GLOBAL };
    size_t length = strlen(name);
    int best = 0;
    for (size_t i = 0, count = symbol_count(&table->symbols); i < count && best < GLOBAL; i++) {
        struct elf_symbol symbol = decode(&table->symbols, i);
        if (strncmp(symbol.name, name, length) != 0 || !names_an_address(&table->symbols, &symbol))
            continue;
        const char *version = symbol.name + length;
        int rank = symbol.binding == STB_LOCAL ? LOCAL : GLOBAL;
        if (version[0] && strncmp(version, "@@", 2) != 0)
            rank = version[0] == '@' ? OTHER_VERSION : 0;
        if (rank > best) {
            best = rank;
            *out = as_symbol(table, &symbol);
        }
    }
    return best;
}

static enum symbol_kind kind_of(const struct elf_symbol *symbol)
{
    switch (symbol->type) {
    case STT_FUNC:
        return SYMBOL_FUNCTION;
    case STT_GNU_IFUNC:
        return SYMBOL_IFUNC;
    case STT_OBJECT:
        return SYMBOL_DATA;
    default:
        return SYMBOL_LABEL;
    }
}

struct error *symbol_table_each(const struct symbol_table *table, symbol_visitor *visit,
                                void *context)
{
    for (size_t sized = 0, label = 0; sized < table->sized.count || label < table->labels.count;) {
        bool sized_first = label == table->labels.count ||
                           (sized < table->sized.count &&
                            table->sized.items[sized].key <= table->labels.items[label].key);
        struct elf_symbol found = row_symbol(table, sized_first ? &table->sized.items[sized++]
                                                                : &table->labels.items[label++]);
        struct symbol symbol = as_symbol(table, &found);
        /* cppcheck-suppress returnDanglingLifetime */
        TRY(visit(context, &symbol, kind_of(&found)));
    }
    return NULL;
}
