#include "view/script/script.h"

#include "analysis/report/trace_key.h"
#include "base/clock.h"
#include "base/intern.h"
#include "view/script/record_text.h"
#include "view/script/script_details.h"
#include "view/script/script_frames.h"

enum {
    COMM_WIDTH = 16,
    ID_WIDTH = 5,
    SECONDS_WIDTH = 5,
    PERIOD_WIDTH = 10,
    MISC_WIDTH = 6,
    FLAGS_WIDTH = 24,
    FRAME_FIELDS = SCRIPT_SYM | SCRIPT_SYMOFF | SCRIPT_DSO | SCRIPT_DSOFF | SCRIPT_SRCLINE,
};

/* What the options come to for one event. */
struct plan {
    uint32_t fields;
    bool shows_stacks;
    size_t frames;      /* an index into the printer's */
    struct output name; /* the event's, as it is shown */
};

/* What one worker has worked out. */
struct printer {
    VEC(struct plan) plans; /* by event index, made on first need */
    VEC(struct frame_texts) frames;
    const char *comm; /* the last that was shown, and its text */
    struct output comm_text;
    size_t source_width; /* It is that of the widest data_src so far, which needs a serial visit. */
    uint64_t sample_count;
    char apart[CACHE_LINE]; /* from the next worker's */
};

struct script {
    const struct script_options *options;
    struct machine *machine;
    const struct recording_header *header;
    struct tracepoints *tracepoints;
    VEC(struct printer) printers;
    struct event_switch event_switch;
    uint64_t time_origin; /* of relative times, which need a serial replay */
};

static struct error *find_frame_texts(struct printer *printer, struct frame_style style,
                                      size_t *index)
{
    for (*index = 0; *index < printer->frames.count; ++*index) {
        const struct frame_style *known = &printer->frames.items[*index].style;
        if (known->fields == style.fields && known->in_stack == style.in_stack &&
            known->inlines == style.inlines)
            return NULL;
    }
    TRY_ALLOC(VEC_PUSH(&printer->frames, (struct frame_texts){.style = style}));
    return NULL;
}

static bool shows_stacks(const struct script_options *options, const struct event *event)
{
    return !options->hide_stacks && event_has_stacks(event);
}

static struct frame_style frame_style_of(const struct script_options *options,
                                         const struct event *event)
{
    uint32_t fields = script_fields_of(&options->fields, event, shows_stacks(options, event));
    bool in_stack = shows_stacks(options, event) && (fields & SCRIPT_IP);
    bool unwinds = attr_is_unwound(&event->attr);
    bool inlines = options->inlines == INLINES_ALWAYS ||
                   (options->inlines == INLINES_IN_UNWOUND_STACKS && unwinds);
    return (struct frame_style){fields & FRAME_FIELDS, in_stack, inlines && in_stack,
                                options->full_paths, options->kernel_paths};
}

static struct error *make_plan(const struct script *script, struct printer *printer,
                               const struct event *event, size_t name_width, struct plan *plan)
{
    const struct script_options *options = script->options;
    struct frame_style style = frame_style_of(options, event);
    plan->fields = script_fields_of(&options->fields, event, shows_stacks(options, event));
    if (options->only_event && options->only_event != event)
        plan->fields = 0;
    plan->shows_stacks = style.in_stack;
    TRY(find_frame_texts(printer, style, &plan->frames));
    output_repeat(&plan->name, ' ', name_width - strlen(event->name));
    output_printable(&plan->name, event->name);
    output_string(&plan->name, ": ");
    return output_flush(&plan->name);
}

/* Plans for the events that have none yet; a pipe may add events at any time. */
static struct error *add_plans(const struct script *script, struct printer *printer)
{
    size_t name_width = 0;
    VEC_EACH (event, &script->header->events)
        name_width = MAX(name_width, strlen((*event)->name));
    size_t first = printer->plans.count;
    TRY_ALLOC(VEC_RESIZE(&printer->plans, script->header->events.count));
    for (size_t i = first; i < printer->plans.count; i++)
        TRY(make_plan(script, printer, script->header->events.items[i], name_width,
                      &printer->plans.items[i]));
    return NULL;
}

static void put_signed(struct output *out, int32_t value, unsigned width, char fill)
{
    if (LIKELY(value >= 0))
        output_decimal(out, (uint64_t)value, width, fill);
    else
        output_printf(out, fill == '0' ? "%0*d" : "%*d", (int)width, value);
}

static void put_comm(const char *comm, bool aligned, struct output *out)
{
    if (aligned)
        output_repeat(out, ' ', COMM_WIDTH - MIN(interned_length(comm), COMM_WIDTH));
    output_printable(out, comm);
    output_char(out, ' ');
}

static void put_ids(uint32_t fields, const struct record_origin *origin, struct output *out)
{
    if ((fields & SCRIPT_PID) && (fields & SCRIPT_TID)) {
        put_signed(out, origin->pid, ID_WIDTH, ' ');
        output_char(out, '/');
        put_signed(out, origin->tid, 0, ' ');
        unsigned width = origin->tid < 0 ? 2 : 1;
        for (int32_t rest = origin->tid / 10; rest; rest /= 10)
            width++;
        output_repeat(out, ' ', 1 + ID_WIDTH - MIN(width, ID_WIDTH));
    } else if (fields & (SCRIPT_PID | SCRIPT_TID)) {
        put_signed(out, fields & SCRIPT_PID ? origin->pid : origin->tid, ID_WIDTH, ' ');
        output_char(out, ' ');
    }
    if (fields & SCRIPT_CPU) {
        output_char(out, '[');
        put_signed(out, origin->cpu, 3, '0');
        output_string(out, "] ");
    }
}

static void put_misc(const struct perf_event_header *record, struct output *out)
{
    static const char *const modes[PERF_RECORD_MISC_CPUMODE_MASK + 1] = {"",  "K", "U", "H",
                                                                         "G", "g", "",  ""};
    const char *mode = modes[record->misc & PERF_RECORD_MISC_CPUMODE_MASK];
    const char *more = "";
    /* One bit has a meaning for each of these types. */
    if (record->misc & PERF_RECORD_MISC_MMAP_DATA) {
        if (record->type == PERF_RECORD_MMAP || record->type == PERF_RECORD_MMAP2)
            more = "M";
        else if (record->type == PERF_RECORD_COMM)
            more = "E";
        else if (record->type == PERF_RECORD_SWITCH || record->type == PERF_RECORD_SWITCH_CPU_WIDE)
            more = record->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT ? "Sp" : "S";
    }
    output_printf(out, "%s%-*s", mode, MISC_WIDTH - (int)strlen(mode), more);
}

static void put_fraction(const struct script *script, uint64_t time, struct output *out)
{
    output_char(out, '.');
    if (script->options->nanoseconds)
        output_decimal(out, time % NS_PER_SECOND, 9, '0');
    else
        output_decimal(out, time % NS_PER_SECOND / 1000, 6, '0');
}

static void put_time_of_day(const struct script *script, uint64_t time, struct output *out)
{
    uint64_t wall = script->header->wall_clock_ns + time - script->header->clock_ns;
    time_t seconds = (time_t)(wall / NS_PER_SECOND);
    struct tm parts;
    char text[64] = "";
    if (localtime_r(&seconds, &parts))
        strftime(text, sizeof text, "%F %T", &parts);
    output_string(out, text);
    put_fraction(script, wall, out);
    output_char(out, ' ');
}

static void put_time(struct script *script, uint64_t time, struct output *out)
{
    enum script_times times = script->options->times;
    if (times != TIMES_AS_RECORDED) {
        uint64_t origin = script->time_origin ? script->time_origin : time;
        script->time_origin = times == TIMES_SINCE_PREVIOUS ? time : origin;
        time -= MIN(time, origin);
    }
    output_decimal(out, time / NS_PER_SECOND, SECONDS_WIDTH, ' ');
    put_fraction(script, time, out);
    output_string(out, ": ");
}

/* What comes between the command's name and what is special to a sample or to another record. */
static void put_origin(struct script *script, uint32_t fields, const struct record_origin *origin,
                       const struct perf_event_header *record, struct output *out)
{
    put_ids(fields, origin, out);
    if (fields & SCRIPT_MISC)
        put_misc(record, out);
    if (fields & SCRIPT_TOD)
        put_time_of_day(script, origin->time, out);
    if (fields & SCRIPT_TIME)
        put_time(script, origin->time, out);
}

static struct error *put_place(const struct script *script, const struct hit *hit,
                               struct frame_texts *texts, struct output *out)
{
    if (!texts->style.in_stack)
        return script_ip(texts, hit, out);
    struct stack stack = {0};
    TRY(hit_stack(hit, script->options->max_stack, &stack));
    if (stack.end == STACK_CUT_LIMIT && stack.count == script->options->max_stack)
        stack.end = STACK_COMPLETE; /* it is as long as was asked for */
    for (uint32_t i = 0; script->options->last_frames && i + 1 < stack.count; i++) {
        if (filter_takes_location(script->options->last_frames, hit->worker,
                                  stack.frames[i].location)) {
            stack.count = i + 1;
            stack.end = stack_is_cut(stack.end) ? STACK_COMPLETE : stack.end;
        }
    }
    output_char(out, '\n');
    return script_stack(texts, &stack, out);
}

static void put_remembered_comm(struct printer *printer, const char *comm, bool aligned,
                                struct output *out)
{
    if (comm != printer->comm) {
        printer->comm_text.size = 0;
        put_comm(comm, false, &printer->comm_text);
        printer->comm = comm;
    }
    if (aligned)
        output_repeat(out, ' ', COMM_WIDTH - MIN(interned_length(comm), COMM_WIDTH));
    output_bytes(out, printer->comm_text.data, printer->comm_text.size);
}

static struct error *put_hit(void *context, const struct hit *hit, struct output *out)
{
    struct script *script = context;
    struct printer *printer = &script->printers.items[hit->worker];
    const struct sample *sample = &hit->sample;
    if (UNLIKELY(sample->event->index >= printer->plans.count))
        TRY(add_plans(script, printer));
    const struct plan *plan = &printer->plans.items[sample->event->index];
    uint32_t fields = plan->fields;
    if (!filter_takes(script->options->filter, hit) ||
        !event_switch_takes(&script->event_switch, sample->event) || !fields)
        return NULL;
    printer->sample_count++;
    if (fields & SCRIPT_COMM)
        put_remembered_comm(printer, hit->task.comm, !plan->shows_stacks, out);
    TRY_ALLOC(!printer->comm_text.failure);
    struct record_origin origin = {sample->event, sample->time, sample->pid, sample->tid,
                                   sample->cpu};
    put_origin(script, fields, &origin, sample->record, out);
    if (fields & SCRIPT_PERIOD) {
        output_decimal(out, sample->period, PERIOD_WIDTH, ' ');
        output_char(out, ' ');
    }
    if (fields & SCRIPT_EVENT)
        output_bytes(out, plan->name.data, plan->name.size);
    if (fields & SCRIPT_FLAGS) /* only decoded hardware traces have any */
        output_repeat(out, ' ', FLAGS_WIDTH);
    if (fields & SCRIPT_TRACE)
        TRY(hit_payload_text(hit, script->tracepoints, out));
    TRY(script_memory_fields(hit, fields, &printer->source_width, out));
    if (fields & SCRIPT_IP)
        TRY(put_place(script, hit, &printer->frames.items[plan->frames], out));
    TRY(script_last_fields(hit, fields, out));
    output_char(out, '\n');
    return NULL;
}

/* The thread that a record is about, which need not be the one that caused it. */
static struct error *find_subject(const struct script *script, const struct side_record *record,
                                  const struct record_origin *origin, struct task *task)
{
    if (record->type == PERF_RECORD_MMAP || record->type == PERF_RECORD_MMAP2)
        return machine_task(script->machine, record->mmap.pid, record->mmap.tid, origin->time,
                            task);
    if (record->type == PERF_RECORD_COMM)
        return machine_task(script->machine, record->comm.pid, record->comm.tid, origin->time,
                            task);
    if (record->type == PERF_RECORD_NAMESPACES)
        return machine_task(script->machine, record->other_task.pid, record->other_task.tid,
                            origin->time, task);
    if (record->type == PERF_RECORD_FORK || record->type == PERF_RECORD_EXIT)
        return machine_task(script->machine, record->task.pid, record->task.tid, origin->time,
                            task);
    return NULL;
}

static struct error *put_side(void *context, const struct perf_event_header *record,
                              const struct side_record *decoded, const struct task *task,
                              struct output *out)
{
    struct script *script = context;
    const struct script_options *options = script->options;
    if (record->type == RECORD_FINISHED_ROUND && options->show_rounds)
        side_record_text(record, decoded, out);
    struct record_origin origin = decoded->origin;
    if (record->type >= RECORD_HEADER_ATTR || !(options->shown_records >> record->type & 1) ||
        (origin.time && !filter_takes_time(options->filter, origin.time)))
        return NULL;
    bool stacks = shows_stacks(options, origin.event);
    uint32_t fields = script_fields_of(&options->fields, origin.event, stacks);
    struct task subject = *task;
    TRY(find_subject(script, decoded, &origin, &subject));
    if (fields & SCRIPT_COMM)
        put_comm(subject.comm, !stacks || !(fields & SCRIPT_IP), out);
    put_origin(script, fields, &origin, record, out);
    side_record_text(record, decoded, out);
    return NULL;
}

static bool lines_depend_on_order(const struct script *script)
{
    uint32_t fields = 0;
    VEC_EACH (event, &script->header->events)
        fields |= script_fields_of(&script->options->fields, *event, false);
    return script->options->times != TIMES_AS_RECORDED || (fields & SCRIPT_DATA_SRC) ||
           script->event_switch.on || script->event_switch.off;
}

/* A pipe may yet add an event that needs more. */
static enum hit_fields fields_to_read(const struct script *script)
{
    if (script->header->storage.pipe_format)
        return HIT_EVERYTHING;
    bool needs_names = filter_reads_locations(script->options->filter);
    VEC_EACH (event, &script->header->events) {
        const struct script_options *options = script->options;
        uint32_t fields = script_fields_of(&options->fields, *event, shows_stacks(options, *event));
        bool shows_code = fields & (SCRIPT_IP | SCRIPT_TRACE);
        if (script_fields_are_inferred(fields, *event) ||
            (shows_code && !frame_style_needs_only_functions(frame_style_of(options, *event))))
            return HIT_EVERYTHING;
        needs_names |= shows_code;
    }
    return needs_names ? HIT_FUNCTION_STACK : HIT_PAYLOAD;
}

static bool shows_all_inlines(const struct script *script)
{
    const struct script_options *options = script->options;
    bool shows_all = !options->filter && !options->last_frames && !options->only_event;
    VEC_EACH (event, &script->header->events)
        shows_all &= event_is_dummy(*event) || frame_style_of(options, *event).inlines;
    return shows_all;
}

static void script_cleanup(struct script *script)
{
    VEC_EACH (printer, &script->printers) {
        VEC_EACH (plan, &printer->plans)
            output_cleanup(&plan->name);
        VEC_EACH (texts, &printer->frames)
            frame_texts_cleanup(texts);
        vec_cleanup(&printer->plans);
        vec_cleanup(&printer->frames);
        output_cleanup(&printer->comm_text);
    }
    vec_cleanup(&script->printers);
    tracepoints_free(script->tracepoints);
}

struct error *script_text(struct session *session, const struct script_options *options,
                          struct output *out, uint64_t *count)
{
    AUTO(script)
    struct script script = {.options = options,
                            .event_switch = options->event_switch,
                            .machine = session_machine(session),
                            .header = recording_header(session_recording(session))};
    TRY(script_fields_check(&options->fields, script.header));
    TRY_ALLOC(VEC_RESIZE(&script.printers, session_workers(session)));
    TRY(tracepoints_new(script.header, &script.tracepoints));
    struct visitor visitor = {
        .hit = put_hit,
        .side = options->shown_records || options->show_rounds ? put_side : NULL,
        .context = &script,
        .fields = fields_to_read(&script) | (shows_all_inlines(&script) ? HIT_INLINES : 0),
        .order = lines_depend_on_order(&script) ? VISIT_SERIAL : VISIT_PARALLEL,
        .out = out};
    TRY(session_visit(session, &visitor));
    *count = 0;
    VEC_EACH (printer, &script.printers)
        *count += printer->sample_count;
    return NULL;
}
