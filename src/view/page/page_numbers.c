#include "analysis/page/page_data.h"
#include "view/export/gzip.h"
#include "view/page/page_parts.h"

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

static void pack_contexts(const struct profile *profile, const struct time_axis *axis,
                          struct output *out)
{
    size_t entry = 0;
    uint64_t last_slot = 0;
    output_uleb(out, profile->contexts.count);
    for (size_t id = 0; id < profile->contexts.count; id++) {
        const struct profile_context *context = &profile->contexts.items[id];
        uint64_t slot = time_axis_slot(axis, profile, context);
        size_t first = entry;
        while (entry < profile->entries.count && profile->entries.items[entry].context == id)
            entry++;
        output_uleb(out, context->event);
        output_uleb(out, context->thread);
        pack_difference(slot, last_slot, out);
        last_slot = slot;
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

static void pack_totals(const struct function_totals *totals, struct output *out)
{
    output_uleb(out, totals->rows.count);
    VEC_EACH (row, &totals->rows) {
        output_uleb(out, row->event);
        output_uleb(out, row->thread);
        output_uleb(out, row->frame);
        output_uleb(out, row->tally.period);
        output_uleb(out, row->tally.samples);
    }
}

static void pack_code_samples(const struct hot_code *code, struct output *out)
{
    const struct code_sample *samples = code->samples.items;
    output_uleb(out, code->samples.count);
    for (size_t i = 0; i < code->samples.count; i++)
        output_uleb(out, samples[i].context - (i ? samples[i - 1].context : 0));
    VEC_EACH (sample, &code->samples)
        output_uleb(out, sample->instruction);
    VEC_EACH (sample, &code->samples)
        output_uleb(out, sample->period);
}

static void pack_lanes(const struct thread_lanes *lanes, const struct time_axis *axis,
                       struct output *out)
{
    VEC_EACH (thread, &lanes->totals.threads) {
        uint64_t end = 0;
        output_uleb(out, (*thread)->intervals.count);
        VEC_EACH (interval, &(*thread)->intervals) {
            pack_difference(time_axis_offset(axis, interval->start), end, out);
            end = time_axis_offset(axis, interval->start) + interval_length(interval);
            output_uleb(out, interval_length(interval));
            output_uleb(out, interval->state);
            if (interval->state == STATE_BLOCKED) {
                output_uleb(out, interval->site);
                output_uleb(out, interval->waker == NO_THREAD ? 0 : interval->waker + 1);
            }
        }
    }
    uint64_t end = 0;
    output_uleb(out, lanes->path.segments.count);
    VEC_EACH (segment, &lanes->path.segments) {
        pack_difference(time_axis_offset(axis, segment->start), end, out);
        end = time_axis_offset(axis, segment->start) + segment->end - segment->start;
        output_uleb(out, segment->end - segment->start);
        output_uleb(out, segment->state);
        output_uleb(out, segment->thread);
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

struct error *page_write_numbers(const struct flame *flame, struct output *out)
{
    const struct paths *paths = flame->paths;
    const struct page_data *data = flame->data;
    AUTO(output) struct output numbers = {0};
    AUTO(output) struct output compressed = {0};
    pack_nodes(&paths->nodes, &numbers);
    pack_contexts(paths->profile, &data->axis, &numbers);
    pack_entries(paths, &numbers);
    pack_totals(&data->totals, &numbers);
    pack_code_samples(&data->code, &numbers);
    pack_lanes(&data->lanes, &data->axis, &numbers);
    TRY(gzip_append(&numbers, &compressed));
    write_base64((const uint8_t *)compressed.data, compressed.size, out);
    return NULL;
}
