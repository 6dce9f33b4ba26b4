#include "record/evidence/increments.h"

#include "base/sort.h"
#include "machine/harvest.h"
#include "record/evidence/gathering.h"
#include "record/evidence/jitdumps.h"
#include "session/session.h"

/* Threads are sampled for a little while after their EXIT record. */
#define FORGET_AFTER (2 * NS_PER_SECOND)

/* The copy of one gathered perf map, and how many of its entries that has had. */
struct copied_map {
    struct jit_evidence *copy;
    size_t entries;
};

struct increments {
    const struct recording_header *header;
    const atomic_bool *stop;
    struct evidence evidence; /* a copy, so that naming never holds up the collector */
    VEC(struct copied_map) maps;
    struct followed_dumps dumps;
    struct journal_marks marks;
    struct recording *decoder;
    struct machine *machine;
    struct hit hit;
    uint64_t forgotten_before;
};

struct error *increments_new(const struct recording_header *header, const atomic_bool *stop,
                             struct increments **out)
{
    TRY_ALLOC(*out = calloc(1, sizeof **out));
    (*out)->header = header;
    (*out)->stop = stop;
    (*out)->evidence.is_partial = true;
    (*out)->dumps.are_timed = header->events.items[0]->attr.clockid == CLOCK_MONOTONIC;
    return NULL;
}

static struct error *copy_files(struct evidence *evidence, const struct evidence *gathered)
{
    for (size_t i = evidence->files.count; i < gathered->files.count; i++) {
        const struct file_evidence *file = gathered->files.items[i];
        struct file_evidence *copy = evidence_add_file(evidence, &file->key, file->since);
        TRY_ALLOC(copy);
        struct file_evidence *earlier = copy->earlier;
        *copy = *file;
        copy->earlier = earlier;
    }
    return NULL;
}

static struct error *copy_maps(struct increments *increments, const struct evidence *gathered)
{
    TRY_ALLOC(VEC_RESIZE(&increments->maps, gathered->jits.count));
    for (size_t i = 0; i < gathered->jits.count; i++) {
        const struct jit_evidence *map = gathered->jits.items[i];
        struct copied_map *copied = &increments->maps.items[i];
        if (!copied->copy)
            TRY_ALLOC(copied->copy = evidence_add_jit(&increments->evidence, map->pid,
                                                      map->alive_at, map->source));
        TRY_ALLOC(VEC_APPEND(&copied->copy->entries, map->entries.items + copied->entries,
                             map->entries.count - copied->entries));
        copied->entries = map->entries.count;
    }
    return NULL;
}

struct error *increments_supply(struct increments *increments, const struct evidence *gathered)
{
    struct evidence *evidence = &increments->evidence;
    size_t had = evidence->sightings.count;
    TRY_ALLOC(VEC_APPEND(&evidence->sightings, gathered->sightings.items + had,
                         gathered->sightings.count - had));
    TRY(copy_files(evidence, gathered));
    return copy_maps(increments, gathered);
}

static struct error *make_machine(struct increments *increments)
{
    struct naming_options naming = {.gathered = &increments->evidence};
    struct hit *hit = &increments->hit;
    TRY(recording_of_events(increments->header, &increments->decoder));
    TRY(machine_new(increments->header, &naming, &increments->machine));
    TRY(resolver_new(increments->machine, &hit->resolver));
    return stack_walker_new(increments->machine, hit->resolver, &hit->walker);
}

static struct error *apply(struct increments *increments, const struct perf_event_header *record,
                           uint64_t time)
{
    struct side_record decoded;
    TRY(side_record_decode(increments->decoder, record, &decoded));
    /* The machine would index the whole of a dump again for every batch. */
    if (record->type == PERF_RECORD_MMAP2 && is_jitdump_path(decoded.mmap.path))
        return dumps_follow(&increments->dumps, &increments->evidence, &decoded.mmap, time);
    return machine_apply(increments->machine, &decoded, time);
}

static struct error *advance_machine(struct increments *increments, struct bytes records,
                                     bool *has_side_band)
{
    struct machine *machine = increments->machine;
    uint64_t *latest = &increments->evidence.known_until;
    if (*latest > increments->forgotten_before + 2 * FORGET_AFTER) {
        increments->forgotten_before = *latest - FORGET_AFTER;
        machine_forget_before(machine, increments->forgotten_before);
    }
    AUTO(vec) VEC(struct keyed) order = {0};
    RECORDS_EACH (record, records) {
        uint64_t time = record_time(increments->decoder, record);
        *latest = MAX(*latest, time);
        if (machine_wants(record))
            TRY_ALLOC(VEC_PUSH(&order, (struct keyed){time, (uintptr_t)record}));
    }
    *has_side_band = order.count > 0;
    machine_set_stamp(machine, &(struct recording_stamp){.last_time = MAX(*latest, 1)});
    TRY(machine_begin_round(machine));
    TRY_ALLOC(sort_keyed(order.items, order.count));
    VEC_EACH (next, &order)
        TRY(apply(increments, (const void *)(uintptr_t)next->value, next->key));
    return machine_settle(machine);
}

static struct error *touch_samples(struct increments *increments, struct bytes records)
{
    struct hit *hit = &increments->hit;
    const struct sample *sample = &hit->sample;
    hit->task = (struct task){0};
    RECORDS_EACH (record, records) {
        if (*increments->stop)
            break;
        if (record->type != PERF_RECORD_SAMPLE)
            continue;
        int32_t last_pid = sample->pid, last_tid = sample->tid;
        TRY(sample_decode(increments->decoder, record, &hit->sample));
        if (sample->pid != last_pid || sample->tid != last_tid ||
            !span_holds(hit->task.valid, sample->time))
            TRY(machine_task(increments->machine, sample->pid, sample->tid, sample->time,
                             &hit->task));
        hit->task.moment.time = sample->time;
        TRY(resolve(hit->resolver, &hit->task.moment, privilege_of(sample->cpumode), ADDRESS_CODE,
                    sample->ip, &hit->location));
        hit->location_id = hit->location->id;
        TRY(touch_names(NULL, hit));
    }
    return NULL;
}

struct error *increments_make(struct increments *increments, struct bytes records,
                              byte_vec *increment)
{
    struct evidence *evidence = &increments->evidence;
    if (!increments->machine)
        TRY(make_machine(increments));
    bool has_side_band = false;
    TRY(advance_machine(increments, records, &has_side_band));
    TRY(touch_samples(increments, records));
    TRY(machine_harvest_round(increments->machine));
    TRY(dumps_read(&increments->dumps));
    /* A reader trusts files for new mappings, and generated code, only up to the last increment. */
    bool must_tell_time = has_side_band || evidence->jits.count;
    return evidence_take_increment(evidence, &increments->marks, must_tell_time, increment);
}

void increments_free(struct increments *increments)
{
    if (!increments)
        return;
    stack_walker_free(increments->hit.walker);
    resolver_free(increments->hit.resolver);
    machine_free(increments->machine);
    recording_cleanup(&increments->decoder);
    dumps_cleanup(&increments->dumps);
    vec_cleanup(&increments->maps);
    VEC_EACH (file, &increments->evidence.files)
        (*file)->fd = -1; /* it is the collector's */
    evidence_cleanup(&increments->evidence);
    free(increments);
}
