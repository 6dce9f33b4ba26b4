#include "probe/probe_target.h"

#include "base/sort.h"
#include "debuginfo/die.h"
#include "object/kernel.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/utsname.h>

enum { KALLSYMS_SIZE_MAX = 1 << 30 };

static struct error *add_symbol(void *context, const struct symbol *symbol, enum symbol_kind kind)
{
    struct probe_target *target = context;
    /* The kernel's _text, from which its probes are measured, is only a label. */
    bool is_code = kind == SYMBOL_FUNCTION || kind == SYMBOL_IFUNC ||
                   (kind == SYMBOL_LABEL && target->is_kernel);
    if (is_code && symbol->name && symbol->source != SOURCE_PLT)
        TRY_ALLOC(VEC_PUSH(&target->symbols,
                           (struct probe_symbol){symbol->start, symbol->size, symbol->name, NULL,
                                                 kind == SYMBOL_IFUNC}));
    return NULL;
}

static struct error *read_object(struct probe_target *target)
{
    struct function_finder *finder = &target->finder;
    target->arch = elf_object_arch(finder->object);
    TRY(elf_object_each_symbol(finder->object, add_symbol, target));
    return debuginfo_open(finder->object, target->notes, &finder->info);
}

/* A bare name that is no file here is a command. */
static const char *find_program(struct arena *arena, const char *name)
{
    const char *folders = getenv("PATH");
    if (strchr(name, '/') || !access(name, F_OK))
        return name;
    while (folders && *folders) {
        size_t length = strcspn(folders, ":");
        const char *path = arena_printf(arena, "%.*s/%s", (int)length, folders, name);
        if (!path || !access(path, X_OK))
            return path;
        folders += length + (folders[length] == ':');
    }
    return name;
}

static struct error *open_file(struct probe_target *target)
{
    const struct probe_target_options *options = target->options;
    struct arena *arena = &target->arena;
    if (options->namespace_of) {
        target->name = arena_printf(arena, "/proc/%d/root%s%s", options->namespace_of,
                                    *options->path == '/' ? "" : "/", options->path);
    } else {
        const char *path = find_program(arena, options->path);
        TRY_ALLOC(path);
        AUTO(heap) char *whole = realpath(path, NULL);
        if (!whole)
            return error_errno(errno, "cannot open %s", path);
        target->name = arena_string(arena, whole);
    }
    TRY_ALLOC(target->kernel_path = target->name);
    TRY(elf_object_open(target->name, &options->search, &target->finder.object));
    /* The kernel splits a definition at blanks, and takes # for a comment. */
    if (strpbrk(target->name, " \t\n\v\f\r#")) {
        TRY(file_open_regular(target->name, &target->fd));
        TRY_ALLOC(target->kernel_path = arena_printf(arena, "/proc/self/fd/%d", target->fd));
    }
    return read_object(target);
}

static int compare_symbols(const void *first, const void *second)
{
    const struct probe_symbol *a = first, *b = second;
    return a->address != b->address ? COMPARE(a->address, b->address) : strcmp(b->name, a->name);
}

/* Hidden addresses read as 0. The names still serve, since the kernel looks them up itself. */
static struct error *read_kallsyms(struct probe_target *target)
{
    AUTO(vec) byte_vec contents = {0};
    TRY(file_read("/proc/kallsyms", KALLSYMS_SIZE_MAX, &contents));
    char *text = arena_text(&target->arena, (const char *)contents.items, contents.count);
    TRY_ALLOC(text);
    const char *wanted = target->options->module;
    for (char *line; (line = strsep(&text, "\n"));) {
        struct probe_symbol symbol = {.address = strtoull(strsep(&line, " "), NULL, 16)};
        const char *type = strsep(&line, " ");
        symbol.name = strsep(&line, "\t");
        if (line && *line++ == '[')
            symbol.module = strsep(&line, "]");
        if (symbol.name && strchr("tTwW", *type) &&
            (!wanted || (symbol.module && !strcmp(wanted, symbol.module))))
            TRY_ALLOC(VEC_PUSH(&target->symbols, symbol));
    }
    if (wanted && !target->symbols.count)
        return error_new(ERROR_NOT_FOUND, "the module %s is not loaded. Load it: sudo modprobe %s",
                         wanted, wanted);
    VEC_SORT(&target->symbols, compare_symbols);
    return NULL;
}

static void find_vmlinux(struct probe_target *target, const struct build_id *running)
{
    static const char *const places[][2] = {{"/usr/lib/debug/boot/vmlinux-", ""},
                                            {"/usr/lib/debug/lib/modules/", "/vmlinux"},
                                            {"/lib/modules/", "/build/vmlinux"},
                                            {"/boot/vmlinux-", ""}};
    struct utsname system = {0};
    uname(&system);
    for (size_t i = 0; i < COUNT_OF(places) && !target->finder.object; i++) {
        char path[PATH_MAX];
        snprintf(path, sizeof path, "%s%s%s", places[i][0], system.release, places[i][1]);
        AUTO(elf_object) struct elf_object *object = NULL;
        error_free(elf_object_open(path, &target->options->search, &object));
        if (object && build_id_matches(running, elf_object_build_id(object)))
            target->finder.object = TAKE(object);
    }
}

static struct error *open_kernel(struct probe_target *target)
{
    const struct probe_target_options *options = target->options;
    struct build_id running = {0};
    bool is_known = running_kernel_build_id(&running);
    target->is_kernel = true;
    target->name = options->module ? options->module : "the kernel";
    if (options->module)
        return read_kallsyms(target);
    if (options->vmlinux) {
        TRY(elf_object_open(options->vmlinux, &options->search, &target->finder.object));
        if (!options->offline && is_known &&
            !build_id_matches(&running, elf_object_build_id(target->finder.object)))
            return error_new(ERROR_USAGE, "%s is not the running kernel: its build id differs",
                             options->vmlinux);
    } else if (is_known) {
        find_vmlinux(target, &running);
    }
    return target->finder.object ? read_object(target) : read_kallsyms(target);
}

struct error *probe_target_open(struct probe_target *target,
                                const struct probe_target_options *options)
{
    *target =
        (struct probe_target){options, options->search.notes, .fd = -1, .arch = arch_of_host()};
    return options->path ? open_file(target) : open_kernel(target);
}

void probe_target_cleanup(struct probe_target *target)
{
    if (target->options)
        fd_cleanup(&target->fd);
    function_finder_cleanup(&target->finder);
    debuginfo_cleanup(&target->finder.info);
    elf_object_cleanup(&target->finder.object);
    vec_cleanup(&target->symbols);
    arena_cleanup(&target->arena);
}

struct error *probe_target_need_dwarf(const struct probe_target *target, const char *purpose)
{
    if (target->finder.info)
        return NULL;
    const char *fix = !target->is_kernel ? "Build it with -g, or install its debug package."
                      : target->options->module
                          ? "A module takes FUNC, FUNC+OFFSET and FUNC%return, with $arg1 and %REG."
                          : "Install the kernel's debug package, or name its vmlinux with -k.";
    return error_new(ERROR_NOT_FOUND, "%s has no DWARF, which is needed for %s.\n%s", target->name,
                     purpose, fix);
}

struct error *probe_target_functions(struct probe_target *target, const char *name,
                                     const char *file, struct source_functions *out)
{
    if (!target->finder.info)
        return NULL;
    TRY(source_functions_find(&target->finder, name, file, out));
    if (out->list.count || !name || strpbrk(name, "*?"))
        return NULL;
    AUTO(vec) die_vec scopes = {0};
    VEC_EACH (alias, &target->symbols) {
        if (!symbol_name_matches(name, alias->name))
            continue;
        TRY(debuginfo_scopes_at(target->finder.info, alias->address, &scopes));
        const char *own = scopes.count ? die_name(scopes.items) : NULL;
        /* A clone such as NAME.part.0 is asked for alone, not as its original. */
        if (own && !strchr(alias->name, '.') && !alias->is_ifunc) {
            const char *linkage = die_linkage_name(scopes.items);
            return source_functions_find(&target->finder, linkage ? linkage : own, file, out);
        }
    }
    return NULL;
}

struct error *probe_target_lacks(const struct probe_target *target, const char *name,
                                 const char *file)
{
    if (!name)
        return error_new(ERROR_NOT_FOUND, "%s has no code from %s", target->name, file);
    return error_new(ERROR_NOT_FOUND, "%s has no function '%s'%s%s.\nList them: locus probe%s%s -F",
                     target->name, name, file ? " in " : "", file ? file : "",
                     target->is_kernel ? "" : " -x ", target->is_kernel ? "" : target->name);
}

const struct probe_symbol *probe_target_symbol_at(const struct probe_target *target,
                                                  uint64_t address)
{
    size_t count = count_at_or_below(target->symbols.items, target->symbols.count,
                                     sizeof(struct probe_symbol), address);
    const struct probe_symbol *symbol = count ? &target->symbols.items[count - 1] : NULL;
    if (!symbol || !symbol->address)
        return NULL;
    bool is_inside = symbol->size ? address - symbol->address < symbol->size
                                  : target->is_kernel || address == symbol->address;
    return is_inside ? symbol : NULL;
}

const struct probe_symbol *probe_target_symbol_named(const struct probe_target *target,
                                                     const char *name)
{
    VEC_EACH (symbol, &target->symbols)
        if (!strcmp(symbol->name, name))
            return symbol;
    return NULL;
}

const char *probe_target_place_name(struct probe_target *target, uint64_t address)
{
    const struct probe_symbol *symbol = probe_target_symbol_at(target, address);
    if (!symbol)
        return arena_printf(&target->arena, "0x%" PRIx64, address);
    AUTO(heap) char *demangled = demangle(symbol->name, false);
    return arena_printf(&target->arena, "%s+%" PRIu64, demangled ? demangled : symbol->name,
                        address - symbol->address);
}

bool probe_target_offset_of(const struct probe_target *target, uint64_t address, uint64_t *offset)
{
    size_t count = 0;
    const struct segment *segments = elf_object_segments(target->finder.object, &count);
    for (size_t i = 0; i < count; i++) {
        *offset = address - segments[i].address + segments[i].offset;
        if (address - segments[i].address < segments[i].file_size)
            return true;
    }
    return false;
}

bool probe_target_address_of(const struct probe_target *target, uint64_t offset, uint64_t *address)
{
    size_t count = 0;
    const struct segment *segments = elf_object_segments(target->finder.object, &count);
    for (size_t i = 0; i < count; i++) {
        *address = offset - segments[i].offset + segments[i].address;
        if (offset - segments[i].offset < segments[i].file_size)
            return true;
    }
    return false;
}
