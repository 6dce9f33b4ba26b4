/* Turns samples with registers and stack bytes into samples with call chains. For chain_stage.c. */
#pragma once

#include "events/event_list.h"
#include "perfdata/recording.h"
#include "runtime/readers.h"
#include "unwind/chain.h"

/* A zeroed one is safe to clean up. */
struct chain_rewriter {
    struct recording *sampled; /* has no records: it only says how to decode them */
    byte_vec is_rewritten;     /* for each event */
    bool keeps_registers;

    struct machine *machine;
    struct resolver *resolver;
    struct runtime_readers *readers;
    VEC(struct keyed) waiting; /* side-band records, by time, that the machine has not seen */
    uint64_t forgotten_before;
    u64_vec chain, frames;
    uint64_t ends[STACK_END_COUNT];
};

struct error *chain_rewriter_open(struct chain_rewriter *rewriter, const struct event_list *events,
                                  bool keep_registers, struct recording_header *header);
void chain_rewriter_cleanup(struct chain_rewriter *rewriter);

/* Appends `records` without the stack bytes that the kernel left unfilled. Thread-safe. */
struct error *chain_rewriter_trim(const struct chain_rewriter *rewriter, struct bytes records,
                                  byte_vec *out);

/* Takes note of a round's side-band records, which must stay until it is rewritten. */
struct error *chain_rewriter_preview(struct chain_rewriter *rewriter, struct bytes round);
/*
 * Appends a round's records in their new form. It and the round after it have been previewed,
 * since a mapping may be read from its ring one round later than a sample inside it.
 */
struct error *chain_rewriter_rewrite(struct chain_rewriter *rewriter, struct bytes round,
                                     byte_vec *out);
