#include "object/kernel.h"

#include "arch/arch.h"
#include "base/table.h"
#include "base/workers.h"
#include "object/elf_files.h"
#include "object/file_search.h"
#include "object/kallsyms.h"

#include <inttypes.h>
#include <linux/magic.h>
#include <stdio.h>
#include <sys/utsname.h>
#include <sys/vfs.h>

enum {
    NOTES_LIMIT = 1 << 20,
    LARGEST_KERNEL = 256 << 20,
    MODULE_NAME_SIZE = 64,
};

enum list_origin { LIST_GIVEN, LIST_RUNNING, LIST_CACHED };

/* Where a source's addresses lay in the recorded boot. */
struct placement {
    uint64_t bias;
    bool assumed; /* the recording does not tell, so only addresses of code are believed */
};

struct loaded_module {
    char name[MODULE_NAME_SIZE];
    const char *path;
    uint64_t start;
    struct build_id build_id;
    bool listed, searched, changed;
    uint64_t list_bias;
    struct elf_object *file;
};

struct kernel {
    struct kernel_options options;
    struct search_paths search;
    pthread_mutex_t lock;
    unsigned sharers;
    struct arena arena;
    bool list_searched, vmlinux_searched;
    enum reason reason; /* why there is neither a list nor a vmlinux */

    struct kallsyms *list;
    enum list_origin list_origin;
    struct placement list_placement;
    struct elf_object *vmlinux;
    struct placement vmlinux_placement;
    struct set modules;
};

static bool read_build_id(const char *path, struct build_id *out)
{
    AUTO(vec) byte_vec notes = {0};
    struct error *error = file_read(path, NOTES_LIMIT, &notes);
    *out = build_id_in_notes(cursor_over(notes.items, notes.count));
    if (error)
        error_free(error);
    return out->size;
}

bool running_kernel_build_id(struct build_id *out)
{
    return read_build_id("/sys/kernel/notes", out);
}

struct error *kernel_open(const struct kernel_options *options, struct kernel **out)
{
    struct kernel *kernel = calloc(1, sizeof *kernel);
    TRY_ALLOC(kernel);
    kernel->options = *options;
    if (options->search)
        kernel->search = *options->search;
    kernel->reason = REASON_KERNEL_MISMATCH;
    pthread_mutex_init(&kernel->lock, NULL);
    *out = kernel;
    return NULL;
}

struct kernel *kernel_share(struct kernel *kernel)
{
    HOLD(&kernel->lock);
    kernel->sharers++;
    return kernel;
}

bool kernel_is_same_boot(const struct kernel_options *first, const struct kernel_options *second)
{
    return first->build_id.size && build_id_matches(&first->build_id, &second->build_id) &&
           first->reference_name && second->reference_name &&
           !strcmp(first->reference_name, second->reference_name) &&
           first->reference_address == second->reference_address &&
           first->end_address == second->end_address;
}

void kernel_close(struct kernel *kernel)
{
    if (!kernel || kernel->sharers--)
        return;
    TABLE_EACH (slot, &kernel->modules.table)
        elf_object_close(((struct loaded_module *)table_slot_pointer(slot))->file);
    set_cleanup(&kernel->modules);
    kallsyms_close(kernel->list);
    elf_object_close(kernel->vmlinux);
    arena_cleanup(&kernel->arena);
    pthread_mutex_destroy(&kernel->lock);
    free(kernel);
}

/* Says what became of a file. One that the user `named` must not be passed over in silence. */
static void refuse(const struct kernel *kernel, const char *path, bool named, const char *why)
{
    note(kernel->search.steps, NOTE_INFO, "%s: refused, %s", path, why);
    if (named)
        note(kernel->search.notes, NOTE_WARNING, "%s is not used: %s", path, why);
}

/* A file that cannot be read is only a source less, unless the user `named` it. */
static struct error *pass_over(const struct kernel *kernel, struct error *error, bool named)
{
    if (!error || named || error->kind == ERROR_NO_MEMORY)
        return error;
    note(kernel->search.steps, NOTE_INFO, "%s", error->message);
    error_free(error);
    return NULL;
}

static bool is_running_here(const struct kernel_options *options)
{
    struct build_id running;
    if (options->build_id.size && running_kernel_build_id(&running))
        return build_id_matches(&options->build_id, &running);
    struct utsname host;
    return !uname(&host) && options->release && !strcmp(options->release, host.release) &&
           (!options->hostname || !strcmp(options->hostname, host.nodename));
}

static bool has_reference(const struct kernel *kernel)
{
    return kernel->options.reference_name && kernel->options.reference_name[0] &&
           kernel->options.reference_address;
}

/* `reference` is where the source at `path` has the reference symbol. False if it cannot serve. */
static bool place(struct kernel *kernel, const char *path, bool named, uint64_t reference,
                  struct placement *out)
{
    if (!has_reference(kernel)) {
        const char *why = "the recording does not say where the kernel lay";
        kernel->reason = REASON_KERNEL_HIDDEN;
        *out = (struct placement){.assumed = true};
        if (named)
            note(kernel->search.notes, NOTE_WARNING,
                 "%s, so names from %s are right only if it "
                 "has the addresses of the recorded boot",
                 why, path);
        else
            refuse(kernel, path, false, why);
        return named;
    }
    *out = (struct placement){.bias = kernel->options.reference_address - reference};
    if (!reference || out->bias % SMALLEST_PAGE) {
        refuse(kernel, path, named, "it does not have the recorded kernel's reference symbol");
        return false;
    }
    note(kernel->search.steps, NOTE_INFO, "%s: taken, with %s moved from %#" PRIx64 " to %#" PRIx64,
         path, kernel->options.reference_name, reference, kernel->options.reference_address);
    return true;
}

/* The kernel proper: lists of symbols */

/*
 * A list has no build id, but perf ends the kernel's mapping at _etext or _edata. An end that is
 * round or far away may be a recorder's guess, or one that many kernels have, and tells nothing.
 */
static struct error *has_recorded_size(const struct kernel *kernel, struct kallsyms *list,
                                       const char *path, uint64_t reference, bool *out)
{
    uint64_t end = kernel->options.end_address;
    uint64_t size = end - kernel->options.reference_address;
    uint64_t text_end = 0;
    uint64_t data_end = 0;
    TRY(kallsyms_address_of(list, "_etext", &text_end));
    TRY(kallsyms_address_of(list, "_edata", &data_end));
    bool agrees = text_end == reference + size || data_end == reference + size;
    bool can_tell = reference && text_end && size <= LARGEST_KERNEL && end % SMALLEST_PAGE &&
                    (end + 1) % SMALLEST_PAGE;
    *out = agrees || !can_tell;
    if (!agrees && !can_tell && reference && kernel->options.release)
        note(kernel->search.notes, NOTE_WARNING,
             "nothing shows that %s lists the recorded kernel, %s.\n"
             "Its names are right only if it does.",
             path, kernel->options.release);
    return NULL;
}

static bool is_in_proc(int fd)
{
    struct statfs system;
    return !fstatfs(fd, &system) && system.f_type == PROC_SUPER_MAGIC;
}

/*
 * A recording that lost its header may still show, by its kernel's exact bounds, that it is ours.
 */
static struct error *has_recorded_bounds(const struct kernel *kernel, struct kallsyms *list,
                                         uint64_t reference, bool *out)
{
    static const char *const ends[] = {"_etext", "_edata"};
    *out = false;
    for (size_t i = 0; i < COUNT_OF(ends) && !*out; i++) {
        uint64_t end = 0;
        TRY(kallsyms_address_of(list, ends[i], &end));
        *out = end && end == kernel->options.end_address &&
               reference == kernel->options.reference_address;
    }
    return NULL;
}

static bool is_unidentified(const struct kernel_options *options)
{
    return !options->build_id.size && !options->release;
}

static struct error *open_list(struct kernel *kernel, const char *path, enum list_origin origin)
{
    bool named = origin == LIST_GIVEN;
    int fd = -1;
    AUTO(kallsyms) struct kallsyms *list = NULL;
    TRY(file_open_regular(path, &fd));
    bool is_running = is_in_proc(fd);
    TRY(kallsyms_open(fd, path, origin == LIST_RUNNING, &list));
    if (is_running && !is_unidentified(&kernel->options) && !is_running_here(&kernel->options)) {
        refuse(kernel, path, named, "it lists the running kernel, and another was recorded");
        return NULL;
    }
    if (kallsyms_is_hidden(list)) {
        kernel->reason = REASON_KERNEL_HIDDEN;
        refuse(kernel, path, named, "its addresses are all zero (kernel.kptr_restrict)");
        return NULL;
    }
    if (is_running && !kernel->options.no_queries)
        TRY(kallsyms_use_queries(list));
    uint64_t reference = 0;
    bool fits = true;
    if (has_reference(kernel))
        TRY(kallsyms_address_of(list, kernel->options.reference_name, &reference));
    if (named && (!is_running || is_unidentified(&kernel->options)))
        TRY(has_recorded_size(kernel, list, path, reference, &fits));
    else if (is_unidentified(&kernel->options))
        TRY(has_recorded_bounds(kernel, list, reference, &fits));
    if (!fits) {
        kernel->reason = REASON_KERNEL_MISMATCH;
        refuse(kernel, path, named, "it lists a kernel of another size than the recorded one");
    } else if (place(kernel, path, named, reference, &kernel->list_placement)) {
        kernel->list = TAKE(list);
        kernel->list_origin = origin;
    }
    return NULL;
}

static struct error *try_list(struct kernel *kernel, const char *path, enum list_origin origin)
{
    if (kernel->list || !path)
        return NULL;
    return pass_over(kernel, open_list(kernel, path, origin), origin == LIST_GIVEN);
}

static struct error *need_list(struct kernel *kernel)
{
    static const char running[] = "/proc/kallsyms";
    if (kernel->list_searched)
        return NULL;
    TRY(try_list(kernel, kernel->options.kallsyms, LIST_GIVEN));
    bool may_be_running = is_running_here(&kernel->options) ||
                          (is_unidentified(&kernel->options) && has_reference(kernel));
    if (!kernel->list && may_be_running) {
        kernel->reason = REASON_KERNEL_HIDDEN;
        TRY(try_list(kernel, running, LIST_RUNNING));
    } else if (!kernel->list) {
        refuse(kernel, running, false, "another kernel was recorded");
    }
    char link[PATH_MAX];
    char path[PATH_MAX];
    if (build_id_cache_link(kernel->search.build_id_cache, &kernel->options.build_id, link) &&
        snprintf(path, sizeof path, "%s/kallsyms", link) < PATH_MAX)
        TRY(try_list(kernel, path, LIST_CACHED));
    kernel->list_searched = true;
    return NULL;
}

/* The kernel proper: vmlinux */

/* Takes `*file` if it is the recorded kernel. */
static struct error *adopt_vmlinux(struct kernel *kernel, struct elf_object **file, bool named)
{
    const struct kernel_options *options = &kernel->options;
    const char *path = elf_object_path(*file);
    if (options->build_id.size &&
        !build_id_matches(&options->build_id, elf_object_build_id(*file))) {
        refuse(kernel, path, named, "its build id differs from the recorded kernel's");
        return NULL;
    }
    struct symbol reference = {0};
    if (has_reference(kernel))
        TRY(elf_object_symbol_named(*file, options->reference_name, &reference));
    if (place(kernel, path, named, reference.start, &kernel->vmlinux_placement))
        kernel->vmlinux = TAKE(*file);
    return NULL;
}

static struct error *try_vmlinux(struct kernel *kernel, const char *path, bool named)
{
    AUTO(elf_object) struct elf_object *file = NULL;
    if (!kernel->vmlinux && path)
        TRY(pass_over(kernel, elf_object_open(path, &kernel->search, &file), named));
    return file ? adopt_vmlinux(kernel, &file, named) : NULL;
}

static const char *symfs_of(const struct kernel *kernel)
{
    return kernel->search.symfs ? kernel->search.symfs : "";
}

static struct error *search_vmlinux(struct kernel *kernel)
{
    static const struct {
        const char *before, *after; /* the release */
    } places[] = {
        {"/usr/lib/debug/boot/vmlinux-", ""},
        {"/usr/lib/debug/lib/modules/", "/vmlinux"},
        {"/lib/modules/", "/build/vmlinux"},
        {"/boot/vmlinux-", ""},
    };
    const struct kernel_options *options = &kernel->options;
    for (size_t i = 0; options->release && i < COUNT_OF(places); i++) {
        char path[PATH_MAX];
        if (snprintf(path, sizeof path, "%s%s%s%s", symfs_of(kernel), places[i].before,
                     options->release, places[i].after) < PATH_MAX)
            TRY(try_vmlinux(kernel, path, false));
    }
    AUTO(elf_object) struct elf_object *file = NULL;
    if (!kernel->vmlinux)
        TRY(elf_object_find(&options->build_id, NULL, &kernel->search, &file));
    return file ? adopt_vmlinux(kernel, &file, false) : NULL;
}

static struct error *need_vmlinux(struct kernel *kernel)
{
    if (kernel->vmlinux_searched)
        return NULL;
    TRY(try_vmlinux(kernel, kernel->options.vmlinux, true));
    /* Only a build id shows that a file that happens to lie here is the recorded kernel. */
    if (!kernel->options.build_id.size && is_running_here(&kernel->options))
        running_kernel_build_id(&kernel->options.build_id);
    if (kernel->options.build_id.size)
        TRY(search_vmlinux(kernel));
    kernel->vmlinux_searched = true;
    return NULL;
}

static struct error *symbol_in_file(struct elf_object *file, struct placement placement,
                                    uint64_t address, struct symbol *out)
{
    address -= placement.bias;
    const struct elf_section *section = elf_image_section_at(elf_object_main_file(file), address);
    if (placement.assumed && !(section && (section->flags & SHF_EXECINSTR)))
        return NULL;
    TRY(elf_object_symbol(file, address, out));
    if (!out->source)
        TRY(elf_object_guess(file, address, out));
    out->start += placement.bias;
    if (!out->name)
        *out = (struct symbol){0};
    return NULL;
}

static struct error *symbol_in_list(struct kernel *kernel, const char *module,
                                    struct placement placement, uint64_t address,
                                    struct symbol *out)
{
    TRY(kallsyms_find(kernel->list, module, address - placement.bias, placement.assumed, out));
    out->start += out->source ? placement.bias : 0;
    return NULL;
}

static struct error *core_symbol(struct kernel *kernel, uint64_t address, struct symbol *out,
                                 enum reason *reason)
{
    bool vmlinux_first = kernel->options.vmlinux && !kernel->options.kallsyms;
    if (vmlinux_first)
        TRY(need_vmlinux(kernel));
    bool use_list = !vmlinux_first || !kernel->vmlinux;
    if (use_list) {
        TRY(need_list(kernel));
        use_list = kernel->list;
    }
    if (use_list)
        TRY(symbol_in_list(kernel, NULL, kernel->list_placement, address, out));
    /* A vmlinux is not sought, and perhaps downloaded, for the few addresses that a list lacks. */
    if (!out->source && (!use_list || kernel->options.vmlinux)) {
        TRY(need_vmlinux(kernel));
        if (kernel->vmlinux)
            TRY(symbol_in_file(kernel->vmlinux, kernel->vmlinux_placement, address, out));
    }
    if (!has_reference(kernel) && (kernel->options.reference_name || use_list || kernel->vmlinux))
        *reason = REASON_KERNEL_HIDDEN;
    else
        *reason = use_list || kernel->vmlinux ? REASON_NO_MAPPING : kernel->reason;
    return NULL;
}

/* Modules */

void kernel_module_name(const char *path, char *name, size_t size)
{
    const char *slash = strrchr(path, '/');
    const char *start = slash ? slash + 1 : path + (path[0] == '[');
    snprintf(name, size, "%.*s", (int)strcspn(start, ".]"), start);
    for (char *dash = name; (dash = strchr(dash, '-'));)
        *dash = '_';
}

static bool was_rebuilt(const struct kernel_module *module, const char *name)
{
    char path[PATH_MAX];
    struct build_id running;
    snprintf(path, sizeof path, "/sys/module/%s/notes/.note.gnu.build-id", name);
    return module->build_id.size && read_build_id(path, &running) &&
           !build_id_matches(&module->build_id, &running);
}

/* Modules move independently of the kernel, by whole pages. A module starts with its code. */
static struct error *find_in_list(struct kernel *kernel, const struct kernel_module *module,
                                  struct loaded_module *loaded)
{
    uint64_t first = 0;
    TRY(need_list(kernel));
    if (kernel->list && module->start)
        TRY(kallsyms_module_start(kernel->list, loaded->name, module->start, &first));
    if (!first)
        return NULL;
    loaded->list_bias = module->start + (first - module->start) % SMALLEST_PAGE - first;
    if (kernel->list_origin == LIST_RUNNING)
        loaded->listed = !was_rebuilt(module, loaded->name);
    else /* nothing shows that a cached list from another boot had the same build of it */
        loaded->listed = kernel->list_origin == LIST_GIVEN || !loaded->list_bias;
    return NULL;
}

static bool is_same_module(const void *item, const void *key)
{
    const struct loaded_module *loaded = item;
    const struct kernel_module *module = key;
    return loaded->start == module->start && !strcmp(loaded->path, module->path) &&
           !memcmp(&loaded->build_id, &module->build_id, sizeof module->build_id);
}

static struct error *need_module(struct kernel *kernel, const struct kernel_module *module,
                                 struct loaded_module **out)
{
    if ((*out = set_find(&kernel->modules, module->start, is_same_module, module)))
        return NULL;
    struct loaded_module *loaded = ARENA_NEW(&kernel->arena, struct loaded_module);
    TRY_ALLOC(loaded && (loaded->path = arena_string(&kernel->arena, module->path)));
    loaded->start = module->start;
    loaded->build_id = module->build_id;
    kernel_module_name(module->path, loaded->name, sizeof loaded->name);
    TRY(find_in_list(kernel, module, loaded));
    TRY_ALLOC(set_add(&kernel->modules, module->start, loaded));
    *out = loaded;
    return NULL;
}

/* The module may have been compressed or unpacked since it was recorded. */
static struct error *open_module_file(struct kernel *kernel, const struct kernel_module *module,
                                      struct loaded_module *loaded)
{
    static const char *const suffixes[] = {"", ".xz", ".zst", ".gz"};
    const char *extension = strstr(strrchr(module->path, '/'), ".ko");
    for (size_t i = 0; extension && !loaded->file && i < COUNT_OF(suffixes); i++) {
        char path[PATH_MAX];
        AUTO(elf_object) struct elf_object *file = NULL;
        if (snprintf(path, sizeof path, "%s%.*s.ko%s", symfs_of(kernel),
                     (int)(extension - module->path), module->path, suffixes[i]) < PATH_MAX)
            TRY(pass_over(kernel, elf_object_open(path, &kernel->search, &file), false));
        if (!file)
            continue;
        if (module->build_id.size &&
            !build_id_matches(&module->build_id, elf_object_build_id(file))) {
            refuse(kernel, path, false, "its build id differs");
            loaded->changed = true;
        } else if (!module->build_id.size && !kernel->search.symfs &&
                   !is_running_here(&kernel->options)) {
            refuse(kernel, path, false,
                   "another kernel was recorded, and no build id for this module");
        } else {
            note(kernel->search.steps, NOTE_INFO, "%s: taken", path);
            loaded->file = TAKE(file);
        }
    }
    return NULL;
}

static struct error *need_module_file(struct kernel *kernel, const struct kernel_module *module,
                                      struct loaded_module *loaded)
{
    if (loaded->searched || !module->start)
        return NULL;
    if (module->path[0] == '/')
        TRY(open_module_file(kernel, module, loaded));
    if (!loaded->file)
        TRY(elf_object_find(&module->build_id, module->path, &kernel->search, &loaded->file));
    loaded->searched = true;
    return NULL;
}

static struct error *module_symbol(struct kernel *kernel, const struct kernel_module *module,
                                   uint64_t address, struct symbol *out, enum reason *reason)
{
    struct loaded_module *loaded = NULL;
    TRY(need_module(kernel, module, &loaded));
    if (loaded->listed) {
        struct placement placement = {loaded->list_bias, .assumed = loaded->list_bias != 0};
        TRY(symbol_in_list(kernel, loaded->name, placement, address, out));
    }
    if (!out->source) {
        TRY(need_module_file(kernel, module, loaded));
        if (loaded->file)
            TRY(symbol_in_file(loaded->file, (struct placement){module->start, true}, address,
                               out));
    }
    if (!module->start)
        *reason = REASON_KERNEL_HIDDEN;
    else if (loaded->listed || loaded->file)
        *reason = REASON_STRIPPED;
    else if (loaded->changed)
        *reason = REASON_FILE_CHANGED;
    else
        *reason = kernel->list ? REASON_FILE_MISSING : kernel->reason;
    return NULL;
}

struct error *kernel_symbol(struct kernel *kernel, const struct kernel_module *module,
                            uint64_t address, struct symbol *out, enum reason *reason)
{
    HOLD(&kernel->lock);
    *out = (struct symbol){0};
    enum reason why_not = REASON_NONE;
    TRY(module ? module_symbol(kernel, module, address, out, &why_not)
               : core_symbol(kernel, address, out, &why_not));
    *reason = out->source ? REASON_NONE : why_not;
    return NULL;
}

struct error *kernel_elf(struct kernel *kernel, const struct kernel_module *module,
                         struct elf_object **out, uint64_t *bias)
{
    HOLD(&kernel->lock);
    if (!module) {
        TRY(need_vmlinux(kernel));
        *out = kernel->vmlinux;
        *bias = kernel->vmlinux ? kernel->vmlinux_placement.bias : 0;
        return NULL;
    }
    struct loaded_module *loaded = NULL;
    TRY(need_module(kernel, module, &loaded));
    TRY(need_module_file(kernel, module, loaded));
    *out = loaded->file;
    *bias = module->start;
    return NULL;
}
