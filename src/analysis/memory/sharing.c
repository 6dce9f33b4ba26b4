/*
 * Gathers the accesses by cache line, and has each line judged and described. Most lines cannot be
 * shared, so a first scan marks those that may in a sieve, and a second keeps only their samples.
 */
#include "analysis/memory/sharing.h"

#include "analysis/memory/shared_line.h"
#include "base/sort.h"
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
    return !sharing->is_inferred && !sharing->options.without_transfers;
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
    gatherer->coverage.samples[access.inference] += access.is_inferred;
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
static struct error *gather_part(const struct search *search, const struct hit *hit,
                                 uint64_t address)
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
                                 .weight = (uint32_t)MIN(hit->sample.weight, UINT32_MAX),
                                 .class = access_classify(access.data_source, true),
                                 .cpu = hit->sample.cpu,
                                 .size = (uint8_t)size,
                                 .writes = access.writes};
    if (access_is(sample.class, COUNT_UNPARSED))
        return NULL;
    struct line_summary part = {identity, hit->sample.tid, .count = 1,
                                .is_suspect = is_suspect(search->sharing, &access, sample.class),
                                .has_transfer = access_is_transfer(sample.class)};
    TRY_ALLOC(sample.thread && index_add(&gatherer->index, &part, &sample.line) &&
              VEC_PUSH(&gatherer->samples, sample));
    return NULL;
}

static struct error *gather(void *context, const struct hit *hit)
{
    const struct search *search = context;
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
    coverage_add(&all->coverage, &part->coverage);
    access_counts_merge(&all->counts, &part->counts);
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

/* Room for the work on one line. */
struct line_work {
    VEC(struct keyed) order;
    VEC(struct line_sample) samples;
    VEC(struct line_use) uses;
};

static void line_work_cleanup(struct line_work *work)
{
    vec_cleanup(&work->order);
    vec_cleanup(&work->samples);
    vec_cleanup(&work->uses);
}

/* So that the order does not depend on which worker read a sample. */
static int compare_simultaneous(const void *first, const void *second)
{
    const struct line_sample *a = first, *b = second;
    const uint64_t left[] = {a->thread->tid, a->address, a->instruction, a->class, a->size};
    const uint64_t right[] = {b->thread->tid, b->address, b->instruction, b->class, b->size};
    return memcmp(left, right, sizeof left);
}

static struct error *order_by_time(const struct line_sample *const *samples, size_t count,
                                   unsigned line_size, struct line_work *work)
{
    work->order.count = work->samples.count = work->uses.count = 0;
    for (size_t i = 0; i < count; i++)
        TRY_ALLOC(VEC_PUSH(&work->order, (struct keyed){samples[i]->time, i}));
    TRY_ALLOC(sort_keyed(work->order.items, count));
    VEC_EACH (entry, &work->order)
        TRY_ALLOC(VEC_PUSH(&work->samples, *samples[entry->value]));
    struct line_sample *ordered = work->samples.items;
    for (size_t start = 0, end = 1; end <= work->samples.count; end++) {
        if (end < count && ordered[end].time == ordered[start].time)
            continue;
        if (end - start > 1)
            qsort(ordered + start, end - start, sizeof *ordered, compare_simultaneous);
        start = end;
    }
    VEC_EACH (sample, &work->samples)
        TRY_ALLOC(VEC_PUSH(&work->uses, (struct line_use){sample->time, sample->thread->tid,
                                                          (uint8_t)(sample->address % line_size),
                                                          MAX(sample->size, 1), sample->writes,
                                                          access_is_transfer(sample->class)}));
    return NULL;
}

static uint64_t score_of(const struct sharing *sharing, const struct access_counts *counts)
{
    if (sharing->is_inferred)
        return counts->of[COUNT_RECORDS];
    const uint64_t scores[] = {[RANK_HITM] = access_counts_hitm(counts),
                               [RANK_LOCAL_HITM] = counts->of[COUNT_LOCAL_HITM],
                               [RANK_REMOTE_HITM] = counts->of[COUNT_REMOTE_HITM],
                               [RANK_PEER] = access_counts_peer(counts)};
    return scores[sharing->options.ranking];
}

static struct error *add_if_shared(struct line_describer *describer,
                                   const struct running_times *times, struct line_work *work)
{
    struct sharing *sharing = describer->sharing;
    AUTO(contention) struct contention contention = {0};
    TRY(contention_judge(work->uses.items, work->uses.count, times, &contention));
    if (contention.verdict == VERDICT_NOT_SHARED)
        return NULL;
    /* A thread that only set the line up, or read its result, is not part of the problem. */
    size_t count = 0;
    VEC_EACH (sample, &work->samples)
        if (!sharing->is_inferred || table_get(&contention.threads, (uint32_t)sample->thread->tid))
            work->samples.items[count++] = *sample;

    TRY_ALLOC(VEC_PUSH(&sharing->lines, (struct shared_line){0}));
    struct shared_line *line = &VEC_LAST(&sharing->lines);
    TRY(shared_line_describe(describer, work->samples.items, count, &contention, line));
    line->score = score_of(sharing, &line->counts);
    access_counts_merge(&sharing->shared, &line->counts);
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
    AUTO(line_work) struct line_work work = {0};
    AUTO(line_describer) struct line_describer describer = {0};
    TRY(line_describer_open(&describer, session, sharing));
    TRY(group_by_line(search, &grouped));
    TRY_ALLOC(running_times_settle(&all->times));
    VEC_EACH (line, &all->index.lines) {
        if (!line->count)
            continue;
        TRY(order_by_time(grouped.items + line->end - line->count, line->count, sharing->line_size,
                          &work));
        TRY(add_if_shared(&describer, &all->times, &work));
    }
    VEC_SORT(&sharing->lines, compare_lines);
    return NULL;
}

/* What the hardware measured comes before what a timer suggests. */
static struct error *choose_source(const struct recording *recording, bool *is_inferred)
{
    const struct recording_header *header = recording_header(recording);
    *is_inferred = false;
    for (size_t i = 0; i < header->events.count; i++) {
        const struct event *event = header->events.items[i];
        if (event_measures_addresses(event) && event->attr.type != PERF_TYPE_SOFTWARE &&
            event->attr.type != PERF_TYPE_TRACEPOINT && event->attr.type != PERF_TYPE_BREAKPOINT &&
            (event->attr.sample_type & PERF_SAMPLE_DATA_SRC)) {
            *is_inferred = false;
            return NULL;
        }
        *is_inferred |= event_infers_addresses(event);
    }
    if (*is_inferred)
        return NULL;
    return error_new(ERROR_NOT_FOUND,
                     "%s has no samples of loads and stores.\nRecord with `locus c2c record`.",
                     recording_name(recording));
}

struct error *sharing_find(struct session *session, const struct sharing_options *options,
                           struct sharing *out)
{
    *out = (struct sharing){.options = *options,
                            .line_size = CACHE_LINE_SIZE * (options->double_lines ? 2 : 1)};
    TRY(choose_source(session_recording(session), &out->is_inferred));
    AUTO(search) struct search search = {out, .gatherer_count = session_workers(session)};
    TRY_ALLOC(search.gatherers = calloc(search.gatherer_count, sizeof *search.gatherers));
    TRY_ALLOC(search.sieve = calloc(SIEVE_SIZE, sizeof *search.sieve));
    TRY(session_scan(session, GRAIN_ADDRESS, count_and_mark, &search));
    TRY(session_scan(session, GRAIN_ADDRESS, gather, &search));
    for (unsigned i = 1; i < search.gatherer_count; i++)
        TRY(merge_gatherer(&search.gatherers[0], &search.gatherers[i]));
    out->coverage = search.gatherers[0].coverage;
    out->all = search.gatherers[0].counts;
    out->total_score = score_of(out, &out->all);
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
