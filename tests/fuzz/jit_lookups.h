/* What the harnesses of perf maps and jitdumps do with the entries that they parse. */
#pragma once

#include "fuzz.h"
#include "object/jit.h"

static inline void look_up_entries(const jit_entry_vec *entries)
{
    struct jit_table *table = NULL;
    if (!fuzz_ok(jit_table_build(entries->items, entries->count, &table)))
        return;
    VEC_EACH (entry, entries) {
        const struct jit_entry *found = jit_table_find(table, entry->start, entry->since).entry;
        if (found && entry->start - found->start >= found->size)
            abort();
    }
    jit_table_free(table);
}
