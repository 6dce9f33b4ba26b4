/* Numbers are from the kernel's asm/perf_regs.h and from each architecture's psABI. */
#include "arch/registers.h"

#include "base/output.h"

#include <linux/perf_event.h>
#include <strings.h>

#define FIRST_BITS(count) ((UINT64_C(1) << (count)) - 1)

static const struct register_info x86_64_registers[] = {
    {"AX", "ax", 0},    {"BX", "bx", 3},        {"CX", "cx", 2},    {"DX", "dx", 1},
    {"SI", "si", 4},    {"DI", "di", 5},        {"BP", "bp", 6},    {"SP", "sp", 7},
    {"IP", "ip", 16},   {"FLAGS", "flags", 49}, {"CS", "cs", 51},   {"SS", "ss", 52},
    {"DS", NULL, 53},   {"ES", NULL, 50},       {"FS", NULL, 54},   {"GS", NULL, 55},
    {"R8", "r8", 8},    {"R9", "r9", 9},        {"R10", "r10", 10}, {"R11", "r11", 11},
    {"R12", "r12", 12}, {"R13", "r13", 13},     {"R14", "r14", 14}, {"R15", "r15", 15},
};

static const struct register_info i386_registers[] = {
    {"AX", "ax", 0},  {"BX", "bx", 3},       {"CX", "cx", 1},  {"DX", "dx", 2},
    {"SI", "si", 6},  {"DI", "di", 7},       {"BP", "bp", 5},  {"SP", "sp", 4},
    {"IP", "ip", 8},  {"FLAGS", "flags", 9}, {"CS", "cs", 41}, {"SS", "ss", 42},
    {"DS", "ds", 43}, {"ES", "es", 40},      {"FS", "fs", 44}, {"GS", "gs", 45},
};

/* clang-format off */
#define X(n) {"x" #n, "x" #n, n}
static const struct register_info aarch64_registers[] = {
    X(0),  X(1),  X(2),  X(3),  X(4),  X(5),  X(6),  X(7),  X(8),  X(9),
    X(10), X(11), X(12), X(13), X(14), X(15), X(16), X(17), X(18), X(19),
    X(20), X(21), X(22), X(23), X(24), X(25), X(26), X(27), X(28), X(29),
    {"lr", "x30", 30}, {"sp", "sp", 31}, {"pc", "pc", 32},
};

#define R(n) {"r" #n, "r" #n, n}
static const struct register_info arm_registers[] = {
    R(0), R(1), R(2), R(3), R(4), R(5), R(6), R(7), R(8), R(9), R(10),
    {"fp", "fp", 11}, {"ip", "ip", 12}, {"sp", "sp", 13}, {"lr", "lr", 14}, {"pc", "pc", 15},
};
/* clang-format on */

enum { ARM_FP = 11, ARM_SP = 13, ARM_LR, ARM_PC };

/* A 64-bit kernel refuses to sample DS, ES, FS and GS. */
#define X86_64_SAMPLED (FIRST_BITS(COUNT_OF(x86_64_registers)) & ~(FIRST_BITS(4) << X86_DS))

static const struct register_file files[] = {
    [ARCH_UNKNOWN] = {NULL, 0, 0, 8, NO_REGISTER, NO_REGISTER, NO_REGISTER, NO_REGISTER},
    [ARCH_X86_64] = {x86_64_registers, COUNT_OF(x86_64_registers), X86_64_SAMPLED, 8, X86_IP,
                     X86_SP, X86_BP, NO_REGISTER},
    [ARCH_I386] = {i386_registers, COUNT_OF(i386_registers), FIRST_BITS(COUNT_OF(i386_registers)),
                   4, X86_IP, X86_SP, X86_BP, NO_REGISTER},
    [ARCH_AARCH64] = {aarch64_registers, COUNT_OF(aarch64_registers),
                      FIRST_BITS(COUNT_OF(aarch64_registers)), 8, AARCH64_PC, AARCH64_SP,
                      AARCH64_FP, AARCH64_LR},
    [ARCH_ARM] = {arm_registers, COUNT_OF(arm_registers), FIRST_BITS(COUNT_OF(arm_registers)), 4,
                  ARM_PC, ARM_SP, ARM_FP, ARM_LR},
};

const struct register_file *register_file_of(enum arch arch)
{
    return &files[(size_t)arch < COUNT_OF(files) ? arch : ARCH_UNKNOWN];
}

const char *register_name(enum arch arch, unsigned number)
{
    const struct register_file *file = register_file_of(arch);
    return number < file->count ? file->registers[number].name : NULL;
}

int register_from_dwarf(enum arch arch, uint64_t dwarf_number)
{
    const struct register_file *file = register_file_of(arch);
    for (unsigned i = 0; i < file->count; i++)
        if ((uint64_t)file->registers[i].dwarf == dwarf_number)
            return (int)i;
    return NO_REGISTER;
}

int register_to_dwarf(enum arch arch, unsigned number)
{
    const struct register_file *file = register_file_of(arch);
    return number < file->count ? file->registers[number].dwarf : NO_REGISTER;
}

uint64_t registers_for_unwinding(enum arch arch)
{
    return arch == ARCH_ARM ? 0 : register_file_of(arch)->sampled_mask;
}

static int sampled_register_named(const struct register_file *file, const char *name, size_t length)
{
    for (unsigned i = 0; i < file->count; i++) {
        const char *candidate = file->registers[i].name;
        if (file->sampled_mask >> i & 1 && !strncasecmp(candidate, name, length) &&
            !candidate[length])
            return (int)i;
    }
    return NO_REGISTER;
}

static struct error *unknown_register(const struct register_file *file, const char *name,
                                      size_t length)
{
    AUTO(output) struct output known = {0};
    for (unsigned i = 0; i < file->count; i++)
        if (file->sampled_mask >> i & 1)
            output_printf(&known, " %s", file->registers[i].name);
    const char *list = output_text(&known);
    TRY_ALLOC(list);
    if (!strcmp(name, "?"))
        return error_new(ERROR_USAGE, "available registers:%s", list);
    return error_new(ERROR_USAGE, "there is no register \"%.*s\"; available registers:%s",
                     (int)length, name, list);
}

struct error *registers_parse(enum arch arch, const char *list, uint64_t *mask)
{
    const struct register_file *file = register_file_of(arch);
    if (!file->count)
        return error_new(ERROR_UNSUPPORTED, "registers cannot be sampled on %s", arch_name(arch));
    *mask = list && *list ? 0 : file->sampled_mask;
    while (list && *list) {
        size_t length = strcspn(list, ",");
        int number = sampled_register_named(file, list, length);
        if (number == NO_REGISTER)
            return unknown_register(file, list, length);
        *mask |= UINT64_C(1) << number;
        list += length + (list[length] == ',');
    }
    return NULL;
}

enum arch arch_of_registers(enum arch machine, uint64_t abi)
{
    if (abi == PERF_SAMPLE_REGS_ABI_32)
        return machine == ARCH_X86_64 ? ARCH_I386 : machine == ARCH_AARCH64 ? ARCH_ARM : machine;
    if (abi == PERF_SAMPLE_REGS_ABI_64 && machine == ARCH_I386)
        return ARCH_X86_64;
    return machine;
}
