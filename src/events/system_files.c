#include "events/system_files.h"

#include "base/file.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>

bool number_parse(const char *text, uint64_t *value)
{
    if (!isdigit((unsigned char)*text))
        return false;
    char *end = NULL;
    errno = 0;
    *value = strtoull(text, &end, strncasecmp(text, "0x", 2) != 0 ? 10 : 16);
    return !errno && !*end;
}

bool system_file_line(char *line, size_t size, const char *path_format, ...)
{
    char path[PATH_MAX];
    va_list arguments;
    va_start(arguments, path_format);
    int length = vsnprintf(path, sizeof path, path_format, arguments);
    va_end(arguments);
    return (size_t)length < sizeof path && file_read_line(path, line, size);
}

long kernel_setting(const char *name, long fallback)
{
    char line[32];
    if (!system_file_line(line, sizeof line, "/proc/sys/kernel/%s", name))
        return fallback;
    return strtol(line, NULL, 10);
}

static void directory_cleanup(DIR **directory)
{
    if (*directory)
        closedir(*directory);
}

int compare_names(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

struct error *directory_list(const char *path, struct arena *arena, string_vec *names)
{
    AUTO(directory) DIR *directory = opendir(path);
    if (!directory)
        return error_errno(errno, "cannot list %s", path);
    for (const struct dirent *entry; (entry = readdir(directory));) {
        if (entry->d_name[0] == '.')
            continue;
        const char *name = arena_string(arena, entry->d_name);
        TRY_ALLOC(name && VEC_PUSH(names, name));
    }
    VEC_SORT(names, compare_names);
    return NULL;
}

struct error *directory_numbers(const char *path, u32_vec *numbers)
{
    AUTO(directory) DIR *directory = opendir(path);
    if (!directory && (errno == ENOENT || errno == ESRCH || errno == EACCES || errno == EPERM))
        return NULL;
    if (!directory)
        return error_errno(errno, "cannot list %s", path);
    for (const struct dirent *entry; (entry = readdir(directory));) {
        uint64_t number = 0;
        if (number_parse(entry->d_name, &number))
            TRY_ALLOC(VEC_PUSH(numbers, (uint32_t)number));
    }
    return NULL;
}
