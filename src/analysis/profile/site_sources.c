/* The source lines and inlined functions of a profile's sites. */
#include "analysis/profile/index.h"
#include "machine/source.h"
#include "machine/source_search.h"

static struct error *find_frames(void *sites, size_t index)
{
    return location_source(((const struct profile_site *)sites)[index].location,
                           &(const struct source_frames *){NULL});
}

static struct error *find_line(void *sites, size_t index)
{
    struct profile_site *site = (struct profile_site *)sites + index;
    struct source_frame innermost;
    TRY(location_line(site->location, &innermost));
    site->frame.file = innermost.file;
    site->frame.line = innermost.line;
    return NULL;
}

static struct error *search_from(struct profile *profile, size_t first, source_finder *find)
{
    AUTO(vec) location_vec locations = {0};
    for (size_t i = first; i < profile->sites.count; i++)
        TRY_ALLOC(VEC_PUSH(&locations, profile->sites.items[i].location));
    profile->index->sites_with_lines = profile->sites.count;
    return locations.count
               ? source_search_run(&locations, profile->workers, find, profile->sites.items + first)
               : NULL;
}

static struct error *attach_source(struct profile *profile, struct profile_site *site)
{
    const struct source_frames *source = NULL;
    TRY(location_source(site->location, &source));
    if (!source->count)
        return NULL;
    uint32_t count = source->count - 1;
    site->frame.file = source->items[count].file;
    site->frame.line = source->items[count].line;
    if (!count)
        return NULL;
    struct profile_frame *inlined = arena_array(&profile->index->arena, count, sizeof *inlined);
    TRY_ALLOC(inlined);
    for (uint32_t i = 0; i < count; i++) {
        const struct source_frame *frame = &source->items[i];
        struct profile_function key = {.kind = FRAME_INLINED,
                                       .in_kernel = site->frame.function->in_kernel,
                                       .module = site->frame.function->module,
                                       .text = frame->function ? frame->function : "??"};
        if (reason_is_doubt(site->location->reason)) {
            key.reason = site->location->reason;
            TRY_ALLOC(key.text = arena_printf(&profile->index->arena, "%s" DOUBT_FORMAT, key.text,
                                              reason_name(key.reason)));
        }
        inlined[i] =
            (struct profile_frame){profile_intern_function(profile, key), frame->file, frame->line};
        TRY_ALLOC(inlined[i].function);
    }
    site->inlined = inlined;
    site->inlined_count = count;
    return NULL;
}

struct error *profile_add_sources(struct profile *profile)
{
    size_t *next = &profile->index->sites_with_sources;
    TRY(search_from(profile, *next, find_frames));
    for (; *next < profile->sites.count; ++*next) {
        struct profile_site *site = &profile->sites.items[*next];
        if (site->location && site->location->module->kind != MODULE_UNKNOWN)
            TRY(attach_source(profile, site));
    }
    return NULL;
}

struct error *profile_add_lines(struct profile *profile)
{
    return search_from(profile, profile->index->sites_with_lines, find_line);
}
