#include "record/heap/obstacles.h"

#include "analysis/heap/wrappers.h"
#include "object/elf_object.h"

enum { WARNINGS_MAX = 5 };

struct loaded_code {
    const struct module *executable;
    bool has_loader, has_musl, has_sanitizer, has_library;
};

static bool starts_with(const char *text, const char *prefix)
{
    return !strncmp(text, prefix, strlen(prefix));
}

static struct loaded_code survey(const struct moment *moment)
{
    struct loaded_code code = {0};
    for (const struct mapping *mapping = moment_latest_mapping_from(moment, 0); mapping;
         mapping = moment_latest_mapping_from(moment, mapping->end)) {
        const struct module *module = mapping->module;
        if (module->kind != MODULE_FILE)
            continue;
        code.executable = code.executable ?: module;
        code.has_loader |= starts_with(module->name, "ld-");
        code.has_musl |= strstr(module->path, "musl") && strstr(module->name, ".so");
        code.has_sanitizer |= starts_with(module->name, "libasan.");
        code.has_library |= !strcmp(module->name, HEAP_LIBRARY_NAME);
    }
    return code;
}

/* These allocators are linked in under names of their own, so the program has a malloc as well. */
static struct error *find_built_in_allocator(const struct module *executable, const char **advice)
{
    static const struct {
        const char *symbol, *advice;
    } known[] = {
        {"runtime.mallocgc", "has Go's allocator.\nUse Go's own heap profile, from runtime/pprof"},
        {"_rjem_malloc", "has jemalloc built in.\nBuild it without #[global_allocator]"},
        {"mi_malloc_aligned", "has mimalloc built in.\nLink the allocator as a shared library"},
    };
    struct elf_object *elf = NULL;
    uint64_t bias = 0;
    TRY(module_elf(executable, &elf, &bias));
    for (size_t i = 0; elf && !*advice && i < COUNT_OF(known); i++) {
        struct symbol symbol = {0};
        TRY(error_if_fatal(elf_object_symbol_named(elf, known[i].symbol, &symbol)));
        *advice = symbol.source ? known[i].advice : NULL;
    }
    return NULL;
}

static const char *why_unheard(const struct loaded_code *code)
{
    if (code->has_musl)
        return "uses musl, and the heap library needs glibc.\nBuild it with glibc";
    if (code->has_sanitizer)
        return "uses AddressSanitizer, whose allocator must come first.\nBuild it without";
    if (!code->has_loader)
        return "is linked statically, so no library can be preloaded.\nLink it dynamically";
    if (!code->has_library)
        return "did not load the heap library.\nIt must be a 64-bit program that is not "
               "set-user-ID, keeps LD_PRELOAD, and may read that library";
    return "could not reach the recorder.\nIt must keep " HEAP_VARIABLE
           " and the recorder's network "
           "namespace, and its `ulimit -f` and -v must leave room for 130 MiB";
}

struct error *obstacles_examine(struct obstacles *obstacles, const struct process_heap *heap,
                                uint64_t time)
{
    struct task task;
    TRY(machine_task(heap->recording->machine, heap->pid, heap->pid, time, &task));
    struct loaded_code code = task.moment.process ? survey(&task.moment) : (struct loaded_code){0};
    const struct heap_region *region = heap->reader.region;
    if (!code.executable || obstacles->warnings == WARNINGS_MAX ||
        table_get(&obstacles->examined, code.executable->id))
        return NULL;
    TRY_ALLOC(table_put(&obstacles->examined, code.executable->id, true));
    const char *advice = NULL;
    TRY(find_built_in_allocator(code.executable, &advice));
    if (!advice && !region)
        advice = why_unheard(&code);
    else if (!advice && region->is_bypassed)
        advice = "has its own malloc built in.\nLink the allocator as a shared library";
    if (advice)
        note(obstacles->notes, NOTE_WARNING, "--heap cannot see the allocations of %s, which %s.",
             code.executable->path, advice);
    obstacles->warnings += advice != NULL;
    return NULL;
}
