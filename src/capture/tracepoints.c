#include "capture/tracepoints.h"

#include "base/file.h"
#include "capture/system_files.h"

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

/* The layout below is version 6 of trace-cmd.dat(5), up to the saved command lines. */

static bool append_string(byte_vec *out, const char *text)
{
    return VEC_APPEND(out, text, strlen(text) + 1);
}

static bool append_u32(byte_vec *out, uint32_t value)
{
    return VEC_APPEND(out, &value, sizeof value);
}

static bool append_u64(byte_vec *out, uint64_t value)
{
    return VEC_APPEND(out, &value, sizeof value);
}

static struct error *append_file(byte_vec *out, const char *root, const char *name)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/events/%s", root, name);
    AUTO(vec) byte_vec text = {0};
    TRY(file_read(path, TRACEFS_FILE_MAX, &text));
    TRY_ALLOC(append_u64(out, text.count) && VEC_APPEND(out, text.items, text.count));
    return NULL;
}

static size_t system_length(const char *tracepoint)
{
    return strcspn(tracepoint, ":");
}

/* How many of the sorted tracepoints, from the first on, share its system. */
static size_t system_run(const char *const *tracepoints, size_t count)
{
    size_t run = 1, prefix = system_length(tracepoints[0]) + 1;
    while (run < count && strncmp(tracepoints[0], tracepoints[run], prefix) == 0)
        run++;
    return run;
}

static struct error *append_formats(byte_vec *out, const char *root, const char *const *tracepoints,
                                    size_t count)
{
    TRY_ALLOC(append_u32(out, (uint32_t)count));
    for (size_t i = 0; i < count; i++) {
        char name[2 * NAME_MAX];
        int length = (int)system_length(tracepoints[i]);
        snprintf(name, sizeof name, "%.*s/%s/format", length, tracepoints[i],
                 tracepoints[i] + length + 1);
        TRY(append_file(out, root, name));
    }
    return NULL;
}

static struct error *append_systems(byte_vec *out, const char *root, const string_vec *tracepoints)
{
    uint32_t systems = 0;
    for (size_t i = 0; i < tracepoints->count; systems++)
        i += system_run(tracepoints->items + i, tracepoints->count - i);
    TRY_ALLOC(append_u32(out, systems));
    for (size_t i = 0; i < tracepoints->count;) {
        const char *const *first = tracepoints->items + i;
        size_t run = system_run(first, tracepoints->count - i), length = system_length(*first);
        TRY_ALLOC(VEC_APPEND(out, *first, length) && VEC_PUSH(out, 0));
        TRY(append_formats(out, root, first, run));
        i += run;
    }
    return NULL;
}

/* The strings that some tracepoints record only the address of. Not every user may read them. */
static struct error *append_printk_formats(byte_vec *out, const char *root)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/printk_formats", root);
    AUTO(vec) byte_vec text = {0};
    error_free(file_read(path, TRACEFS_FILE_MAX, &text));
    TRY_ALLOC(append_u32(out, (uint32_t)text.count) && VEC_APPEND(out, text.items, text.count));
    return NULL;
}

static struct error *append_preamble(byte_vec *out, const char *root)
{
    TRY_ALLOC(append_string(out, "\027\010\104tracing0.6") &&
              VEC_PUSH(out, __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__) &&
              VEC_PUSH(out, sizeof(long)) && append_u32(out, (uint32_t)sysconf(_SC_PAGESIZE)));
    TRY_ALLOC(append_string(out, "header_page"));
    TRY(append_file(out, root, "header_page"));
    TRY_ALLOC(append_string(out, "header_event"));
    return append_file(out, root, "header_event");
}

static struct error *collect_tracepoints(const struct event_list *list, string_vec *of_ftrace,
                                         string_vec *others)
{
    static const char ftrace[] = "ftrace:";
    AUTO(vec) string_vec all = {0};
    VEC_EACH (spec, &list->specs)
        if (spec->tracepoint)
            TRY_ALLOC(VEC_PUSH(&all, spec->tracepoint));
    VEC_SORT(&all, compare_names);
    for (size_t i = 0; i < all.count; i++) {
        string_vec *kind = strncmp(all.items[i], ftrace, strlen(ftrace)) == 0 ? of_ftrace : others;
        if (i == 0 || strcmp(all.items[i - 1], all.items[i]) != 0)
            TRY_ALLOC(VEC_PUSH(kind, all.items[i]));
    }
    return NULL;
}

struct error *tracing_data_build(const struct event_list *list, byte_vec *out)
{
    AUTO(vec) string_vec of_ftrace = {0};
    AUTO(vec) string_vec others = {0};
    TRY(collect_tracepoints(list, &of_ftrace, &others));
    if (!of_ftrace.count && !others.count)
        return NULL;
    const char *root = NULL;
    TRY(tracefs_root(NULL, &root));
    TRY(append_preamble(out, root));
    TRY(append_formats(out, root, of_ftrace.items, of_ftrace.count));
    TRY(append_systems(out, root, &others));
    TRY_ALLOC(append_u32(out, 0)); /* no kallsyms */
    TRY(append_printk_formats(out, root));
    TRY_ALLOC(append_u64(out, 0)); /* no saved command lines */
    return NULL;
}
