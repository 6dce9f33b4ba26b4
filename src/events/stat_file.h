/* The files of `stat record`: perf.data whose records are the values of counters. */
#pragma once

#include "events/counting.h"
#include "perfdata/recording.h"
#include "perfdata/writer.h"

struct stat_settings {
    enum counts_split split;
    uint64_t interval_ms;
    bool no_scaling;
};

struct stat_writer;

/* Marks `header`, which describes `counters`, as holding counts. Both are borrowed to the end. */
struct error *stat_writer_open(const struct writer_options *options,
                               struct recording_header *header, const struct counters *counters,
                               const struct stat_settings *settings, struct stat_writer **out);
/* Writes a reading through to the file. */
struct error *stat_writer_add(struct stat_writer *writer, const struct reading *reading);
struct error *stat_writer_finish(struct stat_writer *writer);
void stat_writer_free(struct stat_writer *writer);

/* A zeroed one is empty. Set `counts.split` to choose another than the file's. */
struct stat_reader {
    struct stat_settings settings;
    struct event_list events;
    cpu_place_vec places;
    struct counts counts;
};

/* Visits each reading of a recording, at which `reader->counts` has a source for each value. */
struct error *stat_reader_run(struct stat_reader *reader, struct recording *recording,
                              reading_visitor *visit, void *context);
void stat_reader_cleanup(struct stat_reader *reader);
