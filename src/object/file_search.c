#include "object/file_search.h"

#include "object/debuginfod.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <zlib.h>

#define DEBUG_ROOT "/usr/lib/debug"

enum { MD5_SIZE = 16, XXHASH_SIZE = 8 };

/* Once `found` or `error` is set, further attempts do nothing. */
struct hunt {
    const struct file_origin *origin;
    struct build_id id;
    bool has_checksum, wants_debug_info;
    uint32_t checksum;
    struct elf_image *found;
    struct error *error;
};

static bool is_over(const struct hunt *hunt)
{
    return hunt->found || hunt->error;
}

static struct error *finish(const struct hunt *hunt, struct elf_image **out)
{
    *out = hunt->found;
    return hunt->error;
}

/* Why `image` is not what is hunted, or NULL. */
static const char *objection(const struct hunt *hunt, const struct elf_image *image)
{
    if (hunt->id.size && image->build_id.size) {
        if (!build_id_matches(&hunt->id, &image->build_id))
            return "its build id differs";
    } else if (!hunt->has_checksum) {
        return "it has no build id";
    } else if (crc32_z(0, image->bytes.data, image->bytes.size) != hunt->checksum) {
        return "its checksum differs from the one in .gnu_debuglink";
    }
    if (hunt->wants_debug_info && !elf_image_section(image, ".debug_info") &&
        !elf_image_section(image, ".debug_str") && !elf_image_section_of_type(image, SHT_SYMTAB))
        return "it has neither symbols nor DWARF";
    return NULL;
}

static struct error *open_image(int root_fd, const char *path, struct elf_image **out)
{
    AUTO(fd) int fd = -1;
    TRY(root_fd < 0 ? file_open_regular(path, &fd) : file_open_beneath(root_fd, path, &fd));
    return elf_image_open_fd(fd, path, out);
}

static void try_file(struct hunt *hunt, int root_fd, const char *path)
{
    if (is_over(hunt))
        return;
    const struct notes *steps = hunt->origin->search->steps;
    const char *where = root_fd < 0 ? "" : " in the process's root";
    AUTO(elf_image) struct elf_image *image = NULL;
    struct error *error = open_image(root_fd, path, &image);
    if (error && error->kind == ERROR_NO_MEMORY) {
        hunt->error = error;
    } else if (error) {
        if (error->errno_value == ENOENT || error->errno_value == ENOTDIR)
            note(steps, NOTE_INFO, "%s%s: not there", path, where);
        else
            note(steps, NOTE_INFO, "%s", error->message);
        error_free(error);
    } else {
        const char *why = objection(hunt, image);
        note(steps, NOTE_INFO, "%s%s: %s%s", path, where, why ? "refused, " : "taken",
             why ? why : "");
        hunt->found = why ? NULL : TAKE(image);
    }
}

/* Tries a path of the recorded machine: in the container, in the symfs, and here. */
PRINTF(2, 3) static void try_path(struct hunt *hunt, const char *format, ...)
{
    char path[PATH_MAX];
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(path, sizeof path, format, arguments);
    va_end(arguments);
    if (length < 0 || length >= PATH_MAX)
        return;
    if (hunt->origin->root_fd >= 0)
        try_file(hunt, hunt->origin->root_fd, path);
    const char *symfs = hunt->origin->search->symfs;
    char moved[PATH_MAX];
    if (symfs && symfs[0] && snprintf(moved, sizeof moved, "%s%s", symfs, path) < PATH_MAX)
        try_file(hunt, -1, moved);
    try_file(hunt, -1, path);
}

bool build_id_cache_link(const char *cache, const struct build_id *id, char path[PATH_MAX])
{
    char text[BUILD_ID_TEXT_SIZE];
    build_id_format(id, text);
    return cache && id->size &&
           snprintf(path, PATH_MAX, "%s/.build-id/%.2s/%s", cache, text, text + 2) < PATH_MAX;
}

/* Older versions of perf pad a short id with zeros to 20 bytes. */
static struct build_id without_padding(const struct build_id *id)
{
    static const uint8_t zeros[BUILD_ID_RECORDED];
    static const uint8_t usual_sizes[] = {XXHASH_SIZE, MD5_SIZE};
    for (size_t i = 0; id->size == BUILD_ID_RECORDED && i < COUNT_OF(usual_sizes); i++)
        if (!memcmp(id->bytes + usual_sizes[i], zeros, BUILD_ID_RECORDED - usual_sizes[i]))
            return build_id_from(id->bytes, usual_sizes[i]);
    return *id;
}

/* `leaf` is "/elf", "/debug" or "/vdso"; in the oldest layout the link leads to the file itself. */
static void try_cache(struct hunt *hunt, const char *leaf)
{
    struct build_id spellings[] = {without_padding(&hunt->id), hunt->id};
    spellings[1].size = BUILD_ID_RECORDED; /* cut or padded */
    for (size_t i = 0; hunt->id.size && i < (spellings[0].size == BUILD_ID_RECORDED ? 1 : 2); i++) {
        char link[PATH_MAX];
        char path[PATH_MAX];
        if (build_id_cache_link(hunt->origin->search->build_id_cache, &spellings[i], link) &&
            snprintf(path, sizeof path, "%s%s", link, leaf) < PATH_MAX)
            try_file(hunt, -1, path);
    }
}

static void try_build_id_folder(struct hunt *hunt, const char *suffix)
{
    struct build_id id = without_padding(&hunt->id);
    char link[PATH_MAX];
    if (build_id_cache_link(DEBUG_ROOT, &id, link))
        try_path(hunt, "%s%s", link, suffix);
}

static void try_debuginfod(struct hunt *hunt, enum debuginfod_file file)
{
    struct build_id id = without_padding(&hunt->id);
    AUTO(heap)
    char *path = is_over(hunt) ? NULL : debuginfod_fetch(hunt->origin->search, &id, file);
    if (path)
        try_file(hunt, -1, path);
}

/* `path` as the recorded machine knew it, or NULL if that is no absolute path. */
static const char *recorded_path(const struct search_paths *search, const char *path)
{
    size_t length = search->symfs ? strlen(search->symfs) : 0;
    while (length && search->symfs[length - 1] == '/')
        length--;
    if (path && length && !strncmp(path, search->symfs, length) && path[length] == '/')
        return path + length;
    return path && path[0] == '/' ? path : NULL;
}

static int folder_length(const char *path)
{
    return (int)(strrchr(path, '/') - path);
}

static void try_debug_folders(struct hunt *hunt)
{
    try_cache(hunt, "/debug");
    try_build_id_folder(hunt, ".debug");
    const char *path = recorded_path(hunt->origin->search, hunt->origin->path);
    if (path && hunt->id.size) {
        try_path(hunt, DEBUG_ROOT "%s.debug", path);
        try_path(hunt, DEBUG_ROOT "%s", path);
    }
}

struct error *find_by_build_id(const struct file_origin *origin, const struct build_id *id,
                               struct elf_image **out)
{
    struct hunt hunt = {.origin = origin, .id = *id};
    bool is_vdso = origin->path && !strncmp(origin->path, "[vdso", strlen("[vdso"));
    try_cache(&hunt, is_vdso ? "/vdso" : "/elf");
    try_cache(&hunt, "");
    try_build_id_folder(&hunt, "");
    try_debuginfod(&hunt, DEBUGINFOD_EXECUTABLE);
    try_debug_folders(&hunt);
    try_debuginfod(&hunt, DEBUGINFOD_DEBUG_FILE);
    return finish(&hunt, out);
}

static void try_debuglink(struct hunt *hunt, const struct elf_image *image)
{
    const struct elf_section *section = elf_image_section(image, ".gnu_debuglink");
    if (!section || !hunt->origin->path)
        return;
    struct cursor in = elf_image_cursor(image, section->stored);
    const char *name = cursor_string(&in);
    size_t name_size = strlen(name) + 1;
    cursor_take(&in, ALIGN_UP(name_size, sizeof hunt->checksum) - name_size);
    hunt->checksum = cursor_u32(&in);
    hunt->has_checksum = !in.overrun;

    char absolute[PATH_MAX];
    const char *path = recorded_path(hunt->origin->search, hunt->origin->path);
    if (in.overrun || (!path && !(path = realpath(hunt->origin->path, absolute))))
        return;
    int folder = folder_length(path);
    if (strcmp(path + folder + 1, name) != 0)
        try_path(hunt, "%.*s/%s", folder, path, name);
    try_path(hunt, "%.*s/.debug/%s", folder, path, name);
    try_path(hunt, DEBUG_ROOT "%.*s/%s", folder, path, name);
}

struct error *find_debug_file(const struct file_origin *origin, const struct elf_image *image,
                              struct elf_image **out)
{
    struct hunt hunt = {.origin = origin, .id = image->build_id, .wants_debug_info = true};
    try_debug_folders(&hunt);
    try_debuglink(&hunt, image);
    /* The cache may hold the file as it was before it was stripped. */
    if (!elf_image_section_of_type(image, SHT_SYMTAB))
        try_cache(&hunt, "/elf");
    try_debuginfod(&hunt, DEBUGINFOD_DEBUG_FILE);
    return finish(&hunt, out);
}

/* A relative link starts from where the debug file really is, not from a .build-id link to it. */
static void try_beside(struct hunt *hunt, const char *neighbour, const char *name)
{
    char real[PATH_MAX];
    const char *path =
        realpath(neighbour, real) ? real : recorded_path(hunt->origin->search, neighbour);
    if (path)
        try_path(hunt, "%.*s/%s", folder_length(path), path, name);
}

struct error *find_shared_debug_file(const struct file_origin *origin,
                                     const struct elf_image *debug, struct elf_image **out)
{
    struct hunt hunt = {.origin = origin, .wants_debug_info = true};
    const struct elf_section *section = elf_image_section(debug, ".gnu_debugaltlink");
    if (!section)
        return finish(&hunt, out);
    struct cursor in = elf_image_cursor(debug, section->stored);
    const char *name = cursor_string(&in);
    hunt.id = build_id_from(in.at, cursor_left(&in));
    if (name[0] == '/')
        try_path(&hunt, "%s", name);
    else
        try_beside(&hunt, debug->path, name);
    try_cache(&hunt, "/debug");
    try_build_id_folder(&hunt, ".debug");
    try_debuginfod(&hunt, DEBUGINFOD_DEBUG_FILE);
    return finish(&hunt, out);
}
