#include "events/checkup.h"

#include "base/capability.h"
#include "events/system_files.h"
#include "events/tracepoints.h"
#include "object/elf_files.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <gnu/libc-version.h>
#include <sched.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/syscall.h>

/* What the kernel's default allows for each CPU, and so what a recorder expects. */
enum { USUAL_RING_KIB = 516, USUAL_RATE = 4000 };

/* `state` is NULL if memory ran out while it was formatted. */
static struct error *add(struct checkup *checkup, const char *topic, enum verdict verdict,
                         const char *state, const char *fix)
{
    TRY_ALLOC(state && VEC_PUSH(&checkup->findings, (struct finding){topic, verdict, state, fix}));
    return NULL;
}

static enum verdict limited_unless(bool ok)
{
    return ok ? VERDICT_OK : VERDICT_LIMITED;
}

/* 0, or the errno value with which the kernel refuses to sample that. */
static int try_event(uint32_t type, uint64_t config, bool with_kernel, bool all_processes)
{
    struct perf_event_attr attr = {.type = type,
                                   .size = sizeof attr,
                                   .config = config,
                                   .sample_period = 1000000,
                                   .disabled = 1,
                                   .exclude_kernel = !with_kernel,
                                   .exclude_hv = !with_kernel};
    AUTO(fd)
    int fd = (int)syscall(SYS_perf_event_open, &attr, all_processes ? -1 : 0,
                          all_processes ? sched_getcpu() : -1, -1, PERF_FLAG_FD_CLOEXEC);
    return fd < 0 ? errno : 0;
}

static int try_clock(bool with_kernel, bool all_processes)
{
    return try_event(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK, with_kernel, all_processes);
}

static struct error *check_access(struct checkup *checkup)
{
    static const struct {
        const char *topic;
        bool with_kernel, all_processes;
        long highest_level; /* of perf_event_paranoid that allows it */
        const char *fix;
    } kinds[] = {
        {"your own programs", false, false, 2, "sudo sysctl kernel.perf_event_paranoid=2"},
        {"time in the kernel", true, false, 1, "sudo sysctl kernel.perf_event_paranoid=1"},
        {"the whole system", true, true, 0, "sudo sysctl kernel.perf_event_paranoid=0"},
    };
    long level = kernel_setting("perf_event_paranoid", 0);
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        int refusal = try_clock(kinds[i].with_kernel, kinds[i].all_processes);
        const char *fix = kinds[i].fix;
        if (access("/proc/sys/kernel/perf_event_paranoid", F_OK) && refusal == ENOSYS)
            fix = "boot a kernel that has CONFIG_PERF_EVENTS";
        else if (level <= kinds[i].highest_level || !geteuid())
            fix = "in a container, allow perf_event_open: docker run --cap-add PERFMON";
        const char *state = arena_printf(&checkup->arena, "%s (kernel.perf_event_paranoid is %ld)",
                                         refusal ? strerror(refusal) : "can be sampled", level);
        enum verdict verdict = refusal && i == 0 ? VERDICT_BLOCKED : limited_unless(!refusal);
        TRY(add(checkup, kinds[i].topic, verdict, state, fix));
    }
    return NULL;
}

static struct error *check_counters(struct checkup *checkup)
{
    const char *topic = "hardware counters";
    if (try_clock(false, false))
        return add(checkup, topic, VERDICT_LIMITED, "unknown, since no event can be opened",
                   "see the first line");
    bool ok = !try_event(PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES, false, false);
    return add(checkup, topic, limited_unless(ok),
               ok ? "the PMU samples cycles" : "no PMU, so cpu-clock is sampled in place of cycles",
               "for cycles and cache misses, use a VM that has a virtual PMU, or bare metal");
}

static struct error *check_sample_rate(struct checkup *checkup)
{
    long rate = kernel_setting("perf_event_max_sample_rate", 0);
    return add(checkup, "sample rate", limited_unless(rate >= USUAL_RATE),
               arena_printf(&checkup->arena, "up to %ld a second", rate),
               "sudo sysctl kernel.perf_event_max_sample_rate=100000");
}

/* Hidden addresses read as zeros. So do the first per-CPU symbols, which are not code. */
static bool kernel_addresses_are_visible(void)
{
    FILE *symbols = fopen("/proc/kallsyms", "re");
    if (!symbols)
        return false;
    char line[1024];
    bool visible = false;
    while (fgets(line, sizeof line, symbols)) {
        char *type = NULL;
        visible = strtoull(line, &type, 16) != 0;
        if (!strncasecmp(type, " t ", 3))
            break;
    }
    fclose(symbols);
    return visible;
}

static struct error *check_kernel_names(struct checkup *checkup)
{
    bool ok = kernel_addresses_are_visible();
    const char *state =
        arena_printf(&checkup->arena, "/proc/kallsyms %s addresses (kernel.kptr_restrict is %ld)",
                     ok ? "shows" : "hides", kernel_setting("kptr_restrict", 0));
    return add(checkup, "kernel names", limited_unless(ok), state,
               geteuid() ? "sudo sysctl kernel.kptr_restrict=0 kernel.perf_event_paranoid=1"
                         : "sysctl kernel.kptr_restrict=1; in a container, also add CAP_SYSLOG");
}

static struct error *check_locked_memory(struct checkup *checkup)
{
    const char *topic = "locked memory";
    struct rlimit limit = {0};
    getrlimit(RLIMIT_MEMLOCK, &limit);
    if (!geteuid() || limit.rlim_cur == RLIM_INFINITY ||
        kernel_setting("perf_event_paranoid", 0) < 0)
        return add(checkup, topic, VERDICT_OK, "no limit on ring buffers", NULL);
    long cpus = sysconf(_SC_NPROCESSORS_ONLN);
    long kib = kernel_setting("perf_event_mlock_kb", 0) * cpus + (long)(limit.rlim_cur / 1024);
    return add(checkup, topic, limited_unless(kib >= USUAL_RING_KIB * cpus),
               arena_printf(&checkup->arena, "%ld KiB for the ring buffers of %ld CPUs", kib, cpus),
               "raise `ulimit -l`, or sudo sysctl kernel.perf_event_mlock_kb=516");
}

static bool may_use(const char *root, const char *name, int mode)
{
    AUTO(fd) int folder = open(root, O_PATH | O_DIRECTORY | O_CLOEXEC);
    return !faccessat(folder, name, mode, AT_EACCESS);
}

static struct error *check_tracing(struct checkup *checkup)
{
    const char *root = NULL;
    struct error *error = tracefs_root(NULL, &root);
    bool is_readable = !error && may_use(root, "events/header_page", R_OK);
    bool is_mounted = !error || error->kind == ERROR_PERMISSION;
    error_free(error);
    const char *state = is_readable  ? arena_printf(&checkup->arena, "tracefs is at %s", root)
                        : is_mounted ? "this user may not read tracefs"
                                     : "tracefs is not mounted";
    TRY(add(checkup, "tracepoints", limited_unless(is_readable), state,
            is_mounted ? "run locus with sudo"
                       : "sudo mount -t tracefs nodev /sys/kernel/tracing"));
    if (!is_readable)
        return NULL;
    static const struct {
        const char *topic, *file, *fix;
    } kinds[] = {
        {"probes in programs", "uprobe_events", "boot a kernel that has CONFIG_UPROBE_EVENTS"},
        {"kernel probes", "kprobe_events", "boot a kernel that has CONFIG_KPROBE_EVENTS"},
    };
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        bool exists = may_use(root, kinds[i].file, F_OK), ok = may_use(root, kinds[i].file, W_OK);
        state = exists ? "this user may not add them" : "this kernel has none";
        TRY(add(checkup, kinds[i].topic, limited_unless(ok), ok ? "can be added" : state,
                exists ? "run locus with sudo" : kinds[i].fix));
    }
    return NULL;
}

/* A runtime's functions are named from its memory, which Yama guards as it does ptrace. */
static struct error *check_runtime_access(struct checkup *checkup)
{
    enum { OWN_USER, DESCENDANTS, CAPABLE_ONLY, NOBODY };
    long scope = kernel_setting("yama/ptrace_scope", OWN_USER);
    bool is_capable = has_capability(CAP_SYS_PTRACE) && scope < NOBODY;
    const char *which = is_capable             ? "any process"
                        : scope == OWN_USER    ? "this user's processes"
                        : scope == DESCENDANTS ? "commands that locus starts, but not with -p"
                                               : "no process";
    const char *state = arena_printf(&checkup->arena, "can be read in %s", which);
    if (state && scope)
        state = arena_printf(&checkup->arena, "%s (kernel.yama.ptrace_scope is %ld)", state, scope);
    return add(checkup, "language runtimes", limited_unless(is_capable || scope == OWN_USER), state,
               scope < NOBODY ? "run locus with sudo, or sudo sysctl kernel.yama.ptrace_scope=0"
                              : "reboot with a lower scope, or have the runtime write a perf map");
}

/* The C library stands for the system's libraries, since every profile has it. */
static struct error *check_debug_symbols(struct checkup *checkup)
{
    Dl_info libc = {0};
    if (!dladdr(gnu_get_libc_version(), &libc))
        return NULL;
    const struct search_paths search = {0};
    AUTO(elf_object) struct elf_object *object = NULL;
    TRY(elf_object_open(libc.dli_fname, &search, &object));
    struct elf_image *debug_file = NULL;
    TRY(elf_object_debug_file(object, &debug_file));
    const char *servers = getenv("DEBUGINFOD_URLS");
    bool has_servers = servers && *servers;
    const char *state = debug_file ? "the C library's are installed"
                        : has_servers
                            ? "fetched from DEBUGINFOD_URLS when needed"
                            : "none for the C library, so its inner functions are unnamed";
    return add(checkup, "debug symbols", limited_unless(debug_file || has_servers), state,
               "install libc6-dbg (Fedora: glibc-debuginfo), or set DEBUGINFOD_URLS");
}

struct error *checkup_run(struct checkup *checkup)
{
    TRY(check_access(checkup));
    TRY(check_counters(checkup));
    TRY(check_sample_rate(checkup));
    TRY(check_kernel_names(checkup));
    TRY(check_locked_memory(checkup));
    TRY(check_tracing(checkup));
    TRY(check_runtime_access(checkup));
    return check_debug_symbols(checkup);
}

void checkup_cleanup(struct checkup *checkup)
{
    vec_cleanup(&checkup->findings);
    arena_cleanup(&checkup->arena);
}
