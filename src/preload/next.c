#include "preload/next.h"

#include <dlfcn.h>
#include <gnu/libc-version.h>
#include <limits.h>
#include <link.h>
#include <string.h>

/* The library must still load into a program with another C library, such as a child's. */
#pragma weak gnu_get_libc_version
#pragma weak dladdr1

struct next_functions next;
struct code_range allocator_code, own_code;

struct code_search {
    const void *address;
    struct code_range found;
};

static int search_object(struct dl_phdr_info *object, UNUSED size_t size, void *context)
{
    struct code_search *search = context;
    for (size_t i = 0; i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
        struct code_range range = {object->dlpi_addr + segment->p_vaddr, segment->p_memsz};
        if (segment->p_type == PT_LOAD && code_range_has(range, search->address)) {
            search->found = range;
            return 1;
        }
    }
    return 0;
}

static struct code_range code_around(const void *address)
{
    struct code_search search = {address};
    dl_iterate_phdr(search_object, &search);
    return search.found;
}

bool next_resolve(void)
{
    static __thread bool is_resolving;
    if (is_resolving)
        return false;
    is_resolving = true;
#define FIND(name) .name = dlsym(RTLD_NEXT, #name)
    struct next_functions found = {
        FIND(malloc),        FIND(free),     FIND(calloc), FIND(realloc), FIND(posix_memalign),
        FIND(aligned_alloc), FIND(memalign), FIND(mmap),   FIND(munmap),  FIND(mremap)};
    struct code_range allocator = code_around(found.malloc);
    if (!code_range_has(allocator, gnu_get_libc_version))
        allocator_code = allocator;
    own_code = code_around(next_resolve);
    next = found;
    is_resolving = false;
    return true;
}

struct nth_object {
    size_t to_skip;
    char path[PATH_MAX];
};

static int copy_nth_path(struct dl_phdr_info *object, UNUSED size_t size, void *context)
{
    struct nth_object *nth = context;
    if (nth->to_skip--)
        return 0;
    size_t length = strnlen(object->dlpi_name, sizeof nth->path - 1);
    memcpy(nth->path, object->dlpi_name, length);
    nth->path[length] = 0;
    return 1;
}

/* RTLD_NEXT misses a C++ library that a C program has loaded for a plug-in. It is kept loaded. */
static void *find_in_any_object(const char *name)
{
    struct nth_object nth;
    for (size_t i = 1; nth.to_skip = i, dl_iterate_phdr(copy_nth_path, &nth); i++) {
        void *handle = dlopen(nth.path, RTLD_LAZY | RTLD_NOLOAD);
        void *function = handle ? dlsym(handle, name) : NULL;
        Dl_info owner;
        if (function && !code_range_has(own_code, function) && dladdr(function, &owner) &&
            !strcmp(owner.dli_fname, nth.path))
            return function;
        if (handle)
            dlclose(handle);
    }
    return NULL;
}

void optional_function_resolve(struct optional_function *function)
{
    if (!NEXT_IS_READY(malloc))
        return;
    void *found = dlsym(RTLD_NEXT, function->name);
    if (!found) {
        found = find_in_any_object(function->name);
        dlerror(); /* The program must not take our failures for its own. */
    }
    function->is_allocators = code_range_has(allocator_code, found);
    atomic_store(&function->call, found);
}

bool libc_is_supported(void)
{
    return gnu_get_libc_version != NULL;
}

bool malloc_is_bypassed(void)
{
    /* An executable that only takes malloc's address has a stub, with an undefined symbol. */
    void *first = dlsym(RTLD_DEFAULT, "malloc");
    const ElfW(Sym) *symbol = NULL;
    Dl_info owner;
    return !code_range_has(own_code, first) && dladdr1 &&
           dladdr1(first, &owner, (void **)&symbol, RTLD_DL_SYMENT) && symbol &&
           symbol->st_shndx != SHN_UNDEF;
}
