/* Names the frames that a reader of a language runtime has put in call chains. */
#pragma once

#include "machine/naming/answer.h"

struct error *runtime_apply(struct machine *machine, const struct extension_record *extension);
/* Leaves `out` alone unless `address` is in a function that a record has described. */
void runtime_answer(const struct machine *machine, uint64_t address, struct answer *out);
