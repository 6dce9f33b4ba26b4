/* libiberty is asked first, since it is always there and perf's names are in its style. */
#include "object/demangle.h"

#include "base/output.h"
#include "base/subprocess.h"

#include <ctype.h>
#include <dlfcn.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdio.h>
#include <sys/mman.h>

#if __has_include(<libiberty/demangle.h>)
#include <libiberty/demangle.h>
#else
#include <demangle.h>
#endif

enum {
    SHORT_NAME = DEMANGLE_RECURSION_LIMIT / 2, /* libiberty trusts any stack up to this length. */
    LONGEST_NAME = 1 << 20,
    LONGEST_RESULT = 16 << 20, /* Substitutions let a short name stand for an endless one. */
    TRIAL_MILLISECONDS = 100,
    OLDEST_LLVM = 18,
    NEWEST_LLVM = 40,
};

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

static bool is_d(const char *name)
{
    return !strncmp(name, "_D", 2) && (isdigit((unsigned char)name[2]) || !strcmp(name, "_Dmain"));
}

bool is_mangled(const char *name)
{
    return (name[0] == '_' && (name[1] == 'Z' || name[1] == 'R')) || is_d(name) || is_ocaml(name);
}

/* This is llvm::itaniumDemangle. Its std::string_view is passed as a length and a pointer. */
typedef char *llvm_demangler(size_t length, const char *name, bool with_parameters);
#define LLVM_DEMANGLER "_ZN4llvm15itaniumDemangleESt17basic_string_viewIcSt11char_traitsIcEEb"

/* It is set once for the process, like the loader's own list of libraries. */
static llvm_demangler *llvm_demangle;

static void load_llvm(void)
{
    for (int version = NEWEST_LLVM; version >= OLDEST_LLVM && !llvm_demangle; version--) {
        char soname[32];
        snprintf(soname, sizeof soname, "libLLVM.so.%d.1", version);
        void *library = dlopen(soname, RTLD_LAZY);
        if (library)
            llvm_demangle = (llvm_demangler *)dlsym(library, LLVM_DEMANGLER);
    }
}

bool demangler_has_llvm(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_llvm);
    return llvm_demangle;
}

struct request {
    const char *name;
    bool with_parameters;
    struct output result;
    bool succeeded;
    jmp_buf too_long;
};

static void append(const char *text, size_t size, void *context)
{
    struct request *request = context;
    if (request->result.failure || request->result.size + size > LONGEST_RESULT)
        longjmp(request->too_long, 1);
    output_bytes(&request->result, text, size);
}

/* Frees `text`, which may be NULL. */
static bool take_result(struct request *request, char *text)
{
    if (!text)
        return false;
    output_string(&request->result, text);
    free(text);
    return true;
}

/* A substitution may double the text, and a pack may repeat it for each of its elements. */
static bool may_expand_far(const char *name)
{
    double length = (double)strlen(name), size = length;
    for (const char *at = name; *at && size <= LONGEST_RESULT; at++)
        if (*at == 'S' || *at == 'T')
            size *= at[1] == '_' || isdigit((uint8_t)at[1]) || isupper((uint8_t)at[1]) ? 2 : 1;
        else if (strchr("Dsf", *at) && at[1] && strchr(*at == 'f' ? "lrLR" : "pZP", at[1]))
            size *= length;
    return size > LONGEST_RESULT;
}

static void try_llvm(void *context, UNUSED size_t step)
{
    const struct request *request = context;
    free(llvm_demangle(strlen(request->name), request->name, request->with_parameters));
}

/* LLVM has no limit on its output, so a name that could be endless is tried in a child first. */
static bool ask_llvm(struct request *request)
{
    const char *name = request->name;
    if (name[1] != 'Z' || !demangler_has_llvm() ||
        (may_expand_far(name) && !run_in_subprocess(0, 1, TRIAL_MILLISECONDS, try_llvm, request)))
        return false;
    return take_result(request, llvm_demangle(strlen(name), name, request->with_parameters));
}

static bool ask_libraries(struct request *request)
{
    const char *name = request->name;
    int options = DMGL_NO_RECURSE_LIMIT | (request->with_parameters ? DMGL_PARAMS | DMGL_ANSI : 0);
    if (is_d(name))
        return take_result(request, dlang_demangle(name, options));
    /* Rust's older scheme is valid C++ too, so it is tried first. It ends in a hash. */
    if ((name[1] == 'R' || strstr(name, "17h")) &&
        rust_demangle_callback(name, options & ~DMGL_NO_RECURSE_LIMIT, append, request))
        return true;
    request->result.size = 0;
    if (cplus_demangle_v3_callback(name, options, append, request))
        return true;
    request->result.size = 0;
    return ask_llvm(request);
}

static void *answer(void *context)
{
    struct request *request = context;
    if (!setjmp(request->too_long))
        request->succeeded = ask_libraries(request);
    return NULL;
}

/*
 * The libraries recurse as deeply as a name nests, and libiberty keeps a table on the stack that
 * can grow with the square of its length. Only the pages that they touch take memory.
 */
static void answer_on_large_stack(struct request *request, size_t length)
{
    size_t size = ALIGN_UP(2 * length * (length + 1024), (size_t)1 << 20);
    void *stack = mmap(NULL, size, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
    if (stack == MAP_FAILED)
        return;
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    if (!pthread_attr_setstack(&attributes, stack, size) &&
        !pthread_create(&thread, &attributes, answer, request))
        pthread_join(thread, NULL);
    pthread_attr_destroy(&attributes);
    munmap(stack, size);
}

char *demangle(const char *name, bool with_parameters)
{
    if (!is_mangled(name))
        return NULL;
    if (is_ocaml(name))
        return demangle_ocaml(name);
    size_t length = strcspn(name, "@"); /* A version or @plt may follow. */
    AUTO(heap) char *stem = length <= LONGEST_NAME ? strndup(name, length) : NULL;
    if (!stem)
        return NULL;
    struct request request = {stem, with_parameters};
    if (length <= SHORT_NAME)
        answer(&request);
    else
        answer_on_large_stack(&request, length);
    output_string(&request.result, name + length);
    const char *text = request.succeeded ? output_text(&request.result) : NULL;
    char *copy = text ? strdup(text) : NULL;
    output_cleanup(&request.result);
    return copy;
}
