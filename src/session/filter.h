/* Choosing samples by time, CPU, thread, object and function. */
#pragma once

#include "session/session.h"

/*
 * Each is a list with commas as the user typed it, or NULL. A name may be "file://PATH", for a file
 * with a name on each line.
 */
struct filter_spec {
    const char *comms, *dsos, *symbols;
    const char *pids, *tids, *cpus; /* They hold numbers, and ranges such as 0-3. */
    const char *time; /* It holds ranges: "START,STOP" in seconds, "10%/2" or "0%-10%". */
};

struct filter;

/* `*out` is NULL if `spec` asks for nothing. The functions below let all through a NULL filter. */
struct error *filter_new(const struct filter_spec *spec, const struct session *session,
                         struct filter **out);
void filter_free(struct filter *filter);
DEFINE_CLEANUP(filter, filter_free)

bool filter_takes_time(const struct filter *filter, uint64_t time);
/* Returns how much of the span lies in the chosen times. */
uint64_t filter_time_within(const struct filter *filter, struct span times);
bool filter_takes_cpu(const struct filter *filter, int32_t cpu);
bool filter_takes_part_of(const struct filter *filter, struct span times);
/* Returns the end of the chosen times, or UINT64_MAX. */
uint64_t filter_last_time(const struct filter *filter);
/* Judges by time and CPU. What this refuses is left out of a report's total too. */
bool filter_takes_moment(const struct filter *filter, const struct sample *sample);
/* Judges by pid, tid and command name. */
bool filter_takes_thread(struct filter *filter, const struct hit *hit);
bool filter_reads_locations(const struct filter *filter);
/* Judges by object and function. Each worker must pass its own number. */
bool filter_takes_location(struct filter *filter, unsigned worker, const struct location *location);

static inline bool filter_takes(struct filter *filter, const struct hit *hit)
{
    return !filter ||
           (filter_takes_moment(filter, &hit->sample) && filter_takes_thread(filter, hit) &&
            filter_takes_location(filter, hit->worker, hit->location));
}
