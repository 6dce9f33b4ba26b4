/* Names the code in a saved Lisp heap: an SBCL core, alone or at the end of an executable. */
#pragma once

#include "base/file.h"
#include "object/symbol.h"

struct lisp_image;

/* Takes over `file`. Leaves `*out` NULL if the file has no image that can be read. */
struct error *lisp_image_open(struct file_view *file, struct lisp_image **out);
void lisp_image_close(struct lisp_image *image);
DEFINE_CLEANUP(lisp_image, lisp_image_close)

/*
 * Finds the function at a file offset, and leaves `*out` alone if there is none. The symbol's start
 * is a file offset too, and its name lasts as long as the image. Thread-safe.
 */
struct error *lisp_image_symbol(struct lisp_image *image, uint64_t offset, struct symbol *out);
