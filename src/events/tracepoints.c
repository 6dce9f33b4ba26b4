#include "events/tracepoints.h"

#include "base/file.h"
#include "events/system_files.h"
#include "perfdata/tracepoints/tracing_data.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>

enum { TRACEFS_FILE_MAX = 16 << 20 };

struct error *tracefs_root(const struct event_sources *sources, const char **path)
{
    static const char *const usual[] = {"/sys/kernel/tracing", "/sys/kernel/debug/tracing"};
    if (sources && sources->tracefs) {
        *path = sources->tracefs;
        return NULL;
    }
    bool forbidden = false;
    for (size_t i = 0; i < COUNT_OF(usual); i++) {
        char events[PATH_MAX];
        snprintf(events, sizeof events, "%s/events", usual[i]);
        if (faccessat(AT_FDCWD, events, R_OK, AT_EACCESS) == 0) {
            *path = usual[i];
            return NULL;
        }
        forbidden |= i == 0 && errno == EACCES;
    }
    if (forbidden)
        return error_new(ERROR_PERMISSION,
                         "this user may not read %s.\nRun as root, or open it to your group:\n"
                         "sudo mount -o remount,mode=750,gid=%u %s",
                         usual[0], getegid(), usual[0]);
    return error_new(ERROR_NOT_FOUND,
                     "tracepoints need tracefs, which is not mounted.\nMount it:\n"
                     "sudo mount -t tracefs nodev %s",
                     usual[0]);
}

static bool is_pattern(const char *text)
{
    return strpbrk(text, "*?[") != NULL;
}

/* A plain name is taken as it is, which saves listing a large directory. */
static struct error *list_matches(const char *directory, const char *pattern, struct arena *arena,
                                  string_vec *names)
{
    if (!is_pattern(pattern)) {
        if (*pattern && *pattern != '.' && !strchr(pattern, '/'))
            TRY_ALLOC(VEC_PUSH(names, pattern));
        return NULL;
    }
    AUTO(vec) string_vec all = {0};
    struct error *error = directory_list(directory, arena, &all);
    if (error && error->errno_value != ENOENT && error->errno_value != ENOTDIR)
        return error;
    error_free(error);
    VEC_EACH (name, &all)
        if (fnmatch(pattern, *name, 0) == 0)
            TRY_ALLOC(VEC_PUSH(names, *name));
    return NULL;
}

struct error *tracepoints_each(const char *root, const char *system_pattern,
                               const char *name_pattern, tracepoint_visitor *visit, void *context)
{
    AUTO(arena) struct arena arena = {0};
    AUTO(vec) string_vec systems = {0};
    const char *events = arena_printf(&arena, "%s/events", root);
    TRY_ALLOC(events);
    TRY(list_matches(events, system_pattern, &arena, &systems));
    VEC_EACH (system, &systems) {
        AUTO(vec) string_vec names = {0};
        const char *directory = arena_printf(&arena, "%s/%s", events, *system);
        TRY_ALLOC(directory);
        TRY(list_matches(directory, name_pattern, &arena, &names));
        VEC_EACH (name, &names) {
            const char *id_file = arena_printf(&arena, "%s/%s/id", directory, *name);
            TRY_ALLOC(id_file);
            if (faccessat(AT_FDCWD, id_file, F_OK, AT_EACCESS) == 0)
                TRY(visit(context, *system, *name));
        }
    }
    return NULL;
}

struct error *tracepoint_id(const char *root, const char *system, const char *name, uint64_t *id)
{
    char line[32];
    errno = 0;
    if (system_file_line(line, sizeof line, "%s/events/%s/%s/id", root, system, name) &&
        number_parse(line, id))
        return NULL;
    if (errno == EACCES)
        return error_new(ERROR_PERMISSION,
                         "this user may not read %s/events/%s/%s/id.\n"
                         "Run as root, or open tracefs to your group:\n"
                         "sudo mount -o remount,mode=750,gid=%u %s",
                         root, system, name, getegid(), root);
    return error_new(ERROR_NOT_FOUND, "there is no tracepoint %s:%s", system, name);
}

static struct error *read_whole(struct arena *arena, const char *root, const char *name,
                                struct bytes *out)
{
    const char *path = arena_printf(arena, "%s/%s", root, name);
    TRY_ALLOC(path);
    AUTO(vec) byte_vec text = {0};
    TRY(file_read(path, TRACEFS_FILE_MAX, &text));
    TRY_ALLOC(out->data = arena_copy(arena, text.items, text.count + 1));
    out->size = text.count;
    return NULL;
}

static struct error *add_format(struct arena *arena, const char *root, const char *tracepoint,
                                struct tracing_data *data)
{
    size_t length = strcspn(tracepoint, ":");
    struct tracepoint_format format = {.system = arena_text(arena, tracepoint, length)};
    const char *name = arena_printf(arena, "events/%.*s/%s/format", (int)length, tracepoint,
                                    tracepoint + length + 1);
    TRY_ALLOC(format.system && name);
    TRY(read_whole(arena, root, name, &format.text));
    TRY_ALLOC(VEC_PUSH(&data->formats, format));
    return NULL;
}

struct error *tracing_data_build(const struct event_list *list, struct output *out)
{
    AUTO(vec) string_vec names = {0};
    VEC_EACH (spec, &list->specs)
        if (spec->tracepoint)
            TRY_ALLOC(VEC_PUSH(&names, spec->tracepoint));
    if (!names.count)
        return NULL;
    const char *root = NULL;
    TRY(tracefs_root(NULL, &root));
    AUTO(arena) struct arena arena = {0};
    AUTO(tracing_data) struct tracing_data data = {0};
    TRY(read_whole(&arena, root, "events/header_page", &data.header_page));
    TRY(read_whole(&arena, root, "events/header_event", &data.header_event));
    VEC_SORT(&names, compare_names);
    for (size_t i = 0; i < names.count; i++)
        if (!i || strcmp(names.items[i - 1], names.items[i]) != 0)
            TRY(add_format(&arena, root, names.items[i], &data));
    /* Strings of which some tracepoints record only the address. Not every user may read them. */
    error_free(read_whole(&arena, root, "printk_formats", &data.printk_formats));
    return tracing_data_encode(&data, out);
}
