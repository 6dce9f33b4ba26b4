/* The options of `report` and `top` that say which rows to show, and how. */
#pragma once

#include "base/json.h"
#include "cli/command.h"
#include "view/text/report_style.h"

/* It holds what -g said, and starts zeroed. */
struct graph_request {
    bool given, has_form, has_order, has_threshold;
    struct graph_style style;
    enum graph_key key;
};

/* Zeroed options give the defaults. */
struct display_options {
    const char *sort, *fields, *widths, *separator, *percentage, *time_quantum;
    const char *symbol_filter, *parent, *ignored_callees, *parallelism;
    const char *events; /* Only report has an option for it. */
    struct graph_request graph;
    enum tristate children, inlines, groups, branches, colour;
    bool samples, period, cpu_modes, inverted, hide_unnamed, whole_source_paths, nanoseconds;
    bool mem_mode, latency, stdio, tui, hierarchy, needs_parent, skip_empty;
    double percent_limit;
    uint64_t max_stack, leading_member;
};

/* These are -s, -F, -n, -w, -g, --children, --inline, --percent-limit, --stdio and so on. */
extern const struct option_spec display_option_specs[];

/* Parses the argument of -g, such as "graph,0.5,caller", into a struct graph_request. */
struct error *graph_request_parse(void *field, const char *argument);

/* Parses the optional argument of --stdio-color into an enum tristate. */
struct error *colour_parse(void *field, const char *argument);

/* A display points into itself, so it must not be moved. */
struct display {
    struct layout_spec layout_spec;
    struct layout layout;
    struct profile_options profile;
    struct rows_options rows;
    struct report_style style;
    struct event_grouping grouping;
    bool interactive;
};

/* What the recordings' events have decides the defaults. It starts zeroed. */
struct recorded_fields {
    bool stacks, user_stacks, branches, groups, off_cpu, latency, inferred_addresses;
    bool amounts;               /* The periods of some are times or sizes that deserve a column. */
    bool payloads, no_payloads; /* Some events are tracepoints, and some are not. */
    const char *memory_sort;
};

/* Looks at the chosen events. With --mem-mode, it refuses a recording with no data addresses. */
struct error *recorded_fields_add(struct recorded_fields *fields, const struct session *session,
                                  const struct display_options *options);

/* `default_sort` is for ordinary samples. Also sets LC_CTYPE, for the widths of names. */
struct error *display_choose(const struct display_options *options,
                             const struct filter_spec *filter, struct recorded_fields recorded,
                             const char *default_sort, struct display *out);

/* Prints a table for each event or group: as text, or into `json` unless that is NULL. */
struct error *display_print(const struct display *display, struct profile *profile,
                            struct json *json, struct output *out);
