/* Records that a checksum vouches for, a lost header, and the files of `stat record`. */
#include "events/stat_file.h"
#include "fuzz.h"
#include "perfdata/format.h"
#include "perfdata/segment.h"
#include "view/text/stat_text.h"

#include <zstd.h>

static struct error *print_reading(void *context, const struct reading *reading)
{
    struct stat_reader *reader = context;
    AUTO(output) struct output out = {0};
    counts_update(&reader->counts, reading->values, &reading->interval);
    stat_write_interval(&(struct stat_format){.metrics_only = reading->is_last}, &reader->counts, 0,
                        reading->total.elapsed, &out);
    return NULL;
}

static void read_file(const void *data, size_t size)
{
    AUTO(fuzz_file) struct fuzz_file file = fuzz_file_of(data, size);
    AUTO(recording) struct recording *recording = NULL;
    struct recording_options options = {
        .use_fd = true, .fd = file.fd, .repairing = true, .map_window = size % 3 * size};
    if (!fuzz_ok(recording_open(&options, &recording)))
        return;
    AUTO(block) struct block block = {0};
    AUTO(block) struct block again = {0};
    while (fuzz_ok(recording_skim_block(recording, &block)) && block.records.size)
        if (recording_can_reread(recording))
            fuzz_ok(recording_reread_block(recording, block.place, &again));
    AUTO(stat_reader) struct stat_reader reader = {.counts.split = size % (SPLIT_THREAD + 1)};
    if (fuzz_ok(recording_rewind(recording)))
        fuzz_ok(stat_reader_run(&reader, recording, print_reading, &reader));
}

/* No mutation gets past a checksum, so this gives the records of a pipe a segment of their own. */
static void read_as_segment(const uint8_t *data, size_t size)
{
    AUTO(recording) struct recording *events = NULL;
    if (size < PIPE_HEADER_SIZE || size > SEGMENT_RECORDS_MAX / 2 ||
        !fuzz_ok(recording_of_events(&(struct recording_header){0}, &events)))
        return;
    AUTO(output) struct output pipe = {0};
    output_bytes(&pipe, data, PIPE_HEADER_SIZE);
    struct segment_encoder encoder = {size % 2 ? ZSTD_createCCtx() : NULL, events};
    struct bytes records = {data + PIPE_HEADER_SIZE, (size - PIPE_HEADER_SIZE) / 8 * 8};
    if (records.size && fuzz_ok(segment_encode(&encoder, records, &pipe)))
        read_file(pipe.data, pipe.size);
    ZSTD_freeCCtx(encoder.compressor);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    read_file(data, size);
    read_as_segment(data, size);
    return 0;
}
