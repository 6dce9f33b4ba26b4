/*
 * One worker's stacks and entries. Their tables outgrow the CPU's cache, so stacks wait in a
 * batch, and each step is taken for all of them while memory fetches what the next one needs.
 */
#pragma once

#include "analysis/profile/counting.h"
#include "analysis/profile/known_callers.h"

enum { BATCH_SAMPLES = 64, RECENT_NUMBERS = 1 << 14 };

struct waiting_sample {
    struct profile_entry entry;
    uint32_t first_frame, frames_left;
    uint32_t cut_site; /* It is 0 unless the stack is cut. */
    struct wide_hash callers_key;
    struct span valid; /* It is empty if the callers are not to be remembered. */
};

/* Entries with numbers seldom repeat, so only a small cache finds those that do. */
struct recent_entry {
    uint32_t hash, numbers;
    uint32_t entry; /* It is an index plus 1, or 0. */
};

/* It has the context again, so that telling a miss takes one load. */
struct first_entry {
    uint32_t context;
    uint32_t entry; /* It is an index plus 1, or 0. */
};

/* Set the first three fields and zero the rest. */
struct worker_counts {
    bool whole_functions;
    bool keeps_all; /* Each sample becomes an entry, and no equal one is looked for. */
    unsigned number_count;
    u64_vec numbers;
    struct stack_table stacks;
    entry_vec entries;
    struct known_callers callers;
    /* The rest is private. */
    struct table later_entries;
    VEC(struct recent_entry) recent;
    /* These two serve samples with neither a stack nor numbers. */
    VEC(struct first_entry) first_entry_of_site;
    struct table later_entries_of_sites;
    u32_vec site_of_function;            /* Each is a site plus 1. */
    VEC(const struct location *) frames; /* One is NULL if its site is already known. */
    u32_vec frame_sites;
    unsigned waiting_count;
    struct waiting_sample waiting[BATCH_SAMPLES];
};

/* Makes room that costs nothing until it is used, and saves copying as the arrays grow. */
MUST_USE bool worker_counts_expect(struct worker_counts *counts, uint64_t samples, bool has_stacks);
/* Counts the samples that wait. False when memory runs out, as below. */
MUST_USE bool worker_counts_flush(struct worker_counts *counts);
void worker_counts_cleanup(struct worker_counts *counts);

/* Sets `entry->numbers` for `number_count` numbers. Its context and site must be final. */
MUST_USE bool worker_counts_keep_numbers(struct worker_counts *counts, const uint64_t *numbers,
                                         struct profile_entry *entry);

/* `stack` may be empty, and is called from `entry.stack`. `callers_key` may be NULL. */
MUST_USE bool worker_counts_add_stack(struct worker_counts *counts, struct profile_entry entry,
                                      const struct stack *stack,
                                      const struct wide_hash *callers_key);

MUST_USE bool worker_counts_add_slowly(struct worker_counts *counts, uint32_t context,
                                       uint32_t site, struct tally tally);

/* This has no stack. It takes no entry, because copying a fresh one stalls the CPU. */
MUST_USE static inline bool worker_counts_add(struct worker_counts *counts, uint32_t context,
                                              uint32_t site, struct tally tally)
{
    struct first_entry first = site < counts->first_entry_of_site.count
                                   ? counts->first_entry_of_site.items[site]
                                   : (struct first_entry){0};
    if (UNLIKELY(!first.entry || first.context != context))
        return worker_counts_add_slowly(counts, context, site, tally);
    tally_add(&counts->entries.items[first.entry - 1].tally, tally);
    return true;
}
