/* Writing perf.data that perf 6.1 reads, as a file or a pipe. One thread. */
#pragma once

#include "base/error.h"
#include "perfdata/record.h"

struct writer;

/* Is shown what is written, and keeps a journal of it. It is called on the writer's thread. */
struct writer_companion {
    void (*see)(void *context, struct bytes records);
    /* At each flush: what to append to the journal. It must last until the next call. */
    struct bytes (*take_news)(void *context);
    void *context;
};

/* Level 3 of zstd compresses call chains as fast as level 1, and they decompress faster. */
enum { USUAL_COMPRESSION_LEVEL = 3 };

struct writer_options {
    int fd; /* stays the caller's */
    const char *name;
    bool pipe_format;
    int compression_level;             /* of zstd; 0 for none */
    struct writer_companion companion; /* or zeros */
};

/* `header` is borrowed until writer_finish, which reads it again for build ids and evidence. */
struct error *writer_open(const struct writer_options *options,
                          const struct recording_header *header, struct writer **out);
/* Appends whole records. */
struct error *writer_add(struct writer *writer, struct bytes records);
/*
 * These two append whole records in two steps, of which the first may run on many threads at once.
 * They serve a writer with neither compression nor a companion, whose file is whole only at the
 * end.
 */
struct error *writer_encode(const struct writer *writer, struct bytes records,
                            struct output *segments);
struct error *writer_add_encoded(struct writer *writer, struct bytes segments);
/* Appends to the journal, which a reader finds whole in its header. */
struct error *writer_add_journal(struct writer *writer, struct bytes more);
/* Appends FINISHED_ROUND: no later record is older than the newest of the round before this. */
struct error *writer_end_round(struct writer *writer);
/* Makes all that was added readable, even if the process is killed afterwards. */
struct error *writer_flush(struct writer *writer);
/* Writes the feature sections. After a failed write it still leaves a valid, shorter file. */
struct error *writer_finish(struct writer *writer);
uint64_t writer_size(const struct writer *writer);
void writer_free(struct writer *writer);
DEFINE_CLEANUP(writer, writer_free)

/*
 * Appends to `records` an MMAP, MMAP2, COMM, FORK, EXIT, KSYMBOL, LOST or LOST_SAMPLES record,
 * with the trailer that `record->origin.event` asks for.
 */
struct error *side_record_encode(const struct side_record *record, byte_vec *records);
