/* How a profile finds what it already holds. For the files that build profiles. */
#pragma once

#include "analysis/profile/counting.h"
#include "base/intern.h"

struct profile_index {
    struct arena arena;
    struct interner texts;
    struct output scratch;
    struct set modules, functions;
    struct table modules_by_build_id; /* It covers the recordings before the current one. */
    struct tuples sites, threads, contexts;
    u32_vec site_of_function; /* For whole functions, it replaces `sites`. Ids are plus 1. */
    size_t sites_with_lines, sites_with_sources;
};

/* Frees the stacks, threads, contexts and entries, but not what indexes them. */
void profile_free_counts(struct profile *profile);

/* `labels` are `key_count` texts from the index's interner. */
struct error *profile_intern_context(struct profile *profile, struct profile_context context,
                                     const char *const *labels, uint32_t *id);
struct error *profile_intern_thread(struct profile *profile, struct profile_thread thread,
                                    uint32_t *id);

/* It translates one machine's ids into a profile's. A zeroed map is empty. */
struct site_map {
    VEC(const struct profile_module *) modules;
    VEC(const struct profile_function *) functions;
    u32_vec sites; /* Each is an id plus 1. */
};

void site_map_cleanup(struct site_map *map);

/* Makes room for up to `count` more, which is quicker than growing. */
struct error *profile_expect_sites(struct profile *profile, size_t count);
void profile_prefetch_site(const struct profile *profile, const struct site_map *map,
                           const struct location *location);
struct error *profile_intern_site(struct profile *profile, struct site_map *map,
                                  const struct location *location, uint32_t *id);
struct error *profile_intern_cut(struct profile *profile, enum stack_end end, uint32_t *id);
/* Lets the next recording's modules match those so far by build id. */
struct error *profile_index_build_ids(struct profile *profile);

int profile_module_compare(const struct profile_module *a, const struct profile_module *b);

/* This follows the name of a function that is in doubt, with the reason. */
#define DOUBT_FORMAT " (%s)"

/* A new function's `text` is copied. It returns NULL when memory runs out. */
const struct profile_function *profile_intern_function(struct profile *profile,
                                                       struct profile_function key);
