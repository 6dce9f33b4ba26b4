/*
 * At a Java call, HotSpot's own rules give the caller. Anywhere else a frame may be half built or
 * have words pushed on it, and stubs describe nothing. There each place where the return address
 * may be is tried in turn, and one is believed only if the frames above it hold together.
 */
#include "runtime/jvm/frames.h"

#include "arch/x86_calls.h"
#include "runtime/jvm/interpreter.h"
#include "runtime/jvm/methods.h"
#include "runtime/jvm/scopes.h"

#include <sys/mman.h>

#define WORD UINT64_C(8)

/* An interpreted frame keeps these so many words below its frame pointer. */
enum { SLOT_CALLER_SP = 1, SLOT_METHOD = 3, SLOT_BYTECODE = 8 };
enum { PROOF_DEPTH = 4, PUSHED_WORDS_MAX = 96, FRAME_SIZE_MAX = 1 << 20, PROLOGUE_SIZE_MAX = 128 };

struct java_frame {
    uint64_t pc, sp, fp;
};

struct search {
    struct hotspot *jvm;
    const struct provider_step *step;
    struct java_frame frame, caller;
    bool lacks_bytes; /* Something that was needed lay beyond the copy of the stack. */
};

static uint64_t stack_word(struct search *search, uint64_t address)
{
    const struct frame_state *state = search->step->state;
    uint64_t word = 0;
    if (!frame_read(state, address, WORD, &word) && address - state->stack_address < FRAME_SIZE_MAX)
        search->lacks_bytes = true;
    return word;
}

static uint64_t register_value(const struct search *search, unsigned column)
{
    return frame_knows(search->step->state, column) ? search->step->state->values[column] : 0;
}

static bool follows_call(struct hotspot *jvm, uint64_t pc)
{
    uint8_t code[WORD];
    return remote_read(jvm->vm.memory, pc - sizeof code, code, sizeof code) &&
           x86_ends_with_call((struct bytes){code, sizeof code});
}

static bool is_deopt_handler(const struct blob *blob, uint64_t pc)
{
    return pc == blob->deopt_handlers[0] || pc == blob->deopt_handlers[1];
}

static bool is_return_address(struct hotspot *jvm, struct blob *blob, uint64_t pc)
{
    /* The interpreter pushes its return addresses itself, and the VM patches in the others. */
    if (blob->kind == BLOB_INTERPRETER || blob->kind == BLOB_CONTINUATION ||
        is_deopt_handler(blob, pc) || pc == jvm->call_stub_return)
        return true;
    uint64_t answer = table_get(&blob->return_addresses, pc);
    if (!answer) {
        answer = 1 + (follows_call(jvm, pc) ||
                      (blob->kind == BLOB_NMETHOD && nmethod_has_scope_at(jvm, blob, pc)));
        hotspot_allocated(jvm, table_put(&blob->return_addresses, pc, answer));
    }
    return answer == 2;
}

static bool is_entry_frame(const struct hotspot *jvm, const struct blob *blob, uint64_t pc)
{
    return pc == jvm->call_stub_return || blob->kind == BLOB_UPCALL;
}

static bool has_frame_pointer(struct java_frame frame)
{
    return frame.fp - frame.sp < FRAME_SIZE_MAX && frame.fp % WORD == 0;
}

/* The caller of a frame that has the return address at `slot`, and has not changed %rbp. */
static struct java_frame returning_from(struct search *search, uint64_t slot)
{
    return (struct java_frame){stack_word(search, slot), slot + WORD, search->frame.fp};
}

/* The same for one that has saved %rbp just below. */
static struct java_frame returning_from_frame(struct search *search, uint64_t slot)
{
    return (struct java_frame){stack_word(search, slot), slot + WORD,
                               stack_word(search, slot - WORD)};
}

static const struct method *interpreted_method(struct search *search, struct java_frame frame)
{
    return has_frame_pointer(frame) && frame.fp - frame.sp >= SLOT_METHOD * WORD
               ? method_at(search->jvm, stack_word(search, frame.fp - SLOT_METHOD * WORD))
               : NULL;
}

static struct java_frame caller_of_interpreted(struct search *search, uint64_t fp)
{
    struct java_frame caller = returning_from_frame(search, fp + WORD);
    /* Adapters and the callee's locals extend the caller's frame, so its own end is kept. */
    caller.sp = MAX(caller.sp, stack_word(search, fp - SLOT_CALLER_SP * WORD));
    return caller;
}

/* HotSpot's rule for a frame that is at a call. The caller's pc is 0 if the rule does not apply. */
static struct java_frame usual_caller(struct search *search, const struct blob *blob,
                                      struct java_frame frame)
{
    if (blob->kind == BLOB_INTERPRETER)
        return interpreted_method(search, frame) ? caller_of_interpreted(search, frame.fp)
                                                 : (struct java_frame){0};
    if (blob->frame_size && !is_entry_frame(search->jvm, blob, frame.pc))
        return returning_from_frame(search, frame.sp + blob->frame_size - WORD);
    return has_frame_pointer(frame) ? returning_from_frame(search, frame.fp + WORD)
                                    : (struct java_frame){0};
}

static bool is_native_return_address(struct search *search, uint64_t pc)
{
    const struct mapping *mapping = moment_mapping(search->step->moment, pc);
    return mapping && mapping->prot & PROT_EXEC && mapping->module->kind == MODULE_FILE &&
           (follows_call(search->jvm, pc) || hotspot_has_ended(search->jvm));
}

/* Whether `frame` and the `depth` frames above it are at calls, as far as the stack was copied. */
static bool holds_together(const struct search *outer, struct java_frame frame, unsigned depth)
{
    struct search search = {outer->jvm, outer->step};
    for (;; depth--) {
        struct blob *blob = blob_at(search.jvm, frame.pc);
        if (!blob || !is_return_address(search.jvm, blob, frame.pc))
            return false;
        if (!depth)
            return true;
        struct java_frame caller = usual_caller(&search, blob, frame);
        if (search.lacks_bytes)
            return true;
        if (is_entry_frame(search.jvm, blob, frame.pc))
            return is_native_return_address(&search, caller.pc);
        frame = caller;
    }
}

static bool try_to_depth(struct search *search, struct java_frame caller, unsigned depth)
{
    search->caller = caller;
    return caller.sp >= search->frame.sp && holds_together(search, caller, depth);
}

static bool try_caller(struct search *search, struct java_frame caller)
{
    return try_to_depth(search, caller, PROOF_DEPTH);
}

/* Compiled code pushes a few words around a call to a stub, and a stub may save every register. */
static bool try_pushed_words(struct search *search, const struct blob *blob)
{
    bool lacked_bytes = search->lacks_bytes, is_found = false;
    uint64_t slot = search->frame.sp + (blob->frame_size ?: WORD) - WORD;
    for (uint64_t words = 0; words < PUSHED_WORDS_MAX && !is_found; words++, slot += WORD)
        is_found = try_caller(search, blob->frame_size ? returning_from_frame(search, slot)
                                                       : returning_from(search, slot));
    search->lacks_bytes = lacked_bytes;
    return is_found;
}

static bool try_frame_pointer(struct search *search)
{
    return has_frame_pointer(search->frame) &&
           try_caller(search, returning_from_frame(search, search->frame.fp + WORD));
}

/* This tells the frame from what is still to be done, because the VM may overwrite the entry. */
static bool try_prologue(struct search *search, const struct blob *blob)
{
    uint8_t code[PROLOGUE_SIZE_MAX];
    struct bytes rest = {code, blob->frame_complete - search->frame.pc};
    struct x86_stack_effect effect;
    if (rest.size > sizeof code ||
        !remote_read(search->jvm->vm.memory, search->frame.pc, code, rest.size) ||
        !x86_stack_effect_of(rest, &effect))
        return false;
    uint64_t slot = search->frame.sp + (uint64_t)effect.sp + blob->frame_size - WORD;
    return try_to_depth(
        search,
        effect.has_saved_fp ? returning_from(search, slot) : returning_from_frame(search, slot), 0);
}

enum edge { EDGE_NONE, EDGE_NO_FRAME, EDGE_ONLY_FP };

/* Tells from the sampled instruction whether the frame is about to be made, or is being left. */
static enum edge edge_at(struct search *search, bool is_stub)
{
    static const struct {
        const char *code;
        enum edge edge;
        bool is_for_stubs;
    } edges[] = {
        {"\xc3", EDGE_NO_FRAME},         /* ret */
        {"\x49\x3b\xa7", EDGE_NO_FRAME}, /* cmp OFFSET(%r15),%rsp: the poll at a return */
        {"\x49\x3b\x67", EDGE_NO_FRAME},
        {"\x5d", EDGE_ONLY_FP},                    /* pop %rbp */
        {"\x55\x48\x8b\xec", EDGE_NO_FRAME, true}, /* push %rbp; mov %rsp,%rbp */
        {"\x48\x8b\xec", EDGE_ONLY_FP, true},
    };
    uint8_t code[WORD];
    if (search->step->is_caller ||
        !remote_read(search->jvm->vm.memory, search->frame.pc, code, sizeof code))
        return EDGE_NONE;
    if (code[0] == 0x0f && code[1] == 0x87 && code[6] == 0xc3) /* ja; ret */
        return EDGE_NO_FRAME;
    for (size_t i = 0; i < COUNT_OF(edges); i++)
        if ((is_stub || !edges[i].is_for_stubs) &&
            !memcmp(code, edges[i].code, strlen(edges[i].code)))
            return edges[i].edge;
    return EDGE_NONE;
}

static struct java_frame caller_at_edge(struct search *search, enum edge edge)
{
    return edge == EDGE_ONLY_FP ? returning_from_frame(search, search->frame.sp + WORD)
                                : returning_from(search, search->frame.sp);
}

static bool find_caller_of_nmethod(struct search *search, struct blob *blob)
{
    struct java_frame frame = search->frame;
    if (!search->step->is_caller) {
        bool is_before_frame = frame.pc <= blob->verified_entry || frame.pc == blob->osr_entry;
        enum edge edge =
            is_before_frame || frame.pc >= blob->stubs ? EDGE_NO_FRAME : edge_at(search, false);
        if (edge && try_caller(search, caller_at_edge(search, edge)))
            return true;
        if (frame.pc < blob->frame_complete && try_prologue(search, blob))
            return true;
    }
    bool is_at_java_call =
        search->step->is_caller && nmethod_has_scope_at(search->jvm, blob, frame.pc);
    if (try_to_depth(search, usual_caller(search, blob, frame), is_at_java_call ? 0 : 1))
        return true;
    return !search->lacks_bytes &&
           ((!search->step->is_caller && try_caller(search, returning_from(search, frame.sp))) ||
            try_pushed_words(search, blob));
}

/* Between compiled and interpreted code, the return address may be in %rax, and %rsp in %r13. */
static bool try_adapter(struct search *search)
{
    struct java_frame on_stack = returning_from(search, search->frame.sp), frame = search->frame;
    uint64_t pc = register_value(search, COLUMN_RAX), sp = register_value(search, COLUMN_R13);
    return try_caller(search, (struct java_frame){on_stack.pc, sp, frame.fp}) ||
           try_caller(search, (struct java_frame){pc, sp, frame.fp}) ||
           try_caller(search, on_stack) ||
           try_caller(search, (struct java_frame){pc, frame.sp, frame.fp});
}

static bool find_caller_of_stub(struct search *search, const struct blob *blob)
{
    struct java_frame frame = search->frame;
    bool is_caller = search->step->is_caller;
    enum edge edge = edge_at(search, true);
    if (!is_caller && blob->kind == BLOB_ADAPTER && try_adapter(search))
        return true;
    if (!is_caller && try_caller(search, caller_at_edge(search, edge)))
        return true;
    if (!edge && blob->frame_size && try_caller(search, usual_caller(search, blob, frame)))
        return true;
    /* The VM calls some stubs itself, and enters Java through one. */
    search->caller = edge || !has_frame_pointer(frame)
                         ? caller_at_edge(search, edge)
                         : returning_from_frame(search, frame.fp + WORD);
    if (is_native_return_address(search, search->caller.pc))
        return true;
    /* In a stub with no frame, %rbp may be that of an interpreted frame further up. */
    bool may_have_frame =
        !edge && (is_caller || (blob->kind != BLOB_DISPATCH && blob->kind != BLOB_ADAPTER));
    if (may_have_frame && (blob->kind == BLOB_CONTINUATION || !interpreted_method(search, frame)) &&
        try_frame_pointer(search))
        return true;
    return try_pushed_words(search, &(struct blob){0});
}

static bool step_interpreter(struct search *search, uint64_t *name)
{
    struct java_frame frame = search->frame;
    struct interpreter_point point = {INTERPRETER_RUNNING};
    if (!search->step->is_caller)
        point = interpreter_point_at(search->jvm, frame.pc);
    if (point.phase >= INTERPRETER_LEFT) {
        uint64_t pc = point.phase == INTERPRETER_LEFT ? stack_word(search, frame.sp)
                                                      : register_value(search, point.pc_column);
        return try_caller(
            search, (struct java_frame){pc, register_value(search, point.sp_column), frame.fp});
    }
    /* Until the frame has them, %rbx has the method and %r13 the caller's stack pointer. */
    const struct method *method =
        point.phase >= INTERPRETER_FILLING_FRAME ? interpreted_method(search, frame) : NULL;
    if (point.phase < INTERPRETER_RUNNING && !method)
        method = method_at(search->jvm, register_value(search, COLUMN_RBX));
    if (method) {
        uint64_t index = register_value(search, COLUMN_R13) - method->bytecodes;
        if (point.phase == INTERPRETER_RUNNING &&
            (search->step->is_caller || index >= method->bytecode_size))
            index = stack_word(search, frame.fp - SLOT_BYTECODE * WORD) - method->bytecodes;
        *name = method_frame(method, index);
    }
    if (point.phase == INTERPRETER_ENTERING)
        return try_adapter(search);
    if (point.phase == INTERPRETER_PUSHED_FP ||
        (point.phase == INTERPRETER_FILLING_FRAME && frame.sp == frame.fp)) {
        struct java_frame caller = returning_from_frame(search, frame.sp + WORD);
        caller.sp = register_value(search, COLUMN_R13);
        return try_caller(search, caller);
    }
    if (!method && has_frame_pointer(frame) && !search->lacks_bytes)
        *name = hotspot_gap(search->jvm);
    return has_frame_pointer(frame) &&
           try_to_depth(search, caller_of_interpreted(search, frame.fp), method ? 0 : PROOF_DEPTH);
}

static bool step_blob(struct search *search, struct blob *blob, u64_vec *frames)
{
    struct hotspot *jvm = search->jvm;
    struct java_frame *frame = &search->frame;
    uint64_t name = blob->label;
    const uint64_t *names = &name;
    size_t count = 1;
    bool is_found = false;
    if (blob->kind == BLOB_NMETHOD) {
        /* To deoptimise a frame, the VM makes its callee return to a handler, and keeps the
         * address. */
        uint64_t original = is_deopt_handler(blob, frame->pc)
                                ? stack_word(search, frame->sp + blob->original_pc_offset)
                                : 0;
        if (original >= blob->code && original < blob->end)
            frame->pc = original;
        is_found = find_caller_of_nmethod(search, blob);
        names = nmethod_frames(jvm, blob, frame->pc, &count);
    } else if (blob->kind == BLOB_INTERPRETER) {
        is_found = step_interpreter(search, &name);
        /* A frame that is mostly beyond the copy has nothing to show. */
        count = is_found || name != blob->label || !search->lacks_bytes || !search->step->is_caller;
    } else if (search->step->is_caller && is_entry_frame(jvm, blob, frame->pc)) {
        name = blob->kind == BLOB_UPCALL ? name : hotspot_label(jvm, "call_stub", REASON_NONE);
        search->caller = usual_caller(search, blob, *frame);
        is_found = search->caller.pc != 0;
    } else {
        if (search->step->is_caller && blob->kind == BLOB_CONTINUATION &&
            !follows_call(jvm, frame->pc))
            name = hotspot_label(jvm, "[frames in the heap]", REASON_RUNTIME_UNPROVED);
        is_found = find_caller_of_stub(search, blob);
    }
    hotspot_allocated(jvm, VEC_APPEND(frames, names, count));
    return is_found;
}

void hotspot_step(struct hotspot *jvm, struct blob *blob, struct provider_step *step)
{
    struct frame_state *state = step->state;
    struct search search = {jvm, step, {step->pc, state->values[state->sp_column]}};
    search.frame.fp = register_value(&search, step->fp_column);
    if (!step_blob(&search, blob, step->frames)) {
        step->is_hidden = !step->frames->count;
        step->outcome = search.lacks_bytes ? STEP_NO_BYTES : STEP_FAILED;
        return;
    }
    /* Java code saves no register for its caller but %rbp. */
    state->known = 0;
    frame_set(state, state->pc_column, search.caller.pc);
    frame_set(state, state->sp_column, search.caller.sp);
    frame_set(state, step->fp_column, search.caller.fp);
    step->outcome = STEP_TAKEN;
}
