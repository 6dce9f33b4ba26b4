/* A name for a range of addresses, or the reason why there is none. */
#pragma once

#include "base/error.h"
#include "object/demangle.h"

/* The values of both enums are stored in recordings: add only at the end. */
enum symbol_source {
    SOURCE_NONE,
    SOURCE_JITDUMP,
    SOURCE_SYMTAB,
    SOURCE_DEBUG_FILE,
    SOURCE_MINI_DEBUGINFO,
    SOURCE_DYNSYM,
    SOURCE_PLT,
    SOURCE_GO_PCLNTAB,
    SOURCE_PERF_MAP,
    SOURCE_LABEL,        /* a symbol with no size */
    SOURCE_UNWIND_ENTRY, /* only a function's bounds, shown as [unnamed@0x1130] */
    SOURCE_KALLSYMS,
    SOURCE_KSYMBOL,
    SOURCE_JUMP_STUB,  /* inferred: the exported function that does nothing but jump here */
    SOURCE_RUNTIME,    /* read from a running language runtime */
    SOURCE_LISP_IMAGE, /* decoded from a saved Lisp heap */
    SOURCE_COUNT
};

enum reason {
    REASON_NONE,
    REASON_NO_MAPPING,
    REASON_NO_JIT_MAP,
    REASON_STRIPPED,
    REASON_FILE_MISSING,
    REASON_FILE_CHANGED,
    REASON_KERNEL_HIDDEN,
    REASON_KERNEL_MISMATCH,
    REASON_AMBIGUOUS, /* It comes with a name: the newest of several. */
    REASON_RUNTIME_VERSION,
    REASON_RUNTIME_REFUSED,
    REASON_RUNTIME_UNSUPPORTED,
    REASON_RUNTIME_UNPROVED,
    REASON_FOLDED, /* It comes with a name: one of the functions that share this code. */
    REASON_COUNT
};

struct symbol {
    uint64_t start, size;
    const char *name; /* not demangled; owned by its object; NULL for SOURCE_UNWIND_ENTRY */
    enum symbol_source source;
    bool is_folded; /* Other functions have the same code, as after a linker's --icf. */
};

enum symbol_kind { SYMBOL_FUNCTION, SYMBOL_IFUNC, SYMBOL_DATA, SYMBOL_LABEL };

typedef struct error *symbol_visitor(void *context, const struct symbol *symbol,
                                     enum symbol_kind kind);

/* Returns whether a name comes with this reason, but may not be that of what ran. */
static inline bool reason_is_doubt(enum reason reason)
{
    return reason == REASON_AMBIGUOUS || reason == REASON_FOLDED;
}

/* These return the words that reports and `explain` use, such as "no-mapping". */
const char *reason_name(enum reason reason);
const char *symbol_source_name(enum symbol_source source);
