/* The file that a recording goes to. It is written in place, so that a kill leaves it readable. */
#pragma once

#include "capture/recorder.h"

/* Zeroed is closed. */
struct record_file {
    struct recorder_output output;
    bool is_ours;   /* we opened it */
    bool is_new;    /* we created it */
    char *old_path; /* where the earlier file went, or NULL */
};

bool record_file_is_stdout(const char *path);
/* "-" is standard output. An earlier file becomes PATH.old, and the new one has mode 0600. */
struct error *record_file_open(struct record_file *file, const char *path);
/* For when nothing was recorded: removes the new file and puts the earlier one back. */
void record_file_withdraw(const struct record_file *file);
void record_file_cleanup(struct record_file *file);
