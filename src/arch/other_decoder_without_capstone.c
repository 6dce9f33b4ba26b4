/* Stands in for other_decoder.c in a build without Capstone. */
#include "arch/other_decoder.h"

struct error *other_decoder_new(enum arch arch, UNUSED struct other_decoder **out)
{
    return error_new(ERROR_UNSUPPORTED,
                     "this locus was built without Capstone, which disassembling %s code needs",
                     arch_name(arch));
}

void other_decoder_free(UNUSED struct other_decoder *decoder)
{
}

void other_decoder_decode(UNUSED struct other_decoder *decoder, UNUSED struct bytes code,
                          UNUSED uint64_t address, UNUSED struct instruction *out)
{
}
