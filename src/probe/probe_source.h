/* A target's source text, with the lines that can be probed. */
#pragma once

#include "probe/probe_target.h"

struct listed_line {
    uint32_t number; /* It counts from the start of the file. */
    const char *text;
    bool probeable;
};

/* Its strings are in the target's arena. */
struct source_listing {
    const char *function; /* This is NULL for a file. */
    const char *path;
    uint32_t origin; /* This line counts as 0. */
    VEC(struct listed_line) lines;
};

/* Zeroed is empty. */
struct source_listings {
    VEC(struct source_listing) list; /* Each function or file of that name has one. */
};

struct error *source_listings_find(struct probe_target *target, const struct line_range *range,
                                   struct source_listings *out);
void source_listings_cleanup(struct source_listings *listings);

/* Finds the lines of the file that DWARF calls `path`; the first is at index 0. */
struct error *probe_source_read(struct probe_target *target, const char *path, string_vec *lines);
