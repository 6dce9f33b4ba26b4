/* Copies of a decoded sample with some of its fields changed. Each appends one record to `out`. */
#pragma once

#include "perfdata/sample.h"

/* Keeps at most `limit` bytes of the user stack, and none that the kernel left unfilled. */
MUST_USE bool sample_copy_trimmed(const struct sample *sample, size_t limit, byte_vec *out);
/* Has `chain` for its call chain, no user stack, and its user registers only on request. */
MUST_USE bool sample_copy_with_chain(const struct sample *sample, const u64_vec *chain,
                                     bool keeps_registers, byte_vec *out);

/* Returns where a copy of `sample` that starts at `copy` has its instruction pointer. */
static inline uint64_t *sample_ip_in(const struct sample *sample, uint8_t *copy)
{
    return (uint64_t *)(copy + sizeof *sample->record) +
           !!(sample->event->attr.sample_type & PERF_SAMPLE_IDENTIFIER);
}
