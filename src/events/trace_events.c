#include "events/trace_events.h"

#include "arch/registers.h"
#include "base/file.h"
#include "events/system_files.h"
#include "events/tracepoints.h"

#include <dlfcn.h>
#include <fnmatch.h>
#include <gnu/libc-version.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

/* The kernel takes a filter of up to a page. Past this, the reader alone does the filtering. */
enum { FILTER_SIZE_MAX = 1500, FORMAT_SIZE_MAX = 1 << 20 };
#define FIRST_PID_NAMESPACE 0xEFFFFFFCU

static struct error *names_syscall(struct syscall_table *table, const char *pattern, bool *out)
{
    *out = false;
    for (int number = 0; number < SYSCALL_NUMBERS && !*out && !strpbrk(pattern, ":/="); number++) {
        const struct syscall *call = NULL;
        TRY(syscall_find(table, arch_of_host(), number, &call));
        *out = !fnmatch(pattern, call->name, 0);
    }
    return NULL;
}

struct error *syscall_choice_take(struct syscall_choice *choice, struct arena *arena,
                                  const char *text, const char **rest)
{
    AUTO(syscall_table) struct syscall_table table = {0};
    AUTO(output) struct output others = {0};
    bool is_negated = *text == '!';
    char *items = arena_string(arena, text + is_negated);
    TRY_ALLOC(items);
    while (items) {
        const char *item = strsep(&items, ",");
        bool is_syscall = false;
        TRY(names_syscall(&table, item, &is_syscall));
        if (!is_syscall && is_negated)
            return error_new(ERROR_USAGE, "! takes system calls, and '%s' is none", item);
        if (!is_syscall) {
            output_printf(&others, "%s%s", others.size ? "," : "", item);
            continue;
        }
        if (choice->patterns.count && choice->is_negated != is_negated)
            return error_new(ERROR_USAGE,
                             "name the system calls to show or, with !, those to hide");
        choice->is_negated = is_negated;
        TRY_ALLOC(VEC_PUSH(&choice->patterns, item));
    }
    TRY_ALLOC(output_text(&others) && (*rest = arena_string(arena, output_text(&others))));
    return NULL;
}

static struct error *add_strings_event(struct event_list *list, const char *text, const char *name,
                                       const struct event_sources *sources)
{
    size_t first = list->specs.count;
    TRY(event_list_parse(list, text, sources));
    for (size_t i = first; i < list->specs.count; i++) {
        list->specs.items[i].call_graph.mode = CALL_GRAPH_NONE;
        TRY_ALLOC(list->specs.items[i].name =
                      arena_printf(&list->arena, SYSCALL_STRINGS_PREFIX "%s", name));
    }
    return NULL;
}

/* Recent kernels copy a call's strings into its own tracepoint. */
static struct error *add_syscall_strings(struct event_list *list, const char *root,
                                         const char *name)
{
    AUTO(vec) byte_vec format = {0};
    const char *path =
        arena_printf(&list->arena, "%s/events/syscalls/sys_enter_%s/format", root, name);
    const char *event = arena_printf(&list->arena, "syscalls:sys_enter_%s", name);
    TRY_ALLOC(path && event);
    error_free(file_read(path, FORMAT_SIZE_MAX, &format));
    if (!format.count || !memmem(format.items, format.count, "__data_loc", strlen("__data_loc")))
        return NULL;
    return add_strings_event(list, event, name, NULL);
}

/*
 * On older ones, a path can be had when the kernel has copied it into a struct filename. That
 * starts with the copy and the program's pointer, and the pointer tells which argument it is.
 */
static void add_path_probes(struct event_list *list, const struct event_sources *sources,
                            const struct notes *notes)
{
    struct error *error = add_strings_event(
        list,
        sizeof(void *) == sizeof(uint64_t)
            ? "probe:path=getname*%return __path_val=+0(+0($retval)):string path=+8($retval)"
            : "probe:path=getname*%return __path_val=+0(+0($retval)):string path=+4($retval)",
        "getname", sources);
    if (error)
        note(notes, NOTE_DEBUG, "paths are shown as addresses: %s", error->message);
    error_free(error);
}

/* No tracepoint copies the arguments of an exec, but a probe on the C library's function can. */
static void add_argv_probe(struct event_list *list, const struct event_sources *sources,
                           const struct notes *notes)
{
    enum arch arch = arch_of_host();
    Dl_info library;
    if ((arch != ARCH_X86_64 && arch != ARCH_AARCH64) ||
        !dladdr((void *)gnu_get_libc_version, &library))
        return;
    const char *argv =
        register_file_of(arch)->registers[arch == ARCH_X86_64 ? X86_SI : AARCH64_X0 + 1].probe_name;
    AUTO(output) struct output probe = {0};
    output_printf(&probe, "probe:%s:execve", library.dli_fname);
    for (size_t i = 0; i <= SYSCALL_ARGV_MAX; i++)
        output_printf(&probe, " a%zu=+0(+%zu(%%%s)):string", i, i * sizeof(char *), argv);
    struct error *error =
        output_text(&probe) ? add_strings_event(list, probe.data, "argv", sources) : NULL;
    if (error)
        note(notes, NOTE_DEBUG, "the arguments of execve are not shown: %s", error->message);
    error_free(error);
}

static struct error *shows_descriptors(struct syscall_table *table,
                                       const struct syscall_choice *choice, bool *out)
{
    for (int number = 0; number < SYSCALL_NUMBERS && !*out; number++) {
        const struct syscall *call = NULL;
        TRY(syscall_find(table, arch_of_host(), number, &call));
        *out = call->signature && strchr(call->signature, '@') &&
               syscall_choice_has(choice, call->name);
    }
    return NULL;
}

static struct error *add_raw_event(struct event_list *list, const char *name, const char *filter)
{
    TRY(event_list_parse(list, name, NULL));
    /* With any register comes the ABI, which tells a 32-bit program's numbers from the others. */
    const struct register_file *registers = register_file_of(arch_of_host());
    if (registers->count)
        VEC_LAST(&list->specs).attr.sample_regs_user |= UINT64_C(1) << registers->sp;
    return *filter ? event_list_add_filter(list, list->specs.count - 1, filter) : NULL;
}

struct error *trace_add_syscalls(struct event_list *list, const struct syscall_choice *choice,
                                 bool with_strings, const struct event_sources *sources,
                                 const struct notes *notes)
{
    const char *root = NULL;
    TRY(tracefs_root(sources, &root));
    AUTO(syscall_table) struct syscall_table table = {0};
    AUTO(output) struct output filter = {0};
    size_t before = list->specs.count;
    bool wants_strings = false, wants_paths = false;
    if (with_strings)
        TRY(shows_descriptors(&table, choice, &wants_paths));
    for (int number = 0; number < SYSCALL_NUMBERS; number++) {
        const struct syscall *call = NULL;
        TRY(syscall_find(&table, arch_of_host(), number, &call));
        bool is_shown = syscall_choice_has(choice, call->name) ||
                        (wants_paths && syscall_changes_descriptors(call->name));
        if (choice->patterns.count && is_shown != choice->is_negated)
            output_printf(&filter, choice->is_negated ? "%sid!=%d" : "%sid==%d",
                          !filter.size         ? ""
                          : choice->is_negated ? "&&"
                                               : "||",
                          number);
        /* sigreturn leaves with the number -1. */
        if (is_shown && filter.size && !choice->is_negated && strstr(call->name, "sigreturn"))
            output_string(&filter, "||id==-1");
        if (!with_strings || !is_shown || !call->signature || !strchr(call->signature, '$'))
            continue;
        wants_strings = true;
        TRY(add_syscall_strings(list, root, call->name));
    }
    if (wants_strings && list->specs.count == before)
        add_path_probes(list, sources, notes);
    if (with_strings && syscall_choice_has(choice, "execve"))
        add_argv_probe(list, sources, notes);
    TRY_ALLOC(output_text(&filter));
    const char *text = filter.size <= FILTER_SIZE_MAX ? output_text(&filter) : "";
    TRY(add_raw_event(list, "raw_syscalls:sys_enter", text));
    VEC_LAST(&list->specs).call_graph.mode = CALL_GRAPH_NONE;
    return add_raw_event(list, "raw_syscalls:sys_exit", text);
}

static struct error *read_descriptors_of(pid_t pid, struct descriptors *descriptors)
{
    char link[PATH_MAX], path[PATH_MAX];
    AUTO(vec) u32_vec fds = {0};
    snprintf(link, sizeof link, "/proc/%d/fd", pid);
    TRY(directory_numbers(link, &fds));
    VEC_EACH (fd, &fds) {
        snprintf(link, sizeof link, "/proc/%d/fd/%u", pid, *fd);
        ssize_t size = readlink(link, path, sizeof path - 1);
        path[MAX(size, 0)] = 0;
        /* To forget one that survives an exec is harmless, and the standard three always do. */
        if (size > 0)
            TRY(descriptors_set(descriptors, pid, (int32_t)*fd, path, *fd > STDERR_FILENO));
    }
    return NULL;
}

struct error *trace_read_descriptors(const struct target *target, struct descriptors *descriptors)
{
    AUTO(vec) thread_vec threads = {0};
    AUTO(vec) u32_vec pids = {0};
    TRY(target->kind == TARGET_CPUS ? directory_numbers("/proc", &pids)
                                    : target_list_threads(target, &threads));
    VEC_EACH (thread, &threads)
        TRY_ALLOC(thread->pid == (pids.count ? (pid_t)VEC_LAST(&pids) : 0) ||
                  VEC_PUSH(&pids, (uint32_t)thread->pid));
    VEC_EACH (pid, &pids)
        TRY(read_descriptors_of((pid_t)*pid, descriptors));
    return NULL;
}

bool pid_namespace_is_first(void)
{
    struct stat namespace;
    return stat("/proc/self/ns/pid", &namespace) != 0 || namespace.st_ino == FIRST_PID_NAMESPACE;
}

struct error *trace_exclude_processes(struct event_list *list, const u32_vec *pids)
{
    if (!pid_namespace_is_first())
        return NULL;
    AUTO(vec) thread_vec threads = {0};
    AUTO(output) struct output filter = {0};
    VEC_EACH (pid, pids)
        TRY(process_list_threads((pid_t)*pid, &threads));
    VEC_EACH (thread, &threads)
        if (filter.size < FILTER_SIZE_MAX)
            output_printf(&filter, "%scommon_pid!=%d", filter.size ? "&&" : "", thread->tid);
    TRY_ALLOC(output_text(&filter));
    for (size_t i = 0; filter.size && i < list->specs.count; i++)
        if (list->specs.items[i].attr.type == PERF_TYPE_TRACEPOINT)
            TRY(event_list_add_filter(list, i, filter.data));
    return NULL;
}

pid_t terminal_server(int fd)
{
    /* After the name in /proc/PID/stat come the state, parent, group, session and terminal. */
    enum { PARENT = 1, TERMINAL = 4 };
    long own_terminal = 0;
    for (pid_t pid = getpid(); pid > 1 && isatty(fd);) {
        char line[512];
        char *at =
            system_file_line(line, sizeof line, "/proc/%d/stat", pid) ? strrchr(line, ')') : NULL;
        if (!at || strlen(at) < strlen(") S"))
            break;
        long fields[TERMINAL + 1] = {0};
        at += strlen(") S");
        for (size_t i = PARENT; i <= TERMINAL; i++)
            fields[i] = strtol(at, &at, 10);
        if (own_terminal && fields[TERMINAL] != own_terminal)
            return pid;
        if (!(own_terminal = fields[TERMINAL]))
            break;
        pid = (pid_t)fields[PARENT];
    }
    return 0;
}
