/*
 * Gathers the accesses by cache line, and has each line judged and described. Most lines cannot be
 * shared, so a first scan marks those that may in a sieve, and a second keeps only their samples.
 */
#include "analysis/memory/sharing.h"

#include "analysis/memory/shared_line_judge.h"
#include "base/workers.h"

#include <stdatomic.h>
#include <sys/mman.h>

enum { SIEVE_SIZE = 1 << 20 };

/* The same memory for all who use it. */
struct line_identity {
    const void *owner; /* the module of a shared mapping, a process, or NULL for the kernel */
    uint64_t number;
};

struct line_summary {
    struct line_identity identity;
    int32_t first_tid;
    bool has_second_thread, has_transfer;
    bool is_suspect;   /* it passed the sieve on its own merit, not by a collision */
    size_t count, end; /* of its samples, and where they end once all are in order */
};

/* Zeroed is empty. */
struct line_index {
    VEC(struct line_summary) lines;
    struct table numbers; /* from a hash to an index plus 1; a collision tries the next hash */
};

struct gatherer {
    VEC(struct line_sample) samples;
    struct line_index index;
    struct running_times times;
    struct table threads; /* by tid */
    struct arena arena;
    struct coverage coverage;
    struct access_counts counts;
};

struct search {
    struct sharing *sharing;
    struct gatherer *gatherers; /* one for each worker; the first ends up with everything */
    unsigned gatherer_count;
    struct stack_table stacks;
    atomic_bool *sieve; /* by the hash of a line */
};

static void search_cleanup(struct search *search)
{
    for (unsigned i = 0; search->gatherers && i < search->gatherer_count; i++) {
        struct gatherer *gatherer = &search->gatherers[i];
        vec_cleanup(&gatherer->samples);
        vec_cleanup(&gatherer->index.lines);
        table_cleanup(&gatherer->index.numbers);
        vec_cleanup(&gatherer->times.ticks);
        table_cleanup(&gatherer->threads);
        arena_cleanup(&gatherer->arena);
    }
    free(search->gatherers);
    free(search->sieve);
    stack_table_cleanup(&search->stacks);
}

static uint64_t hash_identity(struct line_identity identity)
{
    return hash_pair((uintptr_t)identity.owner, identity.number);
}

/* Adds what `part` says to the line of the same identity. False when memory runs out. */
static bool index_add(struct line_index *index, const struct line_summary *part, uint32_t *number)
{
    uint64_t hash = hash_identity(part->identity);
    for (uint64_t found; (found = table_get(&index->numbers, hash)); hash++) {
        struct line_summary *line = &index->lines.items[found - 1];
        if (memcmp(&line->identity, &part->identity, sizeof part->identity) != 0)
            continue;
        line->has_second_thread |= part->has_second_thread || part->first_tid != line->first_tid;
        line->is_suspect |= part->is_suspect;
        line->has_transfer |= part->has_transfer;
        line->count += part->count;
        *number = (uint32_t)(found - 1);
        return true;
    }
    *number = (uint32_t)index->lines.count;
    return VEC_PUSH(&index->lines, *part) && table_put(&index->numbers, hash, index->lines.count);
}

static struct line_identity identify(const struct hit *hit, uint64_t address, unsigned line_size)
{
    if (machine_privilege_of(resolver_machine(hit->resolver), address) == PRIVILEGE_KERNEL)
        return (struct line_identity){NULL, address / line_size};
    const struct mapping *mapping = moment_mapping(&hit->task.moment, address);
    if (mapping && (mapping->flags & MAP_SHARED))
        return (struct line_identity){mapping->module,
                                      (address - mapping->start + mapping->offset) / line_size};
    return (struct line_identity){hit->task.moment.process, address / line_size};
}

static const struct sampled_thread *thread_of(struct gatherer *gatherer, const struct hit *hit)
{
    struct sampled_thread now = {hit->sample.pid, hit->sample.tid, hit->task.moment.process,
                                 hit->task.comm};
    const struct sampled_thread *kept = table_get_pointer(&gatherer->threads, (uint32_t)now.tid);
    if (kept && kept->pid == now.pid && kept->process == now.process && kept->comm == now.comm)
        return kept;
    kept = arena_copy(&gatherer->arena, &now, sizeof now);
    return kept && table_put_pointer(&gatherer->threads, (uint32_t)now.tid, kept) ? kept : NULL;
}

static bool needs_transfer(const struct sharing *sharing)
{
    return sharing->has_transfers && !sharing->options.without_transfers;
}

static bool is_suspect(const struct sharing *sharing, const struct access *access,
                       access_class class)
{
    bool writes = access->is_inferred ? access->writes : access_is(class, COUNT_STORES);
    return access_is_transfer(class) || (writes && !needs_transfer(sharing));
}

static bool is_chosen(const struct sharing *sharing, const struct hit *hit)
{
    return event_infers_addresses(hit->sample.event) == sharing->is_inferred &&
           filter_takes(sharing->options.filter, hit);
}

/* An inferred access that straddles two lines uses both. The hardware tells of one. */
static unsigned size_in_next_line(const struct access *access, unsigned line_size)
{
    unsigned end = access->address % line_size + MIN(access->size, line_size);
    return access->is_inferred && end > line_size ? end - line_size : 0;
}

static atomic_bool *sieve_hole(const struct search *search, struct line_identity identity)
{
    return &search->sieve[hash_identity(identity) % SIEVE_SIZE];
}

static void mark_line(const struct search *search, const struct hit *hit, uint64_t address)
{
    atomic_bool *hole = sieve_hole(search, identify(hit, address, search->sharing->line_size));
    /* To store each time would make the workers contend for the sieve's own lines. */
    if (!atomic_load_explicit(hole, memory_order_relaxed))
        atomic_store_explicit(hole, true, memory_order_relaxed);
}

static struct error *count_and_mark(void *context, const struct hit *hit)
{
    const struct search *search = context;
    const struct sharing *sharing = search->sharing;
    struct gatherer *gatherer = &search->gatherers[hit->worker];
    if (!is_chosen(sharing, hit))
        return NULL;
    struct access access;
    TRY(hit_address(hit, &access));
    bool has_address = access.inference == INFERENCE_FOUND;
    access_class class = access_classify(access.data_source, has_address);
    coverage_count(&gatherer->coverage, hit, &access);
    access_counts_add(&gatherer->counts, class, hit->sample.weight);
    if (!needs_transfer(sharing))
        TRY_ALLOC(running_times_add(&gatherer->times, hit->sample.tid, hit->sample.time));
    if (!has_address || !is_suspect(sharing, &access, class))
        return NULL;
    mark_line(search, hit, access.address);
    if (size_in_next_line(&access, sharing->line_size))
        mark_line(search, hit, access.address + sharing->line_size);
    return NULL;
}

/* Keeps the part of the sample's access that starts at `address`, if its line is marked. */
static struct error *gather_part(struct search *search, const struct hit *hit, uint64_t address)
{
    struct gatherer *gatherer = &search->gatherers[hit->worker];
    unsigned line_size = search->sharing->line_size;
    struct line_identity identity = identify(hit, address, line_size);
    if (!atomic_load_explicit(sieve_hole(search, identity), memory_order_relaxed))
        return NULL;
    struct access access;
    TRY(hit_access(hit, &access));
    unsigned size = address == access.address ? MIN(access.size, line_size - address % line_size)
                                              : size_in_next_line(&access, line_size);
    struct line_sample sample = {.time = hit->sample.time,
                                 .address = address,
                                 .instruction = access.instruction,
                                 .thread = thread_of(gatherer, hit),
                                 .operand = address == access.address ? access.operand : NULL,
                                 .block = hit_heap_block(hit, address),
                                 .weight = (uint32_t)MIN(hit->sample.weight, UINT32_MAX),
                                 .class = access_classify(access.data_source, true),
                                 .cpu = hit->sample.cpu,
                                 .size = (uint8_t)size,
                                 .writes = access.writes};
    if (access_is(sample.class, COUNT_UNPARSED))
        return NULL;
    if (search->sharing->options.with_stacks)
        TRY(hit_intern_stack(hit, &search->stacks, &sample.stack));
    struct line_summary part = {identity, hit->sample.tid, .count = 1,
                                .is_suspect = is_suspect(search->sharing, &access, sample.class),
                                .has_transfer = access_is_transfer(sample.class)};
    TRY_ALLOC(sample.thread && index_add(&gatherer->index, &part, &sample.line) &&
              VEC_PUSH(&gatherer->samples, sample));
    return NULL;
}

static struct error *gather(void *context, const struct hit *hit, UNUSED struct output *out)
{
    struct search *search = context;
    unsigned line_size = search->sharing->line_size;
    if (!is_chosen(search->sharing, hit))
        return NULL;
    struct access access;
    TRY(hit_address(hit, &access));
    if (access.inference != INFERENCE_FOUND)
        return NULL;
    TRY(gather_part(search, hit, access.address));
    if (size_in_next_line(&access, line_size))
        TRY(gather_part(search, hit, ALIGN_UP(access.address, line_size)));
    return NULL;
}

static struct error *merge_gatherer(struct gatherer *all, struct gatherer *part)
{
    AUTO(vec) u32_vec numbers = {0};
    TRY_ALLOC(VEC_RESIZE(&numbers, part->index.lines.count));
    for (size_t i = 0; i < numbers.count; i++)
        TRY_ALLOC(index_add(&all->index, &part->index.lines.items[i], &numbers.items[i]));
    VEC_EACH (sample, &part->samples)
        sample->line = numbers.items[sample->line];
    TRY_ALLOC(VEC_APPEND(&all->times.ticks, part->times.ticks.items, part->times.ticks.count));
    return NULL;
}

typedef VEC(const struct line_sample *) sample_pointers;

/* Lists the samples of the lines that may be shared, line by line. */
static struct error *group_by_line(struct search *search, sample_pointers *grouped)
{
    struct line_index *index = &search->gatherers[0].index;
    size_t total = 0;
    VEC_EACH (line, &index->lines) {
        search->sharing->lone_lines += line->has_transfer && !line->has_second_thread;
        line->count = line->has_second_thread && line->is_suspect ? line->count : 0;
        line->end = total;
        total += line->count;
    }
    TRY_ALLOC(VEC_RESIZE(grouped, total));
    for (unsigned i = 0; total && i < search->gatherer_count; i++)
        VEC_EACH (sample, &search->gatherers[i].samples)
            if (index->lines.items[sample->line].count)
                grouped->items[index->lines.items[sample->line].end++] = sample;
    return NULL;
}

static int compare_lines(const void *first, const void *second)
{
    const struct shared_line *a = first, *b = second;
    if (a->score != b->score)
        return COMPARE(b->score, a->score);
    if (a->counts.of[COUNT_RECORDS] != b->counts.of[COUNT_RECORDS])
        return COMPARE(b->counts.of[COUNT_RECORDS], a->counts.of[COUNT_RECORDS]);
    if (a->address != b->address)
        return COMPARE(a->address, b->address);
    return COMPARE(a->threads.items[0].tid, b->threads.items[0].tid);
}

static struct error *judge_lines(struct search *search, struct session *session)
{
    struct sharing *sharing = search->sharing;
    struct gatherer *all = &search->gatherers[0];
    AUTO(vec) sample_pointers grouped = {0};
    AUTO(line_judge) struct line_judge judge = {{.stacks = &search->stacks}, &all->times};
    TRY(line_describer_open(&judge.describer, session, sharing));
    TRY(group_by_line(search, &grouped));
    TRY_ALLOC(running_times_settle(&all->times));
    VEC_EACH (line, &all->index.lines)
        if (line->count)
            TRY(line_judge_add(&judge, grouped.items + line->end - line->count, line->count));
    VEC_SORT(&sharing->lines, compare_lines);
    return NULL;
}

struct sources {
    bool has_hardware, has_ibs, has_timer;
};

static struct sources find_sources(const struct recording *recording)
{
    struct sources sources = {0};
    VEC_EACH (each, &recording_header(recording)->events) {
        const struct event *event = *each;
        bool measures = event_measures_addresses(event) && event->attr.type != PERF_TYPE_SOFTWARE &&
                        event->attr.type != PERF_TYPE_TRACEPOINT &&
                        event->attr.type != PERF_TYPE_BREAKPOINT &&
                        (event->attr.sample_type & PERF_SAMPLE_DATA_SRC);
        sources.has_hardware |= measures;
        sources.has_ibs |= measures && strstr(event->name, "ibs_op");
        sources.has_timer |= event_infers_addresses(event);
    }
    return sources;
}

/* Starts the search afresh, and makes its first scan. */
static struct error *survey(struct search *search, struct session *session)
{
    struct sharing *sharing = search->sharing;
    search_cleanup(search);
    *search = (struct search){sharing, .gatherer_count = session_workers(session)};
    TRY_ALLOC(search->gatherers = calloc(search->gatherer_count, sizeof *search->gatherers));
    TRY_ALLOC(search->sieve = calloc(SIEVE_SIZE, sizeof *search->sieve));
    TRY(session_scan(session, HIT_EVERYTHING, count_and_mark, search));
    sharing->coverage = (struct coverage){0};
    sharing->all = (struct access_counts){0};
    for (unsigned i = 0; i < search->gatherer_count; i++) {
        coverage_add(&sharing->coverage, &search->gatherers[i].coverage);
        access_counts_merge(&sharing->all, &search->gatherers[i].counts);
    }
    return NULL;
}

/*
 * What the hardware measured comes before what a timer suggests. But IBS reports no HITM before
 * Zen 4, and no address before Linux 6.1, so its silence proves nothing.
 */
static struct error *survey_best_source(struct search *search, struct session *session)
{
    struct sharing *sharing = search->sharing;
    struct sources sources = find_sources(session_recording(session));
    if (!sources.has_hardware && !sources.has_timer)
        return error_new(ERROR_NOT_FOUND,
                         "%s has no samples of loads and stores.\nRecord with `locus c2c record`.",
                         recording_name(session_recording(session)));
    sharing->is_inferred = !sources.has_hardware;
    sharing->has_transfers = sources.has_hardware;
    TRY(survey(search, session));
    if (!sources.has_ibs || access_counts_hitm(&sharing->all) || access_counts_peer(&sharing->all))
        return NULL;
    if (!sharing->coverage.addressed && !sources.has_timer && sharing->all.of[COUNT_RECORDS])
        return error_new(ERROR_NOT_FOUND,
                         "IBS gave no addresses in %s.\nRecord with `locus c2c record`, which adds "
                         "a timer to infer them from.",
                         recording_name(session_recording(session)));
    /* IBS picks operations evenly, while a timer dwells on the slow ones that contention makes. */
    sharing->has_transfers = false;
    sharing->is_inferred = sources.has_timer;
    return survey(search, session);
}

struct error *sharing_find(struct session *session, const struct sharing_options *options,
                           struct sharing *out)
{
    *out = (struct sharing){.options = *options,
                            .line_size = CACHE_LINE_SIZE * (options->double_lines ? 2 : 1)};
    AUTO(search) struct search search = {out};
    TRY(survey_best_source(&search, session));
    enum visit_order order = options->with_stacks ? VISIT_SERIAL : VISIT_UNORDERED;
    TRY(session_visit(session,
                      &(struct visitor){HIT_EVERYTHING, order, .hit = gather, .context = &search}));
    for (unsigned i = 1; i < search.gatherer_count; i++)
        TRY(merge_gatherer(&search.gatherers[0], &search.gatherers[i]));
    out->total_score = sharing_score(out, &out->all);
    return judge_lines(&search, session);
}

void sharing_cleanup(struct sharing *sharing)
{
    VEC_EACH (line, &sharing->lines)
        shared_line_cleanup(line);
    vec_cleanup(&sharing->lines);
    arena_cleanup(&sharing->names);
}

const char *verdict_name(enum verdict verdict)
{
    static const char *const names[] = {"not-shared", "false-sharing", "true-sharing"};
    return names[verdict];
}
