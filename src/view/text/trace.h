/* The text of `locus trace`: its lines, and the summaries that follow them. */
#pragma once

#include "analysis/trace/trace_stream.h"

struct trace_style {
    bool whole_times, no_comm, kernel_format, kernel_frames, with_errnos;
};

/* Prints all of the session, or as much as the limits allow, which `*reached_limit` then says. */
struct error *trace_print(struct session *session, const struct trace_options *options,
                          const struct trace_style *style, struct output *out, bool *reached_limit);
