/* The data types that samples used, each with the samples of its fields. */
#pragma once

#include "debuginfo/types_layout.h"
#include "session/filter.h"

struct field_heat {
    uint64_t samples, writes;
};

struct hot_member {
    struct layout_member member;
    struct field_heat heat; /* It includes those of the members inside it. */
};

struct hot_type {
    const char *name;
    const struct module *module; /* The file whose DWARF describes it. */
    bool has_layout;             /* Otherwise that is gone, and only sampled fields are listed. */
    VEC(struct hot_member) members; /* The type itself comes first. */
};

/* A zeroed one is empty. It borrows from the session. */
struct type_heat {
    VEC(struct hot_type) types; /* The hottest comes first. */
    uint64_t samples, typed_samples;
    struct arena arena;
};

/*
 * Counts the chosen samples by type and field. With `wanted`, which may lack a word such as
 * "struct", it lists only that type, and fails with ERROR_NOT_FOUND if it has no samples.
 */
struct error *type_heat_find(struct session *session, struct filter *filter, const char *wanted,
                             struct type_heat *out);
void type_heat_cleanup(struct type_heat *heat);
