#include "object/lisp/sbcl_objects.h"

enum { POINTER_BITS = 3, LIST_TAG = 7, OTHER_TAG = 15, FORWARDED = 1, INSTANCE_LENGTH_SHIFT = 10 };
enum { SYMBOL_NAME = 5, PACKAGE_ID_SHIFT = 48 };
enum { NAME_DEPTH_MAX = 8, NAME_ATOMS_MAX = 64 };

uint64_t sbcl_word_address(const struct lisp_heap *heap, uint64_t object, uint64_t index)
{
    uint64_t base = object & ~(uint64_t)LISP_TAG_MASK;
    if (lisp_word(heap, base) == FORWARDED)
        base = lisp_word(heap, base + sizeof base) & ~(uint64_t)LISP_TAG_MASK;
    return base + index * sizeof base;
}

uint64_t sbcl_word(const struct lisp_heap *heap, uint64_t object, uint64_t index)
{
    return (object & POINTER_BITS) == POINTER_BITS
               ? lisp_word(heap, sbcl_word_address(heap, object, index))
               : 0;
}

static bool is_list(uint64_t object)
{
    return (object & LISP_TAG_MASK) == LIST_TAG;
}

uint8_t sbcl_widetag(const struct lisp_heap *heap, uint64_t object)
{
    return is_list(object) ? 0 : (uint8_t)sbcl_word(heap, object, 0);
}

uint64_t sbcl_slot(const struct lisp_heap *heap, uint64_t object, uint64_t index)
{
    uint32_t header = is_list(object) ? 0 : (uint32_t)sbcl_word(heap, object, 0);
    return (uint8_t)header == SBCL_INSTANCE && index < (header >> INSTANCE_LENGTH_SHIFT & 0x3fff)
               ? sbcl_word(heap, object, 1 + index)
               : 0;
}

uint64_t sbcl_vector_length(const struct lisp_heap *heap, uint64_t vector)
{
    return sbcl_word(heap, vector, 1) >> 1;
}

uint64_t sbcl_element(const struct lisp_heap *heap, uint64_t object, uint64_t index)
{
    return sbcl_widetag(heap, object) == SBCL_SIMPLE_VECTOR &&
                   index < sbcl_vector_length(heap, object)
               ? sbcl_word(heap, object, 2 + index)
               : 0;
}

bool sbcl_print_string(const struct lisp_heap *heap, uint64_t string, struct output *out)
{
    uint8_t widetag = sbcl_widetag(heap, string);
    return (widetag == SBCL_BASE_STRING || widetag == SBCL_CHARACTER_STRING) &&
           lisp_print_characters(heap, sbcl_word_address(heap, string, 2),
                                 sbcl_vector_length(heap, string),
                                 widetag == SBCL_BASE_STRING ? 1 : sizeof(uint32_t), out);
}

bool sbcl_print_symbol_name(const struct lisp_heap *heap, uint64_t symbol, struct output *out)
{
    uint64_t name = sbcl_word(heap, symbol, SYMBOL_NAME);
    return sbcl_print_string(heap, name % (UINT64_C(1) << PACKAGE_ID_SHIFT), out);
}

struct printer {
    const struct lisp_heap *heap;
    bool package_in_header;
    unsigned atoms;
    struct output *out;
};

static bool print_symbol(const struct printer *printer, uint64_t symbol)
{
    const struct lisp_heap *heap = printer->heap;
    uint16_t id = sbcl_word(heap, symbol, SYMBOL_NAME) >> PACKAGE_ID_SHIFT;
    if (!id && printer->package_in_header)
        id = (uint16_t)(sbcl_word(heap, symbol, 0) >> 8);
    uint64_t package = heap->packages ? sbcl_element(heap, lisp_word(heap, heap->packages), id)
                                      : table_get(&heap->saved_packages, id);
    AUTO(output) struct output name = {0};
    if (sbcl_print_string(heap, sbcl_slot(heap, package, SBCL_PACKAGE_NAME), &name)) {
        const char *text = output_text(&name) ?: "";
        if (!strcmp(text, "KEYWORD"))
            output_char(printer->out, ':');
        else if (strcmp(text, "COMMON-LISP") != 0 && strcmp(text, "COMMON-LISP-USER") != 0)
            output_printf(printer->out, "%s::", text);
    }
    printer->out->failure = printer->out->failure ?: name.failure;
    return sbcl_print_symbol_name(heap, symbol, printer->out);
}

/* Later releases make NIL and T when they start, so these two alone are missing from an image. */
static bool is_missing_from_image(const struct lisp_heap *heap, uint64_t object)
{
    return !heap->packages && !sbcl_word(heap, object, 0) && !sbcl_word(heap, object, 1);
}

/* The address of NIL varies, but only NIL is its own car and cdr. */
static bool is_nil(const struct lisp_heap *heap, uint64_t object)
{
    return is_list(object) &&
           (is_missing_from_image(heap, object) ||
            (sbcl_word(heap, object, 0) == object && sbcl_word(heap, object, 1) == object));
}

static bool print_atom(const struct printer *printer, uint64_t object)
{
    uint8_t widetag = sbcl_widetag(printer->heap, object);
    if (widetag == SBCL_SYMBOL)
        return print_symbol(printer, object);
    if (widetag == SBCL_BASE_STRING || widetag == SBCL_CHARACTER_STRING) {
        output_char(printer->out, '"');
        bool is_read = sbcl_print_string(printer->heap, object, printer->out);
        output_char(printer->out, '"');
        return is_read;
    }
    if ((object & LISP_TAG_MASK) == OTHER_TAG && is_missing_from_image(printer->heap, object)) {
        output_char(printer->out, 'T');
        return true;
    }
    if (object & 1)
        output_char(printer->out, '#');
    else
        output_printf(printer->out, "%lld", (long long)object / 2);
    return widetag || (object & POINTER_BITS) != POINTER_BITS;
}

/* NOLINTNEXTLINE(misc-no-recursion): the depth is bounded. */
static bool print_object(struct printer *printer, uint64_t object, unsigned depth)
{
    const struct lisp_heap *heap = printer->heap;
    printer->atoms++;
    if (!is_list(object))
        return print_atom(printer, object);
    output_char(printer->out, '(');
    for (bool is_first = true; !is_nil(heap, object); is_first = false) {
        if (!is_first)
            output_char(printer->out, ' ');
        if (depth == NAME_DEPTH_MAX || printer->atoms >= NAME_ATOMS_MAX) {
            output_string(printer->out, "...");
            break;
        }
        bool is_dotted = !is_list(object);
        if (is_dotted)
            output_string(printer->out, ". ");
        uint64_t element = is_dotted ? object : sbcl_word(heap, object, 0);
        if (!print_object(printer, element, depth + 1))
            return false;
        if (is_dotted)
            break;
        /* Freed memory reads as zero, and no name ends with a dotted 0. */
        object = sbcl_word(heap, object, 1);
        if (!object)
            return false;
    }
    output_char(printer->out, ')');
    return true;
}

bool sbcl_print_name(const struct lisp_heap *heap, uint64_t name, bool package_in_header,
                     struct output *out)
{
    struct printer printer = {heap, package_in_header, .out = out};
    return sbcl_print_string(heap, name, out) || (name & 1 && print_object(&printer, name, 0));
}
