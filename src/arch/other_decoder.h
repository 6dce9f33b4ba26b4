/* Disassembly for the architectures other than x86. For disassembler.c. */
#pragma once

#include "arch/disassembler.h"

enum { MNEMONIC_WIDTH = 7 };

struct other_decoder;

/* Free `*out` after an error too. */
struct error *other_decoder_new(enum arch arch, struct other_decoder **out);
void other_decoder_free(struct other_decoder *decoder);
/* `out` holds one bad byte, and stays so if nothing better is known. */
void other_decoder_decode(struct other_decoder *decoder, struct bytes code, uint64_t address,
                          struct instruction *out);
