/* A recorder that runs on its own thread and writes into a pipe, for a session to read live. */
#pragma once

#include "record/recorder.h"
#include "session/session.h"

#include <pthread.h>

enum { LIVE_ROUND_MS = 100 }; /* Give this as the recorder's `round_ms`. */

/* Zeroed is safe to finish. */
struct live_feed {
    int fd; /* The recording is read from this, and ends when the recorder does. */
    int write_fd;
    struct recorder *recorder;
    struct error *error;
    pthread_t thread;
    bool is_running;
};

/* `recorder` is borrowed until live_feed_finish. `reading` is changed to read the feed. */
struct error *live_feed_start(struct live_feed *feed, struct recorder *recorder,
                              struct session_options *reading);
/*
 * Stops the recorder, closes the pipe and frees `reading`, the reader's error, if the recorder has
 * one of its own: that is the cause. Returns the error that is left, or NULL.
 */
struct error *live_feed_finish(struct live_feed *feed, struct error *reading);
