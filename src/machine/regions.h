/* Tells what a new mapping is for: the executable, the heap, a stack or a copy of code. */
#pragma once

#include "machine/process.h"

/* Maps it. If it looks like a new thread's stack, that is put in `*stack`. */
struct error *regions_map(struct machine *machine, struct process *process, struct mapping mapping,
                          struct address_range *stack);
/* Labels a range [stack:TID], or [anon] again if `tid` is 0. */
struct error *regions_label_stack(struct machine *machine, struct process *process,
                                  struct address_range range, int32_t tid, uint64_t time);
struct error *thread_stack_module(struct machine *machine, int32_t tid, const struct module **out);
bool mapping_may_be_stack(const struct machine *machine, const struct space *space,
                          const struct mapping *mapping);
