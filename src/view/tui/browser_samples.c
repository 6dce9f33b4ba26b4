/* The browser's pane of single samples: when a function was sampled, and through which calls. */
#include "base/clock.h"
#include "view/tui/browser_state.h"

#include <inttypes.h>

enum { SAMPLES_SHOWN = 200, FRAMES_SHOWN = 127 };

struct sample_list {
    const struct rows *rows;
    const struct profile_function *function;
    bool in_callers; /* a sample also counts if the function is anywhere on its stack */
    struct filter *filter;
    struct output *text;
    unsigned count;
    bool is_full;
};

/* Merged recordings each have their own objects, so names are compared and not pointers. */
static bool is_in_function(const struct location *location, const struct profile_function *function)
{
    const struct function *ours = function->symbol, *theirs = location->function;
    return theirs && theirs->start == ours->start && !strcmp(theirs->raw_name, ours->raw_name);
}

static bool is_of_table(const struct sample_list *list, const struct hit *hit)
{
    const struct rows *rows = list->rows;
    const struct zoom *zoom = &rows->options.zoom;
    if ((zoom->comm && strcmp(zoom->comm, hit->task.comm) != 0) ||
        (zoom->by_thread && zoom->tid != hit->sample.tid) ||
        !filter_takes_moment(list->filter, &hit->sample) || !filter_takes_thread(list->filter, hit))
        return false;
    VEC_EACH (event, &rows->events)
        if (!strcmp(rows->profile->events.items[*event].event->name, hit->sample.event->name))
            return true;
    return false;
}

static void put_frame(struct output *out, uint64_t address, const struct location *location)
{
    output_printf(out, "  %16" PRIx64 " ", address);
    output_printable(out, location->function ? function_name(location->function) : "[unknown]");
    if (location->function)
        output_printf(out, "+0x%" PRIx64, location_offset_in_function(location));
    output_string(out, " (");
    output_printable(out, location->module->name);
    output_string(out, ")\n");
}

static struct error *add_sample(void *context, const struct hit *hit, UNUSED struct output *unused)
{
    struct sample_list *list = context;
    const struct sample *sample = &hit->sample;
    bool is_wanted = is_in_function(hit->location, list->function);
    if (list->is_full || (!is_wanted && !list->in_callers) || !is_of_table(list, hit))
        return NULL;
    struct stack stack;
    TRY(hit_stack(hit, PROFILE_MAX_FRAMES, &stack));
    for (uint32_t i = 0; i < stack.count && !is_wanted; i++)
        is_wanted = is_in_function(stack.frames[i].location, list->function);
    if (!is_wanted)
        return NULL;

    output_printable(list->text, hit->task.comm);
    output_printf(list->text, " %d %" PRIu64 ".%09" PRIu64 ": %" PRIu64 " ", sample->tid,
                  sample->time / NS_PER_SECOND, sample->time % NS_PER_SECOND, sample->period);
    output_printable(list->text, sample->event->name);
    output_char(list->text, '\n');
    if (!stack.count)
        put_frame(list->text, sample->ip, hit->location);
    for (uint32_t i = 0; i < MIN(stack.count, FRAMES_SHOWN); i++)
        put_frame(list->text, stack.frames[i].address, stack.frames[i].location);
    list->is_full = ++list->count == SAMPLES_SHOWN;
    return NULL;
}

static struct error *list_samples(struct sample_list *list)
{
    const struct profile *profile = list->rows->profile;
    for (size_t i = 0; i < profile->sessions.count && !list->is_full; i++) {
        AUTO(filter) struct filter *filter = NULL;
        AUTO(output) struct output nothing = {0};
        TRY(filter_new(&profile->options.filter, profile->sessions.items[i], &filter));
        list->filter = filter;
        const struct replay replay = {add_sample, .context = list, .serial = true, .out = &nothing,
                                      .stop = &list->is_full};
        TRY(session_replay(profile->sessions.items[i], &replay));
    }
    return NULL;
}

struct error *open_samples(struct browser *browser)
{
    const struct profile_function *function = selected_function(browser);
    if (browser->options.live)
        return error_new(ERROR_USAGE, "a live profile keeps no single samples");
    if (!function || !function->symbol)
        return error_new(ERROR_USAGE, "choose the line of a function that is not inlined");
    struct pane *pane = pane_open(browser, PANE_TEXT);
    struct sample_list list = {.rows = browser->rows,
                               .function = function,
                               .in_callers =
                                   browser->layout.children || selected_item(browser)->label,
                               .text = &pane->text};
    struct error *error = list_samples(&list);
    if (!error && !list.count)
        error = error_new(ERROR_NOT_FOUND, "this function has no samples of its own here");
    if (error) {
        pane_close(browser);
        return error;
    }
    output_printf(&pane->title, "%s%u sample%s in ", list.is_full ? "The first " : "", list.count,
                  list.count == 1 ? "" : "s");
    output_printable(&pane->title, profile_function_name(function));
    return NULL;
}
