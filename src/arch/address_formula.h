/* The address that an instruction used, in terms of the registers that it left behind. */
#pragma once

#include "arch/code_flow.h"

enum { FORMULA_TERMS_MAX = 4 };

/* The constant, plus each register, extended, times its factor. */
struct address_formula {
    uint64_t constant;
    unsigned term_count;
    struct formula_term {
        uint8_t number; /* of a register, or LOAD_BIAS */
        uint8_t extension;
        uint64_t factor;
    } terms[FORMULA_TERMS_MAX];
};

/*
 * If the instruction overwrote a register of its own operand, the straight code before it may show
 * that the value lives on in others. False if it does not.
 */
bool address_formula_after(const struct code_flow *flow, size_t index, struct address_formula *out);

/* `values` is indexed by register number. False if a register is not in the mask `known`. */
bool address_formula_evaluate(const struct address_formula *formula, const uint64_t *values,
                              uint64_t known, uint64_t *address);
