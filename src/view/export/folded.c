/* Folded stacks, as flamegraph.pl and most other tools read them. */
#include "analysis/heap/heap_events.h"
#include "view/export/export.h"
#include "view/export/stack_lines.h"

static struct error *name_frames(const struct paths *paths, struct stack_lines *lines)
{
    struct output *texts = &lines->texts;
    VEC_EACH (frame, &paths->frames.all) {
        size_t start = texts->size;
        output_printable(texts, *frame->name ? frame->name : "[unknown]");
        /* The format has no escapes. Java's names are full of semicolons. */
        for (size_t i = start; i < texts->size; i++)
            if (texts->data[i] == ';')
                texts->data[i] = ':';
        TRY_ALLOC(stack_lines_next(lines));
    }
    return NULL;
}

struct error *export_folded(const struct profile *profile, const struct export_options *options,
                            struct output *out)
{
    struct paths_options chosen = {
        MATCH_BY_NAME, options->by_thread ? ROOTS_BY_THREAD : ROOTS_BY_COMM, options->event};
    AUTO(paths) struct paths paths = {0};
    AUTO(vec) tally_vec sums = {0};
    AUTO(stack_lines) struct stack_lines lines = {0};
    TRY(paths_build(&paths, profile, &chosen));
    TRY(paths_sum(&paths, options->event, ALL_RECORDINGS, &sums));
    TRY(name_frames(&paths, &lines));
    bool is_weighed = event_measures_amounts(profile->events.items[options->event].event);
    for (uint32_t node = 1; node < sums.count && !out->failure; node++) {
        if (!sums.items[node].samples)
            continue;
        TRY_ALLOC(stack_lines_write(&lines, &paths, node, ';', out));
        output_char(out, ' ');
        output_decimal(out, is_weighed ? sums.items[node].period : sums.items[node].samples, 0,
                       ' ');
        output_char(out, '\n');
    }
    return NULL;
}
