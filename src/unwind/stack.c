#include "unwind/stack.h"

struct stack_walker {
    struct machine *machine;
    struct resolver *resolver;
    VEC(struct frame) frames;
};

struct error *stack_walker_new(struct machine *machine, struct resolver *resolver,
                               struct stack_walker **out)
{
    TRY_ALLOC(*out = calloc(1, sizeof **out));
    (*out)->machine = machine;
    (*out)->resolver = resolver;
    return NULL;
}

void stack_walker_free(struct stack_walker *walker)
{
    if (!walker)
        return;
    vec_cleanup(&walker->frames);
    free(walker);
}

bool event_has_stacks(const struct event *event)
{
    return event->attr.sample_type & PERF_SAMPLE_CALLCHAIN;
}

static enum privilege privilege_of_context(uint64_t marker)
{
    if (marker == (uint64_t)PERF_CONTEXT_USER)
        return PRIVILEGE_USER;
    return marker == (uint64_t)PERF_CONTEXT_KERNEL ? PRIVILEGE_KERNEL : PRIVILEGE_GUEST;
}

struct error *stack_walk(struct stack_walker *walker, const struct sample *sample,
                         const struct moment *moment, uint32_t max_frames, struct stack *out)
{
    TRY_ALLOC(VEC_RESERVE(&walker->frames, sample->callchain_size));
    struct frame *frames = walker->frames.items;
    enum privilege privilege = privilege_of(sample->cpumode);
    enum address_kind kind = ADDRESS_CODE;
    uint32_t count = 0;
    for (uint32_t i = 0; i < sample->callchain_size && count < max_frames; i++) {
        uint64_t address = sample->callchain[i];
        if (address >= (uint64_t)PERF_CONTEXT_MAX) {
            privilege = privilege_of_context(address);
            kind = ADDRESS_CODE;
            continue;
        }
        frames[count].address = address;
        TRY(resolve(walker->resolver, moment, privilege, kind, address, &frames[count++].location));
        kind = privilege == PRIVILEGE_USER ? ADDRESS_RETURN : ADDRESS_CODE;
    }
    *out = (struct stack){frames, count, STACK_AS_RECORDED};
    return NULL;
}
