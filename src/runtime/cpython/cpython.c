#include "runtime/cpython/cpython.h"

#include "runtime/cpython/exact.h"
#include "runtime/cpython/late.h"
#include "runtime/cpython/merge.h"
#include "runtime/cpython/trampoline.h"
#include "runtime/cpython/version.h"

struct cpython_shared {
    clockid_t clock;
    struct exact_walks *exact; /* This is NULL if BPF cannot be used. */
};

struct reader {
    struct runtime_process *process;
    struct exact_walks *exact;
    struct eval_loop loop;
    struct walker walker;
    struct late_reader late;
    const struct trampoline *trampoline;
    uint64_t python_gap, native_gap;

    /* These serve one sample. */
    struct native_stack stack;
    python_frame_vec python;
    u64_vec merged;
};

static struct error *start(const struct runtime_setup *setup, void **out)
{
    if (!setup->unwinds)
        return NULL;
    AUTO(heap) struct cpython_shared *shared = calloc(1, sizeof *shared);
    TRY_ALLOC(shared);
    shared->clock = setup->clock;
    if (setup->sampling_fd_count)
        TRY(exact_walks_open(setup, &shared->exact));
    *out = TAKE(shared);
    return NULL;
}

static void stop(void *context)
{
    struct cpython_shared *shared = context;
    if (shared->exact)
        exact_walks_close(shared->exact);
    free(shared);
}

static struct error *name_gap(struct runtime_names *names, const char *name, enum reason reason,
                              uint64_t *address)
{
    uint32_t id = 0;
    TRY(runtime_names_intern(names, &(struct runtime_function){name, "[python]", .reason = reason},
                             &id));
    *address = runtime_address(id, 0);
    return NULL;
}

struct error *cpython_reader_new(struct runtime_process *process, const struct python *python,
                                 const struct eval_loop *loop, struct cpython_shared *shared,
                                 void **out)
{
    AUTO(heap) struct reader *reader = malloc(sizeof *reader);
    TRY_ALLOC(reader);
    *reader = (struct reader){
        .process = process,
        .exact = shared->exact,
        .loop = *loop,
        .walker = {*python, &process->memory},
        .late = {&reader->walker, process->names, shared->clock, loop->instruction_register}};
    TRY(name_gap(process->names, "[unproved Python frames]", REASON_RUNTIME_UNPROVED,
                 &reader->python_gap));
    /* The stack's end says why these are missing. */
    TRY(name_gap(process->names, "[missing native frames]", REASON_NONE, &reader->native_gap));
    if (reader->exact && !process->memory.is_gone)
        exact_walks_watch(reader->exact, process->pid, python);
    *out = TAKE(reader);
    return NULL;
}

static struct error *recognise(struct runtime_process *process, const struct runtime_image *image,
                               void **reader)
{
    if (!image->shared)
        return NULL;
    struct python python;
    const char *refusal = NULL;
    TRY(python_identify(image, &python, &refusal));
    if (refusal)
        return runtime_refuse(process, &cpython_runtime, REASON_RUNTIME_VERSION, "version 3.%u, %s",
                              python.layout.minor, refusal);
    struct eval_loop loop;
    TRY(eval_loop_find(image, &loop));
    return cpython_reader_new(process, &python, &loop, image->shared, reader);
}

static void close_reader(void *context)
{
    struct reader *reader = context;
    late_reader_cleanup(&reader->late);
    vec_cleanup(&reader->stack.frames);
    vec_cleanup(&reader->python);
    vec_cleanup(&reader->merged);
    free(reader);
}

static struct error *note_frame(void *context, struct provider_step *step)
{
    static const uint8_t saved_columns[SAVED_REGISTERS] = {3, 6, 12, 13, 14, 15};
    struct reader *reader = context;
    struct native_stack *stack = &reader->stack;
    const struct frame_state *state = step->state;
    uint64_t sp = state->values[state->sp_column];
    if (!step->depth) {
        stack->frames.count = 0;
        stack->pc = step->pc;
        stack->state = *state;
    }
    struct native_frame frame = {.depth = step->depth,
                                 .sp = sp,
                                 .is_loop =
                                     eval_loop_has(&reader->loop, step->pc - step->is_caller),
                                 .is_caller = step->is_caller};
    /* The top is known only once the caller is. */
    frame.top = sp + (frame.is_loop ? LOOP_FRAME_SIZE_MAX : 0);
    for (size_t i = 0; frame.is_loop && i < SAVED_REGISTERS; i++)
        if (frame_knows(state, saved_columns[i]))
            frame.registers[i] = state->values[saved_columns[i]];
    struct native_frame *callee = stack->frames.count ? &VEC_LAST(&stack->frames) : NULL;
    if (callee)
        callee->top = sp;
    if (!callee || callee->is_loop)
        frame.is_trampoline = trampoline_step(&reader->process->memory, &reader->trampoline, step);
    TRY_ALLOC(VEC_PUSH(&stack->frames, frame));
    return NULL;
}

/* Gives the frames that can be proved of each call of the loop that no trampoline names. */
static struct error *merge_late(struct reader *reader, uint64_t time, const u64_vec *frames)
{
    u64_vec *out = &reader->merged;
    size_t copied = 0;
    out->count = 0;
    VEC_EACH (call, &reader->stack.frames) {
        bool has_trampoline = call < &VEC_LAST(&reader->stack.frames) && call[1].is_trampoline;
        if (!call->is_loop || has_trampoline || call->depth >= frames->count ||
            call->depth < copied)
            continue;
        uint64_t address = FRAME_UNPROVED;
        TRY(late_name_call(&reader->late, &reader->stack, call, time, &address));
        TRY_ALLOC(VEC_APPEND(out, frames->items + copied, call->depth - copied));
        copied = call->depth + 1;
        if (address > FRAME_INTERNAL)
            TRY_ALLOC(VEC_PUSH(out, address));
        if (address <= FRAME_INTERNAL || reader->walker.python.layout.minor >= 11)
            TRY_ALLOC(VEC_PUSH(out, reader->python_gap));
    }
    TRY_ALLOC(VEC_APPEND(out, frames->items + copied, frames->count - copied));
    return NULL;
}

/* A thread that the heap library samples walks its own frames, and sends them as raw data. */
static struct error *take_own_walk(struct reader *reader, struct bytes raw, bool *is_found)
{
    enum { HEADER_SIZE = offsetof(struct python_walk, frames) };
    if (raw.size < HEADER_SIZE || raw.size > sizeof(struct python_walk))
        return NULL;
    AUTO(heap) struct python_walk *walk = malloc(sizeof *walk);
    TRY_ALLOC(walk);
    memcpy(walk, raw.data, raw.size);
    *is_found = walk->runtime == reader->walker.python.runtime &&
                walk->count <= (raw.size - HEADER_SIZE) / sizeof *walk->frames;
    python_codes_trim(&reader->late.codes);
    return *is_found ? python_codes_name_walk(&reader->late.codes, reader->process->names,
                                              &reader->walker, walk, &reader->python)
                     : NULL;
}

static struct error *find_walk(struct reader *reader, const struct sample *sample, bool *is_found)
{
    const struct native_stack *stack = &reader->stack;
    /* With -X perf, the process's own map names its functions. */
    VEC_EACH (frame, &stack->frames)
        if (frame->is_trampoline)
            return NULL;
    /* The recorder makes up such a sample for the heap, or of a thread that is blocked now. */
    const struct perf_event_attr *attr = &sample->event->attr;
    if (attr->type == PERF_TYPE_SOFTWARE && attr->config == PERF_COUNT_SW_BPF_OUTPUT)
        return attr->sample_type & PERF_SAMPLE_RAW
                   ? take_own_walk(reader, sample->raw, is_found)
                   : late_walk_blocked(&reader->late, stack, &reader->python, is_found);
    struct walk_query query = {sample, stack->frames.items[0].sp, stack->pc, &reader->walker,
                               reader->process->names};
    return reader->exact ? exact_walks_find(reader->exact, &query, &reader->python, is_found)
                         : NULL;
}

static struct error *finish(void *context, const struct sample *sample, u64_vec *frames,
                            enum stack_end *end)
{
    struct reader *reader = context;
    if (!reader->stack.frames.count)
        return NULL;
    struct merge merge = {.stack = &reader->stack,
                          .native = frames,
                          .python = &reader->python,
                          .anchors_are_frames = reader->walker.python.layout.minor < 11,
                          .is_cut = *end != STACK_COMPLETE,
                          .python_gap = reader->python_gap,
                          .native_gap = reader->native_gap};
    bool is_walked = false;
    TRY(find_walk(reader, sample, &is_walked));
    if (is_walked)
        TRY(merge_frames(&merge, &reader->merged, &is_walked));
    if (!is_walked)
        TRY(merge_late(reader, sample->time, frames));
    reader->stack.frames.count = frames->count = 0;
    TRY_ALLOC(VEC_APPEND(frames, reader->merged.items, reader->merged.count));
    return NULL;
}

const struct runtime cpython_runtime = {.name = "CPython",
                                        .marker = EVAL_LOOP_NAME,
                                        .reads_beside_maps = true,
                                        .start = start,
                                        .stop = stop,
                                        .recognise = recognise,
                                        .close = close_reader,
                                        .step = note_frame,
                                        .finish = finish};
