/* SBCL's tagged objects on x86-64, as far as the names of functions need them. */
#pragma once

#include "base/output.h"
#include "object/lisp/heap.h"

enum sbcl_widetag {
    SBCL_BIGNUM = 0x11,
    SBCL_SYMBOL = 0x2d,
    SBCL_CODE = 0x35,
    SBCL_INSTANCE = 0x39,
    SBCL_SIMPLE_FUN = 0x41,
    SBCL_SIMPLE_VECTOR = 0x89,
    SBCL_UNSIGNED_BYTES = 0x9d,
    SBCL_SIGNED_BYTES = 0xbd,
    SBCL_BASE_STRING = 0xe1,
    SBCL_CHARACTER_STRING = 0xe5,
};

enum { SBCL_PACKAGE_NAME, SBCL_PACKAGE_ID };

/* Returns the address of word `index` of an object, which the collector may just have moved. */
uint64_t sbcl_word_address(const struct lisp_heap *heap, uint64_t object, uint64_t index);
/* Word 0 is the header, or a cons's car. Returns 0 if `object` is not a readable pointer. */
uint64_t sbcl_word(const struct lisp_heap *heap, uint64_t object, uint64_t index);
/* Returns 0 for a cons, and for what is not a pointer. */
uint8_t sbcl_widetag(const struct lisp_heap *heap, uint64_t object);
/* Returns 0 unless `object` is a structure that has such a slot. */
uint64_t sbcl_slot(const struct lisp_heap *heap, uint64_t object, uint64_t index);
/* Returns 0 unless `object` is a simple vector that has such an element. */
uint64_t sbcl_element(const struct lisp_heap *heap, uint64_t object, uint64_t index);
uint64_t sbcl_vector_length(const struct lisp_heap *heap, uint64_t vector);

/* These append to `out`, and return false if the object is not what it should be. */
bool sbcl_print_string(const struct lisp_heap *heap, uint64_t string, struct output *out);
bool sbcl_print_symbol_name(const struct lisp_heap *heap, uint64_t symbol, struct output *out);
/* In later releases, a symbol's header says which package it is in, and not its name's word. */
bool sbcl_print_name(const struct lisp_heap *heap, uint64_t name, bool package_in_header,
                     struct output *out);
