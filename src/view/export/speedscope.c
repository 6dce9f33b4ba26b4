/* speedscope's own JSON format: shared frames, and a weighted "sampled" profile for each event. */
#include "analysis/heap/heap_events.h"
#include "base/json.h"
#include "view/export/export.h"
#include "view/export/stack_lines.h"

static struct error *write_frames(const struct paths *paths, struct stack_lines *lines,
                                  struct json *json)
{
    json_begin_array(json, "frames");
    for (size_t i = 0; i < paths->frames.all.count; i++) {
        const struct named_frame *frame = &paths->frames.all.items[i];
        json_break_line(json, 0);
        json_begin_object(json, NULL);
        json_string(json, "name", frame->name);
        if (*frame->object)
            json_string(json, "file", frame->object);
        json_end_object(json);
        output_decimal(&lines->texts, i, 0, ' ');
        TRY_ALLOC(stack_lines_next(lines));
    }
    json_end_array(json);
    return NULL;
}

static struct error *write_event(const struct paths *paths, uint32_t id, struct stack_lines *lines,
                                 struct json *json)
{
    const struct event *event = paths->profile->events.items[id].event;
    AUTO(vec) tally_vec sums = {0};
    TRY(paths_sum(paths, id, ALL_RECORDINGS, &sums));
    json_break_line(json, 0);
    json_begin_object(json, NULL);
    json_string(json, "type", "sampled");
    json_string(json, "name", event->name);
    json_string(json, "unit",
                event_counts_time(event)    ? "nanoseconds"
                : event_counts_bytes(event) ? "bytes"
                                            : "none");
    json_begin_array(json, "samples");
    for (uint32_t node = 1; node < sums.count; node++) {
        if (!sums.items[node].samples)
            continue;
        json_break_line(json, 0);
        json_begin_array(json, NULL);
        TRY_ALLOC(stack_lines_write(lines, paths, node, ',', json->out));
        json_end_array(json);
    }
    json_end_array(json);
    json_begin_array(json, "weights");
    uint64_t total = 0;
    for (uint32_t node = 1; node < sums.count; node++) {
        if (sums.items[node].samples)
            json_unsigned(json, NULL, sums.items[node].period);
        total += sums.items[node].period;
    }
    json_end_array(json);
    json_unsigned(json, "startValue", 0);
    json_unsigned(json, "endValue", total);
    json_end_object(json);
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
    struct json json = {.out = out, .is_compact = true};
    json_begin_object(&json, NULL);
    json_string(&json, "$schema", "https://www.speedscope.app/file-format-schema.json");
    json_string(&json, "exporter", "locus@" LOCUS_VERSION);
    json_string(&json, "name", options->title);
    json_begin_object(&json, "shared");
    TRY(write_frames(&paths, &lines, &json));
    json_end_object(&json);
    json_begin_array(&json, "profiles");
    for (uint32_t event = 0; event < profile->events.count; event++)
        if (export_takes_event(profile, options, event))
            TRY(write_event(&paths, event, &lines, &json));
    json_end_array(&json);
    json_end_object(&json);
    json_end_line(&json);
    return NULL;
}
