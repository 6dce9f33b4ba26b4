/* Moving what the workers have counted into the profile. */
#include "analysis/profile/collector_internal.h"
#include "base/workers.h"

enum { MERGE_LOOKAHEAD = 16, STACKS_WORTH_A_THREAD = 4096 };

static struct error *label_of(struct collector *collector, unsigned key, uint64_t value,
                              const char **label)
{
    struct profile_index *index = collector->profile->index;
    *label = table_get_pointer(&collector->labels[key], value);
    if (*label)
        return NULL;
    index->scratch.size = 0;
    TRY(collector->options.keys[key]->describe(collector->key_states[key], value, &index->scratch));
    const char *text = output_text(&index->scratch);
    TRY_ALLOC(text && (*label = intern(&index->texts, text)));
    TRY_ALLOC(table_put_pointer(&collector->labels[key], value, *label));
    return NULL;
}

static struct error *merge_context(struct collector *collector, const uint64_t *words, uint32_t *id)
{
    struct profile_thread thread = {
        .comm = (const char *)(uintptr_t)words[WORD_COMM],
        .pid = (int32_t)pair_high(words[WORD_PID_TID]),
        .tid = (int32_t)pair_low(words[WORD_PID_TID]),
        .recording = collector->options.by_thread || collector->options.by_recording
                         ? collector->recording
                         : 0,
    };
    struct profile_context context = {
        .event = collector->events.items[pair_high(words[WORD_EVENT_CPU])],
        .cpu = (int32_t)pair_low(words[WORD_EVENT_CPU]),
        .time = words[WORD_TIME],
    };
    TRY(profile_intern_thread(collector->profile, thread, &context.thread));
    const char *labels[SAMPLE_KEYS_MAX] = {0};
    for (unsigned i = 0; i < collector->options.key_count; i++)
        TRY(label_of(collector, i, words[FIXED_WORDS + i], &labels[i]));
    return profile_intern_context(collector->profile, context, labels, id);
}

static struct error *merge_new_site(struct collector *collector, uint32_t id)
{
    struct profile *profile = collector->profile;
    const struct location *location = machine_location(session_machine(collector->session), id);
    uint32_t site = 0;
    TRY(profile_intern_site(profile, &collector->sites, location, &site));
    profile->sites.items[site].filtered_out =
        !filter_takes_location(collector->filter, 0, location);
    return NULL;
}

/* Lists a location that has no site yet, and marks it so that it is listed once. */
static inline bool list_if_new(struct collector *collector, uint32_t id, u32_vec *unmet)
{
    if (id >= FIRST_CUT_SITE || collector->sites.sites.items[id])
        return true;
    collector->sites.sites.items[id] = UINT32_MAX;
    return VEC_PUSH(unmet, id);
}

static struct error *merge_new_sites(struct collector *collector, struct worker_counts *counts)
{
    const struct machine *machine = session_machine(collector->session);
    AUTO(vec) u32_vec unmet = {0};
    size_t locations = machine_location_count(machine);
    if (locations > collector->sites.sites.count)
        TRY(profile_expect_sites(collector->profile, locations - collector->sites.sites.count));
    TRY_ALLOC(VEC_RESIZE(&collector->sites.sites, locations));
    for (size_t i = 1; i < counts->stacks.count; i++)
        TRY_ALLOC(list_if_new(collector, counts->stacks.items[i].site, &unmet));
    VEC_EACH (entry, &counts->entries)
        TRY_ALLOC(list_if_new(collector, entry->site, &unmet));
    for (size_t i = 0; i < unmet.count; i++) {
        if (i + MERGE_LOOKAHEAD < unmet.count)
            prefetch(machine_location(machine, unmet.items[i + MERGE_LOOKAHEAD]));
        if (i + MERGE_LOOKAHEAD / 2 < unmet.count)
            profile_prefetch_site(collector->profile, &collector->sites,
                                  machine_location(machine, unmet.items[i + MERGE_LOOKAHEAD / 2]));
        TRY(merge_new_site(collector, unmet.items[i]));
    }
    return NULL;
}

/* Gives a worker's stacks and entries the profile's sites in place of their own. */
static struct error *merge_sites(struct collector *collector, struct worker_counts *counts)
{
    TRY(merge_new_sites(collector, counts));
    const uint32_t *known = collector->sites.sites.items;
    for (size_t i = 1; i < counts->stacks.count; i++) {
        uint32_t *site = &counts->stacks.items[i].site;
        if (*site >= FIRST_CUT_SITE)
            TRY(profile_intern_cut(collector->profile, stack_site_end(*site), site));
        else
            *site = known[*site] - 1;
    }
    VEC_EACH (entry, &counts->entries)
        entry->site = known[entry->site] - 1;
    return NULL;
}

/* Leaves the profile's id of each of the worker's stacks in its `first_callee`. */
static struct error *merge_stacks(struct profile *profile, struct worker_counts *counts)
{
    struct stack_table *stacks = &counts->stacks;
    size_t branches = stacks->later_callees.count;
    table_cleanup(&stacks->later_callees);
    TRY_ALLOC(stack_table_reserve(&profile->stacks, stacks->count, branches));
    stacks->items[STACK_EMPTY].first_callee = STACK_EMPTY;
    for (size_t i = 1; i < stacks->count; i++) {
        struct stack_node *stack = &stacks->items[i];
        if (i + MERGE_LOOKAHEAD < stacks->count && stack[MERGE_LOOKAHEAD].caller < i) {
            uint32_t caller = stacks->items[stack[MERGE_LOOKAHEAD].caller].first_callee;
            stack_table_prefetch(&profile->stacks, caller, stack[MERGE_LOOKAHEAD].site);
        }
        stack->first_callee = stacks->items[stack->caller].first_callee;
        TRY_ALLOC(stack_table_enter(&profile->stacks, stack->site, &stack->first_callee));
    }
    return NULL;
}

/* Finding an entry that is already there would cost more than having it twice. */
static struct error *add_entries(struct profile *profile, struct worker_counts *counts)
{
    uint32_t earlier = (uint32_t)(profile->numbers.count / MAX(counts->number_count, 1));
    VEC_EACH (entry, &counts->entries) {
        entry->numbers += entry->numbers ? earlier : 0;
        entry->stack = counts->stacks.items[entry->stack].first_callee;
        tally_add(&profile->events.items[profile->contexts.items[entry->context].event].total,
                  entry->tally);
    }
    if (!profile->entries.count) {
        vec_cleanup(&profile->entries);
        profile->entries = counts->entries;
        counts->entries = (entry_vec){0};
    }
    if (!earlier) {
        vec_cleanup(&profile->numbers);
        profile->numbers = counts->numbers;
        counts->numbers = (u64_vec){0};
    }
    TRY_ALLOC(VEC_APPEND(&profile->numbers, counts->numbers.items, counts->numbers.count));
    TRY_ALLOC(profile->entries.count + counts->entries.count < INT32_MAX &&
              VEC_APPEND(&profile->entries, counts->entries.items, counts->entries.count));
    return NULL;
}

static struct error *merge_contexts(struct collector *collector, struct worker_state *worker)
{
    AUTO(vec) u32_vec contexts = {0};
    TRY_ALLOC(worker_counts_flush(&worker->counts) &&
              VEC_RESIZE(&contexts, worker->contexts.count));
    for (uint32_t i = 0; i < contexts.count; i++)
        TRY(merge_context(collector, tuples_at(&worker->contexts, i), &contexts.items[i]));
    VEC_EACH (entry, &worker->counts.entries)
        entry->context = contexts.items[entry->context];
    return NULL;
}

static struct error *merge_counts(struct collector *collector, struct worker_state *worker)
{
    struct worker_counts *counts = &worker->counts;
    struct profile *profile = collector->profile;
    TRY(merge_stacks(profile, counts));
    TRY(add_entries(profile, counts));
    for (size_t i = 0; i < worker->refused.count; i++)
        tally_add(&profile->events.items[collector->events.items[i]].total,
                  worker->refused.items[i]);
    for (size_t i = 0; i < HEAP_EVENTS; i++)
        if (worker->heap_variances[i])
            profile->events.items[collector->events.items[collector->heap.events[i]->index]]
                .variance += worker->heap_variances[i];
    worker_state_reset(worker, &collector->options);
    return NULL;
}

/* One worker's counts and the next one's sites change different parts of the profile. */
static struct error *merge_in_tandem(void *context, UNUSED unsigned thread, size_t task)
{
    struct collector *collector = context;
    struct worker_state *worker = &collector->workers[collector->merging];
    return task ? merge_sites(collector, &worker[1].counts) : merge_counts(collector, worker);
}

struct error *collector_drain(struct collector *collector)
{
    TRY(collector_merge_events(collector));
    for (unsigned i = 0; i < collector->worker_count; i++)
        TRY(merge_contexts(collector, &collector->workers[i]));
    TRY(merge_sites(collector, &collector->workers->counts));
    for (unsigned i = 0; i < collector->worker_count; i++) {
        collector->merging = i;
        bool is_large = collector->workers[i].counts.stacks.count > STACKS_WORTH_A_THREAD;
        TRY(workers_run(1 + is_large, MIN(collector->worker_count - i, 2), merge_in_tandem,
                        collector));
    }
    for (unsigned i = 0; i < collector->options.key_count; i++)
        table_cleanup(&collector->labels[i]);
    for (uint32_t i = 0; collector->parallelism && i < collector->events.count; i++)
        collector->profile->events.items[collector->events.items[i]].latency +=
            parallelism_total_latency(collector->parallelism, i);
    uint64_t lost = session_totals(collector->session)->lost_samples;
    collector->profile->lost_samples += lost - collector->lost_so_far;
    collector->lost_so_far = lost;
    return NULL;
}
