/* What a notice about a language runtime means, and what to do about it. */
#pragma once

#include "base/output.h"
#include "base/vec.h"
#include "machine/runtime_functions.h"

/* Processes that have the same notice. */
struct notice_row {
    const struct runtime_notice *notice; /* This is the first process's. */
    uint64_t processes;
};

typedef VEC(struct notice_row) notice_row_vec;

/* Appends the machine's notices in the order of their records, with equal ones joined. */
struct error *notice_rows(const struct machine *machine, notice_row_vec *rows);

/* Each of these appends one or two sentences, which may hold text as it was recorded. */
void notice_describe(struct output *out, const struct runtime_notice *notice);
void notice_advise(struct output *out, const struct runtime_notice *notice);
