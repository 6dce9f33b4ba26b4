/*
 * The registers of each architecture, for any host. A register's number is perf's (its bit in
 * sample_regs_user, a PERF_REG_ value) unless it is called a DWARF number.
 */
#pragma once

#include "arch/arch.h"
#include "base/error.h"

enum { NO_REGISTER = -1 };

enum x86_register {
    X86_AX,
    X86_BX,
    X86_CX,
    X86_DX,
    X86_SI,
    X86_DI,
    X86_BP,
    X86_SP,
    X86_IP,
    X86_FLAGS,
    X86_CS,
    X86_SS,
    X86_DS,
    X86_ES,
    X86_FS,
    X86_GS,
    X86_R8, /* R9 to R15 follow */
};

enum aarch64_register {
    AARCH64_X0, /* X1 to X28 follow */
    AARCH64_FP = 29,
    AARCH64_LR,
    AARCH64_SP,
    AARCH64_PC,
};

struct register_info {
    const char *name;       /* as perf shows it: "AX", "x0" */
    const char *probe_name; /* after the % of a kprobe's or uprobe's argument: "ax", "x30" */
    int dwarf;              /* or NO_REGISTER */
};

struct register_file {
    const struct register_info *registers; /* by number */
    unsigned count;                        /* 0 for an architecture that is not supported */
    uint64_t sampled_mask;                 /* all that the kernel can put in a sample */
    unsigned word_size;
    int pc, sp, fp, link; /* `link` holds a return address, or is NO_REGISTER */
};

const struct register_file *register_file_of(enum arch arch);

/* NULL for a number that the architecture lacks. */
const char *register_name(enum arch arch, unsigned number);
/* These two give NO_REGISTER when there is no counterpart. */
int register_from_dwarf(enum arch arch, uint64_t dwarf_number);
int register_to_dwarf(enum arch arch, unsigned number);

/* The sample_regs_user for --call-graph dwarf; 0 if stacks of `arch` cannot be unwound. */
uint64_t registers_for_unwinding(enum arch arch);

/* The argument of --user-regs or --intr-regs, such as "ax,BP". NULL or "" means all. */
struct error *registers_parse(enum arch arch, const char *list, uint64_t *mask);

/* What a thread runs as, given its sample's PERF_SAMPLE_REGS_ABI_ value: i386 on x86-64, say. */
enum arch arch_of_registers(enum arch machine, uint64_t abi);
