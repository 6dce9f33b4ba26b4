/* Names generated code from the perf maps and jitdumps of a process and its ancestors. */
#pragma once

#include "machine/naming/answer.h"

struct generated_match {
    const struct jit_entry *entry; /* It may be NULL. */
    const struct process *owner;   /* This is the process or one of its ancestors. */
    bool ambiguous;
};

struct error *generated_find(struct machine *machine, const struct moment *moment,
                             const struct mapping *mapping, enum symbol_source source,
                             uint64_t address, struct generated_match *out, struct scope *scope);
/* Tells whether neither the process nor any ancestor whose memory it has keeps a perf map. */
struct error *generated_has_no_map(struct machine *machine, const struct process *process,
                                   bool *out);
struct error *generated_module(struct machine *machine, const struct process *process,
                               const struct module **out);
/* Reads what the maps and dumps of live processes have gained. */
struct error *generated_refresh(struct machine *machine);
void generated_free(struct machine *machine, struct process *process);
