/* One ELF symbol table, indexed by address. Symbols and names stay in the mapped file. */
#pragma once

#include "base/sort.h"
#include "object/elf_image.h"
#include "object/symbol.h"

#include <stdatomic.h>

/* The bytes of a symbol table. */
struct elf_symbols {
    const struct elf_image *image;
    struct bytes entries, names;
    struct bytes section_indexes; /* SHT_SYMTAB_SHNDX, in files with very many sections */
};

struct elf_symbol {
    uint64_t address, size;
    const char *name;
    uint32_t section;
    uint8_t type, binding;
};

/* Of a SHT_SYMTAB or SHT_DYNSYM `section`; empty if that is NULL. */
struct elf_symbols elf_symbols_in(const struct elf_image *image, const struct elf_section *section);
/* .dynsym, found through the dynamic segment if the section headers are gone. */
struct elf_symbols elf_symbols_dynamic(const struct elf_image *image);
/* An undefined symbol with an empty name if `index` is out of range. */
struct elf_symbol elf_symbols_at(const struct elf_symbols *symbols, size_t index);

/* A zeroed table is empty. Once built, any number of threads may search it. */
struct symbol_table {
    struct elf_symbols symbols;
    enum symbol_source source;
    VEC(struct keyed) sized, labels; /* the address, then the size and the index in one word */
    uint32_t *enclosing;             /* 1 + the last earlier row that reaches past each row */
    _Atomic uint32_t *chosen;        /* 1 + the best alias, once a row has been asked for */
    bool has_local_functions;        /* So nothing suggests that symbols have been stripped. */
};

struct error *symbol_table_build(struct symbol_table *table, const struct elf_symbols *symbols,
                                 enum symbol_source source);
void symbol_table_cleanup(struct symbol_table *table);

/* Finds the innermost sized symbol that covers `address`. */
bool symbol_table_find(const struct symbol_table *table, uint64_t address, struct symbol *out);
/* Appends the names of the other symbols that have this one's start and size. */
struct error *symbol_table_aliases(const struct symbol_table *table, const struct symbol *symbol,
                                   string_vec *names);
/* Finds the ifunc whose resolver is at `address`. */
bool symbol_table_ifunc(const struct symbol_table *table, uint64_t address, struct symbol *out);
/*
 * Finds the last sizeless symbol at or before `address`, if no other symbol or section intervenes.
 */
bool symbol_table_label(const struct symbol_table *table, uint64_t address, struct symbol *out);
/* Returns the first start of a symbol or label above `address`, or `limit` if that is lower. */
uint64_t symbol_table_next_start(const struct symbol_table *table, uint64_t address,
                                 uint64_t limit);
/* A version, as in "memcpy@@GLIBC_2.14", need not be given. Global symbols come first. */
bool symbol_table_named(const struct symbol_table *table, const char *name, struct symbol *out);
struct error *symbol_table_each(const struct symbol_table *table, symbol_visitor *visit,
                                void *context);
