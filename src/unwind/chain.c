#include "unwind/chain.h"

#include "unwind/unwinder.h"

/* Half of what a record can hold, which leaves room for its other fields. */
enum { MOST_FRAMES = UINT16_MAX / sizeof(uint64_t) / 2, USUAL_FRAMES = 32 };

struct error *chain_unwind(struct resolver *resolver, const struct sample *sample,
                           const struct moment *moment, struct chain_helpers helpers,
                           u64_vec *addresses, struct chain_extent *extent)
{
    AUTO(vec) frame_vec frames = {0};
    TRY_ALLOC(VEC_RESERVE(&frames, USUAL_FRAMES));
    struct walk walk = {.sample = sample,
                        .moment = moment,
                        .resolver = resolver,
                        .machine_arch = machine_arch(resolver_machine(resolver)),
                        .frames = &frames,
                        .max_frames = MOST_FRAMES,
                        .provider = helpers.provider,
                        .source = helpers.source,
                        .extent = extent};
    *extent = (struct chain_extent){0};
    TRY(unwind_user_stack(&walk, &extent->end));
    TRY_ALLOC(VEC_RESERVE(addresses, frames.count));
    addresses->count = frames.count;
    /* Readers take one from each caller's address, even where it was interrupted in no call. */
    for (size_t i = 0; i < frames.count; i++)
        addresses->items[i] = frames.items[i].address + (i > 0 && frames.items[i].location);
    return NULL;
}

struct error *chain_encode(const struct sample *sample, const u64_vec *addresses,
                           enum stack_end end, u64_vec *chain)
{
    size_t kept = chain_user_start(sample);
    chain->count = 0;
    TRY_ALLOC(VEC_APPEND(chain, sample->callchain, kept));
    size_t count = MIN(addresses->count, MOST_FRAMES);
    if (!count)
        return NULL;
    TRY_ALLOC(VEC_PUSH(chain, (uint64_t)PERF_CONTEXT_USER) &&
              VEC_APPEND(chain, addresses->items, count));
    for (unsigned left = count < addresses->count ? STACK_CUT_LIMIT : end; left; left--)
        TRY_ALLOC(VEC_PUSH(chain, (uint64_t)PERF_CONTEXT_USER));
    return NULL;
}
