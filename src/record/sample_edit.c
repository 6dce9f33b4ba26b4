#include "record/sample_edit.h"

enum { WORD = sizeof(uint64_t) };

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

/* A record that could not be completed is taken out again. */
static bool close_record(byte_vec *out, size_t start, bool is_whole)
{
    if (is_whole)
        ((struct perf_event_header *)(out->items + start))->size = (uint16_t)(out->count - start);
    else
        out->count = start;
    return is_whole;
}

bool sample_copy_trimmed(const struct sample *sample, size_t limit, byte_vec *out)
{
    struct sample_layout at = layout_of(sample);
    size_t start = out->count, size = MIN(sample->user_stack.size, limit);
    size_t padded = ALIGN_UP(size, WORD);
    return close_record(out, start,
                        append_span(out, sample->record, at.stack) && append_word(out, padded) &&
                            (!size || (VEC_APPEND(out, sample->user_stack.data, padded) &&
                                       append_word(out, size))) &&
                            append_span(out, at.after_stack, at.end));
}

bool sample_copy_with_chain(const struct sample *sample, const u64_vec *chain, bool keeps_registers,
                            byte_vec *out)
{
    struct sample_layout at = layout_of(sample);
    const uint8_t *dropped = keeps_registers ? at.stack : at.registers;
    size_t start = out->count;
    size_t others = sample->record->size - (size_t)(at.after_stack - dropped) -
                    sample->callchain_size * (size_t)WORD;
    size_t count = MIN(chain->count, (UINT16_MAX - others) / WORD);
    return close_record(out, start,
                        append_span(out, sample->record, at.chain) && append_word(out, count) &&
                            VEC_APPEND(out, chain->items, count * WORD) &&
                            append_span(out, at.after_chain, dropped) &&
                            append_span(out, at.after_stack, at.end));
}
