/* Counting samples, each worker in tables of its own. */
#include "analysis/profile/collector_internal.h"
#include "base/clock.h"

static void worker_start(struct worker_state *worker, const struct profile_options *options)
{
    *worker = (struct worker_state){
        .contexts.width = FIXED_WORDS + options->key_count,
        .counts.whole_functions = options->whole_functions,
        .counts.has_brief_contexts = options->time_quantum && options->time_quantum <= NS_PER_MS};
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
    TRY(filter_new(&options->filter, session, &collector->filter));
    collector->heap = heap_view_of(session, collector->filter);
    for (unsigned i = 0; i < options->key_count; i++)
        if (options->keys[i]->open)
            TRY(options->keys[i]->open(session, &collector->key_states[i]));
    TRY(profile_index_build_ids(profile));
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
    filter_free(collector->filter);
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

static struct error *fill_key_words(const struct collector *collector,
                                    const struct key_input *input, uint64_t *words)
{
    for (unsigned i = 0; i < collector->options.key_count; i++)
        TRY(collector->options.keys[i]->value(collector->key_states[i], input, &words[i]));
    return NULL;
}

static struct error *intern_context(struct collector *collector, const struct key_input *input,
                                    uint32_t *context)
{
    struct worker_state *worker = &collector->workers[input->hit->worker];
    uint64_t words[FIXED_WORDS + SAMPLE_KEYS_MAX];
    fill_words(&collector->options, input->hit, words);
    TRY(fill_key_words(collector, input, words + FIXED_WORDS));
    TRY_ALLOC(tuples_intern(&worker->contexts, words, context));
    if (!collector->options.key_count) {
        memcpy(worker->last_words, words, sizeof worker->last_words);
        worker->last_context = *context;
    }
    return NULL;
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
    TRY_ALLOC(worker_counts_add_stack(counts, entry, &stack, false, NULL));
    return NULL;
}

static struct error *count_with_stack(const struct collector *collector, const struct hit *hit,
                                      uint32_t context, struct tally tally)
{
    struct worker_counts *counts = &collector->workers[hit->worker].counts;
    struct profile_entry entry = {context, hit->location_id, STACK_EMPTY, tally};
    struct wide_hash key;
    bool has_key = collector->caches_callers &&
                   stack_callers_key(hit->walker, &hit->sample, &hit->task.moment, &key) &&
                   known_callers_pay_off(&counts->callers, key);
    if (has_key && known_callers_find(&counts->callers, key, hit->sample.callchain_size,
                                      hit->task.moment.time, &entry.stack))
        return count_below(counts, hit, entry);

    uint32_t asked = collector->options.max_frames;
    struct stack stack;
    TRY(hit_checked_stack(hit, asked ? MIN(asked, PROFILE_MAX_FRAMES) : PROFILE_MAX_FRAMES,
                          &stack));
    collector->workers[hit->worker].has_unwound |= stack.end == STACK_COMPLETE;
    bool is_cut = stack_is_cut(stack.end) && stack.count != asked;
    TRY_ALLOC(stack.count
                  ? worker_counts_add_stack(counts, entry, &stack, is_cut, has_key ? &key : NULL)
                  : worker_counts_add(counts, context, hit->location_id, tally));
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

static bool takes(const struct collector *collector, const struct hit *hit,
                  const struct location *location)
{
    return !collector->filter ||
           (filter_takes_thread(collector->filter, hit) &&
            (collector->options.keep_filtered_sites ||
             filter_takes_location(collector->filter, hit->worker, location)));
}

static struct error *count_branches(struct collector *collector, const struct hit *hit)
{
    struct worker_state *worker = &collector->workers[hit->worker];
    for (uint64_t i = 0; i < hit->sample.branch_count; i++) {
        struct key_input input = {hit, &hit->sample.branches[i]};
        const struct location *from = NULL;
        TRY(hit_code_location(hit, input.branch->from, &from));

        uint32_t context = 0;
        if (!takes(collector, hit, from)) {
            TRY(count_refused(worker, hit, (struct tally){1, 1}));
            continue;
        }
        TRY(intern_context(collector, &input, &context));
        TRY_ALLOC(worker_counts_add(&worker->counts, context, from->id, (struct tally){1, 1}));
    }
    return NULL;
}

static inline struct error *count_as(void *context, const struct hit *hit, uint64_t blocks)
{
    struct collector *collector = context;
    const struct profile_options *options = &collector->options;
    struct worker_state *worker = &collector->workers[hit->worker];
    if (UNLIKELY(options->branches))
        return count_branches(collector, hit);
    uint64_t period = options->period_is_weight ? MAX(hit->sample.weight, 1) : hit->sample.period;
    struct tally tally = {options->counts_blocks ? blocks : 1, period};

    if (!takes(collector, hit, hit->location))
        return count_refused(worker, hit, tally);
    uint32_t context_id = worker->last_context;
    uint64_t words[FIXED_WORDS];
    fill_words(options, hit, words);
    if (!is_last_context(worker, words))
        TRY(intern_context(collector, &(struct key_input){hit, NULL}, &context_id));

    if (options->stacks && event_has_stacks(hit->sample.event))
        return count_with_stack(collector, hit, context_id, tally);
    TRY_ALLOC(worker_counts_add(&worker->counts, context_id, hit->location_id, tally));
    return NULL;
}

static inline struct error *count_hit(struct collector *collector, const struct hit *hit)
{
    if (UNLIKELY(hit->sample.event == collector->heap.events[HEAP_ALLOCATED]))
        return heap_view_expand(&collector->heap, hit, count_as, collector);
    if (collector->filter && !filter_takes_moment(collector->filter, &hit->sample))
        return NULL;
    return count_as(collector, hit, 1);
}

static struct error *count_batch(void *context, const struct hit *hits, size_t count,
                                 UNUSED struct output *out)
{
    for (size_t i = 0; i < count; i++)
        TRY(count_hit(context, &hits[i]));
    return NULL;
}

struct visitor collector_visitor(struct collector *collector)
{
    const struct profile_options *options = &collector->options;
    enum hit_fields fields =
        options->whole_functions && !options->key_count ? HIT_FUNCTION : HIT_ADDRESS;
    if (options->stacks || options->branches || options->period_is_weight || options->key_count ||
        collector->heap.events[HEAP_ALLOCATED])
        fields |= HIT_PAYLOAD;
    return (struct visitor){fields, .batch = count_batch, .context = collector};
}
