/* All that the page of `locus flame` shows besides the tree of stacks. */
#pragma once

#include "analysis/explain/unnamed.h"
#include "analysis/memory/sharing.h"
#include "analysis/page/function_totals.h"
#include "analysis/page/hot_code.h"
#include "analysis/page/thread_lanes.h"
#include "analysis/page/time_axis.h"

/* A zeroed one is empty. It borrows from the sessions. Lanes and sharing need a lone recording. */
struct page_data {
    struct time_axis axis;
    struct thread_lanes lanes;
    struct function_totals totals; /* It is empty unless the tree was pruned. */
    struct hot_code code;
    u64_vec live_bytes;          /* They are by slot, from that of the first sample. */
    u32_vec allocators;          /* These frames allocate only on behalf of their callers. */
    VEC(struct unnamed) unnamed; /* There is one for each recording. */
    struct filter *filter;
    struct sharing sharing;
    bool has_sharing;
};

/* Reads the lanes and chooses the axis, whose quantum the profile must then be read with. */
struct error *page_data_begin(struct page_data *data, struct session *const *sessions, size_t count,
                              const struct filter_spec *filter, const struct notes *notes);
/* Adds the code, the heap, the shared cache lines and what has no name. */
struct error *page_data_add_details(struct page_data *data, const struct paths *paths,
                                    const struct listing_options *listing);
/* Prunes a tree of more than `limit` nodes, and keeps its functions' totals. Call it last. */
struct error *page_data_prune(struct page_data *data, struct paths *paths, size_t limit);
void page_data_cleanup(struct page_data *data);
