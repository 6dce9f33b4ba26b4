/* The profile of `locus top`: samples from a live feed, which fade at each refresh. */
#pragma once

#include "analysis/profile/collector.h"
#include "cli/wakeups.h"
#include "record/live_feed.h"
#include "view/tui/browser.h"

/* A zeroed feed is safe to clean up. */
struct top_feed {
    struct wakeups wakeups;
    struct live_controls controls;
    uint64_t interval_ns;
    struct session *session;
    struct profile *profile;
    /* The rest is private. */
    struct live_feed source;
    bool has_samples, is_drained;
    struct collector *collector;
    uint64_t next_refresh;
};

/* Starts the recorder, which stays the caller's, and opens the session. */
struct error *top_feed_start(struct top_feed *feed, struct recorder *recorder,
                             struct session_options options);
struct error *top_feed_count(struct top_feed *feed, const struct profile_options *options);

/* This is the `wait` of a struct browse_feed. `key_fd` may be -1. */
struct error *top_feed_wait(void *context, int key_fd, bool *changed);

void top_feed_cleanup(struct top_feed *feed);
