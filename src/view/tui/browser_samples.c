/* The browser's pane of single samples: when a function was sampled, and through which calls. */
#include "analysis/report/function_samples.h"
#include "base/clock.h"
#include "view/tui/browser_state.h"

#include <inttypes.h>

enum { SAMPLES_SHOWN = 200, FRAMES_SHOWN = 127 };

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

static void put_sample(void *context, const struct hit *hit, const struct stack *stack)
{
    struct output *out = context;
    const struct sample *sample = &hit->sample;
    output_printable(out, hit->task.comm);
    output_printf(out, " %d %" PRIu64 ".%09" PRIu64 ": %" PRIu64 " ", sample->tid,
                  sample->time / NS_PER_SECOND, sample->time % NS_PER_SECOND, sample->period);
    output_printable(out, sample->event->name);
    output_char(out, '\n');
    if (!stack->count)
        put_frame(out, sample->ip, hit->location);
    for (uint32_t i = 0; i < MIN(stack->count, FRAMES_SHOWN); i++)
        put_frame(out, stack->frames[i].address, stack->frames[i].location);
}

struct error *open_samples(struct browser *browser)
{
    const struct profile_function *function = selected_function(browser);
    if (browser->options.live)
        return error_new(ERROR_USAGE, "a live profile keeps no single samples");
    if (!function || !function->symbol)
        return error_new(ERROR_USAGE, "choose the line of a function that is not inlined");
    struct pane *pane = pane_open(browser, PANE_TEXT);
    struct function_samples list = {.rows = browser->rows,
                                    .function = function,
                                    .in_callers =
                                        browser->layout.children || selected_item(browser)->label,
                                    .limit = SAMPLES_SHOWN,
                                    .visit = put_sample,
                                    .context = &pane->text};
    struct error *error = function_samples_visit(&list);
    if (!error && !list.count)
        error = error_new(ERROR_NOT_FOUND, "this function has no samples of its own here");
    if (error) {
        pane_close(browser);
        return error;
    }
    output_printf(&pane->title, "%s%u sample%s in ", list.count == list.limit ? "The first " : "",
                  list.count, list.count == 1 ? "" : "s");
    output_printable(&pane->title, profile_function_name(function));
    return NULL;
}
