/* A profile's stacks as one tree of named frames, which is what pictures and most exports show. */
#pragma once

#include "analysis/profile/event_traits.h"
#include "analysis/profile/frame_set.h"

enum { ALL_EVENTS = UINT32_MAX };

enum path_roots {
    ROOTS_NONE,
    ROOTS_BY_COMM,   /* The outermost frame is the command's name. */
    ROOTS_BY_THREAD, /* The outermost frame is "comm-pid/tid". */
    ROOTS_APART,     /* It is so too, and no two threads share a node, even across recordings. */
};

struct paths_options {
    enum frame_matching matching;
    enum path_roots roots;
    uint32_t event; /* It may be ALL_EVENTS. */
};

/* A zeroed tree is empty. */
struct paths {
    const struct profile *profile;
    struct frame_set frames;
    struct stack_table nodes; /* A node's `site` is its frame. Node 0 calls the roots. */
    u32_vec of_entry; /* It holds each entry's innermost node, or 0 for one that is left out. */
    uint32_t other;   /* It is the frame of paths_prune plus 1, or 0 if nothing was pruned. */
};

typedef VEC(struct tally) tally_vec;

/* `profile` has been ordered. The inlined functions that it knows become frames. */
struct error *paths_build(struct paths *paths, const struct profile *profile,
                          const struct paths_options *options);
void paths_cleanup(struct paths *paths);

/*
 * If there are more than `limit` nodes, keeps the widest. The rest of each stack becomes one frame
 * "[other]" and the sampled function, so totals and each function's own samples stay exact.
 */
struct error *paths_prune(struct paths *paths, size_t limit);

enum { ALL_RECORDINGS = UINT32_MAX };

/* Gives what was sampled at each node. */
struct error *paths_sum(const struct paths *paths, uint32_t event, uint32_t recording,
                        tally_vec *sums);
/* Adds each node's callees to its sum. Node 0 gets the whole. */
void paths_add_callees(const struct paths *paths, tally_vec *sums);

/* Gives the frames from a root to `node`. */
MUST_USE bool paths_frames(const struct paths *paths, uint32_t node, u32_vec *frames);

static inline bool event_counts_time(const struct event *event)
{
    return event_period_unit(event) == UNIT_NANOSECONDS;
}
