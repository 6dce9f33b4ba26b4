/* Writes the batches to the output, and counts what it writes. */
#include "perfdata/writer.h"
#include "record/stage.h"

struct writing {
    struct stage_context *context;
    struct recording *decoder;
    struct writer *writer;
    bool is_finished;
};

static struct error *open_writing(struct stage_context *context, void **out)
{
    struct writing *stage = *out = calloc(1, sizeof *stage);
    TRY_ALLOC(stage);
    stage->context = context;
    const struct recorder_output *output = context->output;
    struct writer_options options = {.fd = output->fd,
                                     .name = output->name,
                                     .pipe_format = output->pipe_format,
                                     .compression_level = output->compression_level};
    TRY(recording_of_events(context->header, &stage->decoder));
    return writer_open(&options, context->header, &stage->writer);
}

static void count_samples(const struct writing *stage, struct bytes records)
{
    struct recording_header *header = stage->context->header;
    RECORDS_EACH (record, records) {
        if (record->type != PERF_RECORD_SAMPLE)
            continue;
        uint64_t time = record_time(stage->decoder, record);
        header->first_sample_ns = MIN(header->first_sample_ns ?: time, time);
        header->last_sample_ns = MAX(header->last_sample_ns, time);
        stage->context->totals->samples++;
    }
}

static struct error *write_batch(struct writing *stage, const struct batch *batch)
{
    count_samples(stage, batch_records(batch));
    TRY(writer_add(stage->writer, batch_records(batch)));
    if (batch->ends_round)
        TRY(writer_end_round(stage->writer));
    TRY(writer_add_journal(stage->writer, batch->increment));
    if (batch->must_flush)
        TRY(writer_flush(stage->writer));
    stage->is_finished = batch->is_last;
    return batch->is_last ? writer_finish(stage->writer) : NULL;
}

static struct error *run_writing(void *context, struct batch *batch)
{
    struct writing *stage = context;
    struct error *error = write_batch(stage, batch);
    stage->context->written_bytes = writer_size(stage->writer);
    return error;
}

static void free_writing(void *context)
{
    struct writing *stage = context;
    /* An earlier stage has failed, and what came before that is still a recording. */
    if (stage->writer && !stage->is_finished)
        error_free(writer_finish(stage->writer));
    writer_cleanup(&stage->writer);
    recording_cleanup(&stage->decoder);
    free(stage);
}

const struct stage_type write_stage = {open_writing, run_writing, free_writing};
