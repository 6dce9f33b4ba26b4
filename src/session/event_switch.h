/* Lets samples through from one event until another, as --switch-on and --switch-off do. */
#pragma once

#include "perfdata/header.h"

/* A zeroed one lets every sample through. Otherwise it must see them in order of time. */
struct event_switch {
    const struct event *on, *off; /* Either may be NULL. */
    bool shows_both;              /* The samples that throw the switch go through too. */
    bool is_off;                  /* It starts true if there is an `on`. */
};

static inline bool event_switch_takes(struct event_switch *state, const struct event *event)
{
    if (event != (state->is_off ? state->on : state->off))
        return !state->is_off;
    state->is_off = !state->is_off;
    return state->shows_both;
}
