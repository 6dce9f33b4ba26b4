#include "analysis/page/page_data.h"

#include "analysis/heap/live_bytes.h"
#include "analysis/heap/wrappers.h"

struct error *page_data_begin(struct page_data *data, struct session *const *sessions, size_t count,
                              const struct filter_spec *filter, const struct notes *notes)
{
    if (count == 1)
        TRY(thread_lanes_read(sessions[0], filter, notes, &data->lanes));
    data->axis = time_axis_choose(sessions, count, data->lanes.span);
    return NULL;
}

static struct error *find_allocators(const struct paths *paths, u32_vec *allocators)
{
    enum { UNSEEN, WRAPPER, OWN };
    AUTO(vec) byte_vec kinds = {0};
    TRY_ALLOC(VEC_RESIZE(&kinds, paths->frames.all.count));
    VEC_EACH (site, &paths->profile->sites) {
        uint8_t *kind = &kinds.items[paths->frames.of_function.items[site->frame.function->id]];
        bool is_wrapper = false;
        if (site->location && *kind != OWN)
            TRY(location_is_in_wrapper(site->location, &is_wrapper));
        *kind = is_wrapper ? WRAPPER : OWN;
    }
    for (uint32_t frame = 0; frame < kinds.count; frame++)
        TRY_ALLOC(kinds.items[frame] != WRAPPER || VEC_PUSH(allocators, frame));
    return NULL;
}

/* Registers that were recorded only to unwind stacks are no reason to look for shared lines. */
static bool was_recorded_for_accesses(const struct recording_header *header)
{
    const char *command = header->command_line.count > 1 ? header->command_line.items[1] : "";
    VEC_EACH (event, &header->events)
        if (((*event)->attr.sample_type & PERF_SAMPLE_DATA_SRC) ||
            (event_infers_addresses(*event) && !attr_is_unwound(&(*event)->attr)))
            return true;
    return !strcmp(command, "c2c") || !strcmp(command, "mem");
}

static struct error *find_sharing(struct page_data *data, const struct profile *profile)
{
    struct session *session = profile->sessions.items[0];
    if (!was_recorded_for_accesses(recording_header(session_recording(session))))
        return NULL;
    TRY(filter_new(&profile->options.filter, session, &data->filter));
    struct sharing_options options = {
        .row_keys = ROWS_BY_CODE, .with_source = true, .filter = data->filter};
    struct error *error = sharing_find(session, &options, &data->sharing);
    data->has_sharing = !error;
    if (error && error->kind == ERROR_NOT_FOUND)
        error_free(TAKE(error));
    return error;
}

struct error *page_data_add_details(struct page_data *data, const struct paths *paths,
                                    const struct listing_options *listing)
{
    const struct profile *profile = paths->profile;
    TRY(hot_code_find(paths, *listing, &data->code));
    TRY(live_bytes_by_slot(profile, &data->live_bytes));
    if (data->live_bytes.count)
        TRY(find_allocators(paths, &data->allocators));
    TRY_ALLOC(VEC_RESIZE(&data->unnamed, profile->sessions.count));
    for (size_t i = 0; i < profile->sessions.count; i++)
        TRY(unnamed_count(profile->sessions.items[i], &data->unnamed.items[i]));
    return profile->sessions.count == 1 ? find_sharing(data, profile) : NULL;
}

struct error *page_data_prune(struct page_data *data, struct paths *paths, size_t limit)
{
    if (paths->nodes.count > limit)
        TRY(function_totals_count(paths, limit, &data->totals));
    return paths_prune(paths, limit);
}

void page_data_cleanup(struct page_data *data)
{
    sharing_cleanup(&data->sharing);
    filter_cleanup(&data->filter);
    VEC_EACH (unnamed, &data->unnamed)
        unnamed_cleanup(unnamed);
    vec_cleanup(&data->unnamed);
    vec_cleanup(&data->allocators);
    vec_cleanup(&data->live_bytes);
    hot_code_cleanup(&data->code);
    vec_cleanup(&data->totals.rows);
    thread_lanes_cleanup(&data->lanes);
}
