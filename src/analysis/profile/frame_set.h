/* The frames that a picture or a comparison tells apart. Each stands for one or more functions. */
#pragma once

#include "analysis/profile/profile.h"
#include "base/intern.h"

enum frame_matching {
    MATCH_EXACTLY,
    /* This is the same, but an object's bare addresses are one frame for each reason. */
    MATCH_JOINING_ADDRESSES,
    MATCH_BY_NAME,
    /* This goes by name and object, less what a rebuild changes, such as the suffix .isra.0. */
    MATCH_ACROSS_BUILDS,
};

struct named_frame {
    const char *name, *object; /* The object may be empty. */
    /* It is the first of them, or NULL if this is no code. */
    const struct profile_function *function;
};

/* A zeroed set is empty. */
struct frame_set {
    VEC(struct named_frame) all;
    u32_vec of_function;
    struct interner texts;
    struct table by_key;
};

/* `profile` must have been ordered. C++ overloads are named with their parameters. */
struct error *frame_set_fill(struct frame_set *set, const struct profile *profile,
                             enum frame_matching matching);
/* Finds or adds a frame that is not code, such as a thread. */
struct error *frame_set_label(struct frame_set *set, const char *name, uint32_t *frame);
void frame_set_cleanup(struct frame_set *set);

/* Returns a module's name, without the process id that generated code has in it. */
const char *module_lasting_name(const struct module *module);
