#include "record/heap/heap_options.h"

#include "analysis/heap/heap_events.h"
#include "analysis/heap/wrappers.h"
#include "arch/registers.h"
#include "base/file.h"
#include "preload/protocol.h"
#include "record/heap/tick_clock.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <sys/random.h>

enum { MAPS_SIZE_MAX = 256 << 20 };

uint64_t heap_options_flags(const struct heap_options *options)
{
    return (options->logs ? HEAP_LOGS : 0) | (options->is_exact ? 0 : HEAP_THINS) |
           (tsc_is_reliable() ? HEAP_USES_TSC : 0);
}

struct error *heap_library_find(struct output *path)
{
    static const char *const folders[] = {"src/preload", "../" LOCUS_LIBDIR "/locus"};
    char own[PATH_MAX], tried[2 * PATH_MAX], found[PATH_MAX];
    if (!realpath("/proc/self/exe", own))
        return error_errno(errno, "cannot find locus's own executable");
    *strrchr(own, '/') = 0;
    for (size_t i = 0; i < COUNT_OF(folders); i++) {
        snprintf(tried, sizeof tried, "%s/%s/" HEAP_LIBRARY_NAME, own, folders[i]);
        if (!realpath(tried, found))
            continue;
        if (strpbrk(found, ": "))
            return error_new(ERROR_UNSUPPORTED,
                             "LD_PRELOAD cannot hold the path %s, which has a space or a colon.\n"
                             "Install locus in another directory",
                             found);
        output_string(path, found);
        TRY_ALLOC(output_text(path));
        return NULL;
    }
    return error_new(ERROR_NOT_FOUND,
                     "--heap needs %s.\nRun `make install`, or copy it along with locus", tried);
}

struct error *heap_options_environment(struct heap_options *options, struct output *preload,
                                       struct output *settings)
{
    /* It must come first, so that it also sees an allocator that the user preloads. */
    const char *others = getenv("LD_PRELOAD");
    TRY(heap_library_find(preload));
    if (others && *others)
        output_printf(preload, ":%s", others);
    if (getentropy(&options->socket, sizeof options->socket) != 0)
        return error_errno(errno, "cannot choose a name for a socket");
    output_printf(settings, "%" PRIu64 ",%" PRIu64 ",%" PRIu64, options->socket, options->interval,
                  heap_options_flags(options));
    TRY_ALLOC(output_text(preload) && output_text(settings));
    return NULL;
}

static struct error *check_attachable(pid_t pid)
{
    char path[sizeof "/proc/-2147483648/maps"];
    AUTO(vec) byte_vec maps = {0};
    AUTO(output) struct output library = {0};
    snprintf(path, sizeof path, "/proc/%d/maps", pid);
    TRY(file_read(path, MAPS_SIZE_MAX, &maps));
    if (strstr((const char *)maps.items, "/" HEAP_LIBRARY_NAME))
        return NULL;
    TRY(heap_library_find(&library));
    return error_new(
        ERROR_USAGE,
        "process %d was not started with the heap library, which cannot be added now.\n"
        "Start it with `locus record --heap COMMAND`, or to attach later, with\n"
        "LD_PRELOAD=%s COMMAND",
        pid, library.data);
}

struct error *heap_options_prepare(const struct heap_options *options, const struct target *target,
                                   struct event_list *events)
{
    if (!heap_options_are_set(options))
        return NULL;
    if (arch_of_host() != ARCH_X86_64 && arch_of_host() != ARCH_AARCH64)
        return error_new(ERROR_UNSUPPORTED, "--heap works only on x86-64 and aarch64");
    if (target->kind == TARGET_PROCESSES)
        VEC_EACH (named, &target->named)
            TRY(check_attachable(named->pid));
    else if (!options->socket)
        return error_new(ERROR_USAGE, "--heap needs a command to start, or -p");
    for (enum heap_event kind = 0; options->interval && kind < HEAP_EVENTS; kind++) {
        /* The kernel takes no samples of it. It is opened to have an id that is unique. */
        struct perf_event_attr attr = {.type = PERF_TYPE_SOFTWARE,
                                       .config = PERF_COUNT_SW_DUMMY,
                                       .sample_period = 1,
                                       .exclude_kernel = true};
        struct event_spec *spec = NULL;
        TRY(event_list_add(events, heap_event_name(kind), &attr, &spec));
        spec->modes_given = true;
        spec->call_graph.mode = kind == HEAP_ALLOCATED ? CALL_GRAPH_AUTO : CALL_GRAPH_NONE;
    }
    return NULL;
}
