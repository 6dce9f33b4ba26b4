/* Instructions as text: x86 with Zydis, and other architectures with Capstone. */
#pragma once

#include "arch/arch.h"
#include "base/error.h"

enum { INSTRUCTION_TEXT_SIZE = 192 };

enum instruction_flow { FLOW_NEXT, FLOW_CALL, FLOW_JUMP, FLOW_RETURN };

struct instruction {
    uint8_t size;
    uint8_t flow; /* enum instruction_flow */
    bool has_target;
    bool target_is_data; /* an operand relative to the pc, as opposed to where a branch leads */
    uint64_t target;
    char text[INSTRUCTION_TEXT_SIZE]; /* "(bad)" for bytes that cannot be decoded */
};

/* Serves one thread. */
struct disassembler;

/* x86 is written in AT&T syntax unless `intel_syntax`. */
struct error *disassembler_new(enum arch arch, bool intel_syntax, struct disassembler **out);
void disassembler_free(struct disassembler *disassembler);
DEFINE_CLEANUP(disassembler, disassembler_free)

/* Decodes the start of `code`, which lies at `address` and is not empty. It always takes a byte. */
void disassemble(struct disassembler *disassembler, struct bytes code, uint64_t address,
                 struct instruction *out);
