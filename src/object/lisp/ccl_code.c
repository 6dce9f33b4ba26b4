/*
 * Clozure CL's functions on x86-64. Each is one vector: a count of its words of code, the code, its
 * constants, its name and its flags. At its entry and at every return address, an instruction
 * recovers the function's own address, and so proves where it starts.
 */
#include "base/output.h"
#include "object/lisp/heap.h"

enum { WORD = sizeof(uint64_t), HEADER_COUNT_SHIFT = 8, FIXNUM_SHIFT = 3 };
enum { TAG_CONS = 3, TAG_NIL = 11, TAG_VECTOR = 13, TAG_SYMBOL = 14, TAG_FUNCTION = 15 };
enum { SUBTAG_SYMBOL = 0x15, SUBTAG_INSTANCE = 0x86, SUBTAG_FUNCTION = 0x95, SUBTAG_STRING = 0xc9 };
enum { FLAG_NO_NAME = 29, NAME_DEPTH_MAX = 4, NAME_ATOMS_MAX = 32 };

/* `lea -7(%rip),%r13`, the first instruction of a function. */
#define RECOVER_FUNCTION_AT_ENTRY UINT64_C(0xfffffff92d8d4c)

static bool extent_at(const struct lisp_heap *heap, uint64_t address, struct code_extent *out)
{
    uint64_t header = lisp_word(heap, address), count = header >> HEADER_COUNT_SHIFT;
    uint64_t code_words = (uint32_t)lisp_word(heap, address + WORD), entry = address + TAG_FUNCTION;
    if ((uint8_t)header != SUBTAG_FUNCTION || count > UINT32_MAX || code_words >= count ||
        (lisp_word(heap, entry) << 8 >> 8) != RECOVER_FUNCTION_AT_ENTRY)
        return false;
    *out = (struct code_extent){address, address + (1 + code_words) * WORD, entry,
                                hash_pair(header, lisp_word(heap, address + (count - 1) * WORD))};
    return true;
}

/* Word 0 is the header, or a cons's cdr. */
static uint64_t word_of(const struct lisp_heap *heap, uint64_t object, uint64_t index)
{
    return lisp_word(heap, (object & ~(uint64_t)LISP_TAG_MASK) + index * WORD);
}

static bool is_a(const struct lisp_heap *heap, uint64_t object, unsigned tag, uint8_t subtag)
{
    return (object & LISP_TAG_MASK) == tag && (uint8_t)word_of(heap, object, 0) == subtag;
}

/* NOLINTNEXTLINE(misc-no-recursion): the depth is bounded. */
static bool print_name(const struct lisp_heap *heap, uint64_t name, unsigned depth, unsigned *atoms,
                       struct output *out)
{
    enum { INSTANCE_SLOTS = 3, METHOD_NAME_SLOT = 6 };
    if (depth > NAME_DEPTH_MAX || ++*atoms > NAME_ATOMS_MAX)
        return false;
    if (is_a(heap, name, TAG_VECTOR, SUBTAG_STRING))
        return lisp_print_characters(heap, name - TAG_VECTOR + WORD,
                                     word_of(heap, name, 0) >> HEADER_COUNT_SHIFT, sizeof(uint32_t),
                                     out);
    if (is_a(heap, name, TAG_SYMBOL, SUBTAG_SYMBOL))
        return print_name(heap, word_of(heap, name, 1), depth + 1, atoms, out);
    /* A method's function is named by the method object. */
    if (is_a(heap, name, TAG_VECTOR, SUBTAG_INSTANCE)) {
        uint64_t slots = word_of(heap, name, INSTANCE_SLOTS);
        return print_name(heap, word_of(heap, slots, METHOD_NAME_SLOT), depth + 1, atoms, out);
    }
    output_char(out, '(');
    for (; (name & LISP_TAG_MASK) == TAG_CONS; name = word_of(heap, name, 0)) {
        if (!print_name(heap, word_of(heap, name, 1), depth + 1, atoms, out))
            return false;
        if ((word_of(heap, name, 0) & LISP_TAG_MASK) == TAG_CONS)
            output_char(out, ' ');
    }
    output_char(out, ')');
    return (name & LISP_TAG_MASK) == TAG_NIL;
}

static struct error *describe(struct lisp_heap *heap, struct lisp_code *code,
                              lisp_function_vec *out)
{
    uint64_t start = code->extent.start, count = word_of(heap, start, 0) >> HEADER_COUNT_SHIFT;
    struct lisp_function function = {code->extent.text, code->extent.end, "(LAMBDA)"};
    if (!(word_of(heap, start, count) >> FIXNUM_SHIFT >> FLAG_NO_NAME & 1)) {
        AUTO(output) struct output name = {0};
        unsigned atoms = 0;
        if (!print_name(heap, word_of(heap, start, count - 1), 0, &atoms, &name))
            return NULL;
        TRY(lisp_keep_text(heap, &name, &function.name));
    }
    TRY_ALLOC(VEC_PUSH(out, function));
    return NULL;
}

const struct lisp_dialect ccl_dialect = {SUBTAG_FUNCTION, extent_at, describe};
