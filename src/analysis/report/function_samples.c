#include "analysis/report/function_samples.h"

struct search {
    struct function_samples *samples;
    struct filter *filter;
    bool is_full;
};

/* Merged recordings each have their own objects, so names are compared and not pointers. */
static bool is_in_function(const struct location *location, const struct profile_function *function)
{
    const struct function *ours = function->symbol, *theirs = location->function;
    return theirs && theirs->start == ours->start && !strcmp(theirs->raw_name, ours->raw_name);
}

static bool is_of_table(const struct search *search, const struct hit *hit)
{
    const struct rows *rows = search->samples->rows;
    const struct zoom *zoom = &rows->options.zoom;
    if ((zoom->comm && strcmp(zoom->comm, hit->task.comm) != 0) ||
        (zoom->by_thread && zoom->tid != hit->sample.tid) ||
        !filter_takes_moment(search->filter, &hit->sample) ||
        !filter_takes_thread(search->filter, hit))
        return false;
    VEC_EACH (event, &rows->events)
        if (!strcmp(rows->profile->events.items[*event].event->name, hit->sample.event->name))
            return true;
    return false;
}

static struct error *consider(void *context, const struct hit *hit, UNUSED struct output *out)
{
    struct search *search = context;
    struct function_samples *samples = search->samples;
    bool is_wanted = is_in_function(hit->location, samples->function);
    if ((!is_wanted && !samples->in_callers) || !is_of_table(search, hit))
        return NULL;
    struct stack stack;
    TRY(hit_checked_stack(hit, PROFILE_MAX_FRAMES, &stack));
    for (uint32_t i = 0; i < stack.count && !is_wanted; i++)
        is_wanted = is_in_function(stack.frames[i].location, samples->function);
    if (!is_wanted)
        return NULL;
    samples->visit(samples->context, hit, &stack);
    search->is_full = ++samples->count == samples->limit;
    return NULL;
}

struct error *function_samples_visit(struct function_samples *samples)
{
    const struct profile *profile = samples->rows->profile;
    for (size_t i = 0; i < profile->sessions.count && samples->count < samples->limit; i++) {
        AUTO(filter) struct filter *filter = NULL;
        AUTO(output) struct output nothing = {0};
        TRY(filter_new(&profile->options.filter, profile->sessions.items[i], &filter));
        struct search search = {samples, filter};
        struct visitor visitor = {HIT_EVERYTHING,     VISIT_SERIAL,    .hit = consider,
                                  .context = &search, .out = &nothing, .stop = &search.is_full};
        TRY(session_visit(profile->sessions.items[i], &visitor));
    }
    return NULL;
}
