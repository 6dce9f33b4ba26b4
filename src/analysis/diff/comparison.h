/* The recordings of a profile side by side, by function. The first is the baseline. */
#pragma once

#include "analysis/profile/paths.h"
#include "analysis/report/rows.h"

struct share {
    struct tally part, whole;
};

static inline double share_percent(struct share share)
{
    return percent_of(share.part.period, share.whole.period);
}

struct change {
    struct share before, after;
};

/* Returns the change of the share in percentage points. */
static inline double change_points(struct change change)
{
    return share_percent(change.after) - share_percent(change.before);
}

/* A table has hundreds of rows, so the usual two would call several of them changed by chance. */
enum { NOISE_DEVIATIONS = 3 };

/* Returns whether two samplings of the very same run could well differ by as much. */
bool change_is_noise(struct change change);

/* Returns how much the part's own period grew, in percent of the baseline's whole. */
double change_cost_percent(struct change change);
/* Returns whether sampling alone could well make the part's period differ by as much. */
bool change_cost_is_noise(struct change change);

/* Returns how an event's call stacks were recorded, in words that follow "has". */
const char *event_stack_kind(const struct event *event);

enum comparison_key { KEY_COMM, KEY_OBJECT, KEY_SYMBOL, KEY_COUNT };

enum comparison_method { METHOD_DELTA_ABS, METHOD_DELTA, METHOD_RATIO, METHOD_WEIGHTED };

struct comparison_options {
    enum comparison_key keys[KEY_COUNT];
    unsigned key_count;
    enum comparison_method method;
    int64_t weight_before, weight_after; /* for METHOD_WEIGHTED */
    uint64_t order;                      /* the recording to sort by; 0 for the baseline's shares */
    bool baseline_only;
    bool children; /* A row also counts the samples of what it calls. */
};

struct comparison_row {
    const char *texts[KEY_COUNT];            /* empty for the keys that are not in use */
    const struct profile_function *function; /* one of those that it stands for */
    size_t tallies;                          /* the index of the baseline's; the others follow */
    double sort_value;
};

/* A zeroed one is empty. */
struct comparison {
    const struct profile *profile;
    struct comparison_options options;
    uint32_t event;
    VEC(struct comparison_row) rows; /* sorted */
    tally_vec tallies, totals;
};

/* `profile` must be by thread and ordered, with stacks for `children`. `frames` are its own. */
struct error *comparison_fill(struct comparison *comparison, const struct profile *profile,
                              const struct frame_set *frames, uint32_t event,
                              const struct comparison_options *options);
void comparison_cleanup(struct comparison *comparison);

static inline const char *comparison_event_name(const struct comparison *comparison)
{
    return comparison->profile->events.items[comparison->event].event->name;
}

/* Returns whether the baseline and another recording have samples of the event. */
bool comparison_has_both_sides(const struct comparison *comparison);

/* Returns the change of the whole event, as if it were one row. */
struct change comparison_total_change(const struct comparison *comparison, size_t recording);
struct change comparison_change(const struct comparison *comparison,
                                const struct comparison_row *row, size_t recording);

/* Computes the options' method. Returns false for a ratio to nothing, or an absent event. */
bool comparison_value(const struct comparison *comparison, struct change change, double *value);
