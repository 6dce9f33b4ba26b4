#include "record/evidence/journal.h"

#include "base/clock.h"
#include "machine/evidence/harvest.h"
#include "record/evidence/collector.h"
#include "record/evidence/jitdumps.h"
#include "record/evidence/release.h"

struct journal {
    struct evidence_collector *collector;
    struct evidence evidence; /* It is a copy, so that naming never holds up the collector. */
    struct followed_dumps dumps;
    struct journal_marks marks;
    bool has_side_band; /* Some came since the last increment. */
    bool must_restart;  /* The perf maps must be written again from their start. */
    uint64_t keep_from;
    struct output items;
    byte_vec increment, increments, section;
};

struct error *journal_open(const struct recording_header *header, const struct notes *notes,
                           struct journal **out)
{
    AUTO(journal) struct journal *journal = calloc(1, sizeof *journal);
    TRY_ALLOC(journal);
    struct evidence_options options = {header, header->events.items[0]->attr.clockid, notes};
    journal->evidence.is_partial = true;
    journal->dumps.are_timed = options.clock == CLOCK_MONOTONIC;
    TRY(evidence_collector_start(&options, &journal->collector));
    *out = TAKE(journal);
    return NULL;
}

void journal_free(struct journal *journal)
{
    dumps_cleanup(&journal->dumps);
    output_cleanup(&journal->items);
    vec_cleanup(&journal->increment);
    vec_cleanup(&journal->increments);
    vec_cleanup(&journal->section);
    VEC_EACH (file, &journal->evidence.files)
        (*file)->fd = -1; /* It is the collector's. */
    evidence_cleanup(&journal->evidence);
    evidence_collector_free(journal->collector);
    free(journal);
}

struct evidence *journal_evidence(struct journal *journal)
{
    return &journal->evidence;
}

void journal_observe(struct journal *journal, const struct perf_event_header *record)
{
    evidence_collector_observe(journal->collector, record);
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

/* The descriptors and the strings stay the collector's. */
static struct error *copy_gathered(void *context, struct evidence *gathered)
{
    struct journal *journal = context;
    struct evidence *evidence = &journal->evidence;
    TRY_ALLOC(VEC_APPEND(&evidence->maps_entries, gathered->maps_entries.items,
                         gathered->maps_entries.count));
    gathered->maps_entries.count = 0;
    return copy_files(evidence, gathered);
}

struct error *journal_catch_up(struct journal *journal, struct machine *machine,
                               const struct batch *batch)
{
    TRY(evidence_collector_share(journal->collector,
                                 batch->is_last ? GATHER_TO_THE_END : GATHER_RECORDS, copy_gathered,
                                 journal));
    journal->evidence.known_until = batch->is_last ? UINT64_MAX : batch->time;
    return machine_begin_round(machine);
}

struct error *journal_follow_dump(struct journal *journal, const struct recording *decoder,
                                  const struct perf_event_header *record)
{
    struct side_record decoded;
    TRY(side_record_decode(decoder, record, &decoded));
    journal->has_side_band = true;
    return is_jitdump_path(decoded.mmap.path) ? dumps_follow(&journal->dumps, &journal->evidence,
                                                             &decoded.mmap, decoded.origin.time)
                                              : NULL;
}

static struct error *drop_old_maps(void *context, struct evidence *gathered)
{
    evidence_drop_jits_before(gathered, ((const struct journal *)context)->keep_from);
    return NULL;
}

struct error *journal_release_before(struct journal *journal, struct machine *machine,
                                     uint64_t time)
{
    journal->keep_from = time;
    TRY(machine_drop_evidence_before(machine, time));
    return evidence_collector_share(journal->collector, GATHER_NOTHING, drop_old_maps, journal);
}

void journal_restart(struct journal *journal)
{
    dumps_cleanup(&journal->dumps);
    evidence_drop_jits_before(&journal->evidence, UINT64_MAX);
    journal->marks = (struct journal_marks){0};
    journal->increments.count = 0;
    journal->must_restart = journal->has_side_band = true;
}

static struct error *put_new_lines(void *context, struct evidence *gathered)
{
    struct journal *journal = context;
    VEC_EACH (map, &gathered->jits)
        if (journal->must_restart)
            (*map)->journal_place = 0;
    journal->must_restart = false;
    return evidence_put_new_entries(gathered, &journal->marks, &journal->items);
}

struct error *journal_make_increment(struct journal *journal, struct machine *machine,
                                     struct bytes *increment)
{
    struct evidence *evidence = &journal->evidence;
    journal->items.size = 0;
    TRY(machine_harvest_round(machine));
    TRY(evidence_collector_share(journal->collector, GATHER_MAPS_TOO, put_new_lines, journal));
    TRY(dumps_read(&journal->dumps));
    evidence_drop_jits_before(evidence, UINT64_MAX);
    TRY(evidence_put_new_entries(evidence, &journal->marks, &journal->items));
    /* A reader trusts files for new mappings, and generated code, only up to the last increment. */
    bool must_tell_time = journal->has_side_band || journal->marks.jits;
    journal->has_side_band = false;
    TRY(evidence_take_increment(evidence, &journal->marks, must_tell_time, &journal->items,
                                &journal->increment));
    *increment = (struct bytes){journal->increment.items, journal->increment.count};
    TRY_ALLOC(VEC_APPEND(&journal->increments, increment->data, increment->size));
    return NULL;
}

struct error *journal_release_files(struct journal *journal, struct machine *machine,
                                    uint64_t named_until)
{
    return release_unused_files(journal->collector, &journal->evidence, machine, named_until);
}

struct error *journal_finish(struct journal *journal, struct machine *machine,
                             struct recording_header *header)
{
    AUTO(evidence) struct evidence whole = {0};
    TRY(evidence_decode_journal(
        (struct bytes){journal->increments.items, journal->increments.count}, &whole));
    for (size_t i = 0; i < MIN(whole.files.count, journal->evidence.files.count); i++)
        if (file_evidence_is_rewritten(journal->evidence.files.items[i]))
            whole.files.items[i]->state = FILE_WAS_CHANGED;
    whole.ended_at = clock_ns(CLOCK_REALTIME);
    TRY(evidence_encode(&whole, &journal->section));
    header->evidence = (struct bytes){journal->section.items, journal->section.count};
    return machine ? machine_list_build_ids(machine, header) : NULL;
}
