/*
 * Fills in page/page.html. Names go into a JSON description. The tree and the counts go into
 * gzipped columns of variable-length numbers, which page/profile.js reads.
 */
#include "analysis/diff/comparison.h"
#include "analysis/explain/unnamed.h"
#include "analysis/heap/heap_events.h"
#include "analysis/heap/live_bytes.h"
#include "analysis/profile/timing.h"
#include "base/json.h"
#include "view/export/gzip.h"
#include "view/page/flame.h"

/* Made from page/ and third_party/; see meson.build. */
extern const unsigned char page_template[], page_style[], page_libraries[], page_script[];

/* So that a sum of periods less their usual value stays exact in JavaScript's numbers. */
#define USUAL_PERIOD_MAX UINT32_MAX

void flame_explain_frame(const struct paths *paths, uint32_t frame, struct output *out)
{
    const struct profile_function *function = paths->frames.all.items[frame].function;
    if (frame + 1 == paths->other) {
        output_string(out, "Rare callers of the sampled function, joined to keep the page small.");
    } else if (function && function->kind == FRAME_CUT) {
        cut_describe(out, (enum stack_end)function->start);
        output_char(out, ' ');
        cut_advise(out, (enum stack_end)function->start);
    } else if (function && function->reason) {
        output_printf(out, "%s: ", reason_name(function->reason));
        unnamed_describe(out, function->module->module, function->reason);
        output_char(out, ' ');
        unnamed_advise(out, function->module->module, function->reason);
    }
}

static uint64_t usual_period(const struct profile_event *event)
{
    return MIN(event->total.period / MAX(event->total.samples, 1), USUAL_PERIOD_MAX);
}

/* Objects and explanations are shared by many frames, so they are indices into "texts". */
static struct error *describe_frames(const struct paths *paths, struct json *json)
{
    AUTO(interner) struct interner texts = {0};
    AUTO(output) struct output why = {0};
    json_begin_array(json, "frames");
    for (uint32_t i = 0; i < paths->frames.all.count; i++) {
        const struct named_frame *frame = &paths->frames.all.items[i];
        why.size = 0;
        flame_explain_frame(paths, i, &why);
        const char *object = intern(&texts, frame->object);
        const char *explanation = output_text(&why) ? intern(&texts, why.data) : NULL;
        TRY_ALLOC(object && explanation);
        json_break_line(json, 0);
        json_begin_array(json, NULL);
        json_string(json, NULL, frame->name);
        json_string(json, NULL, flame_frame_kind(frame));
        json_unsigned(json, NULL, interned_id(object));
        json_unsigned(json, NULL, interned_id(explanation));
        json_end_array(json);
    }
    json_end_array(json);
    json_begin_array(json, "texts");
    VEC_EACH (text, &texts.by_id)
        json_string(json, NULL, *text);
    json_end_array(json);
    return NULL;
}

static struct error *write_description(const struct flame *flame, struct output *out)
{
    const struct profile *profile = flame->paths->profile;
    struct json *json = &(struct json){out, .is_compact = true};
    json_begin_object(json, NULL);
    json_unsigned(json, "firstEvent", flame->event);
    json_unsigned(json, "slotNanoseconds", profile->options.time_quantum);
    json_bool(json, "isPruned", flame->paths->other);
    json_unsigned(json, "noiseDeviations", NOISE_DEVIATIONS);
    json_begin_array(json, "compared");
    for (size_t i = 0; flame->is_comparison && i < profile->sessions.count; i++)
        json_string(json, NULL,
                    basename(recording_name(session_recording(profile->sessions.items[i]))));
    json_end_array(json);
    json_begin_array(json, "events");
    VEC_EACH (event, &profile->events) {
        json_begin_object(json, NULL);
        json_string(json, "name", event->event->name);
        json_bool(json, "isTime", event_counts_time(event->event));
        json_bool(json, "isBytes", event_counts_bytes(event->event));
        json_unsigned(json, "usualPeriod", usual_period(event));
        json_end_object(json);
    }
    json_end_array(json);
    json_begin_array(json, "threads");
    VEC_EACH (thread, &profile->threads) {
        json_begin_object(json, NULL);
        json_string(json, "comm", thread->comm);
        json_signed(json, "pid", thread->pid);
        json_signed(json, "tid", thread->tid);
        json_unsigned(json, "recording", thread->recording);
        json_end_object(json);
    }
    json_end_array(json);
    AUTO(vec) u64_vec live_bytes = {0};
    if (!flame->is_comparison)
        TRY(live_bytes_by_slot(profile, &live_bytes));
    json_begin_array(json, "liveBytes");
    VEC_EACH (bytes, &live_bytes)
        json_unsigned(json, NULL, *bytes);
    json_end_array(json);
    TRY(describe_frames(flame->paths, json));
    json_end_object(json);
    return NULL;
}

/* Zigzag, so that small differences of either sign are short. */
static void pack_difference(uint64_t value, uint64_t from, struct output *out)
{
    output_uleb(out, value >= from ? (value - from) * 2 : (from - value) * 2 - 1);
}

static void pack_nodes(const struct stack_table *nodes, struct output *out)
{
    output_uleb(out, nodes->count);
    for (size_t i = 0; i < nodes->count; i++)
        output_uleb(out, i - nodes->items[i].caller);
    VEC_EACH (node, nodes)
        output_uleb(out, node->site);
}

static void pack_contexts(const struct profile *profile, struct output *out)
{
    size_t entry = 0;
    output_uleb(out, profile->contexts.count);
    for (size_t id = 0; id < profile->contexts.count; id++) {
        const struct profile_context *context = &profile->contexts.items[id];
        size_t first = entry;
        while (entry < profile->entries.count && profile->entries.items[entry].context == id)
            entry++;
        output_uleb(out, context->event);
        output_uleb(out, context->thread);
        output_uleb(out, context_time_slot(profile, context));
        output_uleb(out, entry - first);
    }
}

static void pack_entries(const struct paths *paths, struct output *out)
{
    const struct profile *profile = paths->profile;
    for (size_t i = 0; i < paths->of_entry.count; i++)
        pack_difference(paths->of_entry.items[i], i ? paths->of_entry.items[i - 1] : 0, out);
    VEC_EACH (entry, &profile->entries)
        output_uleb(out, entry->tally.samples);
    VEC_EACH (entry, &profile->entries) {
        uint32_t event = profile->contexts.items[entry->context].event;
        pack_difference(entry->tally.period,
                        entry->tally.samples * usual_period(&profile->events.items[event]), out);
    }
}

static void write_base64(const uint8_t *bytes, size_t size, struct output *out)
{
    static const char DIGITS[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    enum { GROUP_BYTES = 3, GROUP_DIGITS = 4, DIGIT_BITS = 6, DIGIT_MASK = 63 };
    for (size_t at = 0; at < size; at += GROUP_BYTES) {
        uint32_t bits = 0;
        for (size_t i = at; i < at + GROUP_BYTES; i++)
            bits = bits << CHAR_BIT | (i < size ? bytes[i] : 0);
        char group[GROUP_DIGITS];
        for (size_t i = GROUP_DIGITS; i--; bits >>= DIGIT_BITS)
            group[i] = at + i <= size ? DIGITS[bits & DIGIT_MASK] : '=';
        output_bytes(out, group, sizeof group);
    }
}

static struct error *write_numbers(const struct paths *paths, struct output *out)
{
    AUTO(output) struct output numbers = {0};
    AUTO(output) struct output compressed = {0};
    pack_nodes(&paths->nodes, &numbers);
    pack_contexts(paths->profile, &numbers);
    pack_entries(paths, &numbers);
    TRY(gzip_append(&numbers, &compressed));
    write_base64((const uint8_t *)compressed.data, compressed.size, out);
    return NULL;
}

static bool take_text(const char **at, const char *text)
{
    bool is_there = !strncmp(*at, text, strlen(text));
    *at += is_there ? strlen(text) : 0;
    return is_there;
}

struct error *flame_page(const struct flame *flame, struct output *out)
{
    for (const char *at = (const char *)page_template; *at;) {
        if (take_text(&at, "{{title}}"))
            output_xml_text(out, flame->title);
        else if (take_text(&at, "{{style}}"))
            output_string(out, (const char *)page_style);
        else if (take_text(&at, "{{libraries}}"))
            output_string(out, (const char *)page_libraries);
        else if (take_text(&at, "{{script}}"))
            output_string(out, (const char *)page_script);
        else if (take_text(&at, "{{description}}"))
            TRY(write_description(flame, out));
        else if (take_text(&at, "{{numbers}}"))
            TRY(write_numbers(flame->paths, out));
        else
            output_char(out, *at++);
    }
    return NULL;
}
