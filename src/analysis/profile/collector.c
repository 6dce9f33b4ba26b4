/* Counting samples, each worker in tables of its own. */
#include "analysis/profile/collector_internal.h"
#include "analysis/profile/event_traits.h"
#include "analysis/waits/wait_records.h"
#include "base/clock.h"

static void worker_start(struct worker_state *worker, const struct profile_options *options)
{
    *worker = (struct worker_state){.contexts.width = FIXED_WORDS + options->key_count,
                                    .counts.whole_functions = options->whole_functions,
                                    .counts.number_count = options->number_count,
                                    .counts.keeps_all = options->single_samples ||
                                                        (options->stacks && options->time_quantum &&
                                                         options->time_quantum <= NS_PER_MS)};
}

static void worker_state_cleanup(struct worker_state *worker)
{
    tuples_cleanup(&worker->contexts);
    vec_cleanup(&worker->refused);
    worker_counts_cleanup(&worker->counts);
}

void worker_state_reset(struct worker_state *worker, const struct profile_options *options)
{
    worker_state_cleanup(worker);
    worker_start(worker, options);
}

struct error *collector_new(struct profile *profile, struct session *session,
                            struct collector **out)
{
    AUTO(collector) struct collector *collector = calloc(1, sizeof *collector);
    TRY_ALLOC(collector);
    const struct profile_options *options = &profile->options;
    collector->options = *options;
    collector->profile = profile;
    collector->session = session;
    collector->caches_callers = session_has_fast_paths(session);
    collector->recording = (uint32_t)profile->sessions.count;
    profile->workers = session_workers(session);
    collector->workers =
        aligned_alloc(CACHE_LINE_PAIR, profile->workers * sizeof *collector->workers);
    TRY_ALLOC(collector->workers);
    collector->worker_count = profile->workers;
    for (unsigned i = 0; i < collector->worker_count; i++)
        worker_start(&collector->workers[i], options);
    /* The first worker's arrays become the profile's, and the others' are appended to them. */
    uint64_t samples = session_totals(session)->samples;
    for (unsigned i = 0; i < collector->worker_count; i++)
        TRY_ALLOC(worker_counts_expect(&collector->workers[i].counts,
                                       i ? samples / collector->worker_count * 5 / 4 : samples,
                                       options->stacks));
    TRY(filter_new(&options->filter, session, &collector->filter));
    TRY(name_pattern_new("--parent", options->parent, &collector->parent));
    TRY(name_pattern_new("--ignore-callees", options->ignored_callees,
                         &collector->ignored_callees));
    collector->is_plain = !options->key_count && !options->single_samples && !options->branches &&
                          !options->parent && !options->ignored_callees && !options->observe &&
                          !options->parallelism;
    VEC_EACH (event, &recording_header(session_recording(session))->events)
        TRY_ALLOC(!options->events ||
                  VEC_PUSH(&collector->chosen_events, event_is_listed(*event, options->events)));
    collector->heap = heap_view_of(session, collector->filter);
    unsigned level_key = profile_key_index(options, &parallelism_key);
    if (options->parallelism || level_key < options->key_count)
        TRY(parallelism_new(session, collector->filter, options->parallelism,
                            &collector->parallelism));
    for (unsigned i = 0; i < options->key_count; i++)
        if (i == level_key)
            collector->key_states[i] = collector->parallelism;
        else if (options->keys[i]->open)
            TRY(options->keys[i]->open(session, &collector->key_states[i]));
    TRY_ALLOC(VEC_PUSH(&profile->sessions, session));
    *out = TAKE(collector);
    return NULL;
}

void collector_free(struct collector *collector)
{
    if (!collector)
        return;
    for (unsigned i = 0; i < collector->worker_count; i++)
        worker_state_cleanup(&collector->workers[i]);
    for (unsigned i = 0; i < collector->options.key_count; i++) {
        if (collector->key_states[i] && collector->options.keys[i]->close)
            collector->options.keys[i]->close(collector->key_states[i]);
        table_cleanup(&collector->labels[i]);
    }
    free(collector->workers);
    parallelism_cleanup(&collector->parallelism);
    filter_free(collector->filter);
    name_pattern_free(collector->parent);
    name_pattern_free(collector->ignored_callees);
    vec_cleanup(&collector->chosen_events);
    vec_cleanup(&collector->events);
    site_map_cleanup(&collector->sites);
    free(collector);
}

static inline void fill_words(const struct profile_options *options, const struct hit *hit,
                              uint64_t words[FIXED_WORDS])
{
    const struct sample *sample = &hit->sample;
    uint64_t quantum = options->time_quantum;
    words[WORD_COMM] = (uintptr_t)hit->task.comm;
    words[WORD_EVENT_CPU] =
        pack_pair(sample->event->index, options->by_cpu ? (uint32_t)sample->cpu : UINT32_MAX);
    words[WORD_PID_TID] =
        options->by_thread ? pack_pair((uint32_t)sample->pid, (uint32_t)sample->tid) : UINT64_MAX;
    words[WORD_TIME] = quantum ? sample->time - sample->time % quantum : 0;
}

/* A ring buffer holds long runs of one thread's samples. */
static inline bool is_last_context(const struct worker_state *worker,
                                   const uint64_t words[FIXED_WORDS])
{
    const uint64_t *last = worker->last_words;
    return words[WORD_COMM] == last[WORD_COMM] && words[WORD_EVENT_CPU] == last[WORD_EVENT_CPU] &&
           words[WORD_PID_TID] == last[WORD_PID_TID] && words[WORD_TIME] == last[WORD_TIME];
}

static struct error *count_below(struct worker_counts *counts, const struct hit *hit,
                                 struct profile_entry entry)
{
    struct frame leaf = {.location_id = hit->location_id, .is_of_function = true};
    struct stack stack = {&leaf, 1};
    if (UNLIKELY(!stack_starts_at_ip(&hit->sample)))
        TRY(hit_stack(hit, 1, &stack));
    TRY_ALLOC(worker_counts_add_stack(counts, entry, &stack, NULL));
    return NULL;
}

/* Gives the stack with `end` cleared if it is only as short as was asked. */
static struct error *walk_stack(const struct collector *collector, const struct hit *hit,
                                struct stack *out)
{
    uint32_t asked = collector->options.max_frames;
    TRY(hit_checked_stack(hit, asked ? MIN(asked, PROFILE_MAX_FRAMES) : PROFILE_MAX_FRAMES, out));
    collector->workers[hit->worker].has_unwound |= out->end == STACK_COMPLETE;
    if (out->count == asked)
        out->end = STACK_AS_RECORDED;
    return NULL;
}

static struct error *count_with_stack(const struct collector *collector, const struct hit *hit,
                                      struct profile_entry entry)
{
    struct worker_counts *counts = &collector->workers[hit->worker].counts;
    struct wide_hash key;
    bool has_key = collector->caches_callers &&
                   stack_callers_key(hit->walker, &hit->sample, &hit->task.moment, &key) &&
                   known_callers_pay_off(&counts->callers, key);
    if (has_key && known_callers_find(&counts->callers, key, hit->sample.callchain_size,
                                      hit->task.moment.time, &entry.stack))
        return count_below(counts, hit, entry);
    struct stack stack;
    TRY(walk_stack(collector, hit, &stack));
    TRY_ALLOC(worker_counts_add_stack(counts, entry, &stack, has_key ? &key : NULL));
    return NULL;
}

static struct error *count_refused(struct worker_state *worker, const struct hit *hit,
                                   struct tally tally)
{
    size_t event = hit->sample.event->index;
    struct tally *refused = VEC_SLOT(&worker->refused, event);
    TRY_ALLOC(refused);
    tally_add(refused, tally);
    return NULL;
}

static inline bool takes(const struct collector *collector, const struct hit *hit,
                         const struct location *location)
{
    return !collector->filter ||
           (filter_takes_thread(collector->filter, hit) &&
            (collector->options.keep_filtered_sites ||
             filter_takes_location(collector->filter, hit->worker, location)));
}

/* Gives the entry its context and its numbers. */
static struct error *apply_keys(const struct collector *collector, struct key_input input,
                                struct profile_entry *entry)
{
    const struct profile_options *options = &collector->options;
    struct worker_state *worker = &collector->workers[input.hit->worker];
    uint64_t words[FIXED_WORDS + SAMPLE_KEYS_MAX];
    uint64_t numbers[SAMPLE_KEYS_MAX + 1];
    fill_words(options, input.hit, words);
    input.number = numbers;
    for (unsigned i = 0; i < options->key_count; i++) {
        *input.number = 0;
        // cppcheck-suppress returnDanglingLifetime ; what is returned is an error, not an argument
        TRY(options->keys[i]->value(collector->key_states[i], &input, &words[FIXED_WORDS + i]));
        input.number += options->keys[i]->number != NUMBER_NONE;
    }
    TRY_ALLOC(tuples_intern(&worker->contexts, words, &entry->context) &&
              worker_counts_keep_numbers(&worker->counts, numbers, entry));
    return NULL;
}

/* Drops the callees of the outermost frame that --ignore-callees matches, and finds the parent. */
static void apply_patterns(const struct collector *collector, struct stack *stack,
                           struct key_input *input, const struct location **location)
{
    unsigned worker = input->hit->worker;
    for (uint32_t i = stack->count; collector->ignored_callees && i--;) {
        if (name_pattern_matches(collector->ignored_callees, worker, &stack->frames[i])) {
            stack->frames += i;
            stack->count -= i;
            *location = stack->frames->location;
            break;
        }
    }
    for (uint32_t i = 0; collector->parent && !input->parent && i < stack->count; i++)
        if (name_pattern_matches(collector->parent, worker, &stack->frames[i]))
            input->parent = stack->frames[i].location;
}

static struct error *count_keyed(const struct collector *collector, struct key_input input,
                                 const struct location *location, struct tally tally)
{
    const struct profile_options *options = &collector->options;
    const struct hit *hit = input.hit;
    struct worker_state *worker = &collector->workers[hit->worker];
    bool has_patterns = collector->parent || collector->ignored_callees;
    bool counts_stack = options->stacks && !input.branch;
    struct stack stack = {0};
    if (has_patterns && !input.branch) {
        TRY(walk_stack(collector, hit, &stack));
        apply_patterns(collector, &stack, &input, &location);
    }
    if (!takes(collector, hit, location) || (options->needs_parent && !input.parent) ||
        (collector->parallelism && !parallelism_takes(collector->parallelism, hit->sample.time)))
        return count_refused(worker, hit, tally);
    if (options->observe)
        TRY(options->observe(options->observer, hit));
    struct profile_entry entry = {
        .site = location == hit->location ? hit->location_id : location->id, .tally = tally};
    TRY(apply_keys(collector, input, &entry));
    if (counts_stack && !has_patterns)
        return count_with_stack(collector, hit, entry);
    stack.count = counts_stack ? stack.count : 0;
    TRY_ALLOC(worker_counts_add_stack(&worker->counts, entry, &stack, NULL));
    return NULL;
}

static struct error *count_branches(const struct collector *collector, const struct hit *hit)
{
    for (uint64_t i = 0; i < hit->sample.branch_count; i++) {
        struct key_input input = {hit, &hit->sample.branches[i]};
        const struct location *from = NULL;
        TRY(hit_code_location(hit, input.branch->from, &from));
        TRY(count_keyed(collector, input, from, (struct tally){1, 1}));
    }
    return NULL;
}

__attribute__((always_inline)) static inline struct error *
count_sample(const struct collector *collector, const struct hit *hit, struct tally tally)
{
    const struct profile_options *options = &collector->options;
    struct worker_state *worker = &collector->workers[hit->worker];
    if (UNLIKELY(options->events) && !collector->chosen_events.items[hit->sample.event->index])
        return NULL;
    if (UNLIKELY(options->period_is_weight))
        tally.period = MAX(hit->sample.weight, 1);
    if (UNLIKELY(!collector->is_plain))
        return options->branches
                   ? count_branches(collector, hit)
                   : count_keyed(collector, (struct key_input){hit}, hit->location, tally);
    if (!takes(collector, hit, hit->location))
        return count_refused(worker, hit, tally);
    uint64_t words[FIXED_WORDS];
    fill_words(options, hit, words);
    if (UNLIKELY(!is_last_context(worker, words))) {
        memcpy(worker->last_words, words, sizeof words);
        TRY_ALLOC(tuples_intern(&worker->contexts, worker->last_words, &worker->last_context));
    }
    if (options->stacks && event_has_stacks(hit->sample.event))
        return count_with_stack(
            collector, hit,
            (struct profile_entry){worker->last_context, hit->location_id, .tally = tally});
    TRY_ALLOC(worker_counts_add(&worker->counts, worker->last_context, hit->location_id, tally));
    return NULL;
}

static struct error *count_blocks(void *context, const struct hit *hit, uint64_t blocks)
{
    const struct collector *collector = context;
    collector->workers[hit->worker].heap_variances[heap_event_of(hit->sample.event)] +=
        heap_variance_of(&hit->sample);
    return count_sample(
        collector, hit,
        (struct tally){collector->options.counts_blocks ? blocks : 1, hit->sample.period});
}

/*
 * A wait counts for the part of it that is in the chosen times, with a piece in each quantum of
 * time, or in every few if it is very long. Only the first piece counts as a sample.
 */
static struct error *count_wait(const struct collector *collector, const struct hit *hit)
{
    enum { PIECES_MAX = 1024 };
    const struct session_totals *totals = session_totals(collector->session);
    uint64_t end = hit->sample.time, quantum = collector->options.time_quantum;
    uint64_t start =
        MAX(end - MIN(end, hit->sample.period), totals->has_waits ? totals->first_time : 0);
    uint64_t step = quantum ? quantum * ((end - start) / quantum / PIECES_MAX + 1) : 0;
    struct hit piece = *hit;
    for (uint64_t samples = 1;
         start < end && filter_takes_cpu(collector->filter, hit->sample.cpu);) {
        piece.sample.time = start;
        start += step ? MIN(end - start, step - start % quantum) : end - start;
        uint64_t period =
            filter_time_within(collector->filter, (struct span){piece.sample.time, start});
        if (period)
            TRY(count_sample(collector, &piece, (struct tally){samples, period}));
        samples &= !period;
    }
    return NULL;
}

static inline struct error *count_hit(struct collector *collector, const struct hit *hit)
{
    if (UNLIKELY(hit->sample.event == collector->heap.events[HEAP_ALLOCATED]))
        return heap_view_expand(&collector->heap, hit, count_blocks, collector);
    if (UNLIKELY(event_measures_waits(hit->sample.event)) && hit->sample.time > hit->sample.period)
        return count_wait(collector, hit);
    if (collector->filter && !filter_takes_moment(collector->filter, &hit->sample))
        return NULL;
    return count_sample(collector, hit, (struct tally){1, hit->sample.period});
}

/* Returns whether only the thread, the event and the location decide how this hit is counted. */
static bool starts_run(const struct collector *collector, const struct hit *hit)
{
    const struct profile_options *options = &collector->options;
    const struct event *event = hit->sample.event;
    return collector->is_plain && !collector->filter && !options->events &&
           !options->period_is_weight && !options->by_cpu && !options->time_quantum &&
           !options->stacks && event != collector->heap.events[HEAP_ALLOCATED] &&
           !event_measures_waits(event);
}

static struct error *count_batch(void *context, const struct hit *hits, size_t count,
                                 UNUSED struct output *out)
{
    struct collector *collector = context;
    struct worker_state *worker = &collector->workers[hits->worker];
    for (const struct hit *hit = hits, *end = hits + count; hit < end;) {
        const struct hit *first = hit++;
        TRY(count_hit(collector, first));
        if (!starts_run(collector, first))
            continue;
        for (; hit < end && hit->sample.tid == first->sample.tid &&
               hit->sample.pid == first->sample.pid && hit->task.comm == first->task.comm &&
               hit->sample.event == first->sample.event;
             hit++)
            TRY_ALLOC(worker_counts_add(&worker->counts, worker->last_context, hit->location_id,
                                        (struct tally){1, hit->sample.period}));
    }
    return NULL;
}

struct visitor collector_visitor(struct collector *collector)
{
    const struct profile_options *options = &collector->options;
    enum hit_fields fields = options->whole_functions && !options->key_count && !options->observe
                                 ? HIT_FUNCTION
                                 : HIT_ADDRESS;
    if (options->stacks || !collector->is_plain || options->period_is_weight ||
        collector->heap.events[HEAP_ALLOCATED])
        fields |= HIT_PAYLOAD;
    if (options->shows_lines)
        fields |= HIT_LINE;
    return (struct visitor){fields, .batch = count_batch, .context = collector};
}
