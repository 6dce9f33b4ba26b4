#include "analysis/heap/heap_events.h"
#include "analysis/page/page_data.h"
#include "analysis/profile/event_traits.h"
#include "view/page/page_parts.h"
#include "view/text/explain_text.h"
#include "view/text/sharing_view.h"

enum { MOST_SHARED_LINES = 50 };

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
        json_unsigned(json, NULL, frame->function && frame->function->in_kernel);
        json_end_array(json);
    }
    json_end_array(json);
    json_begin_array(json, "texts");
    VEC_EACH (text, &texts.by_id)
        json_string(json, NULL, *text);
    json_end_array(json);
    return NULL;
}

static void describe_events(const struct profile *profile, struct json *json)
{
    json_begin_array(json, "events");
    VEC_EACH (event, &profile->events) {
        json_begin_object(json, NULL);
        json_string(json, "name", event->event->name);
        json_bool(json, "isTime", event_counts_time(event->event));
        json_bool(json, "isBytes", event_counts_bytes(event->event));
        json_bool(json, "isOffCpu", event_is_off_cpu(event->event));
        json_bool(json, "isWakeup", event_is_of_wakers(event->event));
        json_unsigned(json, "usualPeriod", usual_period(event));
        json_end_object(json);
    }
    json_end_array(json);
}

static void begin_thread(struct json *json, const char *comm, int32_t pid, int32_t tid)
{
    json_begin_object(json, NULL);
    json_string(json, "comm", comm);
    json_signed(json, "pid", pid);
    json_signed(json, "tid", tid);
}

static void describe_threads(const struct profile *profile, struct json *json)
{
    json_begin_array(json, "threads");
    VEC_EACH (thread, &profile->threads) {
        begin_thread(json, thread->comm, thread->pid, thread->tid);
        json_unsigned(json, "recording", thread->recording);
        json_end_object(json);
    }
    json_end_array(json);
}

static void describe_stack(const struct named_stack *stack, struct json *json)
{
    json_string(json, "frame", named_stack_own_frame(stack));
    json_begin_array(json, "stack");
    for (uint32_t i = 0; i < stack->count; i++)
        json_string(json, NULL, stack->frames[i]);
    json_end_array(json);
}

static void describe_waits(const struct thread_lanes *lanes, const struct time_axis *axis,
                           struct json *json)
{
    json_begin_array(json, "lives");
    VEC_EACH (thread, &lanes->totals.threads) {
        begin_thread(json, (*thread)->comm, (*thread)->pid, (*thread)->tid);
        json_unsigned(json, "index", (*thread)->index);
        json_end_object(json);
    }
    json_end_array(json);
    json_begin_array(json, "sites");
    VEC_EACH (site, &lanes->totals.sites) {
        json_begin_object(json, NULL);
        json_signed(json, "id", site->site - lanes->states.stacks.sites.items);
        json_string(json, "cause", wait_cause_name(site->site->cause));
        json_string(json, "object", site->site->object);
        describe_stack(site->stack, json);
        json_end_object(json);
    }
    json_end_array(json);
    json_begin_array(json, "stalls");
    VEC_EACH (stall, &lanes->stalls) {
        json_begin_object(json, NULL);
        json_unsigned(json, "life", stall->thread->index);
        json_unsigned(json, "start", time_axis_offset(axis, stall->start));
        json_unsigned(json, "end", time_axis_offset(axis, stall->end));
        describe_stack(&stall->stack, json);
        json_end_object(json);
    }
    json_end_array(json);
}

/* Lines are shared by many instructions, so they are indices into the function's "lines". */
static struct error *describe_listing(const struct hot_function *function, struct json *json)
{
    AUTO(table) struct table numbers = {0};
    AUTO(vec) VEC(const struct listing_line *) lines = {0};
    json_begin_array(json, "instructions");
    VEC_EACH (index, &function->shown) {
        const struct listing_instruction *each = &function->listing.instructions.items[*index];
        uintptr_t line = (uintptr_t)each->line;
        if (line && !table_get(&numbers, line))
            TRY_ALLOC(VEC_PUSH(&lines, each->line) && table_put(&numbers, line, lines.count));
        json_begin_array(json, NULL);
        json_unsigned(json, NULL, *index);
        json_address(json, NULL, each->address);
        json_string(json, NULL, each->text);
        json_signed(json, NULL, line ? (int64_t)table_get(&numbers, line) - 1 : -1);
        json_end_array(json);
    }
    json_end_array(json);
    json_begin_array(json, "lines");
    VEC_EACH (line, &lines) {
        json_begin_object(json, NULL);
        json_string(json, "file", basename((*line)->file));
        json_unsigned(json, "number", (*line)->number);
        json_string(json, "inlined", (*line)->inlined);
        json_string(json, "text", (*line)->text);
        json_end_object(json);
    }
    json_end_array(json);
    return NULL;
}

static struct error *describe_code(const struct hot_code *code, struct json *json)
{
    json_begin_array(json, "code");
    VEC_EACH (function, &code->functions) {
        json_break_line(json, 0);
        json_begin_object(json, NULL);
        json_unsigned(json, "frame", function->frame);
        json_unsigned(json, "first", function->first);
        json_string(json, "problem",
                    function->problem ? function->problem->message
                                      : function->listing.source_problem);
        TRY(describe_listing(function, json));
        json_end_object(json);
    }
    json_end_array(json);
    return NULL;
}

static void describe_heap(const struct page_data *data, struct json *json)
{
    json_begin_array(json, "liveBytes");
    for (uint64_t slot = 0; data->live_bytes.count && slot < data->axis.lead; slot++)
        json_unsigned(json, NULL, 0);
    VEC_EACH (bytes, &data->live_bytes)
        json_unsigned(json, NULL, *bytes);
    json_end_array(json);
    json_begin_array(json, "allocators");
    VEC_EACH (frame, &data->allocators)
        json_unsigned(json, NULL, *frame);
    json_end_array(json);
}

/* These are what `explain --json` and `c2c report --json` print. */
static void describe_reports(const struct page_data *data, struct json *json)
{
    json_begin_array(json, "explained");
    VEC_EACH (unnamed, &data->unnamed) {
        json_begin_value(json, NULL);
        explain_summary_json(json->out, unnamed);
    }
    json_end_array(json);
    if (data->has_sharing) {
        struct sharing worst = data->sharing;
        worst.lines.count = MIN(worst.lines.count, MOST_SHARED_LINES);
        json_begin_value(json, "sharing");
        sharing_print_json(&worst, json->out);
    }
}

struct error *page_write_description(const struct flame *flame, struct output *out)
{
    const struct profile *profile = flame->paths->profile;
    const struct page_data *data = flame->data;
    struct json *json = &(struct json){out, .is_compact = true};
    json_begin_object(json, NULL);
    json_unsigned(json, "firstEvent", flame->event);
    json_unsigned(json, "slotNanoseconds", data->axis.quantum);
    json_unsigned(json, "slotCount", data->axis.slots);
    json_bool(json, "isPruned", flame->paths->other);
    json_bool(json, "hasTotalsByThread", data->totals.by_thread);
    page_describe_comparison(flame, json);
    json_begin_array(json, "notices");
    VEC_EACH (notice, &flame->notices)
        json_string(json, NULL, *notice);
    json_end_array(json);
    describe_events(profile, json);
    describe_threads(profile, json);
    describe_waits(&data->lanes, &data->axis, json);
    describe_heap(data, json);
    describe_reports(data, json);
    TRY(describe_code(&data->code, json));
    TRY(describe_frames(flame->paths, json));
    json_end_object(json);
    return NULL;
}
