#include "runtime/cpython/merge.h"

struct merger {
    const struct merge *in;
    u64_vec *out;
    size_t next; /* This is the first Python frame that has not been placed. */
};

static bool holds(const struct native_stack *stack, const struct native_frame *call, uint64_t value)
{
    uint64_t words[FRAME_WORDS_MAX];
    size_t count = native_frame_words(stack, call, words);
    while (count && words[count - 1] != value)
        count--;
    return count;
}

/*
 * Before 3.11, each call of the loop runs one frame, but links it only after its start and unlinks
 * it before its end. Meanwhile the innermost frame is that of the next call out.
 */
static bool runs_next_frame(const struct merger *merger, const struct native_frame *call)
{
    const struct native_stack *stack = merger->in->stack;
    const struct python_frame *frame = merger->in->python->items + merger->next;
    size_t left = merger->in->python->count - merger->next;
    const struct native_frame *outer = native_outer_call(stack, call);
    if (!outer || !holds(stack, outer, frame[0].anchor))
        return true;
    return left > 1 && holds(stack, outer, frame[1].anchor);
}

/* Returns how many of the next Python frames are run by this native one. */
static size_t segment_of(const struct merger *merger, const struct native_frame *native)
{
    const python_frame_vec *python = merger->in->python;
    size_t last = merger->next;
    while (last + 1 < python->count && !python->items[last].anchor)
        last++;
    if (last == python->count)
        return 0;
    uint64_t anchor = python->items[last].anchor;
    bool is_run = !anchor ? native->is_loop
                  : merger->in->anchors_are_frames
                      ? native->is_loop && runs_next_frame(merger, native)
                      : anchor >= native->sp && anchor < native->top;
    return is_run ? last + 1 - merger->next : 0;
}

static struct error *emit(struct merger *merger, size_t count)
{
    for (size_t end = merger->next + count; merger->next < end; merger->next++) {
        uint64_t address =
            merger->in->python->items[merger->next].address ?: merger->in->python_gap;
        bool repeats_gap = address == merger->in->python_gap && merger->out->count &&
                           VEC_LAST(merger->out) == address;
        if (address != FRAME_INTERNAL && !repeats_gap)
            TRY_ALLOC(VEC_PUSH(merger->out, address));
    }
    return NULL;
}

struct error *merge_frames(const struct merge *merge, u64_vec *out, bool *fits)
{
    struct merger merger = {merge, out};
    const struct native_frame *native = merge->stack->frames.items;
    const struct native_frame *end = native + merge->stack->frames.count;
    out->count = 0;
    for (size_t depth = 0; depth < merge->native->count; depth++) {
        while (native < end && native->depth < depth)
            native++;
        bool is_seen = native < end && native->depth == depth;
        size_t count = is_seen ? segment_of(&merger, native) : 0;
        if (!count || !native->is_loop)
            TRY_ALLOC(VEC_PUSH(out, merge->native->items[depth]));
        TRY(emit(&merger, count));
        /* The sampled frame must stay, also if it ran only a frame that is not shown. */
        if (!depth && !out->count)
            TRY_ALLOC(VEC_PUSH(out, merge->native->items[depth]));
    }
    size_t left = merge->python->count - merger.next;
    *fits = !left || merge->is_cut;
    if (left)
        TRY_ALLOC(VEC_PUSH(out, merge->native_gap));
    return emit(&merger, left);
}
