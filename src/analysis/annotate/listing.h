/* One function's instructions with their source lines and samples, for `annotate` and the browser.
 */
#pragma once

#include "analysis/profile/profile.h"
#include "arch/disassembler.h"
#include "base/arena.h"

enum { LISTING_EVENTS_MAX = 16, NO_INSTRUCTION = -1 };

/* How the paths in debug information lead to source files. Zeroed takes them as they are. */
struct source_paths {
    const char *prefix; /* put before a path, once its first `prefix_strip` parts are gone */
    uint64_t prefix_strip;
    string_vec mappings; /* each "OLD=NEW": a path that starts with OLD starts with NEW instead */
    const char *symfs;
};

/* Zeroed, but for the events, is the default. */
struct listing_options {
    uint32_t first_event, event_count; /* of the profile; a column each */
    bool intel_syntax;
    bool no_source_text;
    struct source_paths paths;
};

/* A line of source, as reached through one inlined function. */
struct listing_line {
    const char *file;
    uint32_t number;
    const char *inlined; /* the function that it is in, if that is not the listed one; or NULL */
    const char *text;    /* NULL if the file cannot be read */
    struct tally *tallies;
};

struct listing_instruction {
    uint64_t address; /* in the terms of a location's */
    struct bytes bytes;
    const char *text;                /* with its target's name, such as "call 1130 <work>" */
    const struct listing_line *line; /* or NULL */
    uint8_t flow;                    /* enum instruction_flow */
    bool is_jump_target;
    int32_t target; /* the index that a jump within the function leads to, or NO_INSTRUCTION */
    struct tally *tallies; /* for each of the options' events */
};

/* Zeroed is empty. It borrows from the profile's sessions. */
struct listing {
    const struct function *function;
    uint32_t first_event, event_count;
    struct tally totals[LISTING_EVENTS_MAX]; /* of the function */
    VEC(struct listing_instruction) instructions;
    VEC(struct listing_line *) lines; /* hottest first */
    const char *source_problem;       /* why some source text is missing or doubtful, or NULL */
    struct arena arena;
};

/* ERROR_NOT_FOUND or ERROR_UNSUPPORTED says why there is no code to show, and what to do. */
struct error *listing_build(const struct profile *profile, const struct profile_function *function,
                            const struct listing_options *options, struct listing *out);
void listing_cleanup(struct listing *listing);

struct function_tally {
    const struct profile_function *function;
    struct tally tally;
};

typedef VEC(struct function_tally) function_tally_vec;

/* The functions with samples of the options' events, hottest first. */
struct error *listing_functions(const struct profile *profile,
                                const struct listing_options *options, function_tally_vec *out);
