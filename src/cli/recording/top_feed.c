#include "cli/recording/top_feed.h"

#include "base/clock.h"

#include <poll.h>

static const uint64_t FIRST_REFRESH_NS = 400 * NS_PER_MS;

struct error *top_feed_start(struct top_feed *feed, struct recorder *recorder,
                             struct session_options options)
{
    TRY(wakeups_open(&feed->wakeups));
    TRY(live_feed_start(&feed->source, recorder, &options));
    /* Stacks without frame pointers hold ever new junk, which would be kept for good. */
    options.naming.merge_unmapped = true;
    struct error *error = session_open(&options, &feed->session);
    return error ? live_feed_finish(&feed->source, error) : NULL;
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

static struct error *drop_hit(UNUSED void *context, UNUSED const struct hit *hit,
                              UNUSED struct output *out)
{
    return NULL;
}

static struct error *read_round(struct top_feed *feed)
{
    struct visitor visitor = {.hit = drop_hit};
    if (!feed->controls.paused)
        visitor = collector_visitor(feed->collector);
    /* The cache of functions starts again whenever the machine changes, which is at each round. */
    visitor.fields |= HIT_ADDRESS;
    return session_visit_step(feed->session, &visitor, &feed->controls.ended);
}

static struct error *refresh(struct top_feed *feed, bool *changed)
{
    *changed = !feed->controls.paused;
    if (*changed) {
        /* The last moments may be too short to stand alone. */
        enum fading fading = feed->controls.zeroing ? FADE_ALL : FADE_SOME;
        TRY(collector_refresh(feed->collector, feed->controls.ended ? FADE_NONE : fading));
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
            {.fd = feed->is_drained ? -1 : feed->source.fd, .events = POLLIN}};
        poll(inputs, COUNT_OF(inputs),
             feed->is_drained ? -1 : (int)howmany(feed->next_refresh - now, NS_PER_MS));
        if (inputs[0].revents || inputs[1].revents)
            return NULL;
        if (inputs[2].revents)
            TRY(read_round(feed));
        if (feed->controls.ended)
            TRY(live_feed_finish(&feed->source, NULL));
    }
}

void top_feed_cleanup(struct top_feed *feed)
{
    collector_free(feed->collector);
    profile_free(feed->profile);
    session_cleanup(&feed->session);
    error_free(live_feed_finish(&feed->source, NULL));
    wakeups_cleanup(&feed->wakeups);
}
