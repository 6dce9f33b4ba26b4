/* Every sample of a recording as text, in the layout of perf script 6.1. */
#pragma once

#include "session/event_switch.h"
#include "session/filter.h"
#include "view/script/script_fields.h"

enum script_inlines { INLINES_IN_UNWOUND_STACKS, INLINES_NEVER, INLINES_ALWAYS };
enum script_times { TIMES_AS_RECORDED, TIMES_SINCE_FIRST, TIMES_SINCE_PREVIOUS };

struct script_options {
    struct script_fields fields;
    enum script_inlines inlines;
    enum script_times times;
    bool nanoseconds, hide_stacks, full_paths, kernel_paths;
    uint32_t max_stack;     /* With UINT32_MAX, all frames are shown. */
    uint64_t shown_records; /* It has a bit for each PERF_RECORD_ type that is shown. */
    bool show_rounds;
    /* These three may be NULL. A stack ends with the first frame that `last_frames` takes. */
    struct filter *filter, *last_frames;
    const struct event *only_event;
    struct event_switch event_switch;
};

/* Gives the number of samples that were shown in `*count`. */
struct error *script_text(struct session *session, const struct script_options *options,
                          struct output *out, uint64_t *count);
