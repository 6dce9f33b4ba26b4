#include "record/chain_rewriter.h"

#include "base/clock.h"
#include "base/sort.h"
#include "perfdata/writer.h"

#include <errno.h>
#include <sys/mman.h>

/* Threads are sampled for a little while after their EXIT record. */
#define FORGET_AFTER (2 * NS_PER_SECOND)

enum { WORD = sizeof(uint64_t) };

static struct error *copy_header(const struct recording_header *header, struct recording **out)
{
    static const char name[] = "the samples to unwind";
    AUTO(fd) int fd = memfd_create("header", MFD_CLOEXEC);
    if (fd < 0)
        return error_errno(errno, "cannot prepare to unwind");
    AUTO(writer) struct writer *writer = NULL;
    TRY(writer_open(&(struct writer_options){.fd = fd, .name = name, .pipe_format = true}, header,
                    &writer));
    TRY(writer_end_round(writer));
    TRY(writer_flush(writer));
    lseek(fd, 0, SEEK_SET);
    return recording_open(
        &(struct recording_options){.path = name, .use_fd = true, .fd = fd, .force = true}, out);
}

static void rewrite_attr(struct perf_event_attr *attr, bool keep_registers)
{
    attr->sample_type &= ~(uint64_t)PERF_SAMPLE_STACK_USER;
    attr->sample_stack_user = 0;
    attr->exclude_callchain_user = false;
    if (keep_registers)
        return;
    attr->sample_type &= ~(uint64_t)PERF_SAMPLE_REGS_USER;
    attr->sample_regs_user = 0;
}

struct error *chain_rewriter_open(struct chain_rewriter *rewriter, const struct event_list *events,
                                  bool keep_registers, struct recording_header *header)
{
    rewriter->keeps_registers = keep_registers;
    TRY(copy_header(header, &rewriter->sampled));
    TRY_ALLOC(VEC_RESIZE(&rewriter->is_rewritten, header->events.count));
    for (size_t i = 0; i < MIN(events->specs.count, header->events.count); i++) {
        struct perf_event_attr *attr = &header->events.items[i]->attr;
        if (events->specs.items[i].call_graph.mode != CALL_GRAPH_AUTO ||
            !attr_needs_unwinding(attr) || !(attr->sample_type & PERF_SAMPLE_CALLCHAIN))
            continue;
        rewriter->is_rewritten.items[i] = true;
        rewrite_attr(attr, keep_registers);
    }
    static const struct naming_options naming = {.live = true, .no_demangle = true};
    TRY(machine_new(recording_header(rewriter->sampled), &naming, &rewriter->machine));
    TRY(resolver_new(rewriter->machine, &rewriter->resolver));
    return runtime_readers_open(rewriter->machine,
                                &(struct runtime_setup){.clock = CLOCK_MONOTONIC, .unwinds = true},
                                &rewriter->readers);
}

void chain_rewriter_cleanup(struct chain_rewriter *rewriter)
{
    runtime_readers_cleanup(&rewriter->readers);
    vec_cleanup(&rewriter->frames);
    resolver_cleanup(&rewriter->resolver);
    machine_cleanup(&rewriter->machine);
    recording_cleanup(&rewriter->sampled);
    vec_cleanup(&rewriter->is_rewritten);
    vec_cleanup(&rewriter->waiting);
    vec_cleanup(&rewriter->chain);
}

/* Where the fields of a sample lie that change, in the order of the record. */
struct sample_layout {
    const uint8_t *chain, *after_chain, *registers, *stack, *after_stack, *end;
};

static struct sample_layout layout_of(const struct sample *sample)
{
    const struct perf_event_attr *attr = &sample->event->attr;
    struct sample_layout at = {
        .chain = (const uint8_t *)(sample->callchain - 1),
        .after_chain = (const uint8_t *)(sample->callchain + sample->callchain_size),
        .end = (const uint8_t *)sample->record + sample->record->size,
    };
    at.registers = at.after_chain;
    if (attr->sample_type & PERF_SAMPLE_RAW)
        at.registers += ALIGN_UP(sizeof(uint32_t) + sample->raw.size, WORD);
    if (attr->sample_type & PERF_SAMPLE_BRANCH_STACK)
        at.registers = (const uint8_t *)(sample->branches + sample->branch_count);
    size_t register_count = (size_t)__builtin_popcountll(sample->user_registers.mask);
    at.stack = at.registers + (1 + register_count) * WORD;
    uint64_t size = 0;
    memcpy(&size, at.stack, sizeof size);
    at.after_stack = at.stack + WORD + (size ? size + WORD : 0);
    return at;
}

static bool append_span(byte_vec *out, const void *start, const void *end)
{
    size_t size = (size_t)((const uint8_t *)end - (const uint8_t *)start);
    return VEC_APPEND(out, start, size);
}

static bool append_word(byte_vec *out, uint64_t word)
{
    return VEC_APPEND(out, &word, sizeof word);
}

static void close_record(byte_vec *out, size_t start)
{
    ((struct perf_event_header *)(out->items + start))->size = (uint16_t)(out->count - start);
}

/* Decodes a record that is to be rewritten, and appends any other as it is. */
static struct error *decode_or_copy(const struct chain_rewriter *rewriter,
                                    const struct perf_event_header *record, struct sample *sample,
                                    byte_vec *out)
{
    if (record->type == PERF_RECORD_SAMPLE) {
        TRY(sample_decode(rewriter->sampled, record, sample));
        if (rewriter->is_rewritten.items[sample->event->index])
            return NULL;
    }
    sample->record = NULL;
    TRY_ALLOC(VEC_APPEND(out, record, ALIGN_UP((size_t)record->size, WORD)));
    return NULL;
}

struct error *chain_rewriter_trim(const struct chain_rewriter *rewriter, struct bytes records,
                                  byte_vec *out)
{
    RECORDS_EACH (record, records) {
        struct sample sample;
        TRY(decode_or_copy(rewriter, record, &sample, out));
        if (!sample.record)
            continue;
        struct sample_layout at = layout_of(&sample);
        size_t start = out->count, kept = ALIGN_UP(sample.user_stack.size, WORD);
        TRY_ALLOC(append_span(out, record, at.stack) && append_word(out, kept));
        if (kept)
            TRY_ALLOC(VEC_APPEND(out, sample.user_stack.data, kept) &&
                      append_word(out, sample.user_stack.size));
        TRY_ALLOC(append_span(out, at.after_stack, at.end));
        close_record(out, start);
    }
    return NULL;
}

struct error *chain_rewriter_preview(struct chain_rewriter *rewriter, struct bytes round)
{
    RECORDS_EACH (record, round)
        if (machine_wants(record))
            TRY_ALLOC(
                VEC_PUSH(&rewriter->waiting, (struct keyed){record_time(rewriter->sampled, record),
                                                            (uintptr_t)record}));
    return NULL;
}

/* Brings the machine up to the time of the round's last record. */
static struct error *advance_machine(struct chain_rewriter *rewriter, struct bytes round)
{
    uint64_t earliest = UINT64_MAX, latest = 0;
    RECORDS_EACH (record, round) {
        uint64_t time = record_time(rewriter->sampled, record);
        earliest = MIN(earliest, time);
        latest = MAX(latest, time);
    }
    struct keyed *waiting = rewriter->waiting.items;
    TRY_ALLOC(sort_keyed(waiting, rewriter->waiting.count));
    size_t due = count_at_or_below(waiting, rewriter->waiting.count, sizeof *waiting, latest);
    for (size_t i = 0; i < due; i++) {
        struct side_record decoded;
        TRY(side_record_decode(rewriter->sampled, (const void *)(uintptr_t)waiting[i].value,
                               &decoded));
        TRY(machine_apply(rewriter->machine, &decoded, waiting[i].key));
    }
    rewriter->waiting.count -= due;
    if (due)
        memmove(waiting, waiting + due, rewriter->waiting.count * sizeof *waiting);
    if (earliest <= latest && earliest > rewriter->forgotten_before + 2 * FORGET_AFTER) {
        rewriter->forgotten_before = earliest - FORGET_AFTER;
        machine_forget_before(rewriter->machine, rewriter->forgotten_before);
    }
    runtime_readers_advance(rewriter->readers, latest);
    return machine_settle(rewriter->machine);
}

static struct error *rewrite_sample(struct chain_rewriter *rewriter, const struct sample *sample,
                                    byte_vec *out)
{
    struct task task;
    enum stack_end end = STACK_AS_RECORDED;
    u64_vec *chain = &rewriter->chain;
    TRY(machine_task(rewriter->machine, sample->pid, sample->tid, sample->time, &task));
    AUTO(process_readers) struct process_readers *readers = NULL;
    TRY(runtime_readers_acquire(rewriter->readers, sample, &task.moment, &readers));
    struct frame_provider provider = process_readers_provider(readers);
    u64_vec *frames = &rewriter->frames;
    TRY(chain_unwind(rewriter->resolver, sample, &task.moment, readers ? &provider : NULL, frames,
                     &end));
    if (readers)
        TRY(process_readers_finish(readers, sample, frames, &end));
    TRY(runtime_names_take_records(runtime_readers_names(rewriter->readers), out));
    chain->count = 0;
    TRY_ALLOC(VEC_APPEND(chain, sample->callchain, sample->callchain_size));
    TRY(chain_append_user_frames(chain, frames, end));
    rewriter->ends[end]++;

    struct sample_layout at = layout_of(sample);
    const uint8_t *dropped = rewriter->keeps_registers ? at.stack : at.registers;
    size_t start = out->count;
    size_t others = sample->record->size - (size_t)(at.after_stack - dropped) -
                    sample->callchain_size * (size_t)WORD;
    size_t count = MIN(chain->count, (UINT16_MAX - others) / WORD);
    TRY_ALLOC(append_span(out, sample->record, at.chain) && append_word(out, count) &&
              VEC_APPEND(out, chain->items, count * WORD) &&
              append_span(out, at.after_chain, dropped) &&
              append_span(out, at.after_stack, at.end));
    close_record(out, start);
    if (frames->count && is_runtime_address(frames->items[0]) &&
        !record_is_of_kernel(sample->record))
        ((uint64_t *)(out->items +
                      start))[1 + !!(sample->event->attr.sample_type & PERF_SAMPLE_IDENTIFIER)] =
            frames->items[0];
    return NULL;
}

struct error *chain_rewriter_rewrite(struct chain_rewriter *rewriter, struct bytes round,
                                     byte_vec *out)
{
    TRY(advance_machine(rewriter, round));
    RECORDS_EACH (record, round) {
        struct sample sample;
        TRY(decode_or_copy(rewriter, record, &sample, out));
        if (sample.record)
            TRY(rewrite_sample(rewriter, &sample, out));
    }
    return NULL;
}
