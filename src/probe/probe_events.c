#include "probe/probe_events.h"

#include "base/file.h"
#include "events/tracepoints.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <tracefs.h>

enum { RENAMES_MAX = 1024, DEFINITIONS_SIZE_MAX = 1 << 28 };

static const char *events_file(bool is_kernel)
{
    return is_kernel ? "kprobe_events" : "uprobe_events";
}

void probe_definition_write(const struct planned_event *event, const struct planned_site *site,
                            struct output *out)
{
    output_printf(out, "%c:%s/%s %s\n", event->is_return ? 'r' : 'p', event->group, event->name,
                  site->definition);
}

struct error *probe_events_open(bool is_kernel, int *fd)
{
    /* Asked first, because libtracefs would mount tracefs without a word. */
    const char *root = NULL;
    TRY(tracefs_root(NULL, &root));
    const char *file = events_file(is_kernel);
    *fd = tracefs_instance_file_open(NULL, file, O_WRONLY | O_APPEND | O_CLOEXEC);
    if (*fd >= 0)
        return NULL;
    int cause = errno;
    if (cause == ENOENT)
        return error_new(ERROR_UNSUPPORTED, "this kernel was built without %s",
                         is_kernel ? "kprobes (CONFIG_KPROBE_EVENTS).\nTo probe a program, name it "
                                     "with -x, or as in -e probe:./app:FUNC."
                                   : "uprobes (CONFIG_UPROBE_EVENTS)");
    if ((cause == EACCES || cause == EPERM) && geteuid())
        return error_new(ERROR_PERMISSION,
                         "changing probes needs write access to %s/%s.\n"
                         "Run this with sudo, or allow it: sudo chown %u %s/%s",
                         root, file, geteuid(), root, file);
    if (cause == EROFS)
        return error_new(ERROR_PERMISSION, "%s is read-only.\nMend it: sudo mount -o remount,rw %s",
                         root, root);
    return error_errno(cause, "cannot open %s/%s", root, file);
}

/* "p:GROUP/NAME PLACE ARGUMENTS". libtracefs's own list takes some uprobes for kprobes. */
static struct error *keep_probe(struct defined_probes *probes, char *line, bool is_kernel,
                                const char *filter)
{
    struct defined_probe probe = {.is_kernel = is_kernel, .is_return = *line == 'r'};
    line += strcspn(line, ":");
    line += *line == ':';
    probe.group = strsep(&line, "/");
    probe.name = strsep(&line, " ");
    probe.place = strsep(&line, " ");
    probe.arguments = line ? line : "";
    if (!probe.place)
        return NULL;
    const char *name = strchr(filter, ':')
                           ? arena_printf(&probes->arena, "%s:%s", probe.group, probe.name)
                           : probe.name;
    TRY_ALLOC(name);
    if (name_filter_matches(filter, name))
        TRY_ALLOC(VEC_PUSH(&probes->list, probe));
    return NULL;
}

static struct error *read_probes(const char *root, bool is_kernel, const char *filter,
                                 struct defined_probes *out)
{
    const char *path = arena_printf(&out->arena, "%s/%s", root, events_file(is_kernel));
    TRY_ALLOC(path);
    AUTO(fd)
    int fd = tracefs_instance_file_open(NULL, events_file(is_kernel), O_RDONLY | O_CLOEXEC);
    if (fd < 0 && errno == EACCES)
        return error_new(ERROR_PERMISSION,
                         "listing probes needs read access to %s.\n"
                         "Run this with sudo, or allow it: sudo chmod o+r %s/?probe_events",
                         path, root);
    if (fd < 0)
        return errno == ENOENT ? NULL : error_errno(errno, "cannot open %s", path);
    AUTO(vec) byte_vec contents = {0};
    TRY(file_read_fd(fd, path, DEFINITIONS_SIZE_MAX, &contents));
    char *text = arena_text(&out->arena, (const char *)contents.items, contents.count);
    TRY_ALLOC(text);
    while (text)
        TRY(keep_probe(out, strsep(&text, "\n"), is_kernel, filter));
    return NULL;
}

static int compare_probes(const void *first, const void *second)
{
    const struct defined_probe *a = first, *b = second;
    int order = strcmp(a->group, b->group);
    order = order ? order : strcmp(a->name, b->name);
    return order ? order : strcmp(a->place, b->place);
}

struct error *defined_probes_read(const char *filter, struct defined_probes *out)
{
    const char *root = NULL;
    TRY(name_filter_check(filter));
    TRY(tracefs_root(NULL, &root));
    TRY(read_probes(root, true, filter, out));
    TRY(read_probes(root, false, filter, out));
    VEC_SORT(&out->list, compare_probes);
    return NULL;
}

void defined_probes_cleanup(struct defined_probes *probes)
{
    vec_cleanup(&probes->list);
    arena_cleanup(&probes->arena);
}

bool defined_probes_share_event(const struct defined_probe *a, const struct defined_probe *b)
{
    return !strcmp(a->group, b->group) && !strcmp(a->name, b->name);
}

struct error *probe_event_remove(const struct defined_probe *probe)
{
    AUTO(fd) int fd = -1;
    TRY(probe_events_open(probe->is_kernel, &fd));
    if (dprintf(fd, "-:%s/%s\n", probe->group, probe->name) >= 0 || errno == ENOENT)
        return NULL;
    if (errno == EBUSY)
        return error_new(ERROR_SYSTEM, "%s:%s is in use. End what traces it, then delete it again.",
                         probe->group, probe->name);
    return error_errno(errno, "cannot delete %s:%s", probe->group, probe->name);
}

static bool name_is_taken(const char *root, const struct probe_plan *plan,
                          const struct planned_event *event)
{
    for (const struct planned_event *other = plan->events.items; other < event; other++)
        if (!strcmp(other->group, event->group) && !strcmp(other->name, event->name))
            return true;
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/events/%s/%s", root, event->group, event->name);
    return !access(path, F_OK);
}

struct error *probe_events_name(struct probe_plan *plan, bool renames, struct arena *arena)
{
    const char *root = NULL;
    TRY(tracefs_root(NULL, &root));
    VEC_EACH (event, &plan->events) {
        const char *name = event->name;
        for (unsigned number = 1; name_is_taken(root, plan, event); number++) {
            if (!renames || number > RENAMES_MAX)
                return error_new(ERROR_USAGE,
                                 "the event %s:%s already exists.\nDelete it with -d %s:%s, name "
                                 "the new one as in NAME=%s, or add it as %s_1 with -f.",
                                 event->group, name, event->group, name, event->place, name);
            TRY_ALLOC(event->name = arena_printf(arena, "%s_%u", name, number));
        }
    }
    return NULL;
}

/* The kernel's log of errors says more than errno, if its last entry is about this definition. */
static struct error *refusal(int cause, const struct planned_event *event, const char *definition)
{
    AUTO(heap) char *log = tracefs_error_last(NULL);
    const char *reason = log && strstr(log, definition) ? strstr(log, "error: ") : NULL;
    reason = reason ? reason + strlen("error: ") : strerror(cause);
    return error_new(ERROR_SYSTEM,
                     "the kernel refused the probe on %s, so none was added: %.*s\n%.*s",
                     event->place, (int)strcspn(reason, "\n"), reason,
                     (int)strcspn(definition, "\n"), definition);
}

static struct error *add_event(const struct planned_event *event, bool *has_begun)
{
    AUTO(fd) int fd = -1;
    TRY(probe_events_open(!event->path, &fd));
    for (size_t i = 0; i < event->site_count; i++) {
        AUTO(output) struct output line = {0};
        probe_definition_write(event, &event->sites[i], &line);
        TRY_ALLOC(output_text(&line));
        if (write(fd, line.data, line.size) < 0)
            return refusal(errno, event, line.data);
        *has_begun = true;
    }
    return NULL;
}

struct error *probe_events_add(const struct probe_plan *plan)
{
    for (size_t i = 0; i < plan->events.count; i++) {
        bool has_begun = false;
        struct error *error = add_event(&plan->events.items[i], &has_begun);
        if (!error)
            continue;
        for (size_t added = i + has_begun; added-- > 0;) {
            const struct planned_event *event = &plan->events.items[added];
            error_free(probe_event_remove(
                &(struct defined_probe){event->group, event->name, .is_kernel = !event->path}));
        }
        return error;
    }
    return NULL;
}
