/*
 * The finished files of a recording that switches its output: their names, and what follows each.
 */
#pragma once

#include "base/notes.h"
#include "base/vec.h"
#include "cli/recording/record_file.h"
#include "cli/recording/record_upload.h"

struct series_options {
    uint64_t max_files;  /* Older files are removed. With 0, all are kept. */
    const char *command; /* The shell runs it on each file. It may be NULL. */
    bool is_quiet;
    const struct notes *notes;
    struct record_upload *upload; /* It takes each file before the command does. It may be NULL. */
};

struct record_series;

/* `file` is the open output, and is borrowed. */
struct error *record_series_open(struct record_file *file, const struct series_options *options,
                                 struct record_series **out);
/* A recorder_output's `switch_file`: gives the finished file a timestamp, and opens the next. */
struct error *record_series_switch(void *context, int *fd);
/* Takes the last file, and waits until every file has been dealt with. `*path` is its name. */
struct error *record_series_finish(struct record_series *series, bool adds_timestamp,
                                   const char **path);
void record_series_free(struct record_series *series);
DEFINE_CLEANUP(record_series, record_series_free)
