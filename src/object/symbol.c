#include "object/symbol.h"

#include "base/output.h"

#include <ctype.h>
#include <libiberty/demangle.h>
#include <string.h>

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
    };
    return names[source < SOURCE_COUNT ? source : SOURCE_NONE];
}

static const char ocaml_prefix[] = "caml";

static bool is_ocaml(const char *name)
{
    size_t length = strlen(ocaml_prefix);
    return !strncmp(name, ocaml_prefix, length) && isupper((unsigned char)name[length]);
}

/* camlStdlib__List__map_12 is Stdlib.List.map_12, and $2b is a plus sign. */
static char *demangle_ocaml(const char *name)
{
    char *text = malloc(strlen(name));
    if (!text)
        return NULL;
    char *out = text;
    for (const char *at = name + strlen(ocaml_prefix); *at;) {
        if (at[0] == '_' && at[1] == '_') {
            *out++ = '.';
            at += 2;
        } else if (at[0] == '$' && isxdigit((uint8_t)at[1]) && isxdigit((uint8_t)at[2])) {
            *out++ = (char)strtoul((char[]){at[1], at[2], 0}, NULL, 16);
            at += 3;
        } else {
            *out++ = *at++;
        }
    }
    *out = 0;
    return text;
}

bool is_mangled(const char *name)
{
    return (name[0] == '_' && (name[1] == 'Z' || name[1] == 'R')) || is_ocaml(name);
}

static void append(const char *text, size_t size, void *out)
{
    output_bytes(out, text, size);
}

/* libiberty's other demanglers exit when memory runs out. */
static bool demangle_into(struct output *out, const char *name, bool with_parameters)
{
    int options = with_parameters ? DMGL_PARAMS | DMGL_ANSI : DMGL_NO_OPTS;
    /* Rust's older scheme is valid C++ too, so it is tried first. It ends in a hash. */
    if ((name[1] == 'R' || strstr(name, "17h")) &&
        rust_demangle_callback(name, options, append, out))
        return true;
    out->size = 0;
    return cplus_demangle_v3_callback(name, options, append, out);
}

char *demangle(const char *name, bool with_parameters)
{
    if (!is_mangled(name))
        return NULL;
    if (is_ocaml(name))
        return demangle_ocaml(name);
    size_t length = strcspn(name, "@"); /* @plt or a version may follow */
    AUTO(heap) char *stem = strndup(name, length);
    AUTO(output) struct output out = {0};
    if (!stem || !demangle_into(&out, stem, with_parameters))
        return NULL;
    output_string(&out, name + length);
    const char *text = output_text(&out);
    return text ? strdup(text) : NULL;
}
