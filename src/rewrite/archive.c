/* The layout is PATH/BUILD-ID/{elf,debug}, and a link .build-id/ab/cdef... to that folder. */
#include "rewrite/archive.h"

#include "base/intern.h"
#include "machine/attachment.h"
#include "object/elf_files.h"
#include "object/file_search.h"
#include "object/kallsyms.h"
#include "object/kernel.h"
#include "rewrite/sampled_modules.h"

enum { KALLSYMS_LIMIT = 1 << 30 };

struct archiver {
    struct tar *tar;
    const struct notes *notes;
    struct archive_totals *totals;
    struct arena arena;
    struct interner members; /* that have been written */
    struct table folders;    /* the interned id of a link -> the folder that it leads to */
};

static void archiver_cleanup(struct archiver *archiver)
{
    arena_cleanup(&archiver->arena);
    interner_cleanup(&archiver->members);
    table_cleanup(&archiver->folders);
}

/* A recording may name any path, and none may lead out of where the archive is unpacked. */
static const char *relative_path(struct arena *arena, const char *path)
{
    char *copy = arena_string(arena, path + strspn(path, "/"));
    for (char *part = copy; part && *part; part += strspn(part, "/")) {
        if (part[0] == '.')
            part[0] = '_';
        part += strcspn(part, "/");
    }
    return copy && !copy[0] ? "_" : copy;
}

static struct error *add_member(struct archiver *archiver, const char *folder, const char *name,
                                struct bytes contents)
{
    size_t known = archiver->members.by_id.count;
    const char *path = arena_printf(&archiver->arena, "%s/%s", folder, name);
    TRY_ALLOC(path && intern(&archiver->members, path));
    if (archiver->members.by_id.count == known)
        return NULL;
    archiver->totals->files++;
    archiver->totals->bytes += contents.size;
    note(archiver->notes, NOTE_DEBUG, "%s", path);
    return tar_add_file(archiver->tar, path, contents);
}

/* One build id has one folder, by however many paths it was mapped. */
static struct error *add_by_build_id(struct archiver *archiver, const char *path,
                                     const struct build_id *whole_id, const char *name,
                                     struct bytes contents)
{
    struct build_id id = build_id_from(whole_id->bytes, MIN(whole_id->size, BUILD_ID_RECORDED));
    char link[PATH_MAX];
    build_id_cache_link(".", &id, link);
    const char *known = intern(&archiver->members, link);
    TRY_ALLOC(known);
    const char *folder = table_get_pointer(&archiver->folders, interned_id(known));
    if (!folder) {
        static const char up[] = "../../";
        char text[BUILD_ID_TEXT_SIZE];
        TRY_ALLOC(path = relative_path(&archiver->arena, path));
        const char *target =
            arena_printf(&archiver->arena, "%s%s/%s", up, path, build_id_format(&id, text));
        TRY_ALLOC(target);
        folder = target + strlen(up);
        TRY_ALLOC(table_put_pointer(&archiver->folders, interned_id(known), folder));
        TRY(tar_add_link(archiver->tar, link + strlen("./"), target));
    }
    return add_member(archiver, folder, name, contents);
}

/* Without a build id, a file is found by its path, and its debug file by the name in its link. */
static struct error *add_by_path(struct archiver *archiver, const struct module *module,
                                 const struct elf_image *main, const struct elf_image *debug)
{
    if (strstr(module->path, "/../") || module->path[0] != '/')
        return NULL;
    archiver->totals->without_build_id++;
    TRY(add_member(archiver, "symfs", module->path + 1, main->bytes));
    if (!debug || debug == main)
        return NULL;
    int folder = (int)(strrchr(module->path, '/') - module->path);
    const char *name = arena_printf(&archiver->arena, "%.*s.debug/%s", folder, module->path + 1,
                                    basename(debug->path));
    TRY_ALLOC(name);
    return add_member(archiver, "symfs", name, debug->bytes);
}

static struct error *add_object(struct archiver *archiver, const struct module *module,
                                struct elf_object *object)
{
    const struct elf_image *main = elf_object_main_file(object);
    struct elf_image *debug = NULL;
    struct elf_image *shared = NULL;
    TRY(elf_object_debug_file(object, &debug));
    TRY(elf_object_shared_debug_file(object, &shared));
    if (shared && shared->build_id.size)
        TRY(add_by_build_id(archiver, shared->path, &shared->build_id, "debug", shared->bytes));
    if (!main->build_id.size)
        return add_by_path(archiver, module, main, debug);
    const char *name = main->debug_only ? "debug" : module->kind == MODULE_VDSO ? "vdso" : "elf";
    TRY(add_by_build_id(archiver, module->path, &main->build_id, name, main->bytes));
    if (debug && debug != main)
        TRY(add_by_build_id(archiver, module->path, &main->build_id, "debug", debug->bytes));
    return NULL;
}

/* Fills `text` unless the list at `path` cannot be read or is zeroed. */
static struct error *read_kallsyms(const char *path, byte_vec *text)
{
    int fd = -1;
    AUTO(kallsyms) struct kallsyms *list = NULL;
    TRY(file_open_regular(path, &fd));
    TRY(kallsyms_open(fd, path, true, &list));
    return kallsyms_is_hidden(list) ? NULL : file_read(path, KALLSYMS_LIMIT, text);
}

static struct error *add_kallsyms(struct archiver *archiver, const struct module *kernel)
{
    struct build_id running;
    char link[PATH_MAX];
    const char *cached = "";
    if (build_id_cache_link(module_naming_options(kernel)->build_id_cache, &kernel->build_id, link))
        TRY_ALLOC(cached = arena_printf(&archiver->arena, "%s/kallsyms", link));
    bool is_running =
        running_kernel_build_id(&running) && build_id_matches(&kernel->build_id, &running);
    AUTO(vec) byte_vec text = {0};
    struct error *error = read_kallsyms(is_running ? "/proc/kallsyms" : cached, &text);
    if (error && error->kind == ERROR_NO_MEMORY)
        return error;
    bool usable = !error && text.count;
    error_free(error); /* a recording by locus holds its kernel names anyway */
    archiver->totals->has_kallsyms |= usable;
    struct bytes contents = {text.items, text.count};
    return usable ? add_by_build_id(archiver, "[kernel.kallsyms]", &kernel->build_id, "kallsyms",
                                    contents)
                  : NULL;
}

static struct error *add_module(struct archiver *archiver, const struct module *module)
{
    struct elf_object *object = NULL;
    uint64_t bias = 0;
    if (module->kind == MODULE_KERNEL)
        TRY(add_kallsyms(archiver, module));
    TRY(module_elf(module, &object, &bias));
    if (object)
        return add_object(archiver, module, object);
    if (module->kind == MODULE_FILE)
        note(archiver->notes, NOTE_WARNING,
             "%s is left out: it is missing, has changed or is not an ELF file", module->path);
    return NULL;
}

struct error *archive_sampled_files(struct session *session, struct tar *tar,
                                    const struct notes *notes, struct archive_totals *totals)
{
    *totals = (struct archive_totals){0};
    AUTO(archiver) struct archiver archiver = {tar, notes, totals};
    AUTO(vec) module_vec modules = {0};
    TRY(sampled_modules(session, &modules));
    for (size_t i = 0; i < modules.count; i++) {
        TRY(add_module(&archiver, modules.items[i]));
        note_progress(notes, "Archiving", i + 1, modules.count);
    }
    return NULL;
}
