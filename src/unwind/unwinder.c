#include "unwind/unwinder.h"

#include "arch/registers.h"
#include "arch/x86_prologue.h"
#include "debuginfo/frame_state.h"
#include "object/elf_object.h"
#include "unwind/code_rules.h"
#include "unwind/kernel_chain.h"

#include <sys/mman.h>

/* A function pushes its frame pointer within this many bytes of its start. */
enum { PUSH_FRAME_POINTER_WITHIN = 16 };
/* A signal frame with the largest vector registers is smaller than this. */
enum { SIGNAL_FRAME_SPAN_MAX = 128 << 10 };

struct unwinder {
    const struct walk *walk;
    enum arch arch;
    unsigned fp_column;
    struct frame_state state;
    uint64_t address;          /* This is that of the frame that `state` belongs to. */
    struct cached_answer code; /* This is what is there. */
    bool is_caller;            /* it made a call, and `address` is the return address less one */
    bool sp_is_estimate;       /* an aarch64 frame record may lie anywhere in its frame */
    bool is_guess;             /* No table led to this frame. */
    bool may_lag;              /* The frame pointer may still be that of a callee. */
    bool has_left_copy;        /* A signal frame led to another stack. */
};

static void load_sample(struct unwinder *unwinder, const struct walk *walk)
{
    const struct sample_registers *registers = &walk->sample->user_registers;
    enum arch arch = arch_of_registers(walk->machine_arch, registers->abi);
    const struct register_file *file = register_file_of(arch);
    *unwinder = (struct unwinder){.walk = walk, .arch = arch};
    if (!registers->abi || !registers_for_unwinding(arch))
        return;

    struct frame_state *state = &unwinder->state;
    state->word_size = file->word_size;
    state->sp_column = file->registers[file->sp].dwarf;
    state->pc_column = file->registers[file->pc].dwarf;
    unwinder->fp_column = file->registers[file->fp].dwarf;
    const uint64_t *value = registers->values;
    uint64_t known = 0, word_mask = frame_word(state, UINT64_MAX);
    for (uint64_t left = registers->mask; left; left &= left - 1, value++) {
        unsigned number = __builtin_ctzll(left);
        unsigned column = number < file->count ? file->registers[number].dwarf : FRAME_COLUMNS;
        if (column < FRAME_COLUMNS) {
            state->values[column] = *value & word_mask;
            known |= UINT64_C(1) << column;
        }
    }
    state->known = known;
    if (frame_knows(state, state->sp_column)) {
        state->stack = walk->sample->user_stack;
        state->stack_address = state->values[state->sp_column];
    }
}

/*
 * Pointer authentication keeps its code in the bits above an address. A recording does not say how
 * wide addresses are, so this takes the widest of the kernel's choices that is mapped.
 */
static uint64_t without_signature(const struct unwinder *unwinder, uint64_t address)
{
    static const uint8_t widths[] = {48, 47, 42, 39, 36};
    if (unwinder->arch != ARCH_AARCH64)
        return address;
    for (size_t i = 0; i < COUNT_OF(widths); i++) {
        uint64_t bare = address & ((UINT64_C(1) << widths[i]) - 1);
        if (moment_mapping(unwinder->walk->moment, bare))
            return bare;
    }
    return address & ((UINT64_C(1) << widths[0]) - 1);
}

static struct error *locate(struct unwinder *unwinder, uint64_t address)
{
    unwinder->address = address;
    return resolve_for_unwinding(unwinder->walk->resolver, unwinder->walk->moment, address,
                                 &unwinder->code);
}

static bool is_code(const struct unwinder *unwinder)
{
    if (LIKELY(unwinder->code.has_function))
        return true;
    const struct mapping *mapping = moment_mapping(unwinder->walk->moment, unwinder->address);
    return mapping && mapping->prot & PROT_EXEC;
}

static inline struct error *push_frame(const struct unwinder *unwinder)
{
    const struct cached_answer *code = &unwinder->code;
    struct frame frame = {unwinder->address, code->location, code->id,
                          code->module_kind == MODULE_RUNTIME ? FRAME_RUNTIME : FRAME_INSTRUCTION};
    TRY_ALLOC(VEC_PUSH(unwinder->walk->frames, frame));
    return NULL;
}

/* Takes up the caller whose registers `state` now holds. `sp` was the callee's stack pointer. */
__attribute__((always_inline)) static inline struct error *
enter_caller(struct unwinder *unwinder, uint64_t sp, bool was_interrupted, enum stack_end *end)
{
    const struct frame_state *state = &unwinder->state;
    uint64_t pc = without_signature(unwinder, state->values[state->pc_column]);
    uint64_t caller_sp = state->values[state->sp_column];
    if (!pc) {
        *end = STACK_COMPLETE;
    } else if (!was_interrupted && (caller_sp < sp || (caller_sp == sp && unwinder->is_caller))) {
        *end = STACK_CUT_CORRUPT;
    } else {
        unwinder->is_caller = !was_interrupted;
        TRY(locate(unwinder, pc - unwinder->is_caller));
        if (!is_code(unwinder))
            *end = STACK_CUT_CORRUPT;
    }
    return NULL;
}

/* Returns false unless the copy holds the signal frame at `address`, and its layout is known. */
static bool find_signal_frame(const struct unwinder *unwinder, uint64_t address,
                              struct signal_frame *out)
{
    /* These are offsets in struct rt_sigframe, whose first word has been popped on x86-64. */
    bool is_x86 = unwinder->arch == ARCH_X86_64;
    const size_t mask_at = is_x86 ? 296 : 168, size = is_x86 ? 304 : 584;
    const struct frame_state *state = &unwinder->state;
    uint64_t last = 0;
    if (unwinder->arch == ARCH_I386 ||
        !frame_read(state, address + size - sizeof last, sizeof last, &last) ||
        address < state->stack_address)
        return false;
    *out = (struct signal_frame){address,
                                 {state->stack.data + (address - state->stack_address), size}};
    return frame_read(state, address + mask_at, sizeof out->blocked_before, &out->blocked_before);
}

/* After the step through the signal frame at `frame_address`, the stack may be another one. */
static struct error *follow_signal_to_stack(struct unwinder *unwinder, uint64_t frame_address)
{
    const struct walk *walk = unwinder->walk;
    struct frame_state *state = &unwinder->state;
    uint64_t sp = state->values[state->sp_column];
    if (sp - frame_address < SIGNAL_FRAME_SPAN_MAX)
        return NULL;
    struct signal_frame frame;
    struct bytes stack = {0};
    if (walk->source && !unwinder->has_left_copy &&
        find_signal_frame(unwinder, frame_address, &frame))
        /* cppcheck-suppress returnDanglingLifetime */
        TRY(walk->source->read(walk->source->context, walk->sample, &frame, sp, &stack));
    unwinder->has_left_copy = true;
    state->stack = stack;
    state->stack_address = sp;
    return NULL;
}

/* Steps by `rule` to the caller. `*end` stays STACK_AS_RECORDED if there is one. */
__attribute__((always_inline)) static inline struct error *
step_by(struct unwinder *unwinder, const struct frame_rule *rule, enum stack_end *end)
{
    static const enum stack_end ends[] = {
        [FRAME_OK] = STACK_AS_RECORDED,        [FRAME_OUTERMOST] = STACK_COMPLETE,
        [FRAME_NO_BYTES] = STACK_CUT_NO_BYTES, [FRAME_NO_REGISTER] = STACK_CUT_NO_RULE,
        [FRAME_BAD_RULE] = STACK_CUT_CORRUPT,
    };
    struct frame_state *state = &unwinder->state;
    uint64_t sp = state->values[state->sp_column];
    enum frame_result result = frame_step(state, rule);
    *end = ends[result];
    if (UNLIKELY(result))
        return NULL;
    if (UNLIKELY(rule->signal_frame))
        TRY(follow_signal_to_stack(unwinder, sp));
    return enter_caller(unwinder, sp, rule->signal_frame, end);
}

/* The same for a rule that may be wrong: unless it leads to code, nothing changes. */
static struct error *try_step_by(struct unwinder *unwinder, const struct frame_rule *rule,
                                 enum stack_end *end)
{
    struct unwinder before = *unwinder;
    TRY(step_by(unwinder, rule, end));
    if (*end)
        *unwinder = before;
    else
        unwinder->sp_is_estimate = unwinder->arch == ARCH_AARCH64 && !rule->signal_frame;
    return NULL;
}

static uint64_t stack_word(const struct frame_state *state, unsigned index)
{
    uint64_t word = 0;
    frame_read(state, state->values[state->sp_column] + index * state->word_size, state->word_size,
               &word);
    return word;
}

/* Code that is known only from a perf map, between `push %rbp` and `mov %rsp,%rbp`. */
static bool has_just_pushed_frame_pointer(const struct unwinder *unwinder)
{
    const struct frame_state *state = &unwinder->state;
    const struct location *location = unwinder->code.location;
    return !unwinder->is_caller && unwinder->arch != ARCH_AARCH64 && location->function &&
           location->address - location->function->start < PUSH_FRAME_POINTER_WITHIN &&
           state->stack.size && stack_word(state, 0) == state->values[unwinder->fp_column];
}

/* A rule read from the code may not restore it, as in Go, but each frame record has the next. */
static void catch_up_frame_pointer(struct unwinder *unwinder)
{
    struct frame_state *state = &unwinder->state;
    uint64_t fp = state->values[unwinder->fp_column], next = 0;
    while (fp < state->values[state->sp_column] && frame_read(state, fp, state->word_size, &next) &&
           next > fp)
        fp = next;
    frame_set(state, unwinder->fp_column, fp);
}

static struct error *step_by_frame_pointer(struct unwinder *unwinder, enum stack_end *end)
{
    /* No stack is this much deeper than its copy, so such a value is not a frame pointer. */
    const uint64_t farthest = UINT64_C(8) << 20;
    struct frame_state *state = &unwinder->state;
    uint64_t sp = state->values[state->sp_column];
    *end = STACK_CUT_NO_RULE;
    if (!frame_knows(state, unwinder->fp_column))
        return NULL;
    if (has_just_pushed_frame_pointer(unwinder))
        frame_set(state, unwinder->fp_column, sp);
    if (unwinder->may_lag)
        catch_up_frame_pointer(unwinder);
    uint64_t fp = state->values[unwinder->fp_column];
    struct frame_rule_buffer buffer;
    if (fp - sp > farthest || fp % state->word_size ||
        !rule_of_frame_pointer(unwinder->arch, &buffer))
        return NULL;
    TRY(try_step_by(unwinder, &buffer.rule, end));
    if (*end && *end != STACK_CUT_NO_BYTES)
        *end = STACK_CUT_NO_RULE;
    return NULL;
}

/* A rule says how far its frame record is from the stack pointer, which so becomes exact again. */
static void correct_stack_pointer(struct unwinder *unwinder, const struct frame_rule *rule)
{
    struct frame_state *state = &unwinder->state;
    const struct value_rule *record = frame_rule_for(rule, unwinder->fp_column);
    unwinder->sp_is_estimate = false;
    if (record && record->kind == VALUE_AT_OFFSET && rule->cfa.kind == VALUE_IN_REGISTER &&
        rule->cfa.source == state->sp_column && frame_knows(state, unwinder->fp_column) &&
        !rule->signal_frame)
        frame_set(state, state->sp_column,
                  state->values[unwinder->fp_column] - (uint64_t)record->offset -
                      (uint64_t)rule->cfa.offset);
}

/* Without the vdso's code, this knows the two kinds of frame in it that have no frame pointer. */
static bool guess_in_vdso(const struct unwinder *unwinder, struct frame_rule_buffer *out)
{
    enum { HANDLER_ARGUMENTS_SIZE = 3 * sizeof(uint32_t) };
    const struct frame_state *state = &unwinder->state;
    const frame_vec *frames = unwinder->walk->frames;
    if (unwinder->code.module_kind != MODULE_VDSO)
        return false;
    if (!unwinder->is_caller) {
        rule_of_i386_system_call(out);
        return unwinder->arch == ARCH_I386 &&
               stack_word(state, 0) == state->values[unwinder->fp_column];
    }
    /* The vdso calls nothing outside itself, so only a signal handler returns to it. */
    const struct location *callee =
        frames->count > 1 ? frames->items[frames->count - 2].location : NULL;
    if (callee && callee->module->kind == MODULE_VDSO)
        return false;
    if (unwinder->arch != ARCH_I386)
        return rule_of_signal_frame(unwinder->arch, out);
    rule_of_i386_signal_frame(
        stack_word(state, 1) == state->values[state->sp_column] + HANDLER_ARGUMENTS_SIZE, out);
    return true;
}

static struct error *step_by_guess(struct unwinder *unwinder, const struct frame_rule *rule,
                                   enum stack_end *end)
{
    TRY(try_step_by(unwinder, rule, end));
    unwinder->may_lag |= !*end;
    return *end && *end != STACK_CUT_NO_BYTES ? step_by_frame_pointer(unwinder, end) : NULL;
}

/* /proc tells of a blocked thread only its pc and stack pointer. The prologue gives the rest. */
static struct error *step_without_frame_pointer(struct unwinder *unwinder,
                                                const struct frame_rule *rule, enum stack_end *end)
{
    const struct location *location = unwinder->code.location;
    struct frame_state *state = &unwinder->state;
    struct elf_object *object = NULL;
    uint64_t bias = 0, size = 0;
    if (unwinder->arch == ARCH_X86_64 && location->function)
        TRY(module_elf(location->module, &object, &bias));
    if (!object)
        return NULL;
    struct bytes code = elf_object_bytes_at(object, location->function->start - bias);
    code.size = MIN(code.size, location->function->size);
    if (!x86_find_frame_size(code, &size))
        return NULL;
    frame_set(state, unwinder->fp_column, state->values[state->sp_column] + size);
    unwinder->is_guess = true;
    TRY(try_step_by(unwinder, rule, end));
    *end = *end ? STACK_CUT_NO_RULE : *end;
    return NULL;
}

static struct error *step(struct unwinder *unwinder, const struct location_rule *found,
                          enum stack_end *end)
{
    struct frame_rule_buffer buffer;
    unwinder->is_guess = found->origin != RULE_FROM_TABLE;
    switch (found->origin) {
    case RULE_FROM_TABLE:
        if (UNLIKELY(unwinder->sp_is_estimate))
            correct_stack_pointer(unwinder, &found->rule);
        TRY(step_by(unwinder, &found->rule, end));
        return *end == STACK_CUT_NO_RULE && !frame_knows(&unwinder->state, unwinder->fp_column)
                   ? step_without_frame_pointer(unwinder, &found->rule, end)
                   : NULL;
    case RULE_INFERRED:
        return step_by_guess(unwinder, &found->rule, end);
    case RULE_NONE:
        return guess_in_vdso(unwinder, &buffer) ? step_by_guess(unwinder, &buffer.rule, end)
                                                : step_by_frame_pointer(unwinder, end);
    default:
        *end = found->origin == RULE_NO_FILE ? STACK_CUT_NO_FILE : STACK_COMPLETE;
        return NULL;
    }
}

/* Adds the frame, or what the provider puts in its place. The provider may also step. */
static struct error *ask_provider(struct unwinder *unwinder, u64_vec *provided, bool *has_stepped,
                                  enum stack_end *end)
{
    static const enum stack_end ends[] = {[STEP_OUTERMOST] = STACK_COMPLETE,
                                          [STEP_NO_BYTES] = STACK_CUT_NO_BYTES,
                                          [STEP_FAILED] = STACK_CUT_NO_RULE};
    const struct walk *walk = unwinder->walk;
    struct frame_state *state = &unwinder->state;
    uint64_t sp = state->values[state->sp_column];
    struct provider_step step = {.sample = walk->sample,
                                 .moment = walk->moment,
                                 .location = unwinder->code.location,
                                 .pc = unwinder->address + unwinder->is_caller,
                                 .is_caller = unwinder->is_caller,
                                 .depth = walk->frames->count,
                                 .state = state,
                                 .fp_column = unwinder->fp_column,
                                 .frames = provided};
    provided->count = 0;
    /* cppcheck-suppress returnDanglingLifetime */
    TRY(walk->provider->step(walk->provider->context, &step));
    VEC_EACH (address, provided)
        TRY_ALLOC(VEC_PUSH(walk->frames, (struct frame){*address}));
    if (!provided->count && !step.is_hidden)
        TRY(push_frame(unwinder));
    *has_stepped = step.outcome != STEP_BY_RULES;
    *end = ends[step.outcome];
    return step.outcome == STEP_TAKEN ? enter_caller(unwinder, sp, false, end) : NULL;
}

/* The unwinder has stopped at the frame whose rule is `last_rule`. */
static struct error *conclude(const struct unwinder *unwinder,
                              const struct location_rule *last_rule, enum stack_end *end)
{
    const struct walk *walk = unwinder->walk;
    const struct frame_state *state = &unwinder->state;
    bool ran_out = *end == STACK_CUT_NO_BYTES;
    if (ran_out && !state->stack.size && unwinder->has_left_copy)
        *end = STACK_CUT_ALTERNATE;
    /* Inside execve the registers are still the old program's, whose memory is gone. */
    if (*end == STACK_CUT_NO_FILE && !state->stack.size && !unwinder->has_left_copy)
        *end = STACK_CUT_NO_BYTES;
    if (!walk->extent)
        return NULL;
    struct unwinder first;
    load_sample(&first, walk);
    walk->extent->stack_address = first.state.stack_address;
    if (!unwinder->has_left_copy)
        walk->extent->needed_size =
            ran_out ? UINT64_MAX : state->values[state->sp_column] - state->stack_address;
    /* A provider's frames need their bytes, and need not keep a frame pointer. */
    if (!ran_out || walk->provider)
        return NULL;
    struct last_frame last = {unwinder->arch, last_rule,           &first.state,
                              state,          unwinder->fp_column, unwinder->is_caller};
    return follow_kernel_chain(walk, &last, end);
}

struct error *unwind_user_stack(const struct walk *walk, enum stack_end *end)
{
    struct unwinder unwinder;
    load_sample(&unwinder, walk);
    const struct frame_state *state = &unwinder.state;
    if (!frame_knows(state, state->pc_column) || !frame_knows(state, state->sp_column))
        return NULL;

    TRY(locate(&unwinder, state->values[state->pc_column]));
    AUTO(vec) u64_vec provided = {0};
    const struct location_rule *found = NULL;
    bool has_met_generated_code = false;
    *end = STACK_AS_RECORDED;
    for (size_t steps = 0; !*end; steps++) {
        if (MAX(steps, walk->frames->count) >= walk->max_frames) {
            *end = STACK_CUT_LIMIT;
            break;
        }
        if (UNLIKELY(!(found = unwinder.code.rule)))
            TRY(location_rule(unwinder.code.location, unwinder.arch, unwinder.is_caller, &found));
        /* A runtime plants return addresses in its own frames, which keep a frame pointer. */
        static const struct location_rule no_rule = {RULE_NONE};
        if (UNLIKELY(found->origin == RULE_NO_CALL) && (walk->provider || has_met_generated_code))
            found = &no_rule;
        bool is_planted = found->origin == RULE_NO_CALL;
        /* Only a table is believed where it leads to an address that no call left. */
        if (UNLIKELY(is_planted) && unwinder.is_guess) {
            *end = STACK_CUT_NO_RULE;
            break;
        }
        /* A signal handler or a fiber returns to the first byte of a trampoline. */
        if (UNLIKELY(found->rule.signal_frame || is_planted) && unwinder.is_caller)
            TRY(locate(&unwinder, unwinder.address + 1));
        has_met_generated_code |= unwinder.code.module_kind == MODULE_GENERATED;
        bool has_stepped = false;
        if (walk->provider)
            TRY(ask_provider(&unwinder, &provided, &has_stepped, end));
        else
            TRY(push_frame(&unwinder));
        if (!has_stepped)
            TRY(step(&unwinder, found, end));
    }
    return conclude(&unwinder, found, end);
}

/* Says whether aarch64's link register holds a return address that no frame record has yet. */
static struct error *link_is_unchained(const struct location *leaf, const struct frame_rule *rule,
                                       bool *unchained)
{
    *unchained = !frame_rule_for(rule, rule->return_column);
    struct elf_object *object = NULL;
    uint64_t bias = 0;
    if (!*unchained)
        TRY(module_elf(leaf->module, &object, &bias));
    if (object)
        *unchained =
            aarch64_frame_pointer_pending(elf_object_bytes_at(object, leaf->address - bias));
    return NULL;
}

/* On x86: the return address, unless the frame pointer leads to the same slot. */
static uint64_t unchained_return_address(struct unwinder *unwinder, const struct frame_rule *rule,
                                         uint64_t next)
{
    struct frame_state *state = &unwinder->state;
    bool knows_fp = frame_knows(state, unwinder->fp_column);
    uint64_t fp = state->values[unwinder->fp_column];
    if (rule->cfa.kind != VALUE_IN_REGISTER || rule->cfa.source != state->sp_column ||
        frame_step(state, rule))
        return 0;
    uint64_t address = state->values[state->pc_column];
    /* At a uprobe on a function's entry, newer kernels add the caller themselves. */
    bool may_be_recursion =
        knows_fp && unwinder->walk->sample->event->attr.type != PERF_TYPE_TRACEPOINT;
    bool chained = knows_fp && state->values[state->sp_column] == fp + 2 * state->word_size;
    return chained || (address == next && !may_be_recursion) ? 0 : address;
}

struct error *unwind_skipped_caller(const struct walk *walk, const struct frame *leaf,
                                    uint64_t next, uint64_t *return_address)
{
    struct unwinder unwinder;
    load_sample(&unwinder, walk);
    *return_address = 0;
    bool has_link = unwinder.arch == ARCH_AARCH64 && frame_knows(&unwinder.state, AARCH64_LR);
    if (!has_link && (unwinder.arch == ARCH_AARCH64 || !unwinder.state.stack.size))
        return NULL;
    const struct location_rule *found = NULL;
    TRY(location_rule(leaf->location, unwinder.arch, false, &found));
    if (!origin_has_rule(found->origin) || found->rule.signal_frame)
        return NULL;

    uint64_t address = 0;
    if (has_link) {
        bool unchained = false;
        TRY(link_is_unchained(leaf->location, &found->rule, &unchained));
        if (unchained)
            address = without_signature(&unwinder, unwinder.state.values[AARCH64_LR]);
    } else {
        address = unchained_return_address(&unwinder, &found->rule, next);
    }
    const struct mapping *mapping = address ? moment_mapping(walk->moment, address) : NULL;
    if (mapping && mapping->prot & PROT_EXEC)
        *return_address = address;
    return NULL;
}
