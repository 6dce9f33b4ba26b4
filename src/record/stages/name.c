/* Asks the machine for every name that a report may, so that the recording carries them all. */
#include "analysis/memory/access.h"
#include "record/evidence/journal.h"
#include "record/stage.h"

/* Samples wait for a flush, by when the kernel's symbols have loaded, unless so many come. */
enum { WAITING_SIZE_MAX = 4 << 20 };

struct naming {
    struct stage_context *context;
    struct recording *decoder;
    byte_vec waiting;
    bool has_failed;
};

static struct error *open_naming(struct stage_context *context, void **out)
{
    if (!context->journal)
        return NULL;
    struct naming *stage = *out = calloc(1, sizeof *stage);
    TRY_ALLOC(stage);
    stage->context = context;
    return recording_of_events(context->header, &stage->decoder);
}

static struct error *touch_branches(const struct hit *hit)
{
    const struct machine *machine = resolver_machine(hit->resolver);
    for (uint64_t i = 0; i < hit->sample.branch_count; i++) {
        const uint64_t ends[] = {hit->sample.branches[i].from, hit->sample.branches[i].to};
        const struct location *location = NULL;
        for (size_t end = 0; end < COUNT_OF(ends); end++)
            TRY(resolve(hit->resolver, &hit->task.moment, machine_privilege_of(machine, ends[end]),
                        ADDRESS_CODE, ends[end], &location));
    }
    return NULL;
}

static struct error *touch_names(UNUSED void *context, struct hit *hit, UNUSED byte_vec *out)
{
    const struct sample *sample = &hit->sample;
    TRY(resolve(hit->resolver, &hit->task.moment, privilege_of(sample->cpumode), ADDRESS_CODE,
                sample->ip, &hit->location));
    hit->location_id = hit->location->id;
    struct stack stack;
    const struct location *data = NULL;
    if (sample->address)
        TRY(hit_data_location(hit, sample->address, &data));
    TRY(hit_look_up_data(hit));
    TRY(touch_branches(hit));
    return hit_stack(hit, UINT32_MAX, &stack);
}

/* The kernel's symbols take long to load, so that starts with the record of the kernel's image. */
static struct error *look_ahead(const struct naming *stage, const struct perf_event_header *record)
{
    struct side_record decoded;
    TRY(side_record_decode(stage->decoder, record, &decoded));
    return machine_look_ahead(stage->context->machine, &decoded);
}

static struct error *name_batch(struct naming *stage, struct batch *batch)
{
    struct stage_context *context = stage->context;
    if (batch->begins_file)
        journal_restart(context->journal);
    RECORDS_EACH (record, batch_records(batch)) {
        if (record->type == PERF_RECORD_MMAP2)
            TRY(journal_follow_dump(context->journal, stage->decoder, record));
        if (context->options->no_names)
            continue;
        if (record->type == PERF_RECORD_SAMPLE)
            TRY_ALLOC(VEC_APPEND(&stage->waiting, record, (size_t)record->size));
        else if (record_is_of_kernel(record) && machine_wants(record))
            TRY(look_ahead(stage, record));
    }
    if (!batch->must_flush && stage->waiting.count < WAITING_SIZE_MAX)
        return NULL;
    struct record_visitor visitor = {stage->decoder, touch_names};
    struct bytes samples = {stage->waiting.items, stage->waiting.count};
    stage->waiting.count = 0;
    TRY(stage_visit_samples(context, samples, &visitor, NULL));
    if (!batch->must_flush)
        return NULL;
    TRY(journal_make_increment(context->journal, context->machine, &batch->increment));
    if (!batch->ends_file)
        return journal_release_files(context->journal, context->machine, batch->complete_until);
    return journal_finish(context->journal, context->options->no_names ? NULL : context->machine,
                          context->header);
}

/* The samples are worth more than their names, so a failure here only warns. */
static struct error *run_naming(void *context, struct batch *batch)
{
    struct naming *stage = context;
    stage->has_failed &= !batch->begins_file;
    struct error *error = stage->has_failed || batch->is_held ? NULL : name_batch(stage, batch);
    if (error)
        note(stage->context->options->notes, NOTE_WARNING,
             "the recording does not carry all its names: %s", error->message);
    stage->has_failed |= error != NULL;
    error_free(error);
    return NULL;
}

static void free_naming(void *context)
{
    struct naming *stage = context;
    recording_cleanup(&stage->decoder);
    vec_cleanup(&stage->waiting);
    free(stage);
}

const struct stage_type name_stage = {open_naming, run_naming, free_naming};
