/* Writes the batches to the output, and counts what it writes. */
#include "perfdata/writer.h"
#include "record/stage.h"

struct writing {
    struct stage_context *context;
    struct recording *decoder;
    struct writer *writer;
    uint64_t earlier_bytes; /* The files before this one have so many. */
    bool is_finished;
};

static struct error *open_file(struct writing *stage, int fd)
{
    const struct recorder_output *output = stage->context->output;
    struct writer_options options = {.fd = fd,
                                     .name = output->name,
                                     .pipe_format = output->pipe_format,
                                     .compression_level = output->compression_level};
    stage->is_finished = false;
    return writer_open(&options, stage->context->header, &stage->writer);
}

static struct error *open_writing(struct stage_context *context, void **out)
{
    struct writing *stage = *out = calloc(1, sizeof *stage);
    TRY_ALLOC(stage);
    stage->context = context;
    TRY(recording_of_events(context->header, &stage->decoder));
    return open_file(stage, context->output->fd);
}

static struct error *switch_file(struct writing *stage)
{
    struct stage_context *context = stage->context;
    struct recording_header *header = context->header;
    header->evidence = (struct bytes){0};
    header->build_ids.count = header->first_sample_ns = header->last_sample_ns = 0;
    stage->earlier_bytes = context->progress.written_bytes;
    writer_free(TAKE(stage->writer));
    int fd = -1;
    /* cppcheck-suppress returnDanglingLifetime */
    TRY(context->output->switch_file(context->output->context, &fd));
    context->progress.file_bytes = 0;
    context->progress.finished_files++;
    return open_file(stage, fd);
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
    stage->is_finished = batch->ends_file;
    return batch->ends_file ? writer_finish(stage->writer) : NULL;
}

static struct error *run_writing(void *context, struct batch *batch)
{
    struct writing *stage = context;
    struct stage_progress *progress = &stage->context->progress;
    struct error *error = batch->is_held ? NULL : write_batch(stage, batch);
    progress->file_bytes = writer_size(stage->writer);
    progress->written_bytes = stage->earlier_bytes + progress->file_bytes;
    return error || !batch->ends_file || batch->is_last ? error : switch_file(stage);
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
