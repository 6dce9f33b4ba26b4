/* What has no name, or no whole stack, in a recording: how much, why, and what would mend it. */
#pragma once

#include "analysis/explain/runtime_advice.h"
#include "base/intern.h"
#include "session/session.h"

struct unnamed_row {
    const struct module *module; /* the first of those with its path */
    enum reason reason;
    uint64_t samples;
};

struct cut_row {
    const struct module *module; /* of the last frame */
    enum stack_end end;
    uint64_t samples;
};

/* Code that several functions share. */
struct folded_row {
    const struct function *function;
    uint64_t samples;
    string_vec other_names; /* They are as reports show them, sorted, and each is there once. */
};

/* Rows are largest first. */
struct unnamed {
    uint64_t samples, with_unnamed_callers;
    uint64_t with_inferred_frames; /* A runtime's inlined function or line is inferred in these. */
    VEC(struct unnamed_row) rows;  /* of sampled addresses */
    VEC(struct unnamed_row) callers; /* a sample may be in several */
    VEC(struct cut_row) cuts;
    VEC(struct folded_row) folded;
    notice_row_vec notices;
    struct interner names;
};

struct error *unnamed_count(struct session *session, struct unnamed *out);
void unnamed_cleanup(struct unnamed *unnamed);

/* Each of these appends one or two sentences, which may hold a path as it was recorded. */
void unnamed_describe(struct output *out, const struct module *module, enum reason reason);
void unnamed_advise(struct output *out, const struct module *module, enum reason reason);
void caller_advise(struct output *out, const struct module *module, enum reason reason);
void inference_describe(struct output *out);
void inference_advise(struct output *out);
void cut_describe(struct output *out, enum stack_end end);
void cut_advise(struct output *out, enum stack_end end);
