#include "runtime/v8/safepoints.h"

#include "base/cursor.h"

enum { MAGLEV_HEADER_SIZE = 16, SAFEPOINTS_MAX = 1 << 16, FRAMES_MAX = 64 };

static uint32_t take_bytes(struct cursor *in, unsigned size)
{
    uint32_t value = 0;
    for (unsigned i = 0; i < size; i++)
        value |= (uint32_t)cursor_u8(in) << (8 * i % 32);
    return value;
}

/* The table follows the instructions. Its header gives the count and the widths of the fields. */
struct error *v8_find_safepoint(const struct v8_heap *heap, const struct v8_code *code,
                                uint32_t offset, struct v8_safepoint *out)
{
    *out = (struct v8_safepoint){0, -1};
    bool ok = true, is_maglev = code->tier == V8_MAGLEV;
    uint64_t table = code->start + code->size;
    uint64_t counts = table + heap->layout->release.safepoint_count;
    uint32_t count = remote_u32(heap->memory, counts, &ok);
    uint32_t widths = remote_u32(heap->memory, counts + sizeof count, &ok);
    unsigned pc_size = widths >> 4 & 7, index_size = widths >> 7 & 7;
    unsigned rest_size = (widths >> 1 & 7) + is_maglev;
    bool has_deopt_data = widths & 1;
    if (!ok || !has_deopt_data || count > SAFEPOINTS_MAX)
        return NULL;
    AUTO(vec) byte_vec bytes = {0};
    TRY_ALLOC(VEC_RESIZE(&bytes, (size_t)count * (2 * pc_size + index_size + rest_size)));
    uint64_t entries = is_maglev ? table + MAGLEV_HEADER_SIZE : counts + 2 * sizeof count;
    if (!remote_read(heap->memory, entries, bytes.items, bytes.count))
        return NULL;
    for (struct cursor in = cursor_over(bytes.items, bytes.count); cursor_left(&in);) {
        uint32_t pc = take_bytes(&in, pc_size), index = take_bytes(&in, index_size) - 1;
        uint32_t trampoline = take_bytes(&in, pc_size) - 1;
        cursor_take(&in, rest_size);
        if (pc == offset || trampoline == offset)
            *out = (struct v8_safepoint){pc, (int32_t)index};
    }
    return NULL;
}

/* These are indices in the deoptimisation data, and opcodes of its translations, in V8 13.6. */
enum { TRANSLATIONS = 0, BYTECODES = 2, FIRST_ENTRY = 12, ENTRY_SIZE = 3, ENTRY_TRANSLATION = 1 };
enum { LAST_INTERPRETED_FRAME = 1, LAST_JS_FRAME = 3, BEGIN = 14, MATCH_PREVIOUS = 44, OPCODES };

struct operation {
    uint8_t opcode;
    uint64_t operands[6];
};

static struct operation take_operation(struct cursor *in)
{
    static const char operand_counts[OPCODES + 1] = "643321343331003311101111111111111111101111121";
    struct operation operation = {cursor_u8(in)};
    /* A larger opcode is the short form of a match, with the count in it. */
    if (operation.opcode >= OPCODES)
        return (struct operation){MATCH_PREVIOUS, {operation.opcode - OPCODES}};
    for (int i = 0; i < operand_counts[operation.opcode] - '0'; i++)
        operation.operands[i] = cursor_uleb(in);
    return operation;
}

static int32_t signed_operand(const struct operation *operation, size_t index)
{
    int32_t magnitude = (int32_t)(operation->operands[index] >> 1 & INT32_MAX);
    return operation->operands[index] & 1 ? -magnitude : magnitude;
}

/* A translation may say that its next operations are those at the same place in an earlier one. */
struct translation {
    struct cursor own, basis;
    uint64_t matches_left;
};

static struct operation next_operation(struct translation *translation)
{
    struct operation own = {MATCH_PREVIOUS};
    if (!translation->matches_left)
        own = take_operation(&translation->own);
    struct operation basis = take_operation(&translation->basis);
    if (own.opcode != MATCH_PREVIOUS)
        return own;
    translation->own.overrun |= translation->basis.overrun;
    translation->matches_left += own.operands[0] - 1;
    return basis;
}

static struct error *frame_of(struct v8_functions *functions, const struct v8_code *code,
                              const struct operation *operation, uint64_t *frame)
{
    const struct v8_heap *heap = functions->heap;
    uint64_t literals = v8_element(heap, code->data, heap->layout->release.deopt_literals);
    uint64_t bytecode =
        v8_element(heap, v8_element(heap, code->data, BYTECODES), signed_operand(operation, 2));
    int32_t position = V8_NO_POSITION;
    TRY(v8_bytecode_position(heap, v8_cast(heap, bytecode, heap->layout->type.bytecode),
                             signed_operand(operation, 0), &position));
    return v8_function_frame(functions, v8_element(heap, literals, signed_operand(operation, 1)),
                             position, frame);
}

struct error *v8_deopt_frames(struct v8_functions *functions, const struct v8_code *code,
                              int32_t deopt_index, u64_vec *frames)
{
    const struct v8_heap *heap = functions->heap;
    if (heap->layout->release.major != 13 || deopt_index < 0)
        return NULL;
    AUTO(vec) byte_vec bytes = {0};
    TRY(v8_read_bytes(heap, v8_element(heap, code->data, TRANSLATIONS), V8_ARRAY_DATA, &bytes));
    int64_t entry = FIRST_ENTRY + (int64_t)deopt_index * ENTRY_SIZE + ENTRY_TRANSLATION;
    uint64_t start = (uint32_t)v8_smi(v8_element(heap, code->data, entry));
    struct cursor all = cursor_over(bytes.items, bytes.count);
    struct translation translation = {all, all};
    cursor_take(&translation.own, start);
    struct operation begin = take_operation(&translation.own);
    cursor_take(&translation.basis, start - begin.operands[0]);
    take_operation(&translation.basis);

    uint64_t found[FRAMES_MAX];
    size_t count = 0;
    int32_t left = signed_operand(&begin, 2);
    if ((begin.opcode | 1) != (BEGIN | 1) || left > FRAMES_MAX)
        return NULL;
    while (left > 0) {
        struct operation operation = next_operation(&translation);
        if (translation.own.overrun)
            return NULL;
        left -= operation.opcode <= LAST_JS_FRAME;
        if (operation.opcode > LAST_INTERPRETED_FRAME)
            continue;
        TRY(frame_of(functions, code, &operation, &found[count]));
        if (!found[count++])
            return NULL;
    }
    while (count--)
        TRY_ALLOC(VEC_PUSH(frames, found[count]));
    return NULL;
}
