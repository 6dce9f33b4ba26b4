#include "record/proc_maps.h"

#include "base/file.h"
#include "events/system_files.h"

#include <errno.h>
#include <stdio.h>
#include <sys/mman.h>

enum { MAPS_SIZE_MAX = 1 << 30, PROC_PATH_SIZE = 64 };

static bool take_number(char **at, int base, char separator, uint64_t *value)
{
    char *end = NULL;
    *value = strtoull(*at, &end, base);
    if (end == *at || *end != separator)
        return false;
    *at = end + 1;
    return true;
}

/* A newline is the only character that the kernel escapes here. */
static void restore_newlines(char *path)
{
    static const char escape[] = "\\012";
    for (char *at = strstr(path, escape); at; at = strstr(at + 1, escape)) {
        const char *rest = at + strlen(escape);
        *at = '\n';
        memmove(at + 1, rest, strlen(rest) + 1);
    }
}

bool proc_maps_parse_line(char *line, struct mmap_record *mapping)
{
    const size_t mode_length = strlen("rwxp ");
    uint64_t end = 0, major = 0, minor = 0;
    if (!take_number(&line, 16, '-', &mapping->start) || !take_number(&line, 16, ' ', &end) ||
        strnlen(line, mode_length) < mode_length)
        return false;
    mapping->prot = (line[0] == 'r' ? PROT_READ : 0) | (line[1] == 'w' ? PROT_WRITE : 0) |
                    (line[2] == 'x' ? PROT_EXEC : 0);
    mapping->flags = line[3] == 's' ? MAP_SHARED : MAP_PRIVATE;
    line += mode_length;
    if (!take_number(&line, 16, ' ', &mapping->offset) || !take_number(&line, 16, ':', &major) ||
        !take_number(&line, 16, ' ', &minor))
        return false;
    mapping->size = end - mapping->start;
    mapping->major = (uint32_t)major;
    mapping->minor = (uint32_t)minor;
    mapping->inode = strtoull(line, &line, 10);
    line += strspn(line, " ");
    restore_newlines(line);
    mapping->path = *line ? line : "//anon";
    return end > mapping->start;
}

static struct error *read_maps_of_thread(int32_t pid, uint32_t tid, byte_vec *text)
{
    char path[PROC_PATH_SIZE];
    snprintf(path, sizeof path, "/proc/%d/task/%u/maps", pid, tid);
    struct error *error = file_read(path, MAPS_SIZE_MAX, text);
    if (!error || (error->errno_value != ENOENT && error->errno_value != ESRCH))
        return error;
    error_free(error);
    return NULL;
}

/* Once the first thread has exited, only the others show the mappings. */
static struct error *read_maps(int32_t pid, byte_vec *text)
{
    TRY(read_maps_of_thread(pid, (uint32_t)pid, text));
    if (text->count)
        return NULL;
    char path[PROC_PATH_SIZE];
    snprintf(path, sizeof path, "/proc/%d/task", pid);
    AUTO(vec) u32_vec tids = {0};
    TRY(directory_numbers(path, &tids));
    for (size_t i = 0; i < tids.count && !text->count; i++)
        if (tids.items[i] != (uint32_t)pid)
            TRY(read_maps_of_thread(pid, tids.items[i], text));
    return NULL;
}

struct error *proc_maps_each(int32_t pid, mapping_visitor *visit, void *context)
{
    AUTO(vec) byte_vec text = {0};
    TRY(read_maps(pid, &text));
    char *rest = text.count ? (char *)text.items : NULL;
    while (rest) {
        struct mmap_record mapping = {.pid = pid, .tid = pid};
        if (proc_maps_parse_line(strsep(&rest, "\n"), &mapping))
            /* cppcheck-suppress returnDanglingLifetime */
            TRY(visit(context, &mapping));
    }
    return NULL;
}
