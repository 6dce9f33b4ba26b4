#include "unwind/stack.h"

#include "arch/arch.h"
#include "machine/runtime_functions.h"
#include "unwind/unwinder.h"

#define CONTEXT_USER ((uint64_t)PERF_CONTEXT_USER)

/* In a chain, after a marker and the sampled address. */
enum { FIRST_CALLER = 2 };

struct stack_walker {
    struct resolver *resolver;
    struct machine *machine;
    bool allows_functions;
    frame_vec frames;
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

void stack_walker_set_exact(struct stack_walker *walker, bool exact)
{
    walker->allows_functions = !exact;
}

const char *stack_end_name(enum stack_end end)
{
    static const char *const names[STACK_END_COUNT] = {
        [STACK_AS_RECORDED] = "as-recorded", [STACK_COMPLETE] = "complete",
        [STACK_CUT_NO_BYTES] = "no-bytes",   [STACK_CUT_NO_RULE] = "no-rule",
        [STACK_CUT_NO_FILE] = "no-file",     [STACK_CUT_CORRUPT] = "corrupt",
        [STACK_CUT_LIMIT] = "limit",         [STACK_CUT_ALTERNATE] = "alternate-stack",
        [STACK_CUT_NO_CODE] = "no-code",     [STACK_CUT_KERNEL_LIMIT] = "kernel-limit",
    };
    return names[end];
}

static bool has_stack_bytes(const struct perf_event_attr *attr)
{
    return attr->sample_type & PERF_SAMPLE_REGS_USER && attr->sample_type & PERF_SAMPLE_STACK_USER;
}

bool attr_needs_unwinding(const struct perf_event_attr *attr)
{
    return has_stack_bytes(attr) &&
           (attr->exclude_callchain_user || !(attr->sample_type & PERF_SAMPLE_CALLCHAIN));
}

static bool has_branch_call_stack(const struct perf_event_attr *attr)
{
    return attr->sample_type & PERF_SAMPLE_BRANCH_STACK &&
           attr->branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK;
}

bool event_has_stacks(const struct event *event)
{
    const struct perf_event_attr *attr = &event->attr;
    return attr->sample_type & PERF_SAMPLE_CALLCHAIN || has_stack_bytes(attr) ||
           has_branch_call_stack(attr);
}

bool attr_has_kernel_chains(const struct perf_event_attr *attr)
{
    return attr->sample_type & PERF_SAMPLE_CALLCHAIN && !attr->exclude_callchain_user &&
           !attr_is_unwound(attr) && !has_branch_call_stack(attr);
}

static bool is_marker(uint64_t entry)
{
    return entry >= (uint64_t)PERF_CONTEXT_MAX;
}

static enum privilege privilege_after(uint64_t marker)
{
    if (marker == CONTEXT_USER)
        return PRIVILEGE_USER;
    return marker == (uint64_t)PERF_CONTEXT_KERNEL ? PRIVILEGE_KERNEL : PRIVILEGE_GUEST;
}

static struct error *add_frame(const struct walk *walk, enum privilege privilege,
                               enum address_kind kind, uint64_t address)
{
    const struct location *location = NULL;
    if (walk->frames->count >= walk->max_frames)
        return NULL;
    TRY(resolve(walk->resolver, walk->moment, privilege, kind, address, &location));
    TRY_ALLOC(VEC_PUSH(walk->frames, frame_at(location, address)));
    return NULL;
}

static inline enum frame_type type_of(uint64_t address, enum address_kind kind)
{
    if (UNLIKELY(is_runtime_address(address)))
        return FRAME_RUNTIME;
    return kind == ADDRESS_RETURN ? FRAME_RETURN : FRAME_INSTRUCTION;
}

struct frame frame_at(const struct location *location, uint64_t address)
{
    bool is_runtime = location->module->kind == MODULE_RUNTIME;
    return (struct frame){address, location, location->id,
                          is_runtime ? FRAME_RUNTIME : type_of(0, location->kind),
                          location->in_kernel};
}

/* Resolves recorded addresses and appends their frames, for which there must be room. */
static struct error *add_lookups(const struct walk *walk, const struct lookup *lookups,
                                 size_t count, enum resolving how, struct span *valid)
{
    struct resolved found[LOOKUPS_MAX];
    TRY(resolve_code(walk->resolver, lookups, count, how, found, valid));
    struct frame *frames = walk->frames->items + walk->frames->count;
    for (size_t i = 0; i < count; i++) {
        count = LIKELY(found[i].location) ? count : i + 1;
        frames[i] = (struct frame){.address = lookups[i].address,
                                   .location = found[i].location,
                                   .location_id = found[i].id,
                                   .type = type_of(lookups[i].address, lookups[i].kind),
                                   .in_kernel = lookups[i].privilege != PRIVILEGE_USER,
                                   .is_of_function = found[i].is_of_function,
                                   .is_stray = found[i].is_stray,
                                   .offset = found[i].offset};
    }
    walk->frames->count += count;
    return NULL;
}

/* Adds the recorded frames, and gives the index of the first user frame, or else their count. */
static struct error *add_chain(const struct walk *walk, enum resolving how, size_t *first_user,
                               struct span *valid)
{
    const struct sample *sample = walk->sample;
    TRY_ALLOC(VEC_RESERVE(walk->frames, sample->callchain_size));
    enum privilege privilege = privilege_of(sample->cpumode);
    enum address_kind kind = ADDRESS_CODE;
    struct lookup lookups[LOOKUPS_MAX];
    size_t count = 0;
    *valid = ALL_TIME;
    *first_user = SIZE_MAX;
    for (uint32_t i = 0; i < sample->callchain_size && count < walk->max_frames; i++) {
        uint64_t address = sample->callchain[i];
        if (UNLIKELY(is_marker(address))) {
            if (address == CONTEXT_USER_DEFERRED) /* a cookie follows, which is no address */
                break;
            privilege = privilege_after(address);
            kind = ADDRESS_CODE;
            continue;
        }
        if (kind == ADDRESS_CODE && privilege == PRIVILEGE_USER)
            *first_user = MIN(*first_user, count);
        lookups[count++ % LOOKUPS_MAX] = (struct lookup){*walk->moment, address, privilege, kind};
        if (UNLIKELY(count % LOOKUPS_MAX == 0)) {
            TRY(add_lookups(walk, lookups, LOOKUPS_MAX, how, valid));
            if (!VEC_LAST(walk->frames).location)
                break;
        }
        kind = ADDRESS_RETURN;
    }
    *first_user = MIN(*first_user, count);
    return count % LOOKUPS_MAX ? add_lookups(walk, lookups, count % LOOKUPS_MAX, how, valid) : NULL;
}

/* What chain_encode left after the last frame. The kernel never repeats the marker. */
static enum stack_end encoded_end(const struct sample *sample)
{
    uint32_t size = sample->callchain_size;
    while (size && sample->callchain[size - 1] == CONTEXT_USER)
        size--;
    uint32_t markers = sample->callchain_size - size;
    if (markers && markers < STACK_CUT_NO_CODE)
        for (uint32_t i = 0; i < size; i++)
            if (sample->callchain[i] == CONTEXT_USER)
                return (enum stack_end)markers;
    return STACK_AS_RECORDED;
}

static struct error *add_skipped_caller(const struct walk *walk, size_t leaf)
{
    frame_vec *frames = walk->frames;
    struct frame caller = {0};
    uint64_t next = leaf + 1 < frames->count ? frames->items[leaf + 1].address : 0;
    TRY(unwind_skipped_caller(walk, &frames->items[leaf], next, &caller.address));
    if (!caller.address)
        return NULL;
    TRY(resolve(walk->resolver, walk->moment, PRIVILEGE_USER, ADDRESS_RETURN, caller.address,
                &caller.location));
    caller = frame_at(caller.location, caller.address);
    TRY_ALLOC(VEC_PUSH(frames, caller));
    struct frame *place = &frames->items[leaf + 1];
    memmove(place + 1, place, (frames->count - leaf - 2) * sizeof caller);
    *place = caller;
    frames->count = MIN(frames->count, walk->max_frames);
    return NULL;
}

/* The hardware's record of the calls that have not returned, newest first. */
static struct error *add_branch_call_stack(const struct walk *walk, size_t first_user)
{
    const struct sample *sample = walk->sample;
    if (first_user < walk->frames->count)
        walk->frames->count = first_user + 1;
    else if (privilege_of(sample->cpumode) == PRIVILEGE_USER)
        TRY(add_frame(walk, PRIVILEGE_USER, ADDRESS_CODE, sample->ip));
    else
        TRY(add_frame(walk, PRIVILEGE_USER, ADDRESS_CODE, sample->branches[0].to));
    for (uint64_t i = 0; i < sample->branch_count; i++)
        TRY(add_frame(walk, PRIVILEGE_USER, ADDRESS_CODE, sample->branches[i].from));
    return NULL;
}

static struct walk begin_walk(struct stack_walker *walker, const struct sample *sample,
                              const struct moment *moment, size_t max_frames)
{
    walker->frames.count = 0;
    return (struct walk){sample,           moment,
                         walker->resolver, machine_arch(walker->machine),
                         &walker->frames,  MIN(max_frames, STACK_UNWOUND_MAX)};
}

static struct error *walk_sample(struct stack_walker *walker, const struct sample *sample,
                                 const struct moment *moment, uint32_t max_frames, bool is_checked,
                                 struct stack *out)
{
    const struct perf_event_attr *attr = &sample->event->attr;
    struct walk walk = begin_walk(walker, sample, moment, max_frames);
    enum stack_end end = encoded_end(sample);
    size_t first_user = 0;
    /* With registers, unwinding may go on from a frame, and needs its very address. */
    enum resolving how =
        sample->user_registers.abi || !walker->allows_functions ? RESOLVE_EXACTLY : 0;
    if (is_checked && !how && !end && !sample->branch_count)
        how = RESOLVE_UNTIL_STRAY;
    TRY(add_chain(&walk, how, &first_user, &out->valid));

    bool has_user_frames = first_user < walker->frames.count;
    if (sample->branch_count && has_branch_call_stack(attr)) {
        TRY(add_branch_call_stack(&walk, first_user));
    } else if (has_user_frames && sample->user_registers.abi && !end) {
        TRY(add_skipped_caller(&walk, first_user));
    } else if (!has_user_frames && has_stack_bytes(attr)) {
        if (!sample->callchain_size && privilege_of(sample->cpumode) != PRIVILEGE_USER)
            TRY(add_frame(&walk, privilege_of(sample->cpumode), ADDRESS_CODE, sample->ip));
        TRY(unwind_user_stack(&walk, &end));
    }
    *out = (struct stack){walker->frames.items, (uint32_t)walker->frames.count, end, out->valid};
    return NULL;
}

struct error *stack_walk(struct stack_walker *walker, const struct sample *sample,
                         const struct moment *moment, uint32_t max_frames, struct stack *out)
{
    return walk_sample(walker, sample, moment, max_frames, false, out);
}

static bool has_reached_kernel_limit(const struct sample *sample)
{
    uint32_t limit = sample->event->attr.sample_max_stack ?: PERF_MAX_STACK_DEPTH;
    if (LIKELY(sample->callchain_size < limit))
        return false;
    uint32_t frames = 0;
    for (uint32_t i = 0; i < sample->callchain_size; i++)
        frames += !is_marker(sample->callchain[i]);
    return frames == limit;
}

static void check_chain(struct stack *stack, const struct sample *sample)
{
    if (stack->end != STACK_AS_RECORDED)
        return;
    for (uint32_t i = 1; i < stack->count; i++) {
        if (UNLIKELY(stack->frames[i].is_stray)) {
            stack->count = i;
            stack->end = STACK_CUT_NO_CODE;
            return;
        }
    }
    if (has_reached_kernel_limit(sample))
        stack->end = STACK_CUT_KERNEL_LIMIT;
}

struct error *stack_walk_checked(struct stack_walker *walker, const struct sample *sample,
                                 const struct moment *moment, uint32_t max_frames,
                                 struct stack *out)
{
    TRY(walk_sample(walker, sample, moment, max_frames, true, out));
    check_chain(out, sample);
    return NULL;
}

bool stack_callers_key(const struct stack_walker *walker, const struct sample *sample,
                       const struct moment *moment, struct wide_hash *out)
{
    const uint64_t *chain = sample->callchain;
    if (sample->callchain_size <= FIRST_CALLER || sample->user_registers.abi ||
        sample->branch_count || has_stack_bytes(&sample->event->attr) || !is_marker(chain[0]) ||
        chain[0] == CONTEXT_USER_DEFERRED || is_marker(chain[1]))
        return false;
    *out = hash_bytes_widely(
        chain + FIRST_CALLER, (sample->callchain_size - FIRST_CALLER) * sizeof *chain,
        resolver_view(walker->resolver, moment) << 2 | privilege_after(chain[0]));
    return true;
}

bool stack_starts_at_ip(const struct sample *sample)
{
    return sample->callchain[1] == sample->ip &&
           privilege_after(sample->callchain[0]) == privilege_of(sample->cpumode);
}
