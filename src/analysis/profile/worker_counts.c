#include "analysis/profile/worker_counts.h"

void worker_counts_cleanup(struct worker_counts *counts)
{
    stack_table_cleanup(&counts->stacks);
    vec_cleanup(&counts->entries);
    vec_cleanup(&counts->numbers);
    vec_cleanup(&counts->recent);
    known_callers_cleanup(&counts->callers);
    table_cleanup(&counts->later_entries);
    vec_cleanup(&counts->first_entry_of_site);
    table_cleanup(&counts->later_entries_of_sites);
    vec_cleanup(&counts->site_of_function);
    vec_cleanup(&counts->frames);
    vec_cleanup(&counts->frame_sites);
}

bool worker_counts_expect(struct worker_counts *counts, uint64_t samples, bool has_stacks)
{
    /* With numbers, most samples become entries. */
    size_t room = MIN(samples, counts->number_count ? 1 << 21 : has_stacks ? 1 << 17 : 1 << 15);
    return VEC_RESERVE(&counts->entries, room) &&
           VEC_RESERVE(&counts->numbers, room * counts->number_count) &&
           (!has_stacks || VEC_RESERVE(&counts->stacks, room));
}

/* With `whole_functions`, the first location that was met stands for all of its function's. */
static inline bool find_site(struct worker_counts *counts, const struct location *location,
                             uint32_t *site)
{
    *site = location->id;
    if (!counts->whole_functions || !location->function || reason_is_doubt(location->reason))
        return true;
    uint32_t *first = VEC_SLOT(&counts->site_of_function, location->function->id);
    if (UNLIKELY(!first))
        return false;
    if (UNLIKELY(!*first))
        *first = location->id + 1;
    *site = *first - 1;
    return true;
}

static bool find_frame_sites(struct worker_counts *counts)
{
    for (size_t i = 0; i < counts->frames.count; i++)
        if (counts->frames.items[i] &&
            !find_site(counts, counts->frames.items[i], &counts->frame_sites.items[i]))
            return false;
    return true;
}

/* Whether the callee at `site` is found, or made, without the hash table. */
static inline bool step_is_near(const struct stack_table *stacks, uint32_t stack, uint32_t site)
{
    uint32_t callee = stacks->items[stack].first_callee;
    return !callee || stacks->items[callee].site == site;
}

/* Goes down a sample's stack until the next step is likely to miss the cache. */
static inline bool descend(struct worker_counts *counts, struct waiting_sample *sample)
{
    const uint32_t *sites = counts->frame_sites.items + sample->first_frame;
    uint32_t left = sample->frames_left;
    uint32_t at = sample->entry.stack;
    uint32_t from = 0;
    do {
        from = at;
        if (!stack_table_enter(&counts->stacks, sites[--left], &at))
            return false;
    } while (left && (at == from + 1 || at + 1 == counts->stacks.count) &&
             step_is_near(&counts->stacks, at, sites[left - 1]));
    if (left)
        stack_table_prefetch(&counts->stacks, at, sites[left - 1]);
    else
        prefetch(&counts->stacks.items[at]);
    sample->frames_left = left;
    sample->entry.stack = at;
    return true;
}

static bool intern_stacks(struct worker_counts *counts)
{
    if (!find_frame_sites(counts) || !stack_table_reserve(&counts->stacks, 0, 0))
        return false;
    struct waiting_sample *unfinished[BATCH_SAMPLES];
    unsigned count = 0;
    for (unsigned i = 0; i < counts->waiting_count; i++) {
        struct waiting_sample *sample = &counts->waiting[i];
        if (sample->cut_site &&
            !stack_table_enter(&counts->stacks, sample->cut_site, &sample->entry.stack))
            return false;
        stack_table_prefetch(
            &counts->stacks, sample->entry.stack,
            counts->frame_sites.items[sample->first_frame + sample->frames_left - 1]);
        unfinished[count++] = sample;
    }
    while (count) {
        unsigned kept = 0;
        for (unsigned i = 0; i < count; i++) {
            if (!descend(counts, unfinished[i]))
                return false;
            unfinished[kept] = unfinished[i];
            kept += unfinished[i]->frames_left > 0;
        }
        count = kept;
    }
    counts->frames.count = 0;
    return true;
}

static void prefetch_entries(const struct worker_counts *counts)
{
    for (unsigned i = 0; i < counts->waiting_count; i++) {
        const struct profile_entry *entry = &counts->waiting[i].entry;
        uint32_t first = counts->stacks.items[entry->stack].value;
        if (first)
            prefetch(&counts->entries.items[first - 1]);
        if (first && counts->later_entries.count > counts->entries.count / 2)
            table_prefetch(&counts->later_entries, entry_hash(entry));
    }
}

static uint64_t hash_numbers(const struct worker_counts *counts, const uint64_t *numbers,
                             const struct profile_entry *entry)
{
    return hash_pair(pack_pair(entry->context, entry->site),
                     tuples_hash(&(struct tuples){counts->number_count}, numbers));
}

static const uint64_t *numbers_at(const struct worker_counts *counts, uint32_t index)
{
    return counts->numbers.items + (size_t)(index - 1) * counts->number_count;
}

bool worker_counts_keep_numbers(struct worker_counts *counts, const uint64_t *numbers,
                                struct profile_entry *entry)
{
    uint64_t any = 0;
    for (unsigned i = 0; i < counts->number_count; i++)
        any |= numbers[i];
    if (!any)
        return true;
    if (!counts->recent.count && !VEC_RESIZE(&counts->recent, RECENT_NUMBERS))
        return false;
    uint64_t hash = hash_numbers(counts, numbers, entry);
    struct recent_entry *recent = &counts->recent.items[hash % RECENT_NUMBERS];
    if (!recent->numbers || recent->hash != pair_high(hash) ||
        memcmp(numbers_at(counts, recent->numbers), numbers,
               counts->number_count * sizeof *numbers) != 0) {
        if (counts->numbers.count >= INT32_MAX ||
            !VEC_APPEND(&counts->numbers, numbers, counts->number_count))
            return false;
        *recent = (struct recent_entry){pair_high(hash),
                                        (uint32_t)(counts->numbers.count / counts->number_count)};
    }
    entry->numbers = recent->numbers;
    return true;
}

static bool count_entry(struct worker_counts *counts, struct profile_entry entry)
{
    if (counts->keeps_all)
        return entry_append(&counts->entries, entry);
    if (entry.stack)
        return entry_count(&counts->entries, &counts->later_entries,
                           &counts->stacks.items[entry.stack].value, entry);
    if (!entry.numbers)
        return worker_counts_add(counts, entry.context, entry.site, entry.tally);
    uint64_t hash = hash_numbers(counts, numbers_at(counts, entry.numbers), &entry);
    return entry_count(&counts->entries, &counts->later_entries,
                       &counts->recent.items[hash % RECENT_NUMBERS].entry, entry);
}

bool worker_counts_flush(struct worker_counts *counts)
{
    bool done = intern_stacks(counts);
    if (done)
        prefetch_entries(counts);
    for (unsigned i = 0; done && i < counts->waiting_count; i++) {
        const struct waiting_sample *sample = &counts->waiting[i];
        uint32_t stack = sample->entry.stack;
        done = count_entry(counts, sample->entry) &&
               (!sample->valid.until ||
                known_callers_add(&counts->callers, sample->callers_key,
                                  counts->stacks.items[stack].caller, sample->valid));
    }
    counts->waiting_count = 0;
    return done;
}

bool worker_counts_add_stack(struct worker_counts *counts, struct profile_entry entry,
                             const struct stack *stack, const struct wide_hash *callers_key)
{
    if (!stack->count)
        return count_entry(counts, entry);
    if (!VEC_RESERVE(&counts->frames, counts->frames.count + stack->count) ||
        !VEC_RESERVE(&counts->frame_sites, counts->frames.count + stack->count))
        return false;
    const struct location **frames = counts->frames.items + counts->frames.count;
    for (uint32_t i = 0; i < stack->count; i++) {
        const struct frame *frame = &stack->frames[i];
        counts->frame_sites.items[counts->frames.count + i] = frame->location_id;
        frames[i] = frame->is_of_function || !counts->whole_functions ? NULL : frame->location;
        if (frames[i])
            prefetch(frames[i]);
    }
    struct waiting_sample *sample = &counts->waiting[counts->waiting_count++];
    *sample = (struct waiting_sample){entry, (uint32_t)counts->frames.count, stack->count,
                                      stack_is_cut(stack->end) ? cut_site(stack->end) : 0};
    if (callers_key) {
        sample->callers_key = *callers_key;
        sample->valid = stack->valid;
    }
    counts->frames.count += stack->count;
    return counts->waiting_count < BATCH_SAMPLES || worker_counts_flush(counts);
}

bool worker_counts_add_slowly(struct worker_counts *counts, uint32_t context, uint32_t site,
                              struct tally tally)
{
    uint64_t key = pack_pair(context, site);
    uint64_t known = table_get(&counts->later_entries_of_sites, key);
    if (known) {
        tally_add(&counts->entries.items[known - 1].tally, tally);
        return true;
    }
    struct first_entry *first = VEC_SLOT(&counts->first_entry_of_site, site);
    if (!first ||
        !entry_append(&counts->entries, (struct profile_entry){context, site, .tally = tally}))
        return false;
    if (first->entry)
        return table_add(&counts->later_entries_of_sites, key, counts->entries.count);
    *first = (struct first_entry){context, (uint32_t)counts->entries.count};
    return true;
}
