/* One unit's line table (DWARF 5, section 6.2). A zeroed one is empty. One thread at a time. */
#pragma once

#include "debuginfo/units.h"

struct line_row {
    uint64_t address;
    uint32_t file, line;
};

/* A row from which the program can be run on. */
struct line_mark {
    struct line_row row;
    const uint8_t *next;
};

struct line_program {
    struct cursor code;
    uint8_t instruction_size, line_range, opcode_base;
    int8_t line_base;
    const uint8_t *operand_counts; /* of the standard opcodes, from 1 */
};

struct line_file {
    const char *name;
    uint64_t folder;
    const char *path; /* joined on first need */
};

struct line_table {
    const char *unit_folder;
    string_vec folders;
    VEC(struct line_file) files; /* by the number that rows and DIEs use */
    struct line_program program;
    VEC(struct line_mark) marks; /* few rows are ever asked for, so only some are kept */
    address_range_vec sequences; /* the value has the first mark's index above the count of marks */
    bool damaged;
    bool uses_first_file; /* A row has file 0, which clang uses and gcc does not. */
    bool has_lost_files;  /* BOLT has shifted their numbers, so none is given. */
};

/* Of a damaged table, it keeps the sequences that are whole. */
struct error *line_table_read(struct line_table *table, const struct dwarf_unit *unit);
void line_table_cleanup(struct line_table *table);

bool line_table_find(const struct line_table *table, uint64_t address, struct line_row *out);
/* Finds the whole path of a file, kept in `arena`, or NULL if the table lacks it. */
struct error *line_table_path(struct line_table *table, uint64_t file, struct arena *arena,
                              const char **path);
