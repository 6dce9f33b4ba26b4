/*
 * The compiled functions in a Lisp heap on x86-64, whether it is a running process's or a saved
 * image's. The heap is untrusted and may change while it is read. One thread at a time may use it.
 */
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "base/table.h"
#include "base/vec.h"

/* Every Lisp object starts at a multiple of this, and a pointer has its tag in the bits below. */
enum { LISP_ALIGNMENT = 16, LISP_TAG_MASK = LISP_ALIGNMENT - 1 };

/* A heap object that holds instructions. */
struct code_extent {
    uint64_t start, end;
    uint64_t text;     /* The instructions begin here. */
    uint64_t identity; /* It tells this object from one that takes its place. */
};

struct lisp_function {
    uint64_t start, end;
    const char *name; /* It is written as Lisp prints it in the package CL-USER. */
};

struct lisp_code {
    struct code_extent extent;
    const struct lisp_function *functions; /* They are sorted. One name may have several ranges. */
    size_t function_count;
    const char *file; /* This is NULL if the source file is unknown. */
    bool is_assembly; /* These routines follow no one convention for their frames. */
};

typedef VEC(struct lisp_function) lisp_function_vec;

struct lisp_heap;

struct lisp_dialect {
    uint8_t header_tag; /* This is the first byte of every object that holds instructions. */
    /* Returns whether a well-formed object with instructions starts at `address`. */
    bool (*extent_at)(const struct lisp_heap *heap, uint64_t address, struct code_extent *out);
    /*
     * Fills in the rest of `code`, and appends to `functions`. Appends none if it cannot read them.
     */
    struct error *(*describe)(struct lisp_heap *heap, struct lisp_code *code,
                              lisp_function_vec *functions);
};

extern const struct lisp_dialect sbcl_dialect, ccl_dialect;

struct lisp_heap {
    const struct lisp_dialect *dialect;
    /* Returns false unless it read all `size` bytes. */
    bool (*read)(void *context, uint64_t address, void *buffer, size_t size);
    void *context;
    /*
     * A running SBCL has its vector of packages at this address. An image's are listed by number.
     */
    uint64_t packages;
    struct table saved_packages;

    struct arena arena;
    struct table described;
};

void lisp_heap_cleanup(struct lisp_heap *heap);

/* Returns 0 if the word cannot be read. */
uint64_t lisp_word(const struct lisp_heap *heap, uint64_t address);

/* Finds the object whose instructions hold `pc`, by searching back for its header. */
bool lisp_find_extent(const struct lisp_heap *heap, uint64_t pc, struct code_extent *out);
/* Leaves `*out` NULL if the object's names cannot be read. The result lasts as long as the heap. */
struct error *lisp_describe(struct lisp_heap *heap, const struct code_extent *extent,
                            const struct lisp_code **out);
/* Returns NULL if `pc` is in none of the functions. */
const struct lisp_function *lisp_function_at(const struct lisp_code *code, uint64_t pc);

struct output;

/* Appends `length` characters of `width` bytes each as UTF-8. A long string is cut. */
bool lisp_print_characters(const struct lisp_heap *heap, uint64_t address, uint64_t length,
                           size_t width, struct output *out);
/* Copies the text of `out` into the heap's arena. */
struct error *lisp_keep_text(struct lisp_heap *heap, struct output *out, const char **text);
