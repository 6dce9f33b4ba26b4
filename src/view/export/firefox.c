/*
 * The Gecko profile format, version 24, which the Firefox Profiler upgrades as it loads. Each
 * thread has its own tables, and each sample is a row.
 */
#include "analysis/heap/heap_events.h"
#include "analysis/profile/timing.h"
#include "analysis/waits/wait_records.h"
#include "base/json.h"
#include "view/export/export.h"

enum { MICROSECONDS_PER_MS = 1000, FRACTION_DIGITS = 3, ROWS_PER_HEAP_SAMPLE = 8 };

enum { ROWS_MAX = 1000000000 };

/* By enum frame_kind. The format requires a grey one. */
static const struct {
    const char *name, *color;
} categories[] = {{"User", "yellow"},  {"Kernel", "orange"}, {"Generated", "green"},
                  {"Inlined", "blue"}, {"Unnamed", "red"},   {"Other", "grey"}};

struct writer {
    struct paths paths;
    struct json json;
    u32_vec frames;       /* those of the current thread */
    u32_vec row_of_frame; /* in its frame table, plus 1 */
    struct output text;
    uint64_t waited; /* So much time of earlier waits is in no sample yet. */
    size_t entry;    /* the next to write */
    uint32_t root;   /* the current thread's node; its others follow */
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

/* Opens a table and its list of rows. `columns` ends with NULL. */
static void begin_table(struct json *json, const char *name, const char *const *columns)
{
    json_break_line(json, 0);
    json_begin_object(json, name);
    json_begin_object(json, "schema");
    for (size_t i = 0; columns[i]; i++)
        json_unsigned(json, columns[i], i);
    json_end_object(json);
    json_begin_array(json, "data");
}

static void end_table(struct json *json)
{
    json_end_array(json);
    json_end_object(json);
}

static void write_empty_array(struct json *json, const char *key)
{
    json_begin_array(json, key);
    json_end_array(json);
}

static void write_sample(struct writer *writer, uint64_t millisecond, uint64_t microseconds)
{
    struct json *json = &writer->json;
    json_begin_array(json, NULL);
    json_unsigned(json, NULL, writer->paths.of_entry.items[writer->entry] - writer->root - 1);
    json_unsigned(json, NULL, millisecond);
    output_char(json->out, '.');
    output_decimal(json->out, microseconds, FRACTION_DIGITS, '0');
    json_unsigned(json, NULL, 0);
    json_end_array(json);
}

/* A wait becomes a sample for each millisecond, or for every few if there would be too many. */
static uint64_t wait_interval(const struct profile_event *event)
{
    enum { WAIT_ROWS_MAX = 1 << 21 };
    return (event->total.period / NS_PER_MS / WAIT_ROWS_MAX + 1) * NS_PER_MS;
}

/* What is left of a wait is carried over to the next, so that short ones weigh their time too. */
static void write_wait(struct writer *writer, const struct profile_event *event)
{
    const struct profile *profile = writer->paths.profile;
    uint64_t interval = wait_interval(event);
    uint64_t millisecond = context_time_slot(profile, context_of(profile, writer->entry));
    writer->waited += profile->entries.items[writer->entry].tally.period;
    for (; writer->waited >= interval; writer->waited -= interval) {
        write_sample(writer, millisecond, 0);
        millisecond += interval / NS_PER_MS;
    }
    writer->entry++;
}

/* The samples of one context, which are spread evenly over their millisecond. */
static void write_context(struct writer *writer)
{
    const struct profile *profile = writer->paths.profile;
    const struct profile_entry *entries = profile->entries.items;
    uint64_t millisecond = context_time_slot(profile, context_of(profile, writer->entry));
    uint64_t count = 0;
    size_t end = writer->entry;
    for (; end < profile->entries.count && entries[end].context == entries[writer->entry].context;
         end++)
        count += rows_of(profile, end);
    for (uint64_t done = 0; writer->entry < end; writer->entry++)
        for (uint64_t left = rows_of(profile, writer->entry); left && done < count; left--)
            write_sample(writer, millisecond, done++ * MICROSECONDS_PER_MS / count);
}

static void write_samples(struct writer *writer)
{
    const struct profile *profile = writer->paths.profile;
    const struct profile_context *first = context_of(profile, writer->entry);
    begin_table(&writer->json, "samples",
                (const char *[]){"stack", "time", "responsiveness", NULL});
    while (writer->entry < profile->entries.count &&
           context_of(profile, writer->entry)->event == first->event &&
           context_of(profile, writer->entry)->thread == first->thread)
        if (event_measures_waits(profile->events.items[first->event].event))
            write_wait(writer, &profile->events.items[first->event]);
        else
            write_context(writer);
    end_table(&writer->json);
}

static struct error *write_stacks(struct writer *writer)
{
    const struct stack_table *nodes = &writer->paths.nodes;
    struct json *json = &writer->json;
    begin_table(json, "stackTable", (const char *[]){"prefix", "frame", NULL});
    uint32_t first = writer->root + 1;
    uint32_t id = first;
    for (; id < nodes->count && nodes->items[id].caller; id++) {
        const struct stack_node *node = &nodes->items[id];
        uint32_t *row = &writer->row_of_frame.items[node->site];
        if (!*row) {
            TRY_ALLOC(VEC_PUSH(&writer->frames, node->site));
            *row = (uint32_t)writer->frames.count;
        }
        json_begin_array(json, NULL);
        if (node->caller == writer->root)
            json_null(json, NULL);
        else
            json_unsigned(json, NULL, node->caller - first);
        json_unsigned(json, NULL, *row - 1);
        json_end_array(json);
    }
    end_table(json);
    writer->root = id;
    return NULL;
}

static struct error *write_frames(struct writer *writer)
{
    const struct named_frame *all = writer->paths.frames.all.items;
    struct json *json = &writer->json;
    begin_table(json, "frameTable",
                (const char *[]){"location", "relevantForJS", "innerWindowID", "implementation",
                                 "line", "column", "category", "subcategory", NULL});
    for (size_t i = 0; i < writer->frames.count; i++) {
        json_begin_array(json, NULL);
        json_unsigned(json, NULL, i);
        json_bool(json, NULL, false);
        json_unsigned(json, NULL, 0);
        for (int unknown = 0; unknown < 3; unknown++)
            json_null(json, NULL);
        json_unsigned(json, NULL, all[writer->frames.items[i]].function->kind);
        json_unsigned(json, NULL, 0);
        json_end_array(json);
    }
    end_table(json);
    json_begin_array(json, "stringTable");
    VEC_EACH (id, &writer->frames) {
        /* The viewer takes this form apart into a function and a library. */
        writer->text.size = 0;
        output_string(&writer->text, all[*id].name);
        if (*all[*id].object)
            output_printf(&writer->text, " (in %s)", all[*id].object);
        TRY_ALLOC(output_text(&writer->text));
        json_string(json, NULL, writer->text.data);
        writer->row_of_frame.items[*id] = 0;
    }
    writer->frames.count = 0;
    json_end_array(json);
    return NULL;
}

static struct error *write_thread(struct writer *writer)
{
    const struct profile *profile = writer->paths.profile;
    const struct profile_thread *thread =
        &profile->threads.items[context_of(profile, writer->entry)->thread];
    struct json *json = &writer->json;
    json_break_line(json, 0);
    json_begin_object(json, NULL);
    json_string(json, "name", thread->comm);
    json_signed(json, "pid", thread->pid);
    json_signed(json, "tid", thread->tid);
    json_string(json, "processType", "default");
    json_unsigned(json, "registerTime", 0);
    json_null(json, "unregisterTime");
    begin_table(
        json, "markers",
        (const char *[]){"name", "startTime", "endTime", "phase", "category", "data", NULL});
    end_table(json);
    write_samples(writer);
    TRY(write_stacks(writer));
    TRY(write_frames(writer));
    json_end_object(json);
    return NULL;
}

/* The viewer takes each sample to last this many nanoseconds. */
static uint64_t sample_interval(const struct profile_event *event)
{
    const struct perf_event_attr *attr = &event->event->attr;
    if (event_measures_waits(event->event))
        return wait_interval(event);
    if (event_counts_time(event->event) && event->total.samples)
        return MAX(event->total.period / event->total.samples, 1);
    return attr->freq && attr->sample_freq ? MAX(NS_PER_SECOND / attr->sample_freq, 1) : NS_PER_MS;
}

static void write_meta(const struct profile *profile, const struct export_options *options,
                       struct json *json)
{
    enum { VERSION = 24, NS_DIGITS = 6 };
    uint64_t interval = sample_interval(&profile->events.items[options->event]);
    json_begin_object(json, "meta");
    json_unsigned(json, "version", VERSION);
    json_fixed(json, "interval", (double)interval / NS_PER_MS, NS_DIGITS);
    json_unsigned(json, "startTime", session_wall_start(profile->sessions.items[0]) / NS_PER_MS);
    json_null(json, "shutdownTime");
    json_unsigned(json, "processType", 0);
    json_unsigned(json, "stackwalk", 1);
    json_unsigned(json, "debug", 0);
    json_unsigned(json, "gcpoison", 0);
    json_unsigned(json, "asyncstack", 0);
    json_bool(json, "presymbolicated", true);
    write_empty_array(json, "markerSchema");
    json_begin_array(json, "categories");
    for (size_t i = 0; i < COUNT_OF(categories); i++) {
        json_begin_object(json, NULL);
        json_string(json, "name", categories[i].name);
        json_string(json, "color", categories[i].color);
        json_begin_array(json, "subcategories");
        json_string(json, NULL, "Other");
        json_end_array(json);
        json_end_object(json);
    }
    json_end_array(json);
    json_string(json, "product", options->title);
    json_end_object(json);
}

struct error *export_firefox(const struct profile *profile, const struct export_options *options,
                             struct output *out)
{
    AUTO(writer) struct writer writer = {.json = {out, .is_compact = true}, .root = 1};
    struct json *json = &writer.json;
    TRY(paths_build(&writer.paths, profile,
                    &(struct paths_options){MATCH_EXACTLY, ROOTS_APART, options->event}));
    TRY_ALLOC(VEC_RESIZE(&writer.row_of_frame, writer.paths.frames.all.count));
    /* A server's sums can stand for any number of samples. */
    uint64_t rows = 0;
    for (size_t i = 0; i < profile->entries.count && rows <= ROWS_MAX; i++)
        rows += writer.paths.of_entry.items[i] ? MIN(rows_of(profile, i), ROWS_MAX + 1) : 0;
    if (rows > ROWS_MAX)
        return error_new(ERROR_LIMIT,
                         "the firefox format has a row for each sample, and there are "
                         "more than %d; choose fewer, or another format",
                         ROWS_MAX);
    json_begin_object(json, NULL);
    write_meta(profile, options, json);
    write_empty_array(json, "libs");
    write_empty_array(json, "pausedRanges");
    write_empty_array(json, "processes");
    json_begin_array(json, "threads");
    while (writer.entry < profile->entries.count) {
        if (writer.paths.of_entry.items[writer.entry])
            TRY(write_thread(&writer));
        else
            writer.entry++;
    }
    json_end_array(json);
    json_end_object(json);
    json_end_line(json);
    return NULL;
}
