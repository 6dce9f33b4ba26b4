/* The file that a recording goes to. It is written in place, so that a kill leaves it readable. */
#pragma once

#include "record/recorder.h"

#include <pthread.h>

/* Zeroed is closed. */
struct record_file {
    struct recorder_output output;
    bool is_ours;      /* We opened it. */
    bool is_new;       /* We created it. */
    char *old_path;    /* The earlier file was moved here. It may be NULL. */
    char *older_path;  /* The PATH.old before that waits here. It may be NULL. */
    pthread_t remover; /* This thread removes that one. */
    bool is_removing;
};

bool record_file_is_stdout(const char *path);
/* A recorder holds a lock on its file, so that another one leaves it alone. */
bool record_file_is_being_written(const char *path);
/* "-" is standard output. An earlier file becomes PATH.old, and the new one has mode 0600. */
struct error *record_file_open(struct record_file *file, const char *path);
/* Closes the file, which has been renamed, and creates another with its former name. */
struct error *record_file_renew(struct record_file *file);
/* For when recording has begun: lets go of the former PATH.old, without waiting. */
void record_file_confirm(struct record_file *file);
/* For when nothing was recorded: removes the new file and puts the earlier ones back. */
void record_file_withdraw(struct record_file *file);
void record_file_cleanup(struct record_file *file);
