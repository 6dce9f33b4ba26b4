/* speedscope's own JSON format: shared frames, and a weighted "sampled" profile for each event. */
#include "analysis/heap/heap_events.h"
#include "view/export/export.h"
#include "view/export/stack_lines.h"

#include <inttypes.h>

static struct error *write_frames(const struct paths *paths, struct stack_lines *lines,
                                  struct output *out)
{
    for (size_t i = 0; i < paths->frames.all.count; i++) {
        const struct named_frame *frame = &paths->frames.all.items[i];
        output_string(out, i ? ",\n{\"name\":" : "\n{\"name\":");
        output_json_string(out, frame->name);
        if (*frame->object) {
            output_string(out, ",\"file\":");
            output_json_string(out, frame->object);
        }
        output_char(out, '}');
        output_decimal(&lines->texts, i, 0, ' ');
        TRY_ALLOC(stack_lines_next(lines));
    }
    return NULL;
}

static struct error *write_event(const struct paths *paths, uint32_t id, struct stack_lines *lines,
                                 struct output *out)
{
    const struct event *event = paths->profile->events.items[id].event;
    AUTO(vec) tally_vec sums = {0};
    AUTO(output) struct output weights = {0};
    TRY(paths_sum(paths, id, ALL_RECORDINGS, &sums));
    output_string(out, "{\"type\":\"sampled\",\"name\":");
    output_json_string(out, event->name);
    output_printf(out, ",\"unit\":\"%s\",\"samples\":[",
                  event_counts_time(event)    ? "nanoseconds"
                  : event_counts_bytes(event) ? "bytes"
                                              : "none");
    uint64_t total = 0;
    for (uint32_t node = 1; node < sums.count; node++) {
        if (!sums.items[node].samples)
            continue;
        output_string(out, weights.size ? ",\n[" : "\n[");
        TRY_ALLOC(stack_lines_write(lines, paths, node, ',', out));
        output_char(out, ']');
        if (weights.size)
            output_char(&weights, ',');
        output_decimal(&weights, sums.items[node].period, 0, ' ');
        total += sums.items[node].period;
    }
    TRY_ALLOC(output_text(&weights));
    output_string(out, "],\n\"weights\":[");
    output_bytes(out, weights.data, weights.size);
    output_printf(out, "],\"startValue\":0,\"endValue\":%" PRIu64 "}", total);
    return NULL;
}

struct error *export_speedscope(const struct profile *profile, const struct export_options *options,
                                struct output *out)
{
    struct paths_options chosen = {
        MATCH_EXACTLY, options->by_thread ? ROOTS_BY_THREAD : ROOTS_BY_COMM, options->event};
    AUTO(paths) struct paths paths = {0};
    AUTO(stack_lines) struct stack_lines lines = {0};
    TRY(paths_build(&paths, profile, &chosen));
    output_string(out, "{\"$schema\":\"https://www.speedscope.app/file-format-schema.json\","
                       "\"exporter\":\"locus@" LOCUS_VERSION "\",\"name\":");
    output_json_string(out, options->title);
    output_string(out, ",\"shared\":{\"frames\":[");
    TRY(write_frames(&paths, &lines, out));
    output_string(out, "]},\"profiles\":[");
    const char *separator = "\n";
    for (uint32_t event = 0; event < profile->events.count; event++) {
        if (!export_takes_event(profile, options, event))
            continue;
        output_string(out, separator);
        TRY(write_event(&paths, event, &lines, out));
        separator = ",\n";
    }
    output_string(out, "]}\n");
    return NULL;
}
