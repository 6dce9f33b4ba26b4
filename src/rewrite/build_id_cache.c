#include "rewrite/build_id_cache.h"

#include "base/file.h"
#include "object/elf_files.h"
#include "object/file_search.h"

#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>

#define UP_FROM_LINK "../../"

static struct error *add_entry(const char *cache, const char *link, struct arena *arena,
                               cached_file_vec *files)
{
    char target[PATH_MAX] = "";
    if (readlink(link, target, sizeof target - 1) < 0 ||
        strncmp(target, UP_FROM_LINK, strlen(UP_FROM_LINK)) != 0)
        return NULL;
    /* An unpacked archive may hold any link, and removing an entry must stay inside the cache. */
    const char *relative = target + strlen(UP_FROM_LINK);
    const char *id = strrchr(relative, '/');
    if (!id || strstr(relative - 1, "/../") || id[1 + strspn(id + 1, "0123456789abcdef")])
        return NULL;
    struct cached_file file = {
        arena_string(arena, id + 1),
        arena_printf(arena, "%s%.*s", *relative == '[' ? "" : "/", (int)(id - relative), relative),
        arena_printf(arena, "%s/%s", cache, relative), arena_string(arena, link)};
    TRY_ALLOC(file.build_id && file.path && file.directory && file.link && VEC_PUSH(files, file));
    return NULL;
}

struct error *build_id_cache_list(const char *cache, struct arena *arena, cached_file_vec *files)
{
    enum { FIRST_BYTES = 256 };
    for (unsigned byte = 0; byte < FIRST_BYTES; byte++) {
        const char *directory = arena_printf(arena, "%s/.build-id/%02x", cache, byte);
        TRY_ALLOC(directory);
        struct dirent **entries = NULL;
        int count = scandir(directory, &entries, NULL, alphasort);
        struct error *error =
            count < 0 && errno != ENOENT ? error_errno(errno, "cannot list %s", directory) : NULL;
        for (int i = 0; i < count; i++) {
            char link[PATH_MAX];
            snprintf(link, sizeof link, "%s/%s", directory, entries[i]->d_name);
            error = error ?: add_entry(cache, link, arena, files);
            free(entries[i]);
        }
        free(entries);
        TRY(error);
    }
    return NULL;
}

/* The cache may hold programs that only this user may read, so it is private. */
static struct error *make_parents(const char *path)
{
    AUTO(heap) char *copy = strdup(path);
    TRY_ALLOC(copy);
    for (char *slash = copy; (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        if (mkdir(copy, S_IRWXU) && errno != EEXIST)
            return error_errno(errno, "cannot create %s", copy);
    }
    return NULL;
}

/* A hard link, as perf makes, would change with a program that is overwritten in place. */
static struct error *write_copy(const char *directory, const char *name, struct bytes contents)
{
    AUTO(arena) struct arena arena = {0};
    const char *path = arena_printf(&arena, "%s/%s", directory, name);
    TRY_ALLOC(path);
    TRY(make_parents(path));
    AUTO(file_draft) struct file_draft draft = {0};
    TRY(file_draft_open(&draft, path, S_IRWXU, NULL, 0));
    TRY(file_write_all(draft.fd, path, contents.data, contents.size));
    return file_draft_commit(&draft);
}

static struct error *open_with_build_id(const char *path, struct elf_object **object,
                                        struct build_id *id)
{
    static const struct search_paths only_this_machine = {0};
    TRY(elf_object_open(path, &only_this_machine, object));
    *id = *elf_object_build_id(*object);
    return id->size
               ? NULL
               : error_new(ERROR_NOT_FOUND, "%s has no build id; link it with --build-id", path);
}

struct error *build_id_of_file(const char *path, struct build_id *id)
{
    AUTO(elf_object) struct elf_object *object = NULL;
    return open_with_build_id(path, &object, id);
}

struct error *build_id_cache_add(const char *cache, const char *path)
{
    char real[PATH_MAX], link[PATH_MAX], text[BUILD_ID_TEXT_SIZE];
    if (!realpath(path, real))
        return error_errno(errno, "cannot open %s", path);
    AUTO(elf_object) struct elf_object *object = NULL;
    struct build_id id = {0};
    TRY(open_with_build_id(real, &object, &id));
    id.size = MIN(id.size, BUILD_ID_RECORDED);
    if (!build_id_cache_link(cache, &id, link))
        return error_new(ERROR_USAGE, "%s cannot be kept in %s", path, cache);
    AUTO(arena) struct arena arena = {0};
    const char *target =
        arena_printf(&arena, UP_FROM_LINK "%s/%s", real + 1, build_id_format(&id, text));
    const char *directory = arena_printf(&arena, "%s%s/%s", cache, real, text);
    TRY_ALLOC(target && directory);
    const struct elf_image *image = elf_object_main_file(object);
    struct elf_image *debug = NULL;
    TRY(elf_object_debug_file(object, &debug));
    TRY(write_copy(directory, image->debug_only ? "debug" : "elf", image->bytes));
    if (debug && debug != image)
        TRY(write_copy(directory, "debug", debug->bytes));
    TRY(make_parents(link));
    unlink(link);
    return symlink(target, link) ? error_errno(errno, "cannot create %s", link) : NULL;
}

struct error *build_id_cache_remove(const struct cached_file *file)
{
    static const char *const members[] = {"elf", "debug", "vdso", "kallsyms", "probes"};
    if (unlink(file->link))
        return error_errno(errno, "cannot remove %s", file->link);
    for (size_t i = 0; i < COUNT_OF(members); i++) {
        char path[PATH_MAX];
        snprintf(path, sizeof path, "%s/%s", file->directory, members[i]);
        if (unlink(path) && errno != ENOENT)
            return error_errno(errno, "cannot remove %s", path);
    }
    rmdir(file->directory);
    return NULL;
}
