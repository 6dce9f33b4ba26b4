/* Tracepoints, as tracefs describes them. */
#pragma once

#include "base/output.h"
#include "events/event_list.h"

/*
 * Gives the tracefs directory, or an error with the command that mounts it or opens it to this
 * user.
 */
struct error *tracefs_root(const struct event_sources *sources, const char **path);

typedef struct error *tracepoint_visitor(void *context, const char *system, const char *name);

/* Visits, in order of name, the tracepoints that match both shell patterns. */
struct error *tracepoints_each(const char *root, const char *system_pattern,
                               const char *name_pattern, tracepoint_visitor *visit, void *context);
struct error *tracepoint_id(const char *root, const char *system, const char *name, uint64_t *id);

/* The formats of the list's tracepoints as perf.data stores them; nothing if it has none. */
struct error *tracing_data_build(const struct event_list *list, struct output *out);
