#include "analysis/annotate/listing_source.h"

#include "base/clock.h"
#include "base/file.h"

#include <sys/stat.h>

struct source_file {
    const char *recorded_path;
    byte_vec text; /* empty if it cannot be read */
    const uint8_t *at;
    uint32_t line; /* the one that starts at `at` */
};

static void source_file_cleanup(struct source_file *file)
{
    vec_cleanup(&file->text);
}

/* What follows the folder `old` in `path`, or NULL if the path lies elsewhere. */
static const char *below(const char *path, const char *old, size_t length)
{
    while (length && old[length - 1] == '/')
        length--;
    return !strncmp(path, old, length) && (path[length] == '/' || !path[length]) ? path + length
                                                                                 : NULL;
}

static const char *without_first_parts(const char *path, uint64_t count)
{
    for (const char *slash; count && *path && (slash = strchr(path + 1, '/')); count--)
        path = slash;
    return path;
}

/* NULL when memory runs out. */
static const char *moved_path(const struct source_paths *paths, const char *path,
                              struct arena *arena)
{
    VEC_EACH (mapping, &paths->mappings) {
        const char *equals = strchr(*mapping, '=');
        const char *rest = equals ? below(path, *mapping, (size_t)(equals - *mapping)) : NULL;
        if (rest)
            return arena_printf(arena, "%s%s", equals + 1, rest);
    }
    if (!paths->prefix)
        return path;
    const char *rest = without_first_parts(path, paths->prefix_strip);
    return arena_printf(arena, "%s%s%s", paths->prefix, *rest == '/' ? "" : "/", rest);
}

static struct error *read_text(const char *path, byte_vec *text, uint64_t *modified)
{
    AUTO(fd) int fd = -1;
    struct stat status;
    TRY(file_open_regular(path, &fd));
    *modified = fstat(fd, &status) ? 0 : timespec_ns(status.st_mtim);
    /* Files in /proc claim to be empty, and reading one may never end. */
    return *modified && status.st_size ? file_read_fd(fd, path, SOURCE_FILE_MAX, text) : NULL;
}

static struct error *open_source(struct listing *listing, const struct source_paths *paths,
                                 uint64_t built, struct source_file *file)
{
    struct arena *arena = &listing->arena;
    const char *path = moved_path(paths, file->recorded_path, arena);
    TRY_ALLOC(path);
    bool is_moved = path != file->recorded_path;
    const char *in_symfs = paths->symfs ? arena_printf(arena, "%s/%s", paths->symfs, path) : NULL;
    if (!is_moved && in_symfs && !access(in_symfs, F_OK))
        path = in_symfs;

    uint64_t modified = 0;
    struct error *error = read_text(path, &file->text, &modified);
    if (error && error->kind == ERROR_NO_MEMORY)
        return error;
    if (error && !listing->source_problem)
        listing->source_problem = arena_printf(
            arena, "%s. If the sources have moved, use --source-map OLD=NEW or --prefix.",
            error->message);
    else if (!is_moved && built && modified > built && !listing->source_problem)
        listing->source_problem = arena_printf(
            arena, "%s is newer than the program, so its lines may not match the code.", path);
    if (error)
        file->text.count = 0;
    error_free(error);
    file->at = file->text.items;
    file->line = 1;
    return NULL;
}

/* Lines are asked for in rising order. */
static struct error *copy_line(struct source_file *file, struct listing_line *line,
                               struct arena *arena)
{
    if (!file->text.count)
        return NULL;
    const uint8_t *end = file->text.items + file->text.count;
    for (; file->at < end && file->line < line->number; file->line++) {
        const uint8_t *newline = memchr(file->at, '\n', (size_t)(end - file->at));
        file->at = newline ? newline + 1 : end;
    }
    if (file->at == end || file->line != line->number)
        return NULL;
    const char *text = (const char *)file->at;
    text += strspn(text, " \t");
    char *copy = arena_text(arena, text, MIN(strcspn(text, "\r\n"), SOURCE_LINE_MAX));
    TRY_ALLOC(line->text = copy);
    while ((copy = strchr(copy, '\t')))
        *copy = ' ';
    return NULL;
}

static int compare_places(const void *first, const void *second)
{
    const struct listing_line *a = *(struct listing_line *const *)first;
    const struct listing_line *b = *(struct listing_line *const *)second;
    return strcmp(a->file, b->file) ?: COMPARE(a->number, b->number);
}

struct error *listing_read_source(struct listing *listing, const struct source_paths *paths,
                                  const char *program)
{
    struct stat status;
    /* Files from `locus archive` and from Nix have the time 1, which says nothing. */
    bool has_time = program && !stat(program, &status) && status.st_mtim.tv_sec > 1;
    uint64_t built = has_time ? timespec_ns(status.st_mtim) : 0;
    AUTO(source_file) struct source_file file = {0};
    VEC_SORT(&listing->lines, compare_places);
    VEC_EACH (line, &listing->lines) {
        if (!file.recorded_path || strcmp(file.recorded_path, (*line)->file) != 0) {
            file.recorded_path = (*line)->file;
            file.text.count = 0;
            TRY(open_source(listing, paths, built, &file));
        }
        TRY(copy_line(&file, *line, &listing->arena));
    }
    return NULL;
}
