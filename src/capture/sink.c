#include "capture/sink.h"

#include "perfdata/writer.h"

struct sink {
    struct writer *writer;
};

struct error *sink_open(UNUSED const struct recorder_options *options,
                        const struct recorder_output *output, struct recording_header *header,
                        struct sink **out)
{
    TRY_ALLOC(*out = calloc(1, sizeof **out));
    struct writer_options writing = {.fd = output->fd,
                                     .name = output->name,
                                     .pipe_format = output->pipe_format,
                                     .compression_level = output->compression_level};
    return writer_open(&writing, header, &(*out)->writer);
}

struct error *sink_add(struct sink *sink, struct bytes records)
{
    return writer_add(sink->writer, records, (struct bytes){0});
}

struct error *sink_end_round(struct sink *sink)
{
    return writer_end_round(sink->writer);
}

struct error *sink_flush(struct sink *sink)
{
    return writer_flush(sink->writer);
}

struct error *sink_finish(struct sink *sink, UNUSED bool has_failed)
{
    return writer_finish(sink->writer);
}

uint64_t sink_size(const struct sink *sink)
{
    return writer_size(sink->writer);
}

void sink_free(struct sink *sink)
{
    if (sink && sink->writer)
        writer_free(sink->writer);
    free(sink);
}
