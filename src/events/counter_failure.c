#include "events/counter_failure.h"

#include "base/capability.h"
#include "events/system_files.h"

#include <errno.h>
#include <sys/syscall.h>
#include <time.h>

/* The highest kernel.perf_event_paranoid at which an ordinary user may do each thing. */
enum { PARANOID_RAW_TRACEPOINTS = -1, PARANOID_CPUS = 0, PARANOID_KERNEL = 1, PARANOID_USER = 2 };

static long paranoid_level(void)
{
    return kernel_setting("perf_event_paranoid", PARANOID_USER);
}

static bool is_denial(int errno_value)
{
    return errno_value == EACCES || errno_value == EPERM;
}

bool counter_is_missing(int errno_value)
{
    return errno_value == ENOENT || errno_value == ENXIO || errno_value == ENODEV ||
           errno_value == EOPNOTSUPP || errno_value == EINVAL;
}

static bool is_cycles(const struct perf_event_attr *attr)
{
    return attr->type == PERF_TYPE_HARDWARE && attr->config == PERF_COUNT_HW_CPU_CYCLES;
}

static bool watches_the_kernel(const struct perf_event_attr *attr)
{
    return attr->type == PERF_TYPE_BREAKPOINT && attr->bp_addr > INT64_MAX;
}

static struct error *restrict_to_user(struct event_spec *spec, struct arena *arena)
{
    spec->attr.exclude_kernel = spec->attr.exclude_hv = true;
    if (spec->tracepoint)
        return NULL;
    bool has_modifiers = strchr(spec->name, '/') ||
                         (strchr(spec->name, ':') && spec->attr.type != PERF_TYPE_BREAKPOINT);
    TRY_ALLOC(spec->name = arena_printf(arena, "%s%su", spec->name, has_modifiers ? "" : ":"));
    return NULL;
}

static void switch_to_cpu_clock(struct event_spec *spec)
{
    struct perf_event_attr *attr = &spec->attr;
    attr->type = PERF_TYPE_SOFTWARE;
    attr->config = PERF_COUNT_SW_CPU_CLOCK;
    attr->precise_ip = 0;
    spec->most_precise = false;
    spec->name = attr->exclude_kernel ? "cpu-clock:u"
                 : attr->exclude_user ? "cpu-clock:k"
                                      : "cpu-clock";
}

struct error *counter_fall_back(const struct counter_failure *failure, struct event_list *events,
                                struct fallbacks *fallbacks, bool *retry)
{
    struct event_spec *spec = failure->spec;
    bool missing = counter_is_missing(failure->errno_value);
    *retry = true;
    if (is_denial(failure->errno_value) && !spec->attr.exclude_kernel && !spec->modes_given &&
        !watches_the_kernel(&spec->attr) && failure->target->kind != TARGET_CPUS &&
        paranoid_level() > PARANOID_KERNEL) {
        fallbacks->to_user_only = true;
        return restrict_to_user(spec, &events->arena);
    }
    if (missing && spec->most_precise && spec->attr.precise_ip) {
        spec->attr.precise_ip--;
    } else if (missing && is_cycles(&spec->attr) && !spec->attr.branch_sample_type &&
               (spec->is_default || (failure->sampling && failure->errno_value == ENOENT))) {
        fallbacks->to_cpu_clock |= !spec->is_default;
        switch_to_cpu_clock(spec);
    } else {
        *retry = false;
    }
    return NULL;
}

void fallbacks_report(const struct fallbacks *fallbacks, const struct notes *notes)
{
    if (fallbacks->to_cpu_clock)
        note(notes, NOTE_WARNING, "this machine has no counter for cycles. Using cpu-clock.");
    if (fallbacks->to_user_only)
        note(notes, NOTE_INFO,
             "measuring user code only, since kernel.perf_event_paranoid is %ld.\n"
             "For the kernel too, run as root or: sudo sysctl kernel.perf_event_paranoid=%d",
             paranoid_level(), PARANOID_KERNEL);
}

static bool is_privileged(void)
{
    return has_capability(CAP_PERFMON) || has_capability(CAP_SYS_ADMIN);
}

static struct error *needs_level(const char *what, const char *name, int level)
{
    return error_new(
        ERROR_PERMISSION,
        "%s%s needs kernel.perf_event_paranoid at %d or below, and it is %ld.\n"
        "Run as root or with CAP_PERFMON, or: sudo sysctl kernel.perf_event_paranoid=%d",
        what, name, level, paranoid_level(), level);
}

static struct error *explain_denial(const struct counter_failure *failure)
{
    const struct event_spec *spec = failure->spec;
    long level = is_privileged() ? PARANOID_RAW_TRACEPOINTS : paranoid_level();
    struct task_status task;
    if (watches_the_kernel(&spec->attr) && !has_capability(CAP_SYS_ADMIN))
        return error_new(ERROR_PERMISSION,
                         "%s watches an address of the kernel.\nRun as root or with CAP_SYS_ADMIN; "
                         "CAP_PERFMON is not enough",
                         spec->name);
    if (failure->tid < 0 && level > PARANOID_CPUS)
        return needs_level("measuring whole CPUs", "", PARANOID_CPUS);
    if (!is_privileged() && task_status_read(failure->tid, &task) && task.uid != getuid())
        return error_new(ERROR_PERMISSION,
                         "process %d belongs to user %u, and you are user %u.\n"
                         "Run as that user, as root or with CAP_PERFMON",
                         task.pid, task.uid, getuid());
    if (!spec->attr.exclude_kernel && level > PARANOID_KERNEL)
        return needs_level("measuring the kernel with ", spec->name, PARANOID_KERNEL);
    if (spec->attr.sample_type & PERF_SAMPLE_PHYS_ADDR && level > PARANOID_KERNEL)
        return needs_level("sampling physical addresses", "", PARANOID_KERNEL);
    if (spec->attr.branch_sample_type & (PERF_SAMPLE_BRANCH_KERNEL | PERF_SAMPLE_BRANCH_HV) &&
        level > PARANOID_KERNEL)
        return needs_level("recording the kernel's branches", "", PARANOID_KERNEL);
    if (level > PARANOID_USER)
        return needs_level("profiling", "", PARANOID_USER);
    if (spec->attr.type == PERF_TYPE_TRACEPOINT && level > PARANOID_RAW_TRACEPOINTS)
        return needs_level("sampling the tracepoint ", spec->name, PARANOID_RAW_TRACEPOINTS);
    return error_new(ERROR_PERMISSION,
                     "the kernel refused to open %s, though kernel.perf_event_paranoid allows it.\n"
                     "A container's seccomp filter or a security module may forbid it, or the "
                     "target may not be traceable.\nRun as root; in Docker, add --cap-add PERFMON",
                     spec->name);
}

static bool opens_without_sampling(const struct perf_event_attr *attr)
{
    return counter_is_supported(&(struct perf_event_attr){.type = attr->type,
                                                          .config = attr->config,
                                                          .config1 = attr->config1,
                                                          .config2 = attr->config2});
}

/* Only the two monotonic clocks can be read in an NMI, where most PMUs may take their samples. */
static bool is_clock_at_fault(struct perf_event_attr attr)
{
    if (!attr.use_clockid || attr.clockid == CLOCK_MONOTONIC ||
        attr.clockid == CLOCK_MONOTONIC_RAW || counter_is_supported(&attr))
        return false;
    attr.clockid = CLOCK_MONOTONIC;
    return counter_is_supported(&attr);
}

static const char *why_unsupported(const struct counter_failure *failure)
{
    const struct perf_event_attr *attr = &failure->spec->attr;
    if (is_clock_at_fault(*attr))
        return "its samples cannot be timed by that clock.\nUse -k monotonic or -k monotonic_raw";
    if (watches_the_kernel(attr) && attr->exclude_kernel)
        return "its address is the kernel's, but it leaves the kernel out.\nRemove the u modifier "
               "or --all-user";
    if (attr->type == PERF_TYPE_BREAKPOINT)
        return "the CPU cannot watch that address, length and access.\nAlign the address to the "
               "length; on x86, use rw in place of r";
    if (attr->branch_sample_type)
        return "this machine does not record branches for it.\n-b, -j and --call-graph lbr need "
               "hardware such as Intel's LBR; for call graphs use fp, dwarf or auto";
    if (!opens_without_sampling(attr) && failure->spec->pmu_cpus && failure->tid >= 0 &&
        failure->errno_value == EINVAL)
        return "its PMU counts whole CPUs, not processes.\nAdd -a";
    if (!opens_without_sampling(attr))
        return "this machine does not have it, as is common in virtual machines.\n"
               "Use cpu-clock, or another event that `locus list` shows";
    if (failure->spec->cgroup)
        return "the kernel does not count events in that cgroup.\nIt needs the perf_event "
               "controller, which /proc/cgroups lists";
    if (attr->precise_ip)
        return "this machine cannot sample it that precisely.\nUse fewer p modifiers, or P";
    if (failure->is_group_member)
        return "it cannot be counted together with the rest of its group.\nMake the group smaller";
    if (failure->sampling && attr->type >= PERF_TYPE_MAX)
        return "its PMU can count it, but not sample it with these options.\nUse `locus stat`";
    return "the kernel has it, but refuses its modifiers or the fields asked for";
}

struct error *counter_failure_explain(const struct counter_failure *failure)
{
    const char *name = failure->spec->name;
    if (is_denial(failure->errno_value))
        return explain_denial(failure);
    if (counter_is_missing(failure->errno_value))
        return error_new(ERROR_UNSUPPORTED, "%s is not supported: %s", name,
                         why_unsupported(failure));
    switch (failure->errno_value) {
    case ENOSYS:
        return error_new(ERROR_UNSUPPORTED, "this kernel or sandbox has no perf_event_open");
    case ENOSPC:
        return error_new(ERROR_LIMIT, "no breakpoint register is free for %s; most CPUs have 4",
                         name);
    case EBUSY:
        return error_new(ERROR_SYSTEM, "cannot open %s: another profiler holds its PMU", name);
    case EINTR:
        return error_new(ERROR_SYSTEM,
                         "cannot open %s: ftrace has this uprobe enabled, and cannot share "
                         "it.\nWrite 0 to its enable file in tracefs",
                         name);
    case E2BIG:
        return error_new(ERROR_UNSUPPORTED,
                         "cannot open %s: its group is too large, or the kernel too old", name);
    default:
        return error_errno(failure->errno_value, "cannot open %s", name);
    }
}
