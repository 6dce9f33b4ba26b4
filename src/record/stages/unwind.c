/*
 * Turns registers and stack bytes into ordinary call chains, with the frames of language runtimes.
 * In samples that are not unwound, it names the code that those runtimes have compiled.
 */
#include "record/live_stack.h"
#include "record/sample_edit.h"
#include "record/stage.h"
#include "runtime/readers.h"
#include "unwind/chain.h"

#include <inttypes.h>
#include <stdatomic.h>

enum { CUT_PERCENT_TO_WARN = 5 };

struct unwind_worker {
    u64_vec frames, chain;
    struct live_stacks stacks;
    uint64_t ends[STACK_END_COUNT];
    char apart[CACHE_LINE];
};

struct unwinding {
    struct stage_context *context;
    struct recording *decoder;
    bool keeps_registers;
    byte_vec rewritten;
    struct unwind_worker workers[WORKERS_MAX];
};

/* The size of the copy stays, as the mark that attr_is_unwound looks for. */
static void describe_unwound_samples(struct perf_event_attr *attr, bool keeps_registers)
{
    attr->sample_type &= ~(uint64_t)PERF_SAMPLE_STACK_USER;
    attr->exclude_callchain_user = false;
    if (keeps_registers)
        return;
    attr->sample_type &= ~(uint64_t)PERF_SAMPLE_REGS_USER;
    attr->sample_regs_user = 0;
}

/* An earlier stage may have unwound an event's samples already. */
static bool must_unwind(const struct unwinding *stage, const struct event *event)
{
    return event->attr.sample_type & PERF_SAMPLE_STACK_USER &&
           event_is_unwound(&stage->context->options->events->specs.items[event->index]);
}

static struct error *open_unwinding(struct stage_context *context, void **out)
{
    const struct recorder_options *options = context->options;
    struct recording_header *header = context->header;
    bool unwinds = false;
    VEC_EACH (spec, &options->events->specs)
        unwinds |= event_is_unwound(spec);
    if (!unwinds && options->sampling.no_runtimes)
        return NULL;
    struct unwinding *stage = *out = calloc(1, sizeof *stage);
    TRY_ALLOC(stage);
    stage->context = context;
    context->unwinding = stage;
    stage->keeps_registers = options->sampling.user_registers || options->sampling.data_addresses;
    TRY(recording_of_events(header, &stage->decoder));
    VEC_EACH (event, &header->events)
        if (must_unwind(stage, *event))
            describe_unwound_samples(&(*event)->attr, stage->keeps_registers);
    return NULL;
}

/* Flat reports go by the sampled address. Inferring a data address needs the real instruction. */
static bool may_rename_ip(const struct unwinding *stage, const struct sample *sample)
{
    return privilege_of(sample->cpumode) == PRIVILEGE_USER && !stage->keeps_registers;
}

static struct error *acquire_readers(const struct stage_context *context, const struct hit *hit,
                                     struct process_readers **out)
{
    return context->readers
               ? runtime_readers_acquire(context->readers, &hit->sample, &hit->task.moment, out)
               : NULL;
}

struct error *stage_unwind_hit(struct stage_context *context, const struct hit *hit,
                               const u64_vec **chain)
{
    const struct sample *sample = &hit->sample;
    struct unwind_worker *worker = &context->unwinding->workers[hit->worker];
    AUTO(process_readers) struct process_readers *readers = NULL;
    TRY(acquire_readers(context, hit, &readers));
    struct frame_provider provider = process_readers_provider(readers);
    struct stack_source source = live_stacks_source(&worker->stacks);
    struct chain_helpers helpers = {readers ? &provider : NULL, &source};
    struct chain_extent extent;
    TRY(chain_unwind(hit->resolver, sample, &hit->task.moment, helpers, &worker->frames, &extent));
    live_stacks_prepare(&worker->stacks, sample, &hit->task.moment, &extent);
    uint32_t small_size =
        context->options->events->specs.items[sample->event->index].small_stack_size;
    if (small_size && extent.needed_size > small_size)
        atomic_fetch_add_explicit(&context->progress.deep_stacks, 1, memory_order_relaxed);
    enum stack_end end = extent.end;
    if (readers)
        TRY(process_readers_finish(readers, sample, &worker->frames, &end));
    /* A larger copy would not help a sample that has none, as when the recorder is behind. */
    worker->ends[end] += sample->user_stack.size > 0;
    *chain = &worker->chain;
    return chain_encode(sample, &worker->frames, end, &worker->chain);
}

static struct error *unwind_sample(struct unwinding *stage, const struct hit *hit, byte_vec *out)
{
    const struct sample *sample = &hit->sample;
    const struct unwind_worker *worker = &stage->workers[hit->worker];
    const u64_vec *chain = NULL;
    TRY(stage_unwind_hit(stage->context, hit, &chain));
    size_t start = out->count;
    TRY_ALLOC(sample_copy_with_chain(sample, chain, stage->keeps_registers, out));
    if (worker->frames.count && is_runtime_address(worker->frames.items[0]) &&
        may_rename_ip(stage, sample))
        *sample_ip_in(sample, out->items + start) = worker->frames.items[0];
    return NULL;
}

static struct error *name_compiled_code(const struct unwinding *stage, const struct sample *sample,
                                        struct process_readers *readers, uint8_t *copy)
{
    if (may_rename_ip(stage, sample))
        TRY(process_readers_name_code(readers, false, sample_ip_in(sample, copy)));
    uint32_t first = chain_user_start(sample) + 1;
    for (uint32_t i = first; i < sample->callchain_size; i++) {
        size_t offset =
            (size_t)((const uint8_t *)&sample->callchain[i] - (const uint8_t *)sample->record);
        TRY(process_readers_name_code(readers, i > first, (uint64_t *)(copy + offset)));
    }
    return NULL;
}

static struct error *visit_sample(void *context, struct hit *hit, byte_vec *out)
{
    struct unwinding *stage = context;
    const struct sample *sample = &hit->sample;
    if (must_unwind(stage, sample->event))
        return unwind_sample(stage, hit, out);
    size_t start = out->count;
    TRY_ALLOC(VEC_APPEND(out, sample->record, (size_t)sample->record->size));
    /* Stack bytes that go into the file are unwound by its reader, from the real addresses. */
    AUTO(process_readers) struct process_readers *readers = NULL;
    if (!(sample->event->attr.sample_type & PERF_SAMPLE_STACK_USER))
        TRY(acquire_readers(stage->context, hit, &readers));
    return readers ? name_compiled_code(stage, sample, readers, out->items + start) : NULL;
}

static void tell_of_cut_stacks(const struct unwinding *stage)
{
    uint64_t total = 0, cut = 0;
    for (const struct unwind_worker *worker = stage->workers; worker < stage->workers + WORKERS_MAX;
         worker++) {
        cut += worker->ends[STACK_CUT_NO_BYTES];
        for (unsigned end = STACK_COMPLETE; end < STACK_END_COUNT; end++)
            total += worker->ends[end];
    }
    if (!cut || cut * 100 < total * CUT_PERCENT_TO_WARN)
        return;
    const struct recorder_options *options = stage->context->options;
    uint32_t size = 0;
    VEC_EACH (spec, &options->events->specs)
        size = MAX(size, spec->attr.sample_stack_user);
    note(options->notes, NOTE_WARNING,
         "%" PRIu64 " of %" PRIu64 " stacks went beyond the copy of %u bytes, and are cut.\n%s",
         cut, total, size,
         size < STACK_COPY_MAX
             ? "Copy more with --call-graph auto,SIZE, up to 65528."
             : "The kernel copies no more. Frames with a frame pointer are followed beyond it.");
}

static struct error *run_unwinding(void *context, struct batch *batch)
{
    struct unwinding *stage = context;
    struct record_visitor visitor = {stage->decoder, visit_sample, stage};
    TRY(stage_visit_samples(stage->context, batch_records(batch), &visitor, &stage->rewritten));
    batch_replace_records(batch, &stage->rewritten);
    if (batch->is_last)
        tell_of_cut_stacks(stage);
    return NULL;
}

static void free_unwinding(void *context)
{
    struct unwinding *stage = context;
    for (size_t i = 0; i < WORKERS_MAX; i++) {
        vec_cleanup(&stage->workers[i].frames);
        vec_cleanup(&stage->workers[i].chain);
        live_stacks_cleanup(&stage->workers[i].stacks);
    }
    vec_cleanup(&stage->rewritten);
    recording_cleanup(&stage->decoder);
    free(stage);
}

const struct stage_type unwind_stage = {open_unwinding, run_unwinding, free_unwinding};
