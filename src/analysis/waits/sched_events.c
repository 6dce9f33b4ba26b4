#include "analysis/waits/sched_events.h"

#include "analysis/profile/tuples.h"
#include "base/cursor.h"
#include "perfdata/tracepoints/tracepoint_fields.h"

enum role {
    ROLE_NONE,
    ROLE_SWITCH,
    ROLE_WAKING,
    ROLE_WAKEUP,
    ROLE_WAKEUP_NEW,
    ROLE_MIGRATE,
    ROLE_RUNTIME,
    ROLE_OFF_CPU,
    ROLE_WAKER,
    ROLE_CPU_TIME,
};

enum field { FIELD_TID, FIELD_COMM, FIELD_VALUE, FIELD_SECOND, FIELD_NEXT_COMM, FIELD_COUNT };

static const struct {
    const char *name, *fields[FIELD_COUNT];
} known_events[ROLE_CPU_TIME] = {
    [ROLE_SWITCH] = {"sched:sched_switch",
                     {"prev_pid", "prev_comm", "prev_state", "next_pid", "next_comm"}},
    [ROLE_WAKING] = {"sched:sched_waking", {"pid", "comm", "common_flags"}},
    [ROLE_WAKEUP] = {"sched:sched_wakeup", {"pid", "comm", "common_flags"}},
    [ROLE_WAKEUP_NEW] = {"sched:sched_wakeup_new", {"pid", "comm"}},
    [ROLE_MIGRATE] = {"sched:sched_migrate_task", {"pid", "comm", "orig_cpu", "dest_cpu"}},
    [ROLE_RUNTIME] = {"sched:sched_stat_runtime", {"pid", "", "runtime"}},
    [ROLE_OFF_CPU] = {OFF_CPU_EVENT_NAME},
    [ROLE_WAKER] = {WAKEUP_EVENT_NAME},
};

/* A recording has millions of these payloads, so each field's place is worked out once. */
struct field_place {
    uint32_t offset, size;
    const struct tep_format_field *dynamic; /* It is set if the field only points to its bytes. */
};

struct layout {
    enum role role;
    bool swapped;
    struct field_place fields[FIELD_COUNT];
};

struct reader {
    sched_event_visitor *visit;
    void *context;
    bool with_stacks, has_new_wakeups;
    struct sched_sources sources;
    struct tracepoints *tracepoints;
    VEC(struct layout) layouts; /* by the event's index */
};

static void reader_cleanup(struct reader *reader)
{
    tracepoints_free(reader->tracepoints);
    vec_cleanup(&reader->layouts);
}

static bool samples_cpu_time(const struct perf_event_attr *attr)
{
    if (attr->type == PERF_TYPE_SOFTWARE)
        return attr->config == PERF_COUNT_SW_CPU_CLOCK || attr->config == PERF_COUNT_SW_TASK_CLOCK;
    return attr->type == PERF_TYPE_HARDWARE && (uint32_t)attr->config == PERF_COUNT_HW_CPU_CYCLES;
}

static enum role role_of(const struct event *event)
{
    for (enum role role = ROLE_SWITCH; role < COUNT_OF(known_events); role++) {
        size_t length = strlen(known_events[role].name);
        if (!strncmp(event->name, known_events[role].name, length) &&
            strchr(":/", event->name[length]))
            return role;
    }
    return samples_cpu_time(&event->attr) ? ROLE_CPU_TIME : ROLE_NONE;
}

static bool has_role(const struct recording_header *header, enum role role)
{
    VEC_EACH (event, &header->events)
        if (role_of(*event) == role)
            return true;
    return false;
}

struct sched_sources sched_sources_of(const struct recording_header *header)
{
    struct sched_sources sources = {.switch_tracepoints = has_role(header, ROLE_SWITCH),
                                    .wakeups = has_role(header, ROLE_WAKING) ||
                                               has_role(header, ROLE_WAKEUP) ||
                                               has_role(header, ROLE_WAKER),
                                    .runtimes = has_role(header, ROLE_RUNTIME),
                                    .off_cpu_samples = has_role(header, ROLE_OFF_CPU)};
    VEC_EACH (event, &header->events)
        sources.switch_records |= (*event)->attr.context_switch;
    return sources;
}

static struct field_place place_of(const struct tep_format_field *field)
{
    return field ? (struct field_place){(uint32_t)field->offset, (uint32_t)field->size,
                                        field->flags & TEP_FIELD_IS_DYNAMIC ? field : NULL}
                 : (struct field_place){0};
}

static inline struct bytes bytes_in(const struct layout *layout, enum field field,
                                    struct bytes payload)
{
    const struct field_place *place = &layout->fields[field];
    if (UNLIKELY(place->dynamic))
        return tracepoint_field_bytes(place->dynamic, payload);
    return (uint64_t)place->offset + place->size <= payload.size
               ? (struct bytes){payload.data + place->offset, place->size}
               : (struct bytes){0};
}

static inline uint64_t number_in(const struct layout *layout, enum field field,
                                 struct bytes payload)
{
    struct bytes bytes = bytes_in(layout, field, payload);
    struct cursor in = cursor_over(bytes.data, bytes.size);
    in.swapped = layout->swapped;
    return bytes.size == sizeof(uint32_t)   ? cursor_u32(&in)
           : bytes.size == sizeof(uint64_t) ? cursor_u64(&in)
                                            : cursor_u8(&in);
}

static struct error *find_layouts(struct reader *reader, const struct recording_header *header)
{
    TRY(tracepoints_new(header, &reader->tracepoints));
    bool has_waking = has_role(header, ROLE_WAKING);
    VEC_EACH (event, &header->events) {
        struct layout layout = {role_of(*event), header->storage.swapped};
        /* Only sched_waking is sure to fire in the waker. */
        if (layout.role == ROLE_WAKEUP && has_waking)
            layout.role = ROLE_NONE;
        if (layout.role && layout.role < ROLE_OFF_CPU) {
            struct tep_event *format = NULL;
            const char *const *names = known_events[layout.role].fields;
            TRY(tracepoints_format(reader->tracepoints, *event, &format));
            for (enum field i = 0; format && i < FIELD_COUNT && names[i]; i++)
                layout.fields[i] = place_of(tep_find_any_field(format, names[i]));
            if (!layout.fields[FIELD_TID].size)
                return error_new(ERROR_FORMAT, "the recording lacks the format of %s",
                                 (*event)->name);
        }
        TRY_ALLOC(VEC_PUSH(&reader->layouts, layout));
    }
    return NULL;
}

static char state_letter(uint64_t state)
{
    /* The bits above these say that it was preempted. */
    static const char letters[] = "SDTtXZPI";
    return state & UINT8_MAX ? letters[__builtin_ctzll(state)] : 'R';
}

static inline void read_task(const struct layout *layout, const struct sample *sample,
                             enum field tid_field, enum field comm_field, struct sched_task *task)
{
    task->tid = (int32_t)number_in(layout, tid_field, sample->raw);
    task->pid = task->tid == sample->tid ? sample->pid : -1;
    task->comm = bytes_in(layout, comm_field, sample->raw);
}

static struct error *give(const struct reader *reader, struct sched_event *event,
                          enum sched_event_kind kind)
{
    event->kind = kind;
    TRY(reader->visit(reader->context, event));
    return NULL;
}

static struct error *give_stack(const struct reader *reader, struct sched_event *event,
                                enum sched_event_kind kind)
{
    bool has_stack = reader->with_stacks && event_has_stacks(event->hit->sample.event);
    return has_stack ? give(reader, event, kind) : NULL;
}

static struct error *take_switch(const struct reader *reader, const struct layout *layout,
                                 struct sched_event *event)
{
    event->state = state_letter(event->value);
    read_task(layout, &event->hit->sample, FIELD_SECOND, FIELD_NEXT_COMM, &event->other);
    if (event->state != 'R')
        TRY(give_stack(reader, event, SCHED_LEAVING));
    /* On single processes, only the records tell when a thread comes back. */
    if (reader->sources.switch_records)
        return NULL;
    TRY(give(reader, event, SCHED_SWITCH_OUT));
    read_task(layout, &event->hit->sample, FIELD_SECOND, FIELD_NEXT_COMM, &event->task);
    return give(reader, event, SCHED_SWITCH_IN);
}

static struct error *take_tracepoint(const struct reader *reader, const struct layout *layout,
                                     struct sched_event *event)
{
    const struct sample *sample = &event->hit->sample;
    event->other = (struct sched_task){sample->pid, sample->tid};
    read_task(layout, sample, FIELD_TID, FIELD_COMM, &event->task);
    event->value = number_in(layout, FIELD_VALUE, sample->raw);
    switch (layout->role) {
    case ROLE_SWITCH:
        return take_switch(reader, layout, event);
    case ROLE_WAKEUP_NEW:
        return give(reader, event, SCHED_FORK);
    case ROLE_RUNTIME:
        return give(reader, event, SCHED_RUNTIME);
    case ROLE_MIGRATE:
        event->value = pack_pair((uint32_t)event->value,
                                 (uint32_t)number_in(layout, FIELD_SECOND, sample->raw));
        return give(reader, event, SCHED_MIGRATE);
    default:
        event->value = wakeup_context_of(event->value);
        TRY(give(reader, event, SCHED_WAKEUP));
        return event->value == WAKEUP_IN_INTERRUPT ? NULL
                                                   : give_stack(reader, event, SCHED_WAKER_STACK);
    }
}

/* The first recordings of off-CPU time have its samples and nothing else. */
static struct error *take_wait(const struct reader *reader, struct sched_event *event)
{
    const struct sample *sample = &event->hit->sample;
    if (sample->time > INT64_MAX) /* perf gives this time to its sums for a whole recording. */
        return NULL;
    if (!reader->sources.switch_records && !reader->sources.switch_tracepoints) {
        event->time = sample->time - MIN(sample->time, sample->period);
        event->state = 'S';
        TRY(give(reader, event, SCHED_SWITCH_OUT));
        event->time = sample->time;
        TRY(give(reader, event, SCHED_SWITCH_IN));
    }
    return reader->with_stacks ? give(reader, event, SCHED_WAITED) : NULL;
}

static struct error *take_hit(void *context, const struct hit *hit, UNUSED struct output *out)
{
    const struct reader *reader = context;
    const struct sample *sample = &hit->sample;
    if (sample->event->index >= reader->layouts.count)
        return NULL;
    const struct layout *layout = &reader->layouts.items[sample->event->index];
    struct sched_event event = {.cpu = sample->cpu,
                                .time = sample->time,
                                .task = {sample->pid, sample->tid},
                                .other = {-1, -1},
                                .hit = hit};
    switch (layout->role) {
    case ROLE_NONE:
        return NULL;
    case ROLE_OFF_CPU:
        return take_wait(reader, &event);
    case ROLE_WAKER:
        event.other = event.task;
        event.task = (struct sched_task){-1, (int32_t)sample->weight};
        return give_stack(reader, &event, SCHED_WAKER_STACK);
    case ROLE_CPU_TIME:
        return give(reader, &event, SCHED_SAMPLE);
    default:
        return take_tracepoint(reader, layout, &event);
    }
}

static struct error *take_extension(const struct reader *reader,
                                    const struct extension_record *extension)
{
    struct cursor in = cursor_over(extension->payload.data, extension->payload.size);
    struct sched_event event = {
        .cpu = -1, .time = extension->time, .task = {-1, (int32_t)cursor_uleb(&in)}};
    if (extension->kind == EXTENSION_WAKEUP) {
        event.kind = SCHED_WAKEUP;
        event.other = (struct sched_task){-1, (int32_t)cursor_uleb(&in)};
        event.value = cursor_uleb(&in);
    } else if (extension->kind == EXTENSION_RUN_DELAY) {
        event.kind = SCHED_RUN_DELAY;
        event.value = cursor_uleb(&in);
    } else if (extension->kind == EXTENSION_ARGUMENTS) {
        event.kind = SCHED_ARGUMENTS;
        event.text = (struct bytes){in.at, cursor_left(&in)};
    } else if (extension->kind == EXTENSION_SAMPLING_ENDS) {
        return give(reader, &event, SCHED_ENDING);
    } else if (extension->kind == EXTENSION_SAMPLING_BEGINS) {
        return give(reader, &event, SCHED_BEGINNING);
    } else {
        return extension->kind == EXTENSION_SAMPLING_GOES_ON ? give(reader, &event, SCHED_TICK)
                                                             : NULL;
    }
    return in.overrun ? NULL : give(reader, &event, event.kind);
}

static struct error *take_side(void *context, UNUSED const struct perf_event_header *record,
                               const struct side_record *side, UNUSED const struct task *task,
                               UNUSED struct output *out)
{
    const struct reader *reader = context;
    if (side->type == RECORD_HEADER_EVENT_TYPE)
        return take_extension(reader, &side->extension);
    struct sched_event event = {.cpu = side->origin.cpu,
                                .time = side->origin.time,
                                .task = {side->origin.pid, side->origin.tid},
                                .other = {-1, -1}};
    if (!event.time) /* It describes what was there before. */
        return NULL;
    switch (side->type) {
    case PERF_RECORD_SWITCH_CPU_WIDE:
        event.other = (struct sched_task){side->other_task.pid, side->other_task.tid};
        __attribute__((fallthrough));
    case PERF_RECORD_SWITCH:
        event.state = side->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT ? 'R' : 'S';
        return give(reader, &event,
                    side->misc & PERF_RECORD_MISC_SWITCH_OUT ? SCHED_SWITCH_OUT : SCHED_SWITCH_IN);
    case PERF_RECORD_FORK:
        event.task = (struct sched_task){side->task.pid, side->task.tid};
        event.other = (struct sched_task){side->task.parent_pid, side->task.parent_tid};
        return reader->has_new_wakeups ? NULL : give(reader, &event, SCHED_FORK);
    case PERF_RECORD_EXIT:
        event.task = (struct sched_task){side->task.pid, side->task.tid};
        return give(reader, &event, SCHED_EXIT);
    case PERF_RECORD_COMM:
        return side->misc & PERF_RECORD_MISC_COMM_EXEC ? give(reader, &event, SCHED_EXEC) : NULL;
    default:
        return NULL;
    }
}

struct error *sched_events_visit(struct session *session, bool with_stacks,
                                 sched_event_visitor *visit, void *context)
{
    const struct recording_header *header = recording_header(session_recording(session));
    AUTO(reader)
    struct reader reader = {visit, context, with_stacks, has_role(header, ROLE_WAKEUP_NEW),
                            sched_sources_of(header)};
    TRY(find_layouts(&reader, header));
    struct visitor visitor = {.fields = with_stacks ? HIT_FUNCTION_STACK : HIT_PAYLOAD,
                              .order = VISIT_SERIAL,
                              .hit = take_hit,
                              .side = take_side,
                              .context = &reader};
    return session_visit(session, &visitor);
}
