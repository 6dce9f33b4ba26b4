#include "object/symbol.h"

const char *reason_name(enum reason reason)
{
    static const char *const names[REASON_COUNT] = {
        [REASON_NONE] = "none",
        [REASON_NO_MAPPING] = "no-mapping",
        [REASON_NO_JIT_MAP] = "no-jit-map",
        [REASON_STRIPPED] = "stripped",
        [REASON_FILE_MISSING] = "file-missing",
        [REASON_FILE_CHANGED] = "file-changed",
        [REASON_KERNEL_HIDDEN] = "kernel-hidden",
        [REASON_KERNEL_MISMATCH] = "kernel-mismatch",
        [REASON_AMBIGUOUS] = "ambiguous",
        [REASON_RUNTIME_VERSION] = "runtime-version",
        [REASON_RUNTIME_REFUSED] = "runtime-refused",
        [REASON_RUNTIME_UNSUPPORTED] = "runtime-unsupported",
        [REASON_RUNTIME_UNPROVED] = "runtime-unproved",
        [REASON_FOLDED] = "folded",
    };
    return names[reason < REASON_COUNT ? reason : REASON_NONE];
}

const char *symbol_source_name(enum symbol_source source)
{
    static const char *const names[SOURCE_COUNT] = {
        [SOURCE_NONE] = "none",
        [SOURCE_JITDUMP] = "jitdump",
        [SOURCE_SYMTAB] = "symtab",
        [SOURCE_DEBUG_FILE] = "debug-file",
        [SOURCE_MINI_DEBUGINFO] = "minidebuginfo",
        [SOURCE_DYNSYM] = "dynsym",
        [SOURCE_PLT] = "plt",
        [SOURCE_GO_PCLNTAB] = "go-pclntab",
        [SOURCE_PERF_MAP] = "perf-map",
        [SOURCE_LABEL] = "label",
        [SOURCE_UNWIND_ENTRY] = "unwind-entry",
        [SOURCE_KALLSYMS] = "kallsyms",
        [SOURCE_KSYMBOL] = "ksymbol",
        [SOURCE_JUMP_STUB] = "jump-stub",
        [SOURCE_RUNTIME] = "runtime",
        [SOURCE_LISP_IMAGE] = "lisp-image",
    };
    return names[source < SOURCE_COUNT ? source : SOURCE_NONE];
}
