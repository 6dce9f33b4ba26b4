/*
 * Makes each file of a series stand alone, by starting it with a snapshot of the machine. For a
 * flight recorder, it also holds the records back until a file is to be written.
 */
#include "machine/snapshot.h"
#include "perfdata/writer.h"
#include "record/flight_buffer.h"
#include "record/stage.h"

struct splitting {
    struct stage_context *context;
    struct recording *decoder;
    struct flight_buffer flight;
    byte_vec kernel; /* These are the records of the kernel's image and modules. */
    byte_vec late;   /* See keep_late_records. */
    byte_vec out;
    uint64_t file_start; /* The next file starts after this time. It is 0 if none is due. */
};

static struct error *open_splitting(struct stage_context *context, void **out)
{
    const struct rotation *rotation = &context->options->rotation;
    if (!context->output->switch_file)
        return NULL;
    struct splitting *stage = *out = calloc(1, sizeof *stage);
    TRY_ALLOC(stage);
    stage->context = context;
    stage->flight = (struct flight_buffer){rotation->kept_ns, rotation->kept_size};
    return recording_of_events(context->header, &stage->decoder);
}

static struct error *add_record(void *context, struct side_record *record)
{
    struct splitting *stage = context;
    record->origin.event = stage->context->header->events.items[0];
    return side_record_encode(record, &stage->out);
}

static struct error *add_snapshot(struct splitting *stage, uint64_t time)
{
    if (!time)
        return NULL;
    TRY_ALLOC(VEC_APPEND(&stage->out, stage->kernel.items, stage->kernel.count));
    return machine_snapshot(stage->context->machine, time, add_record, stage);
}

static struct error *keep_kernel_records(struct splitting *stage, struct bytes records)
{
    RECORDS_EACH (record, records)
        if (record->type == PERF_RECORD_CGROUP ||
            (record_is_of_kernel(record) &&
             (record->type == PERF_RECORD_MMAP || record->type == PERF_RECORD_MMAP2)))
            TRY_ALLOC(VEC_APPEND(&stage->kernel, record, (size_t)record->size));
    return NULL;
}

/*
 * The next batch may have samples from `complete_until` on, so a file that starts there needs a
 * snapshot of that time, and this batch's side-band records from after it.
 */
static struct error *keep_late_records(struct splitting *stage, const struct batch *batch)
{
    stage->late.count = 0;
    RECORDS_EACH (record, batch_records(batch))
        if (machine_wants(record) && record_time(stage->decoder, record) > batch->complete_until)
            TRY_ALLOC(VEC_APPEND(&stage->late, record, (size_t)record->size));
    return NULL;
}

static struct error *fly(struct splitting *stage, struct batch *batch)
{
    struct flight_buffer *flight = &stage->flight;
    TRY(keep_late_records(stage, batch));
    TRY(flight_buffer_add(flight, batch_records(batch), batch->complete_until, &stage->late));
    stage->context->keep_from = flight->start;
    batch->is_held = !batch->ends_file;
    batch->begins_file = true;
    if (batch->ends_file) {
        if (flight->was_too_small)
            note(stage->context->options->notes, NOTE_WARNING,
                 "%zu MiB held less than the duration of --last.\nUse a lower rate (-F, -c).",
                 flight->size_limit >> 20);
        flight->was_too_small = false;
        TRY(add_snapshot(stage, flight->start));
        TRY(flight_buffer_take(flight, stage->decoder, batch->time, &stage->out));
    }
    batch_replace_records(batch, &stage->out);
    return NULL;
}

static struct error *run_splitting(void *context, struct batch *batch)
{
    struct splitting *stage = context;
    TRY(keep_kernel_records(stage, batch_records(batch)));
    if (stage->flight.size_limit)
        return fly(stage, batch);
    uint64_t start = stage->file_start;
    stage->file_start = batch->ends_file ? batch->complete_until : 0;
    stage->context->keep_from = start ?: batch->complete_until;
    if (start) {
        TRY(add_snapshot(stage, start));
        TRY_ALLOC(VEC_APPEND(&stage->out, stage->late.items, stage->late.count));
    }
    if (batch->ends_file)
        TRY(keep_late_records(stage, batch));
    if (!start)
        return NULL;
    batch->begins_file = true;
    TRY_ALLOC(VEC_APPEND(&stage->out, batch->records.items, batch->records.count));
    batch_replace_records(batch, &stage->out);
    return NULL;
}

static void free_splitting(void *context)
{
    struct splitting *stage = context;
    flight_buffer_cleanup(&stage->flight);
    recording_cleanup(&stage->decoder);
    vec_cleanup(&stage->kernel);
    vec_cleanup(&stage->late);
    vec_cleanup(&stage->out);
    free(stage);
}

const struct stage_type split_stage = {open_splitting, run_splitting, free_splitting};
