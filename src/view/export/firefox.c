/*
 * The Gecko profile format, version 24, which the Firefox Profiler upgrades as it loads. Each
 * thread has its own tables, and each sample is a row.
 */
#include "analysis/heap/heap_events.h"
#include "analysis/profile/timing.h"
#include "view/export/export.h"

#include <inttypes.h>

enum { MICROSECONDS_PER_MS = 1000, FRACTION_DIGITS = 3, ROWS_PER_HEAP_SAMPLE = 8 };

/* By enum frame_kind. The format requires a grey one. */
static const char CATEGORIES[] =
    "[{\"name\":\"User\",\"color\":\"yellow\",\"subcategories\":[\"Other\"]},"
    "{\"name\":\"Kernel\",\"color\":\"orange\",\"subcategories\":[\"Other\"]},"
    "{\"name\":\"Generated\",\"color\":\"green\",\"subcategories\":[\"Other\"]},"
    "{\"name\":\"Inlined\",\"color\":\"blue\",\"subcategories\":[\"Other\"]},"
    "{\"name\":\"Unnamed\",\"color\":\"red\",\"subcategories\":[\"Other\"]},"
    "{\"name\":\"Other\",\"color\":\"grey\",\"subcategories\":[\"Other\"]}]";

struct writer {
    struct paths paths;
    struct output *out;
    u32_vec frames;       /* those of the current thread */
    u32_vec row_of_frame; /* in its frame table, plus 1 */
    struct output text;
    size_t entry;  /* the next to write */
    uint32_t root; /* the current thread's node; its others follow */
};

static void writer_cleanup(struct writer *writer)
{
    paths_cleanup(&writer->paths);
    vec_cleanup(&writer->frames);
    vec_cleanup(&writer->row_of_frame);
    output_cleanup(&writer->text);
}

static const struct profile_context *context_of(const struct profile *profile, size_t entry)
{
    return &profile->contexts.items[profile->entries.items[entry].context];
}

/* The format's samples all weigh the same, so a large block of the heap becomes many. */
static uint64_t rows_of(const struct profile *profile, size_t entry)
{
    const struct profile_event *event = &profile->events.items[context_of(profile, entry)->event];
    struct tally tally = profile->entries.items[entry].tally;
    if (!event_counts_bytes(event->event))
        return tally.samples;
    uint64_t unit = event->total.period / MAX(event->total.samples, 1) / ROWS_PER_HEAP_SAMPLE + 1;
    return MAX((tally.period + unit / 2) / unit, 1);
}

/* The samples of one context, which are spread evenly over their millisecond. */
static void write_context(struct writer *writer, const char **separator)
{
    const struct profile *profile = writer->paths.profile;
    const struct profile_entry *entries = profile->entries.items;
    struct output *out = writer->out;
    uint64_t millisecond = context_time_slot(profile, context_of(profile, writer->entry));
    uint64_t count = 0;
    size_t end = writer->entry;
    for (; end < profile->entries.count && entries[end].context == entries[writer->entry].context;
         end++)
        count += rows_of(profile, end);
    for (uint64_t done = 0; writer->entry < end; writer->entry++)
        for (uint64_t left = rows_of(profile, writer->entry); left && done < count; left--) {
            output_string(out, *separator);
            output_decimal(out, writer->paths.of_entry.items[writer->entry] - writer->root - 1, 0,
                           ' ');
            output_char(out, ',');
            output_decimal(out, millisecond, 0, ' ');
            output_char(out, '.');
            output_decimal(out, done++ * MICROSECONDS_PER_MS / count, FRACTION_DIGITS, '0');
            output_string(out, ",0]");
            *separator = ",[";
        }
}

static void write_samples(struct writer *writer)
{
    const struct profile *profile = writer->paths.profile;
    const struct profile_context *first = context_of(profile, writer->entry);
    output_string(
        writer->out,
        "\"samples\":{\"schema\":{\"stack\":0,\"time\":1,\"responsiveness\":2},\"data\":[");
    const char *separator = "[";
    while (writer->entry < profile->entries.count &&
           context_of(profile, writer->entry)->event == first->event &&
           context_of(profile, writer->entry)->thread == first->thread)
        write_context(writer, &separator);
    output_string(writer->out, "]},\n");
}

static struct error *write_stacks(struct writer *writer)
{
    const stack_vec *nodes = &writer->paths.nodes;
    struct output *out = writer->out;
    output_string(out, "\"stackTable\":{\"schema\":{\"prefix\":0,\"frame\":1},\"data\":[");
    uint32_t first = writer->root + 1;
    uint32_t id = first;
    for (; id < nodes->count && nodes->items[id].caller; id++) {
        const struct profile_stack *node = &nodes->items[id];
        uint32_t *row = &writer->row_of_frame.items[node->site];
        if (!*row) {
            TRY_ALLOC(VEC_PUSH(&writer->frames, node->site));
            *row = (uint32_t)writer->frames.count;
        }
        output_string(out, id == first ? "[" : ",[");
        if (node->caller == writer->root)
            output_string(out, "null");
        else
            output_decimal(out, node->caller - first, 0, ' ');
        output_char(out, ',');
        output_decimal(out, *row - 1, 0, ' ');
        output_char(out, ']');
    }
    output_string(out, "]},\n");
    writer->root = id;
    return NULL;
}

static struct error *write_frames(struct writer *writer)
{
    const struct named_frame *all = writer->paths.frames.all.items;
    struct output *out = writer->out;
    output_string(out, "\"frameTable\":{\"schema\":{\"location\":0,\"relevantForJS\":1,"
                       "\"innerWindowID\":2,\"implementation\":3,\"line\":4,\"column\":5,"
                       "\"category\":6,\"subcategory\":7},\"data\":[");
    for (size_t i = 0; i < writer->frames.count; i++)
        output_printf(out, "%s[%zu,false,0,null,null,null,%d,0]", i ? "," : "", i,
                      all[writer->frames.items[i]].function->kind);
    output_string(out, "]},\n\"stringTable\":[");
    VEC_EACH (id, &writer->frames) {
        /* The viewer takes this form apart into a function and a library. */
        writer->text.size = 0;
        output_string(&writer->text, all[*id].name);
        if (*all[*id].object)
            output_printf(&writer->text, " (in %s)", all[*id].object);
        TRY_ALLOC(output_text(&writer->text));
        output_string(out, id == writer->frames.items ? "" : ",");
        output_json_string(out, writer->text.data);
        writer->row_of_frame.items[*id] = 0;
    }
    writer->frames.count = 0;
    output_char(out, ']');
    return NULL;
}

static struct error *write_thread(struct writer *writer)
{
    const struct profile *profile = writer->paths.profile;
    const struct profile_thread *thread =
        &profile->threads.items[context_of(profile, writer->entry)->thread];
    output_string(writer->out, "{\"name\":");
    output_json_string(writer->out, thread->comm);
    output_printf(writer->out,
                  ",\"pid\":%d,\"tid\":%d,\"processType\":\"default\",\"registerTime\":0,"
                  "\"unregisterTime\":null,\"markers\":{\"schema\":{\"name\":0,\"startTime\":1,"
                  "\"endTime\":2,\"phase\":3,\"category\":4,\"data\":5},\"data\":[]},\n",
                  thread->pid, thread->tid);
    write_samples(writer);
    TRY(write_stacks(writer));
    TRY(write_frames(writer));
    output_char(writer->out, '}');
    return NULL;
}

/* The viewer takes each sample to last this many nanoseconds. */
static uint64_t sample_interval(const struct profile_event *event)
{
    const struct perf_event_attr *attr = &event->event->attr;
    if (event_counts_time(event->event) && event->total.samples)
        return MAX(event->total.period / event->total.samples, 1);
    return attr->freq && attr->sample_freq ? MAX(NS_PER_SECOND / attr->sample_freq, 1) : NS_PER_MS;
}

static void write_meta(const struct profile *profile, const struct export_options *options,
                       struct output *out)
{
    uint64_t interval = sample_interval(&profile->events.items[options->event]);
    output_printf(out,
                  "\"meta\":{\"version\":24,\"interval\":%" PRIu64 ".%06" PRIu64
                  ",\"startTime\":%" PRIu64 ",\"shutdownTime\":null,\"processType\":0,"
                  "\"stackwalk\":1,\"debug\":0,\"gcpoison\":0,\"asyncstack\":0,"
                  "\"presymbolicated\":true,\"markerSchema\":[],\"categories\":%s,\"product\":",
                  interval / NS_PER_MS, interval % NS_PER_MS,
                  session_wall_start(profile->sessions.items[0]) / NS_PER_MS, CATEGORIES);
    output_json_string(out, options->title);
    output_char(out, '}');
}

struct error *export_firefox(const struct profile *profile, const struct export_options *options,
                             struct output *out)
{
    AUTO(writer) struct writer writer = {.out = out, .root = 1};
    TRY(paths_build(&writer.paths, profile,
                    &(struct paths_options){MATCH_EXACTLY, ROOTS_APART, options->event}));
    TRY_ALLOC(VEC_RESIZE(&writer.row_of_frame, writer.paths.frames.all.count));
    output_char(out, '{');
    write_meta(profile, options, out);
    output_string(out, ",\"libs\":[],\"pausedRanges\":[],\"processes\":[],\"threads\":[");
    for (const char *separator = "\n"; writer.entry < profile->entries.count;) {
        if (!writer.paths.of_entry.items[writer.entry]) {
            writer.entry++;
            continue;
        }
        output_string(out, separator);
        TRY(write_thread(&writer));
        separator = ",\n";
    }
    output_string(out, "]}\n");
    return NULL;
}
