/* A profile in the formats of other tools. The profile has been ordered. */
#pragma once

#include "analysis/profile/paths.h"
#include "base/clock.h"

struct export_options {
    uint32_t event; /* or ALL_EVENTS, for pprof and speedscope */
    bool by_thread; /* for folded and speedscope */
    const char *title;
    const string_vec *labels; /* for pprof; each is KEY=VALUE */
};

/* A line for each stack: its frames between semicolons, and its number of samples. */
struct error *export_folded(const struct profile *profile, const struct export_options *options,
                            struct output *out);

struct error *export_speedscope(const struct profile *profile, const struct export_options *options,
                                struct output *out);

/* The profile is by thread, and has this time quantum. */
#define FIREFOX_TIME_QUANTUM NS_PER_MS
struct error *export_firefox(const struct profile *profile, const struct export_options *options,
                             struct output *out);

/* The profile is by thread. */
struct error *export_pprof(const struct profile *profile, const struct export_options *options,
                           struct output *out);

static inline bool export_takes_event(const struct profile *profile,
                                      const struct export_options *options, uint32_t event)
{
    return options->event == ALL_EVENTS ? profile->events.items[event].total.samples > 0
                                        : options->event == event;
}
