/*
 * Takes the recorder's batches through its stages, on a thread of its own. The thread that drains
 * the rings calls these functions, and only pipeline_finish waits for the stages.
 */
#pragma once

#include "record/stage.h"

struct pipeline;

/*
 * The caller sets the context's options, output, counters, header and totals, which are borrowed.
 * The header is changed to describe what is written.
 */
struct error *pipeline_open(const struct stage_context *context, struct pipeline **out);
/* Shows a side-band record to the collector of evidence at once. It must be in a batch too. */
void pipeline_observe(struct pipeline *pipeline, const struct perf_event_header *record);
/*
 * Takes the batch and clears it. While the stages are behind, it may leave a batch that need not be
 * flushed to be filled further. Returns the error of an earlier batch, if one failed.
 */
struct error *pipeline_submit(struct pipeline *pipeline, struct batch *batch);
/* Returns how many bytes of records wait for the stages. */
size_t pipeline_backlog(const struct pipeline *pipeline);
const struct stage_progress *pipeline_progress(const struct pipeline *pipeline);
/* Submits the last batch, and waits until the output is as complete as it can be. */
struct error *pipeline_finish(struct pipeline *pipeline, struct batch *batch);
void pipeline_free(struct pipeline *pipeline);
DEFINE_CLEANUP(pipeline, pipeline_free)
