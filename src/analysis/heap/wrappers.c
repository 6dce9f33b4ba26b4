#include "analysis/heap/wrappers.h"

#include <fnmatch.h>

/* These are matched against raw names. Rust's may be mangled, and then contain these words. */
static const char *const allocators[] = {
    "_Zn[wa]m*",      "*__rust_alloc*", "*__rust_realloc", "*__rdl_alloc*",
    "*__rdl_realloc", "*__rg_alloc*",   "*__rg_realloc",   NULL,
};

/* These are matched against demangled names. */
static const char *const wrappers[] = {
    "operator new*",
    "std::*",
    "__gnu_cxx::*",
    "alloc::*",
    "<alloc::*",
    "<* as alloc::*",
    "core::*",
    "<core::*",
    "<std::*",
    "hashbrown::*",
    "<hashbrown::*",
    "llvm::allocate_buffer",
    "llvm::SmallVectorBase*",
    "llvm::safe_*alloc",
    "absl::*container_internal::*",
    /* The C library has these, under several aliases. */
    "strdup",
    "strndup",
    "__strdup",
    "__strndup",
    "__GI___str*dup",
    "wcsdup",
    /* Programs and libraries have these, to check for failure or to keep accounts. */
    "[xezs]malloc",
    "[xezs]calloc",
    "[xezs]realloc",
    "[xez]strdup",
    "[xez]strndup",
    "xzalloc",
    "x[ni]malloc",
    "xreallocarray",
    "xmemdup",
    "x2*realloc",
    "xpalloc",
    "ztry*alloc*",
    "z*alloc_usable",
    "safe_*alloc",
    "checked_*alloc",
    "g_*alloc",
    "g_*alloc0",
    "g_*alloc*_n",
    "g_str*dup",
    "g_memdup*",
    "CRYPTO_*alloc",
    "av_*alloc",
    "av_mallocz",
    "sqlite3*Malloc*",
    "sqlite3*Realloc*",
    "sqlite3_*alloc*",
    "dbMallocRawFinish",
    "*PyMem_*alloc",
    "*PyObject_*alloc",
    "ruby_x*alloc*",
    "objspace_x*alloc*",
    NULL,
};

/* Without DWARF, these would hide the user's function that is inlined in them. */
static const char *const callers_of_user_code[] = {
    "*::_M_run", "*::_M_invoke", "std::rt::*", "std::sys*::backtrace::*", "core::ops::function::*",
    NULL};

static const char *const library_files[] = {"*/include/c++/*", "/rustc/*", "/rust/deps/*",
                                            "*/rustlib/src/*", NULL};

static bool matches_any(const char *const *patterns, const char *text)
{
    for (; text && *patterns; patterns++)
        if (fnmatch(*patterns, text, 0) == 0)
            return true;
    return false;
}

bool function_is_allocator(const struct function *function)
{
    return function && matches_any(allocators, function->raw_name);
}

/* The recorder's machine does not demangle, and a report's may add parameters. */
static bool name_is_wrapper(const char *name)
{
    AUTO(heap) char *demangled = name ? demangle(name, false) : NULL;
    const char *plain = demangled ? demangled : name;
    return matches_any(wrappers, plain) && !matches_any(callers_of_user_code, plain);
}

static bool function_is_wrapper(const struct function *function)
{
    return function && (function_is_allocator(function) || name_is_wrapper(function->raw_name));
}

const struct source_frame *first_frame_past_wrappers(const struct location *call,
                                                     const struct source_frames *frames)
{
    for (uint32_t i = 0; i < frames->count; i++) {
        const struct source_frame *frame = &frames->items[i];
        bool is_wrapper = i + 1 < frames->count ? name_is_wrapper(frame->function)
                                                : function_is_wrapper(call->function);
        if (!is_wrapper && !matches_any(library_files, frame->file))
            return frame;
    }
    return NULL;
}

struct error *location_is_in_wrapper(const struct location *call, bool *out)
{
    *out = !strcmp(call->module->name, HEAP_LIBRARY_NAME) || function_is_allocator(call->function);
    if (*out || !function_is_wrapper(call->function))
        return NULL;
    /* Only templates take in the user's code, so other wrappers need no DWARF to be loaded. */
    const struct source_frames *frames = NULL;
    if (is_mangled(call->function->raw_name))
        TRY(location_source(call, &frames));
    *out = !frames || !first_frame_past_wrappers(call, frames);
    return NULL;
}
