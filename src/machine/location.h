/*
 * What the resolver answers with. Modules, functions and locations are interned: they are compared
 * by pointer, have dense ids, never change and live as long as their machine. Ids depend on the
 * order in which threads met them, so output must never be ordered by id.
 */
#pragma once

#include "base/build_id.h"
#include "base/error.h"
#include "object/symbol.h"

struct elf_object;
struct jit_code;

enum module_kind {
    MODULE_UNKNOWN, /* stands for every address with no mapping */
    MODULE_FILE,
    MODULE_VDSO,
    MODULE_GENERATED, /* one process's anonymous code */
    MODULE_REGION,    /* data with no file: [heap], [stack], [stack:TID], [anon], [anon:NAME] */
    MODULE_KERNEL,
    MODULE_KERNEL_MODULE,
    MODULE_KSYMBOL, /* a BPF program or a trampoline */
    MODULE_RUNTIME, /* a script, or the functions of one language runtime */
};

/* Something that is mapped, by identity: a rebuilt file is another module with the same path. */
struct module {
    uint32_t id;
    enum module_kind kind;
    const char *path;         /* as perf script shows it: "/usr/lib/libc.so.6" */
    const char *name;         /* as perf report does: "libc.so.6", "[JIT] tid 7" */
    struct build_id build_id; /* as recorded */
};

/* A symbol of code or data. */
struct function {
    uint32_t id;
    enum symbol_source source;
    const struct module *module;
    uint64_t start, size;        /* in the terms of a location's `address` */
    const char *raw_name;        /* "[unnamed@0x1130]" for SOURCE_UNWIND_ENTRY */
    const struct jit_code *code; /* for SOURCE_JITDUMP, if the dump is at hand */
};

enum address_kind {
    ADDRESS_CODE,
    ADDRESS_RETURN, /* follows a call: its function and line are those of the byte before */
    ADDRESS_DATA,
};

struct location {
    uint32_t id;
    uint8_t kind;   /* enum address_kind */
    uint8_t reason; /* enum reason: why it has no name */
    bool in_kernel; /* perf's [k] */
    const struct module *module;
    const struct function *function; /* or NULL; one from an unwind entry still has a reason */
    /* The file offset; the virtual address for kernel, generated, region and unknown modules. */
    uint64_t offset;
    /* The address in the module's ELF file if that is known, and else the same as `offset`. */
    uint64_t address;
};

/* Demangled on first use, unless the machine's options say not to. It is thread-safe. */
const char *function_name(const struct function *function);

/*
 * The ELF file that was mapped, or NULL if it cannot be had; never one that is known to differ. A
 * location's `address` less `*bias` is an address in it (the bias is 0 outside the kernel).
 * Thread-safe.
 */
struct error *module_elf(const struct module *module, struct elf_object **out, uint64_t *bias);
