/* Names an offset in a mapped file. Each function fills in `out` from its module and offset. */
#pragma once

#include "machine/naming/answer.h"

struct error *file_place(struct answer *out, bool writable_data);
struct error *file_sized_symbol(struct answer *out);
struct error *file_guess_symbol(struct answer *out);
struct error *file_lisp_symbol(struct answer *out);
/* Tells whether the file gives the answer's symbol for every address that the symbol covers. */
struct error *file_symbol_is_unbroken(const struct answer *answer, bool *out);
/* If `address` is in the zero-filled tail that follows the mapping `file`, places it there. */
struct error *file_place_in_bss(const struct mapping *file, uint64_t address, struct answer *out);
