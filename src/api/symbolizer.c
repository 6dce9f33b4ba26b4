/* Names with no recording: a machine with one process, made from /proc or from an ELF file. */
#include "api/common.h"
#include "base/clock.h"
#include "object/elf_object.h"
#include "record/proc_maps.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>

/* Stands for the process of a lone file. It is above any pid_max, so nothing has it. */
#define FILE_PID INT32_MAX

struct locus_symbolizer {
    struct settings settings;
    struct recording_header header;
    struct machine *machine;
    struct resolver *resolver;
    int32_t pid;
    struct moment moment;
};
DEFINE_CLEANUP(locus_symbolizer, locus_symbolizer_close)

static struct error *init(struct locus_symbolizer *self, int32_t pid,
                          const struct locus_options *options)
{
    TRY_ALLOC(self);
    TRY(settings_init(&self->settings, options));
    self->pid = pid;
    self->settings.naming.live = true;
    TRY(machine_new(&self->header, &self->settings.naming, &self->machine));
    return resolver_new(self->machine, &self->resolver);
}

/* As after an exec, so that what has been unmapped since is forgotten. */
static struct error *begin_empty_space(struct locus_symbolizer *self)
{
    const struct side_record exec = {.type = PERF_RECORD_COMM,
                                     .misc = PERF_RECORD_MISC_COMM_EXEC,
                                     .comm = {self->pid, self->pid, "process"}};
    return machine_apply(self->machine, &exec, clock_ns(CLOCK_MONOTONIC));
}

static struct error *add_mapping(void *context, const struct mmap_record *mapping)
{
    struct locus_symbolizer *self = context;
    const struct side_record record = {
        .type = PERF_RECORD_MMAP2, .misc = PERF_RECORD_MISC_USER, .mmap = *mapping};
    return machine_apply(self->machine, &record, clock_ns(CLOCK_MONOTONIC));
}

static struct error *settle(struct locus_symbolizer *self)
{
    uint64_t now = clock_ns(CLOCK_MONOTONIC);
    TRY(machine_settle(self->machine));
    struct task task;
    TRY(machine_task(self->machine, self->pid, self->pid, now, &task));
    self->moment = task.moment;
    machine_forget_before(self->machine, now);
    return NULL;
}

static struct error *read_process(struct locus_symbolizer *self)
{
    char maps[32];
    snprintf(maps, sizeof maps, "/proc/%d/maps", self->pid);
    AUTO(fd) int probe = open(maps, O_RDONLY | O_CLOEXEC);
    if (probe < 0)
        return error_errno(errno, "cannot read the mappings of process %d", self->pid);
    TRY(begin_empty_space(self));
    TRY(proc_maps_each(self->pid, add_mapping, self));
    return settle(self);
}

/* Maps each segment at the address that the file itself gives it. */
static struct error *read_file(struct locus_symbolizer *self, const char *given_path)
{
    char path[PATH_MAX];
    struct stat status;
    if (!realpath(given_path, path) || stat(path, &status))
        return error_errno(errno, "%s", given_path);
    const struct search_paths nowhere = {0};
    AUTO(elf_object) struct elf_object *object = NULL;
    TRY(elf_object_open(path, &nowhere, &object));
    size_t count = 0;
    const struct segment *segments = elf_object_segments(object, &count);
    if (!count)
        return error_new(ERROR_FORMAT, "%s is not linked: it has no segment to load", given_path);
    TRY(begin_empty_space(self));
    for (const struct segment *segment = segments; segment < segments + count; segment++) {
        const struct mmap_record mapping = {.pid = self->pid,
                                            .tid = self->pid,
                                            .start = segment->address,
                                            .size = segment->memory_size,
                                            .offset = segment->offset,
                                            .inode = status.st_ino,
                                            .prot = PROT_READ |
                                                    (segment->writable ? PROT_WRITE : 0) |
                                                    (segment->executable ? PROT_EXEC : 0),
                                            .flags = MAP_PRIVATE,
                                            .path = path};
        TRY(add_mapping(self, &mapping));
    }
    return settle(self);
}

/* Of the file at `path`, or with NULL of the process. */
static struct error *open_symbolizer(int32_t pid, const char *path,
                                     const struct locus_options *options,
                                     struct locus_symbolizer **out)
{
    AUTO(locus_symbolizer) struct locus_symbolizer *self = calloc(1, sizeof *self);
    TRY(init(self, pid, options));
    TRY(path ? read_file(self, path) : read_process(self));
    *out = TAKE(self);
    return NULL;
}

struct locus_error *locus_symbolizer_open_process(int32_t pid, const struct locus_options *options,
                                                  struct locus_symbolizer **out)
{
    return public_error(open_symbolizer(pid ? pid : getpid(), NULL, options, out));
}

struct locus_error *locus_symbolizer_open_file(const char *path,
                                               const struct locus_options *options,
                                               struct locus_symbolizer **out)
{
    return public_error(open_symbolizer(FILE_PID, path, options, out));
}

struct locus_error *locus_symbolizer_refresh(struct locus_symbolizer *symbolizer)
{
    return symbolizer->pid == FILE_PID ? NULL : public_error(read_process(symbolizer));
}

struct locus_error *locus_symbolizer_resolve(struct locus_symbolizer *symbolizer, uint64_t address,
                                             enum locus_address_kind kind,
                                             const struct locus_location **out)
{
    return public_error(resolve_for_caller(symbolizer->resolver, &symbolizer->moment,
                                           PRIVILEGE_USER, kind, address, out));
}

void locus_symbolizer_close(struct locus_symbolizer *symbolizer)
{
    if (!symbolizer)
        return;
    resolver_cleanup(&symbolizer->resolver);
    machine_cleanup(&symbolizer->machine);
    settings_cleanup(&symbolizer->settings);
    free(symbolizer);
}
