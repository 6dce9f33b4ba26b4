#include "analysis/annotate/listing_source.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/workers.h"

#include <sys/stat.h>

struct source_file {
    const char *recorded_path, *path;
    byte_vec text;       /* It is empty if the file cannot be read. */
    u32_vec line_starts; /* These are offsets in the text. */
    uint64_t modified;
    struct error *problem;
};

void source_files_cleanup(struct source_files *files)
{
    TABLE_EACH (slot, &files->by_path.table) {
        struct source_file *file = table_slot_pointer(slot);
        vec_cleanup(&file->text);
        vec_cleanup(&file->line_starts);
        error_free(file->problem);
    }
    set_cleanup(&files->by_path);
    arena_cleanup(&files->arena);
    files->size = 0;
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

static struct error *read_source(struct source_file *file, const struct source_paths *paths,
                                 struct arena *arena)
{
    TRY_ALLOC(file->path = moved_path(paths, file->recorded_path, arena));
    bool is_moved = file->path != file->recorded_path;
    const char *in_symfs =
        paths->symfs ? arena_printf(arena, "%s/%s", paths->symfs, file->path) : NULL;
    if (!is_moved && in_symfs && !access(in_symfs, F_OK))
        file->path = in_symfs;
    file->problem = read_text(file->path, &file->text, &file->modified);
    if (file->problem)
        return file->problem->kind == ERROR_NO_MEMORY ? TAKE(file->problem) : NULL;
    /* The time of a copy says nothing about its text. */
    if (is_moved)
        file->modified = 0;
    const uint8_t *text = file->text.items;
    for (size_t at = 0; at < file->text.count;) {
        TRY_ALLOC(VEC_PUSH(&file->line_starts, (uint32_t)at));
        const uint8_t *newline = memchr(text + at, '\n', file->text.count - at);
        at = newline ? (size_t)(newline + 1 - text) : file->text.count;
    }
    return NULL;
}

static bool has_path(const void *item, const void *path)
{
    return !strcmp(((const struct source_file *)item)->recorded_path, path);
}

static struct error *find_source(struct source_files *files, const struct source_paths *paths,
                                 const char *path, const struct source_file **out)
{
    uint64_t hash = hash_bytes(path, strlen(path));
    if ((*out = set_find(&files->by_path, hash, has_path, path)))
        return NULL;
    if (files->size > SOURCE_FILE_MAX)
        source_files_cleanup(files);
    struct source_file *file = ARENA_NEW(&files->arena, struct source_file);
    TRY_ALLOC(file && (file->recorded_path = arena_string(&files->arena, path)) &&
              set_add(&files->by_path, hash, file));
    *out = file;
    TRY(read_source(file, paths, &files->arena));
    files->size += file->text.count + file->line_starts.count * sizeof(uint32_t);
    return NULL;
}

static const char *describe_problem(const struct source_file *file, uint64_t built,
                                    struct arena *arena)
{
    if (file->problem)
        return arena_printf(arena,
                            "%s. If the sources have moved, use --source-map OLD=NEW or --prefix.",
                            file->problem->message);
    if (built && file->modified > built)
        return arena_printf(arena,
                            "%s is newer than the program, so its lines may not match the code.",
                            file->path);
    return NULL;
}

static struct error *copy_line(const struct source_file *file, struct listing_line *line,
                               struct arena *arena)
{
    if (line->number - 1 >= file->line_starts.count)
        return NULL;
    const char *text = (const char *)file->text.items + file->line_starts.items[line->number - 1];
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

struct error *listing_read_source(struct listing *listing, const struct listing_options *options,
                                  const char *program)
{
    struct stat status;
    /* Files from `locus archive` and from Nix have the time 1, which says nothing. */
    bool has_time = program && !stat(program, &status) && status.st_mtim.tv_sec > 1;
    uint64_t built = has_time ? timespec_ns(status.st_mtim) : 0;
    AUTO(source_files) struct source_files own = {PTHREAD_MUTEX_INITIALIZER};
    struct source_files *files = options->files ?: &own;
    VEC_SORT(&listing->lines, compare_places);
    HOLD(&files->lock);
    const struct source_file *file = NULL;
    VEC_EACH (line, &listing->lines) {
        if (!file || !has_path(file, (*line)->file))
            TRY(find_source(files, &options->paths, (*line)->file, &file));
        if (!listing->source_problem)
            listing->source_problem = describe_problem(file, built, &listing->arena);
        TRY(copy_line(file, *line, &listing->arena));
    }
    return NULL;
}
