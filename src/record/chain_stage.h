/*
 * `--call-graph auto`: a stage between the recorder and the writer that unwinds each sample on a
 * thread of its own, and writes it with an ordinary call chain in place of its stack bytes.
 */
#pragma once

#include "base/notes.h"
#include "events/event_list.h"
#include "perfdata/writer.h"

struct chain_stage;

/*
 * `header` describes `events` as they are sampled, and is changed to describe what the stage
 * writes. `*out` is NULL if no event's call graph is CALL_GRAPH_AUTO.
 */
struct error *chain_stage_open(const struct event_list *events, bool keep_registers,
                               struct recording_header *header, struct chain_stage **out);
/* From now until chain_stage_finish, only the stage may touch `writer`. */
struct error *chain_stage_start(struct chain_stage *stage, struct writer *writer);

/*
 * These three are the writer's, but take effect once the next round has ended, and give the errors
 * of earlier work. They wait only when unwinding has fallen hundreds of megabytes behind.
 */
struct error *chain_stage_add(struct chain_stage *stage, struct bytes records);
struct error *chain_stage_end_round(struct chain_stage *stage);
struct error *chain_stage_flush(struct chain_stage *stage);
uint64_t chain_stage_size(const struct chain_stage *stage);

/* Writes all that is left, and says in `notes` if many stacks were cut. */
struct error *chain_stage_finish(struct chain_stage *stage, const struct notes *notes);
void chain_stage_free(struct chain_stage *stage);
DEFINE_CLEANUP(chain_stage, chain_stage_free)
