#include "runtime/v8/code.h"

#include "base/cursor.h"

enum { CODE_ALIGNMENT = 32, CODE_SIZE_MAX = 1 << 20, SCAN_BLOCK = 4096 };
enum { NOT_IN_SCRIPT = 1 };
enum { KIND_MASK = 15, KIND_REGEXP = 3 };
enum { INLINING_SIZE = 16, INLINING_DEPTH_MAX = 64, WRAPPED_FUNCTION = 8 };

static uint32_t field_u32(const struct v8_heap *heap, uint64_t object, unsigned offset)
{
    return (uint32_t)v8_field(heap, object, offset);
}

static enum v8_tier tier_of(const struct v8_layout *layout, int32_t kind)
{
    /* The three compilers' kinds follow one another in every release that is read. */
    if (kind >= layout->kind_baseline)
        return MIN(V8_BASELINE + kind - layout->kind_baseline, V8_TURBOFAN);
    return kind == KIND_REGEXP ? V8_REGEXP : V8_STUB;
}

bool v8_code_read(const struct v8_heap *heap, uint64_t start, struct v8_code *out)
{
    const struct v8_layout *layout = heap->layout;
    const struct v8_release *release = &layout->release;
    uint64_t code = v8_cast(heap, start - release->instructions_at + V8_TAG, layout->type.stream);
    if (release->stream_code) {
        enum { INSTRUCTION_START = 40 };
        code = v8_cast(heap, v8_field(heap, code, release->stream_code), layout->type.code);
        if (v8_field(heap, code, INSTRUCTION_START) != start)
            return false;
    }
    *out = (struct v8_code){
        .start = start,
        .size = field_u32(heap, code, release->code_size),
        .tier = tier_of(layout, (int32_t)(field_u32(heap, code, release->code_flags) & KIND_MASK)),
        .data = v8_field(heap, code, release->code_data),
        .positions = v8_field(heap, code, release->code_positions),
    };
    return out->size;
}

/*
 * A frame's JSFunction does not lead to code that was entered in a loop or has been replaced. The
 * header before the instructions does, and its first word is a map, which little else looks like.
 */
bool v8_code_find(const struct v8_heap *heap, uint64_t address, struct v8_code *out)
{
    uint64_t header_size = heap->layout->release.instructions_at;
    uint64_t words[SCAN_BLOCK / V8_WORD] = {0}, block = 1;
    for (uint64_t back = 0; back < CODE_SIZE_MAX; back += CODE_ALIGNMENT) {
        uint64_t start = address - address % CODE_ALIGNMENT - back, header = start - header_size;
        if (header - header % SCAN_BLOCK != block) {
            block = header - header % SCAN_BLOCK;
            if (!remote_read_now(heap->memory, block, words, sizeof words))
                return false;
        }
        /* The tag is missing where the collector has left the code's new address. */
        if (v8_is_object(words[(header - block) / V8_WORD] | V8_TAG) &&
            v8_code_read(heap, start, out))
            return true;
    }
    return false;
}

static int64_t take_zigzag(struct cursor *in)
{
    uint64_t value = cursor_uleb(in);
    return (int64_t)(value >> 1 ^ -(value & 1));
}

/* Gives the SourcePosition of the last entry at or before `offset`, or 0 before the first. */
static struct error *find_position(const struct v8_heap *heap, uint64_t table, int64_t offset,
                                   uint64_t *position)
{
    AUTO(vec) byte_vec bytes = {0};
    TRY(v8_read_bytes(heap, table, V8_ARRAY_DATA, &bytes));
    struct cursor in = cursor_over(bytes.items, bytes.count);
    *position = bytes.count ? 0 : NOT_IN_SCRIPT;
    for (int64_t at = -1; cursor_left(&in);) {
        int32_t advance = (int32_t)take_zigzag(&in); /* Its sign tells a statement's entry. */
        at += advance < 0 ? ~advance : advance;
        if (at > offset)
            break;
        *position += (uint64_t)take_zigzag(&in);
    }
    return NULL;
}

/* A SourcePosition has one bit for positions outside JavaScript, then these two, each plus 1. */
static int32_t script_offset(uint64_t position)
{
    return position & NOT_IN_SCRIPT ? V8_NO_POSITION
                                    : (int32_t)(position >> 1 & ((1 << 30) - 1)) - 1;
}

static int32_t inlining_id(uint64_t position)
{
    return (int32_t)(position >> 31 & UINT16_MAX) - 1;
}

struct error *v8_optimised_frames(struct v8_functions *functions, const struct v8_code *code,
                                  uint32_t offset, u64_vec *frames)
{
    const struct v8_heap *heap = functions->heap;
    const struct v8_release *release = &heap->layout->release;
    uint64_t outer = v8_element(heap, code->data, release->deopt_function);
    if (heap->layout->type.shared_wrapper)
        outer = v8_field(heap, outer, WRAPPED_FUNCTION);
    uint64_t literals = v8_element(heap, code->data, release->deopt_literals);
    uint64_t inlinings = v8_element(heap, code->data, release->deopt_inlinings);
    int32_t inlining_count = v8_smi(v8_field(heap, inlinings, V8_ARRAY_LENGTH)) / INLINING_SIZE;

    uint64_t position = 0;
    TRY(find_position(heap, code->positions, offset, &position));
    size_t count_before = frames->count;
    for (unsigned depth = 0; depth < INLINING_DEPTH_MAX; depth++) {
        int32_t id = inlining_id(position), literal = -1;
        int64_t entry = V8_ARRAY_DATA + (int64_t)id * INLINING_SIZE;
        if (id >= 0)
            literal = (int32_t)v8_field(heap, inlinings, entry + V8_WORD);
        uint64_t shared = literal < 0 ? outer : v8_element(heap, literals, literal), frame = 0;
        TRY(v8_function_frame(functions, shared, script_offset(position), &frame));
        if (!frame || (id >= 0 && id >= inlining_count))
            break;
        TRY_ALLOC(VEC_PUSH(frames, frame));
        if (id < 0)
            return NULL;
        position = v8_field(heap, inlinings, entry);
    }
    frames->count = count_before;
    return NULL;
}

/* Returns the size of the bytecode at `at`, with its prefix, or 0 if that is unknown. */
static size_t bytecode_size(const struct v8_layout *layout, const byte_vec *bytecodes, size_t at)
{
    enum { PREFIXES = 4 }; /* They are Wide and ExtraWide, and the same two for the debugger. */
    bool has_prefix = at < bytecodes->count && bytecodes->items[at] < PREFIXES;
    size_t scale = has_prefix ? 1 + bytecodes->items[at++] % 2 : 0;
    if (at >= bytecodes->count || bytecodes->items[at] >= layout->bytecode_count)
        return 0;
    return has_prefix +
           layout->bytecode_sizes[scale * layout->bytecode_count + bytecodes->items[at]];
}

/* The table gives the size of the prologue, and then that of each bytecode's instructions. */
struct error *v8_baseline_offset(const struct v8_heap *heap, const struct v8_code *code,
                                 uint64_t bytecode, uint32_t offset, int32_t *bytecode_offset)
{
    AUTO(vec) byte_vec table = {0};
    AUTO(vec) byte_vec bytecodes = {0};
    TRY(v8_read_bytes(heap, code->positions, V8_ARRAY_DATA, &table));
    TRY(v8_read_bytes(heap, bytecode, heap->layout->bytecode_data, &bytecodes));
    struct cursor in = cursor_over(table.items, table.count);
    *bytecode_offset = -1;
    size_t next = 0;
    for (uint64_t end = cursor_uleb(&in); end <= offset; end += cursor_uleb(&in)) {
        size_t size = cursor_left(&in) ? bytecode_size(heap->layout, &bytecodes, next) : 0;
        *bytecode_offset = size ? (int32_t)next : -1;
        if (!size)
            break;
        next += size;
    }
    return NULL;
}

struct error *v8_bytecode_position(const struct v8_heap *heap, uint64_t bytecode, int32_t offset,
                                   int32_t *position)
{
    uint64_t table = v8_field(heap, bytecode, heap->layout->release.bytecode_positions), found = 0;
    TRY(find_position(heap, table, offset, &found));
    *position = script_offset(found);
    return NULL;
}
