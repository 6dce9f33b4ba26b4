#include "record/live_feed.h"

#include <errno.h>
#include <fcntl.h>

/* The pipe holds what comes while the reader loads symbols. Only root may have the largest. */
enum { PIPE_SIZE_MOST = 64 << 20, PIPE_SIZE_LEAST = 128 << 10 };

static const char name[] = "the live recording";

static void *run_recorder(void *context)
{
    struct live_feed *feed = context;
    struct recorder_output output = {feed->write_fd, name, .pipe_format = true};
    feed->error = recorder_run(feed->recorder, &output);
    close(feed->write_fd);
    return NULL;
}

struct error *live_feed_start(struct live_feed *feed, struct recorder *recorder,
                              struct session_options *reading)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC))
        return error_errno(errno, "cannot make a pipe");
    for (int size = PIPE_SIZE_MOST; size >= PIPE_SIZE_LEAST; size /= 2)
        if (fcntl(ends[1], F_SETPIPE_SZ, size) >= 0)
            break;
    *feed = (struct live_feed){ends[0], ends[1], recorder, .is_running = true};
    reading->recording = (struct recording_options){
        .path = name, .use_fd = true, .fd = feed->fd, .notes = reading->recording.notes};
    reading->naming.live = true;
    reading->workers = 1;
    int cause = pthread_create(&feed->thread, NULL, run_recorder, feed);
    if (!cause)
        return NULL;
    feed->is_running = false;
    close(ends[0]);
    close(ends[1]);
    return error_errno(cause, "cannot start the recorder's thread");
}

struct error *live_feed_finish(struct live_feed *feed, struct error *reading)
{
    if (!feed->is_running)
        return reading;
    recorder_stop(feed->recorder);
    close(feed->fd);
    pthread_join(feed->thread, NULL);
    feed->is_running = false;
    bool is_cause = feed->error && feed->error->errno_value != EPIPE;
    error_free(is_cause ? reading : feed->error);
    return is_cause ? feed->error : reading;
}
