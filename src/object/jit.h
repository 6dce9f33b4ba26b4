/* Generated code: perf maps, jitdumps, and a table of what lay where and when. */
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "base/notes.h"
#include "base/vec.h"

struct jit_line {
    uint64_t offset; /* from the start of the code */
    uint32_t line;
    const char *file;
};

/* What only a jitdump tells. */
struct jit_code {
    struct bytes code;
    const struct jit_line *lines;
    size_t line_count;
    struct bytes unwind_info; /* of JIT_CODE_UNWINDING_INFO: .eh_frame, then .eh_frame_hdr */
    uint64_t eh_frame_header_size;
    uint64_t index; /* by which a move refers to it */
};

struct jit_entry {
    uint64_t start, size;
    uint64_t since;   /* when it was announced, on the samples' clock; 0 if unknown */
    const char *name; /* NULL: nothing lies here from then on, as after a move */
    const struct jit_code *code;
    uint64_t margin_before, margin_after; /* It may have been announced so much earlier or later. */
};

typedef VEC(struct jit_entry) jit_entry_vec;

/* Appends the entries of whole or final lines, with `since` 0, and skips broken ones. */
struct error *perf_map_parse(struct bytes text, struct arena *arena, jit_entry_vec *entries);

struct jitdump_header {
    uint32_t pid, elf_machine;
    bool arch_timestamps; /* times are TSC ticks, not CLOCK_MONOTONIC */
    uint64_t time;
};

/*
 * Appends the entries of the whole records from `*position` on (0 at first), and advances it, so
 * that a growing file is read once. Entries point into `arena`, not into `file`. Pass the same
 * `entries` each time: a move finds its code there.
 */
struct error *jitdump_parse(struct bytes file, const char *name, uint64_t *position,
                            struct jitdump_header *header, struct arena *arena,
                            jit_entry_vec *entries);

struct jit_table;

/* `entries` are in the order of their announcement, may overlap, and are borrowed. */
struct error *jit_table_build(const struct jit_entry *entries, size_t count,
                              struct jit_table **out);
void jit_table_free(struct jit_table *table);

struct jit_match {
    const struct jit_entry *entry; /* NULL if there is none */
    bool announced_later;          /* `since` is after the time asked for */
    bool ambiguous;                /* one with the same `since` and another name covers it too */
    bool is_in_margin;             /* The time may be on either side of a change of name. */
    uint64_t from, until;          /* the answer is the same for times in [from, until) */
    uint64_t start, end;           /* and for addresses in [start, end) */
};

/*
 * Of the entries that cover `address`: the last announced at or before `time`, or else the last of
 * those announced soonest after it, since runtimes write late. Thread-safe.
 */
struct jit_match jit_table_find(const struct jit_table *table, uint64_t address, uint64_t time);
