/*
 * One function's instructions with their source lines and samples, for `annotate` and the browser.
 */
#pragma once

#include "analysis/profile/profile.h"
#include "arch/disassembler.h"
#include "base/arena.h"
#include "base/sort.h"

#include <pthread.h>

enum { LISTING_EVENTS_MAX = 16, NO_INSTRUCTION = -1 };

/* How the paths in debug information lead to source files. Zeroed takes them as they are. */
struct source_paths {
    const char *prefix; /* It goes before a path, in place of its first `prefix_strip` parts. */
    uint64_t prefix_strip;
    string_vec mappings; /* Each "OLD=NEW" replaces OLD at the start of a path. */
    const char *symfs;
};

/* The source files that listings have read. Initialize the lock, and leave the rest zero. */
struct source_files {
    pthread_mutex_t lock;
    struct set by_path;
    struct arena arena;
    size_t size;
};

void source_files_cleanup(struct source_files *files);

/* It holds a function's id and an entry's index for each entry of a profile, sorted. */
typedef VEC(struct keyed) listing_index;
struct error *listing_index_fill(const struct profile *profile, listing_index *index);

/* Zeroed, but for the events, is the default. */
struct listing_options {
    uint32_t first_event, event_count; /* Each of these events of the profile is a column. */
    bool intel_syntax;
    bool no_source_text;
    struct source_paths paths;
    const listing_index *index; /* If it is not NULL, it saves each listing a pass. */
    struct source_files *files; /* If it is not NULL, listings share the files that they read. */
};

/* A line of source, as reached through one inlined function. */
struct listing_line {
    const char *file;
    uint32_t number;
    const char *inlined; /* This is the inlined function that it is in, or NULL. */
    const char *text;    /* It is NULL if the file cannot be read. */
    struct tally *tallies;
};

struct listing_instruction {
    uint64_t address; /* It is in the terms of a location's address. */
    struct bytes bytes;
    const char *text;                /* It names any target, as in "call 1130 <work>". */
    const struct listing_line *line; /* It is NULL if unknown. */
    uint8_t flow;                    /* It is an enum instruction_flow. */
    bool is_jump_target;
    int32_t target; /* A jump within the function leads to this index, or it is NO_INSTRUCTION. */
    struct tally *tallies; /* There is one for each of the options' events. */
};

/* Zeroed is empty. It borrows from the profile's sessions. */
struct listing {
    const struct function *function;
    uint32_t first_event, event_count;
    struct tally totals[LISTING_EVENTS_MAX]; /* These are the function's. */
    VEC(struct listing_instruction) instructions;
    VEC(struct listing_line *) lines; /* The hottest comes first. */
    const char *source_problem; /* It says why source text is missing or doubtful, or is NULL. */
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
