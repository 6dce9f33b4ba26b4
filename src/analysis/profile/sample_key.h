/*
 * A sort key that depends on more of a sample than its thread and code address: a data address, a
 * branch, a payload. Workers count by an integer, and each distinct one is described once. Values
 * with the same description make one row.
 *
 * What hardly ever repeats, such as a bare address or a latency, is not described. It is a number
 * that the key gives beside its value, and that is written after the description when it is shown.
 */
#pragma once

#include "session/session.h"

struct key_input {
    const struct hit *hit;
    const struct perf_branch_entry *branch; /* It is NULL unless branches are being counted. */
    const struct location *parent;          /* It is the caller that --parent matches, or NULL. */
    uint64_t *number; /* It holds the number plus 1, and starts as 0 for none. */
};

/* Gives a key with a number format its number. UINT64_MAX is shown as the description alone. */
static inline void key_set_number(const struct key_input *input, uint64_t number)
{
    *input->number = number + 1;
}

enum number_format { NUMBER_NONE, NUMBER_DECIMAL, NUMBER_HEX, NUMBER_ADDRESS };

struct sample_key {
    const char *name;  /* It is the word for --sort. */
    const char *title; /* It heads the key's column. */
    bool needs_branches;

    /* These keep state for one session, and may be NULL. `open` may refuse a recording. */
    struct error *(*open)(struct session *session, void **state);
    void (*close)(void *state);

    /* It runs on any worker, for each sample. The value may be a pointer, such as a location. */
    struct error *(*value)(void *state, const struct key_input *input, uint64_t *out);
    /* It runs on one thread, while the workers rest. The text need not be printable. */
    struct error *(*describe)(void *state, uint64_t value, struct output *out);

    enum number_format number;
};

enum { SAMPLE_KEYS_MAX = 16 };

/* Returns the key of that name in a list that ends with a zeroed one, or NULL. */
static inline const struct sample_key *sample_key_in(const struct sample_key *keys,
                                                     const char *name)
{
    while (keys->name && strcmp(keys->name, name) != 0)
        keys++;
    return keys->name ? keys : NULL;
}

/* Writes a function's name, or else an object and an offset, or else a virtual address. */
void location_describe(const struct location *location, struct output *out);

/* Resolves a code address other than the sample's own, such as either end of a branch. */
struct error *hit_code_location(const struct hit *hit, uint64_t address,
                                const struct location **out);
