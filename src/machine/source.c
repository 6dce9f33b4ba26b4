#include "machine/source.h"

#include "base/intern.h"
#include "debuginfo/debuginfo.h"
#include "debuginfo/line_index.h"
#include "machine/attachment.h"
#include "machine/machine.h"
#include "machine/runtime_functions.h"
#include "object/jit.h"

#include <stdatomic.h>

struct module_source {
    pthread_mutex_t opening; /* of what follows, up to the biases */
    struct source_index *index;
    struct line_index *lines;
    struct debuginfo *debuginfo;
    atomic_bool index_is_open, lines_are_open, is_preloading;
    bool debuginfo_is_open;
    uint64_t bias, bias_of_lines;

    pthread_mutex_t keeping;  /* of the rest */
    struct table shown_names; /* by the address of the name in the DWARF */
    struct interner names;
    struct arena frames;
};

static struct error *source_create(UNUSED const struct module *module, void **out)
{
    struct module_source *source = calloc(1, sizeof *source);
    TRY_ALLOC(source);
    pthread_mutex_init(&source->opening, NULL);
    pthread_mutex_init(&source->keeping, NULL);
    *out = source;
    return NULL;
}

static void source_destroy(void *attachment)
{
    struct module_source *source = attachment;
    source_index_close(source->index);
    line_index_close(source->lines);
    debuginfo_close(source->debuginfo);
    table_cleanup(&source->shown_names);
    interner_cleanup(&source->names);
    arena_cleanup(&source->frames);
    pthread_mutex_destroy(&source->opening);
    pthread_mutex_destroy(&source->keeping);
    free(source);
}

static struct error *source_of(const struct module *module, struct module_source **out)
{
    static const struct attachment_type type = {ATTACH_SOURCE, source_create, source_destroy};
    void *attachment = NULL;
    TRY(module_attachment(module, &type, &attachment));
    *out = attachment;
    return NULL;
}

static struct error *open_index(const struct module *module, struct module_source *source)
{
    if (LIKELY(source->index_is_open))
        return NULL;
    HOLD(&source->opening);
    if (source->index_is_open)
        return NULL;
    const struct naming_options *options = module_naming_options(module);
    struct elf_object *object = NULL;
    TRY(module_elf(module, &object, &source->bias));
    if (object)
        TRY(source_index_open(object, options->own_lines || !options->no_source_lines,
                              options->symfs, options->notes, &source->index));
    source->index_is_open = true;
    return NULL;
}

static struct error *open_lines(const struct module *module, struct module_source *source)
{
    if (LIKELY(source->lines_are_open))
        return NULL;
    HOLD(&source->opening);
    struct elf_object *object = NULL;
    if (!source->lines_are_open)
        TRY(module_elf(module, &object, &source->bias_of_lines));
    if (object)
        TRY(line_index_open(object, &source->lines));
    source->lines_are_open = true;
    return NULL;
}

struct error *module_debuginfo(const struct module *module, struct debuginfo **out)
{
    struct module_source *source = NULL;
    TRY(source_of(module, &source));
    HOLD(&source->opening);
    if (!source->debuginfo_is_open) {
        struct elf_object *object = NULL;
        uint64_t bias = 0;
        TRY(module_elf(module, &object, &bias));
        if (object)
            TRY(debuginfo_open(object, module_naming_options(module)->notes, &source->debuginfo));
        source->debuginfo_is_open = true;
    }
    *out = source->debuginfo;
    return NULL;
}

static struct error *show_names(const struct module *module, struct module_source *source,
                                source_frame_vec *frames)
{
    const struct naming_options *options = module_naming_options(module);
    HOLD(&source->keeping);
    VEC_EACH (frame, frames) {
        const char *raw = frame->function;
        if (!raw || (frame->function = table_get_pointer(&source->shown_names, (uintptr_t)raw)))
            continue;
        AUTO(heap)
        char *plain = options->no_demangle ? NULL : demangle(raw, options->demangle_parameters);
        TRY_ALLOC(frame->function = intern(&source->names, plain ? plain : raw));
        TRY_ALLOC(table_put_pointer(&source->shown_names, (uintptr_t)raw, frame->function));
    }
    return NULL;
}

/* An entry holds from its offset to the next one. Runtimes do not always write them in order. */
static struct error *find_jit_line(const struct jit_code *code, uint64_t offset,
                                   source_frame_vec *frames)
{
    const struct jit_line *best = NULL;
    for (size_t i = 0; i < code->line_count; i++)
        if (code->lines[i].offset <= offset && (!best || code->lines[i].offset >= best->offset))
            best = &code->lines[i];
    if (best)
        TRY_ALLOC(VEC_PUSH(frames, (struct source_frame){.file = best->file, .line = best->line}));
    return NULL;
}

/* These are where compilers and package managers keep the sources of libraries. */
static bool is_library_source(const char *path)
{
    static const char *const parts[] = {"/usr/include/", "/include/c++/", "/lib/gcc/",
                                        "/lib/clang/",   "/rustc/",       "/rust/deps/",
                                        "/lib/rustlib/", "/.cargo/",      "/pkg/mod/"};
    for (size_t i = 0; path && i < COUNT_OF(parts); i++)
        if (strstr(path, parts[i]))
            return true;
    return false;
}

/* A function that is a library's throughout keeps all its frames. */
static void drop_library_frames(source_frame_vec *frames)
{
    size_t own = 0;
    while (own < frames->count && is_library_source(frames->items[own].file))
        own++;
    if (own == frames->count)
        return;
    frames->count -= own;
    memmove(frames->items, frames->items + own, frames->count * sizeof *frames->items);
}

static struct error *find_frames(const struct module *module, const struct function *function,
                                 uint64_t address, source_frame_vec *frames)
{
    frames->count = 0;
    const struct runtime_function *described = function_in_runtime(function);
    if (described) {
        struct source_frame frame = {NULL, described->file, runtime_address_line(address)};
        TRY_ALLOC(!frame.file || VEC_PUSH(frames, frame));
        return NULL;
    }
    if (function && function->code)
        return find_jit_line(function->code, address - function->start, frames);
    struct module_source *source = NULL;
    TRY(source_of(module, &source));
    TRY(open_index(module, source));
    if (!source->index)
        return NULL;
    TRY(source_index_find(source->index, address - source->bias, frames));
    if (module_naming_options(module)->own_lines)
        drop_library_frames(frames);
    return frames->count > 1 ? show_names(module, source, frames) : NULL;
}

struct error *function_source_at(const struct function *function, uint64_t address,
                                 source_frame_vec *frames)
{
    return find_frames(function->module, function, address, frames);
}

static struct error *keep_frames(const struct module *module, const source_frame_vec *frames,
                                 const struct source_frames **out)
{
    static const struct source_frames none;
    *out = &none;
    if (!frames->count)
        return NULL;
    struct module_source *source = NULL;
    TRY(source_of(module, &source));
    HOLD(&source->keeping);
    size_t size = frames->count * sizeof *frames->items;
    struct source_frames *kept = arena_alloc(&source->frames, sizeof *kept + size);
    TRY_ALLOC(kept);
    kept->count = (uint32_t)frames->count;
    memcpy(kept->items, frames->items, size);
    *out = kept;
    return NULL;
}

struct error *location_source(const struct location *location, const struct source_frames **out)
{
    _Atomic(const void *) *slot = location_attachment(location, ATTACH_SOURCE);
    if (LIKELY(*out = atomic_load_explicit(slot, memory_order_acquire)))
        return NULL;
    AUTO(vec) source_frame_vec frames = {0};
    if (location->kind != ADDRESS_DATA)
        TRY(find_frames(location->module, location->function,
                        location->address - (location->kind == ADDRESS_RETURN), &frames));
    TRY(keep_frames(location->module, &frames, out));
    /* Of two threads that raced to here, both must give the same pointer. */
    const void *first = NULL;
    if (!atomic_compare_exchange_strong(slot, &first, *out))
        *out = first;
    return NULL;
}

struct error *location_preload_source(const struct location *location)
{
    if (atomic_load_explicit(location_attachment(location, ATTACH_SOURCE), memory_order_relaxed))
        return NULL;
    struct module_source *source = NULL;
    TRY(source_of(location->module, &source));
    if (!source->index_is_open && atomic_exchange(&source->is_preloading, true))
        return NULL;
    return location_source(location, &(const struct source_frames *){NULL});
}

struct error *location_line(const struct location *location, struct source_frame *out)
{
    const struct function *function = location->function;
    bool is_sure = false;
    if (!*location_attachment(location, ATTACH_SOURCE) && location->kind != ADDRESS_DATA &&
        !function_in_runtime(function) && !(function && function->code) &&
        !module_naming_options(location->module)->own_lines) {
        struct module_source *source = NULL;
        TRY(source_of(location->module, &source));
        TRY(open_lines(location->module, source));
        uint64_t address = location->address - (location->kind == ADDRESS_RETURN);
        if (source->lines)
            TRY(line_index_find(source->lines, address - source->bias_of_lines, out, &is_sure));
    }
    if (is_sure)
        return NULL;
    const struct source_frames *frames = NULL;
    TRY(location_source(location, &frames));
    *out = frames->count ? frames->items[0] : (struct source_frame){0};
    out->function = NULL;
    return NULL;
}
