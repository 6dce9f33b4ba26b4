#include "cli/top_feed.h"

#include "base/clock.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>

enum { READ_END, WRITE_END };
enum { KEPT_EIGHTHS = 7 }; /* at each refresh, as in perf */

static const uint64_t FIRST_REFRESH_NS = 400 * NS_PER_MS;

static void *run_recorder(void *context)
{
    struct top_feed *feed = context;
    struct recorder_output output = {feed->pipe[WRITE_END], "the live pipe", .pipe_format = true};
    feed->failure = recorder_run(feed->recorder, &output);
    close(output.fd);
    return NULL;
}

static struct error *join_recorder(struct top_feed *feed)
{
    if (feed->has_thread)
        pthread_join(feed->thread, NULL);
    feed->has_thread = false;
    return TAKE(feed->failure);
}

/* With the pipe closed, the recorder cannot be stuck writing to it. */
static struct error *stop_recorder(struct top_feed *feed)
{
    if (feed->has_thread)
        recorder_stop(feed->recorder);
    if (feed->has_pipe)
        close(feed->pipe[READ_END]);
    feed->has_pipe = false;
    struct error *failure = join_recorder(feed);
    if (failure && failure->errno_value == EPIPE)
        error_free(TAKE(failure));
    return failure;
}

struct error *top_feed_start(struct top_feed *feed, struct recorder *recorder,
                             struct session_options options)
{
    TRY(wakeups_open(&feed->wakeups));
    if (pipe2(feed->pipe, O_CLOEXEC))
        return error_errno(errno, "cannot create a pipe");
    feed->has_pipe = true;
    feed->recorder = recorder;
    int failure = pthread_create(&feed->thread, NULL, run_recorder, feed);
    if (failure) {
        close(feed->pipe[WRITE_END]);
        return error_errno(failure, "cannot start a thread");
    }
    feed->has_thread = true;
    options.recording = (struct recording_options){.path = "the live pipe",
                                                   .use_fd = true,
                                                   .fd = feed->pipe[READ_END],
                                                   .force = true,
                                                   .notes = options.naming.notes};
    options.naming.live = true;
    options.workers = 1;
    struct error *error = session_open(&options, &feed->session);
    struct error *cause = error ? stop_recorder(feed) : NULL;
    if (cause)
        error_free(TAKE(error));
    return cause ? cause : error;
}

static void schedule_refresh(struct top_feed *feed)
{
    feed->next_refresh =
        clock_ns(CLOCK_MONOTONIC) +
        (feed->has_samples ? feed->interval_ns : MIN(FIRST_REFRESH_NS, feed->interval_ns));
}

struct error *top_feed_count(struct top_feed *feed, const struct profile_options *options)
{
    TRY(profile_new(options, &feed->profile));
    schedule_refresh(feed);
    return collector_new(feed->profile, feed->session, &feed->collector);
}

static struct error *visit_unless_paused(void *context, const struct hit *hit)
{
    const struct top_feed *feed = context;
    return feed->controls.paused ? NULL : collector_visit(feed->collector, hit);
}

static struct error *refresh(struct top_feed *feed, bool *changed)
{
    *changed = !feed->controls.paused;
    if (*changed) {
        /* The last moments may be too short to stand alone. */
        if (!feed->controls.ended)
            TRY(profile_decay(feed->profile, feed->controls.zeroing ? 0 : KEPT_EIGHTHS));
        TRY(collector_drain(feed->collector));
        feed->has_samples |= feed->profile->entries.count > 0;
    }
    feed->is_drained = feed->controls.ended;
    schedule_refresh(feed);
    return NULL;
}

struct error *top_feed_wait(void *context, int key_fd, bool *changed)
{
    struct top_feed *feed = context;
    for (*changed = false;;) {
        uint64_t now = clock_ns(CLOCK_MONOTONIC);
        if (!feed->is_drained && (now >= feed->next_refresh || feed->controls.ended))
            return refresh(feed, changed);
        struct pollfd inputs[] = {
            {.fd = key_fd, .events = POLLIN},
            {.fd = feed->wakeups.fd, .events = POLLIN},
            {.fd = feed->is_drained ? -1 : feed->pipe[READ_END], .events = POLLIN}};
        poll(inputs, COUNT_OF(inputs),
             feed->is_drained ? -1 : (int)howmany(feed->next_refresh - now, NS_PER_MS));
        if (inputs[0].revents || inputs[1].revents)
            return NULL;
        if (inputs[2].revents)
            TRY(session_scan_step(feed->session, visit_unless_paused, feed, &feed->controls.ended));
        if (feed->controls.ended && feed->has_thread)
            TRY(join_recorder(feed));
    }
}

void top_feed_cleanup(struct top_feed *feed)
{
    collector_free(feed->collector);
    profile_free(feed->profile);
    session_cleanup(&feed->session);
    error_free(stop_recorder(feed));
    wakeups_cleanup(&feed->wakeups);
}
