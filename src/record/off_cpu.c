#include "record/off_cpu.h"

#include "arch/registers.h"
#include "base/sort.h"
#include "record/record_source.h"
#include "record/stage.h"

struct off_cpu_step {
    enum { STEP_SAMPLED, STEP_BLOCKED, STEP_PREEMPTED, STEP_RESUMED, STEP_EXITED } kind;
    int32_t tid;
    uint64_t time;
    struct absence *absence; /* owned, for STEP_SAMPLED */
};

struct off_cpu {
    uint32_t event;
    const struct perf_event_attr *attr;
    struct counter_index index;
    VEC(struct off_cpu_step) steps; /* not yet in order */
    struct table away;              /* thread to its `struct absence` */
    byte_vec out;
};

/* A thread's time away from the CPU, and the sample taken as it left. */
struct absence {
    uint64_t since;
    bool is_blocked; /* as opposed to preempted, or not yet known */
    uint64_t sample[];
};

struct error *off_cpu_add_event(struct event_list *events, const struct call_graph *chosen)
{
    struct perf_event_attr attr = {.type = PERF_TYPE_SOFTWARE,
                                   .config = PERF_COUNT_SW_CONTEXT_SWITCHES,
                                   .sample_period = 1,
                                   .sample_type = PERF_SAMPLE_PERIOD,
                                   .context_switch = true};
    struct event_spec *spec = NULL;
    TRY(event_list_add(events, OFF_CPU_EVENT_NAME, &attr, &spec));
    spec->modes_given = true; /* a switch happens in the kernel, so user-only would see none */
    /* Threads block in the C library, where frame pointers would skip the function that called it.
     */
    if ((!chosen->mode || chosen->is_implied) && registers_for_unwinding(arch_of_host()))
        spec->call_graph =
            (struct call_graph){.mode = CALL_GRAPH_AUTO, .stack_size = DWARF_STACK_DEFAULT};
    else if (chosen->mode == CALL_GRAPH_LBR)
        spec->call_graph.mode = CALL_GRAPH_FP; /* only hardware events have branch records */
    return NULL;
}

static struct error *open_off_cpu(struct stage_context *context, void **out)
{
    if (!context->options->sampling.off_cpu)
        return NULL;
    struct off_cpu *off_cpu = *out = calloc(1, sizeof *off_cpu);
    TRY_ALLOC(off_cpu);
    off_cpu->event = (uint32_t)context->options->events->specs.count - 1;
    struct perf_event_attr *attr = &context->header->events.items[off_cpu->event]->attr;
    /* The type under which perf stores, and so recognises, its own off-CPU samples. */
    attr->config = PERF_COUNT_SW_BPF_OUTPUT;
    attr->context_switch = false;
    off_cpu->attr = attr;
    return counter_index_build(&off_cpu->index, context->counters);
}

static struct error *add_sample(struct off_cpu *off_cpu, const struct perf_event_header *record,
                                struct off_cpu_step step)
{
    TRY_ALLOC(VEC_RESERVE(&off_cpu->steps, off_cpu->steps.count + 1));
    TRY_ALLOC(step.absence = malloc(sizeof *step.absence + record->size));
    *step.absence = (struct absence){.since = step.time};
    memcpy(step.absence->sample, record, record->size);
    off_cpu->steps.items[off_cpu->steps.count++] = step;
    return NULL;
}

static struct error *off_cpu_observe(struct off_cpu *off_cpu,
                                     const struct perf_event_header *record,
                                     const struct record_source *source, bool *is_taken)
{
    bool is_ours = source->counter->event == off_cpu->event;
    bool is_switch =
        record->type == PERF_RECORD_SWITCH || record->type == PERF_RECORD_SWITCH_CPU_WIDE;
    bool is_sample = record->type == PERF_RECORD_SAMPLE;
    struct off_cpu_step step = {.kind = STEP_SAMPLED, .tid = source->tid, .time = source->time};
    *is_taken = is_ours && (is_sample || is_switch);
    if (source->tid <= 0) /* the idle task, or a thread that has been reaped */
        return NULL;
    if (record->type == PERF_RECORD_EXIT)
        step.kind = STEP_EXITED;
    else if (is_ours && is_sample)
        return add_sample(off_cpu, record, step);
    else if (!is_ours || !is_switch)
        return NULL;
    else if (!(record->misc & PERF_RECORD_MISC_SWITCH_OUT))
        step.kind = STEP_RESUMED;
    else
        step.kind =
            record->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT ? STEP_PREEMPTED : STEP_BLOCKED;
    TRY_ALLOC(VEC_PUSH(&off_cpu->steps, step));
    return NULL;
}

static struct error *emit(struct off_cpu *off_cpu, struct absence *absence, uint64_t until)
{
    if (!absence || !absence->is_blocked || until <= absence->since)
        return NULL;
    struct perf_event_header *sample = (void *)absence->sample;
    /* It bears the time of the wait's end, since a round may hold nothing much older than itself.
     */
    sample_restamp(sample, off_cpu->attr, until, until - absence->since);
    TRY_ALLOC(VEC_APPEND(&off_cpu->out, sample, (size_t)sample->size));
    return NULL;
}

static struct error *take_step(struct off_cpu *off_cpu, struct off_cpu_step *step)
{
    uint64_t tid = (uint64_t)step->tid;
    struct absence *current = table_get_pointer(&off_cpu->away, tid);

    if (step->kind == STEP_BLOCKED) {
        if (current)
            current->is_blocked = true;
        return NULL;
    }
    table_remove(&off_cpu->away, tid);
    AUTO(heap) struct absence *ended = current;
    if (step->kind == STEP_RESUMED)
        return emit(off_cpu, ended, step->time);
    if (step->kind == STEP_SAMPLED) {
        TRY_ALLOC(table_put_pointer(&off_cpu->away, tid, step->absence));
        step->absence = NULL;
    }
    return NULL;
}

/* A thread leaves on one CPU and returns on another, so the rings' records must be merged. */
static struct error *off_cpu_advance(struct off_cpu *off_cpu, uint64_t time)
{
    AUTO(vec) VEC(struct keyed) order = {0};
    for (size_t i = 0; i < off_cpu->steps.count; i++)
        if (off_cpu->steps.items[i].time <= time)
            TRY_ALLOC(VEC_PUSH(&order, (struct keyed){off_cpu->steps.items[i].time, i}));
    TRY_ALLOC(sort_keyed(order.items, order.count));
    VEC_EACH (next, &order)
        TRY(take_step(off_cpu, &off_cpu->steps.items[next->value]));
    size_t kept = 0;
    VEC_EACH (step, &off_cpu->steps)
        if (step->time > time)
            off_cpu->steps.items[kept++] = *step;
    off_cpu->steps.count = kept;
    return NULL;
}

static struct error *off_cpu_finish(struct off_cpu *off_cpu, uint64_t time)
{
    TRY(off_cpu_advance(off_cpu, UINT64_MAX));
    TABLE_EACH (slot, &off_cpu->away) {
        /* On whole CPUs, a dying thread's last switch comes after its EXIT record. */
        struct task_status status;
        if (task_status_read((pid_t)slot->key, &status) && !status.is_dead)
            TRY(emit(off_cpu, table_slot_pointer(slot), time));
    }
    return NULL;
}

static struct error *run_off_cpu(void *context, struct batch *batch)
{
    struct off_cpu *off_cpu = context;
    RECORDS_EACH (record, batch_records(batch)) {
        struct record_source source = record_source_of(&off_cpu->index, record);
        bool is_taken = false;
        if (source.counter)
            TRY(off_cpu_observe(off_cpu, record, &source, &is_taken));
        TRY_ALLOC(is_taken || VEC_APPEND(&off_cpu->out, record, (size_t)record->size));
    }
    TRY(batch->is_last ? off_cpu_finish(off_cpu, batch->complete_until)
                       : off_cpu_advance(off_cpu, batch->complete_until));
    batch_replace_records(batch, &off_cpu->out);
    return NULL;
}

static void free_off_cpu(void *context)
{
    struct off_cpu *off_cpu = context;
    TABLE_EACH (slot, &off_cpu->away)
        free(table_slot_pointer(slot));
    table_cleanup(&off_cpu->away);
    VEC_EACH (step, &off_cpu->steps)
        free(step->absence);
    vec_cleanup(&off_cpu->steps);
    vec_cleanup(&off_cpu->out);
    counter_index_cleanup(&off_cpu->index);
    free(off_cpu);
}

const struct stage_type off_cpu_stage = {open_off_cpu, run_off_cpu, free_off_cpu};
