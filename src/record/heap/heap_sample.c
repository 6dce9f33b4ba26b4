#include "record/heap/heap_sample.h"

#include "analysis/heap/wrappers.h"
#include "arch/registers.h"
#include "machine/runtime_functions.h"

enum { WORD = sizeof(uint64_t) };

struct sample_start {
    struct perf_event_header header;
    uint64_t id, ip;
    int32_t pid, tid;
    uint64_t time, period, chain_size;
};

void heap_sample_describe(struct perf_event_attr *attr)
{
    /* This is the type under which perf, too, stores the samples that it makes up. */
    attr->config = PERF_COUNT_SW_BPF_OUTPUT;
    attr->sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID |
                        PERF_SAMPLE_TIME | PERF_SAMPLE_PERIOD | PERF_SAMPLE_CALLCHAIN |
                        PERF_SAMPLE_WEIGHT;
    attr->branch_sample_type = attr->sample_regs_intr = attr->sample_regs_user = 0;
    attr->sample_stack_user = 0;
}

void heap_sample_describe_unwinding(struct perf_event_attr *attr)
{
    attr->sample_type |= PERF_SAMPLE_RAW | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
    attr->sample_regs_user = registers_for_unwinding(arch_of_host());
    attr->sample_stack_user = HEAP_SAMPLE_STACK;
    attr->exclude_callchain_user = true;
}

static bool append_word(byte_vec *records, uint64_t word)
{
    return VEC_APPEND(records, &word, sizeof word);
}

static struct sample_start *start_at(byte_vec *records, size_t offset)
{
    struct sample_start *start = (void *)(records->items + offset);
    start->header.size = (uint16_t)(records->count - offset);
    return start;
}

struct error *heap_sample_encode(const struct event *event, const struct heap_sample *sample,
                                 byte_vec *records)
{
    enum arch arch = arch_of_host();
    size_t offset = records->count;
    struct sample_start start = {{PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER},
                                 event->ids[0],
                                 sample->registers[register_file_of(arch)->pc],
                                 sample->pid,
                                 sample->tid,
                                 sample->time,
                                 sample->bytes};
    /* Raw data is padded so that with its 32-bit size it fills whole words. */
    uint32_t padding = 0, raw_size = (uint32_t)(sample->walk.size + sizeof padding);
    TRY_ALLOC(VEC_APPEND(records, &start, sizeof start) &&
              VEC_APPEND(records, &raw_size, sizeof raw_size) &&
              VEC_APPEND(records, sample->walk.data, sample->walk.size) &&
              VEC_APPEND(records, &padding, sizeof padding) &&
              append_word(records, PERF_SAMPLE_REGS_ABI_64));
    for (uint64_t rest = registers_for_unwinding(arch); rest; rest &= rest - 1)
        TRY_ALLOC(append_word(records, sample->registers[__builtin_ctzll(rest)]));
    TRY_ALLOC(append_word(records, sample->stack.size) &&
              VEC_APPEND(records, sample->stack.data, sample->stack.size) &&
              (!sample->stack.size || append_word(records, sample->stack.size)) &&
              append_word(records, sample->size));
    start_at(records, offset);
    return NULL;
}

/* Counts the frames, after the context marker, that are the library's or the allocator's. */
static struct error *count_own_frames(const struct hit *hit, size_t *count)
{
    const uint64_t *frames = hit->sample.callchain + 1;
    for (*count = 0; *count + 2 < hit->sample.callchain_size; ++*count) {
        const struct location *location = NULL;
        if (frames[*count + 1] >= PERF_CONTEXT_MAX || is_runtime_address(frames[*count]))
            break;
        TRY(resolve(hit->resolver, &hit->task.moment, PRIVILEGE_USER, ADDRESS_RETURN,
                    frames[*count], &location));
        if (strcmp(location->module->name, HEAP_LIBRARY_NAME) != 0 &&
            !function_is_allocator(location->function))
            break;
    }
    return NULL;
}

struct error *heap_sample_trim(const struct hit *hit, byte_vec *records)
{
    const struct sample *sample = &hit->sample;
    size_t dropped = 0, offset = records->count;
    TRY(count_own_frames(hit, &dropped));
    size_t markers = MIN(sample->callchain_size, 1), count = sample->callchain_size - dropped;
    TRY_ALLOC(
        VEC_APPEND(records, sample->record, sizeof(struct sample_start) + markers * WORD) &&
        VEC_APPEND(records, sample->callchain + markers + dropped, (count - markers) * WORD) &&
        append_word(records, sample->weight));
    struct sample_start *start = start_at(records, offset);
    uint64_t *leaf = (uint64_t *)(start + 1) + 1;
    start->chain_size = count;
    /* Readers take the first frame as it is, so it must lie in the call and not after it. */
    if (dropped)
        start->ip = *leaf -= !is_runtime_address(*leaf);
    return NULL;
}
