/* Choosing samples by time, CPU, thread, object and function. */
#pragma once

#include "session/session.h"

/* As the user typed them: lists with commas, or NULL. A name may be "file://PATH", a name a line.
 */
struct filter_spec {
    const char *comms, *dsos, *symbols;
    const char *pids, *tids, *cpus; /* numbers, and ranges such as 0-3 */
    const char *time;               /* "START,STOP" in seconds, "10%/2" or "0%-10%"; or several */
};

struct filter;

/* `*out` is NULL if `spec` asks for nothing. The functions below let all through a NULL filter. */
struct error *filter_new(const struct filter_spec *spec, const struct session *session,
                         struct filter **out);
void filter_free(struct filter *filter);
DEFINE_CLEANUP(filter, filter_free)

bool filter_takes_time(const struct filter *filter, uint64_t time);
bool filter_takes_part_of(const struct filter *filter, struct span times);
/* Returns the end of the chosen times, or UINT64_MAX. */
uint64_t filter_last_time(const struct filter *filter);
/* By time and CPU. What these refuse is left out of a report's total too. */
bool filter_takes_moment(const struct filter *filter, const struct sample *sample);
/* By pid, tid and command name. */
bool filter_takes_thread(struct filter *filter, const struct hit *hit);
/* By object and function. Only `worker` may pass its number. */
bool filter_takes_location(struct filter *filter, unsigned worker, const struct location *location);

static inline bool filter_takes(struct filter *filter, const struct hit *hit)
{
    return !filter ||
           (filter_takes_moment(filter, &hit->sample) && filter_takes_thread(filter, hit) &&
            filter_takes_location(filter, hit->worker, hit->location));
}
