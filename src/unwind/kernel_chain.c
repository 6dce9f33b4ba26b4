#include "unwind/kernel_chain.h"

#include "unwind/chain.h"

#include <sys/mman.h>

enum { KERNEL_MAX_STACK_DEFAULT = 127 };

/* Code with no rule is taken at its frame pointer's word, as it is inside the copy. */
static bool keeps_frame_record(const struct location_rule *found, const struct last_frame *last)
{
    if (!origin_has_rule(found->origin))
        return found->origin == RULE_NONE;
    const struct frame_rule *rule = &found->rule;
    const struct value_rule *fp = frame_rule_for(rule, last->fp_column);
    const struct value_rule *link = frame_rule_for(rule, rule->return_column);
    int64_t word = last->state->word_size;
    if (!fp || !link || fp->kind != VALUE_AT_OFFSET || link->kind != VALUE_AT_OFFSET ||
        link->offset != fp->offset + word)
        return false;
    /* On aarch64 the CFA stays relative to the stack pointer, and a caller has set its record. */
    return last->arch == ARCH_AARCH64 ||
           (rule->cfa.kind == VALUE_IN_REGISTER && rule->cfa.source == last->fp_column &&
            rule->cfa.offset == -fp->offset);
}

/* Returns the index in the chain of the last frame's return address, or 0 if it is not there. */
static uint32_t find_in_chain(const struct sample *sample, const struct last_frame *last)
{
    const struct frame_state *sampled = last->sampled;
    if (!frame_knows(sampled, last->fp_column) || !frame_knows(last->state, last->fp_column))
        return 0;
    uint32_t first = chain_user_start(sample) + 2, index = first;
    uint64_t fp = sampled->values[last->fp_column], link = 0;
    for (; index < sample->callchain_size && fp != last->state->values[last->fp_column]; index++)
        if (!frame_read(sampled, fp + sampled->word_size, sampled->word_size, &link) ||
            (link != sample->callchain[index] && last->arch != ARCH_AARCH64) ||
            !frame_read(sampled, fp, sampled->word_size, &fp))
            return 0;
    /* At a uprobe on a function's entry, newer kernels add a caller that has no frame record. */
    bool may_be_shifted = index == first && sample->event->attr.type == PERF_TYPE_TRACEPOINT;
    return may_be_shifted || (last->arch == ARCH_AARCH64 && !last->is_caller) ? 0 : index;
}

/* The C library's first frames keep no frame pointer, but nothing of the program is beyond them. */
static bool starts_thread(const struct function *function)
{
    static const char *const names[] = {"__libc_start_call_main", "__libc_start_main",
                                        "start_thread", "libc_start_main_stage2"};
    for (size_t i = 0; function && i < COUNT_OF(names); i++)
        if (!strcmp(function->raw_name, names[i]))
            return true;
    return false;
}

struct error *follow_kernel_chain(const struct walk *walk, const struct last_frame *last,
                                  enum stack_end *end)
{
    const struct sample *sample = walk->sample;
    const struct location_rule *found = last->rule;
    uint32_t index = keeps_frame_record(found, last) ? find_in_chain(sample, last) : 0;
    if (!index)
        return NULL;
    for (; index < sample->callchain_size; index++) {
        const struct location *callee = VEC_LAST(walk->frames).location;
        struct frame frame = {.address = sample->callchain[index] - 1};
        const struct mapping *mapping = moment_mapping(walk->moment, frame.address);
        if (!mapping || !(mapping->prot & PROT_EXEC))
            return NULL;
        TRY(resolve(walk->resolver, walk->moment, PRIVILEGE_USER, ADDRESS_CODE, frame.address,
                    &frame.location));
        TRY(location_rule(frame.location, last->arch, true, &found));
        if (found->origin == RULE_NO_CALL || found->rule.signal_frame)
            return NULL;
        TRY_ALLOC(VEC_PUSH(walk->frames, frame));
        if (keeps_frame_record(found, last))
            continue;
        if (found->origin == RULE_OUTERMOST || starts_thread(frame.location->function) ||
            (callee->function && !strcmp(callee->function->raw_name, "main")))
            *end = STACK_COMPLETE;
        return NULL;
    }
    if (index > (uint32_t)(sample->event->attr.sample_max_stack ?: KERNEL_MAX_STACK_DEFAULT))
        *end = STACK_CUT_LIMIT;
    return NULL;
}
