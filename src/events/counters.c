#include "events/counters.h"

#include "base/table.h"
#include "events/cgroups.h"
#include "events/counter_failure.h"
#include "events/system_files.h"
#include "perfdata/format.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

enum {
    SPARE_DESCRIPTORS = 64, /* for the output and the files that are read meanwhile */
    SPARE_DESCRIPTORS_MIN = 16,
    ATTACH_PASSES_MAX = 16,
    BIRTH_WAIT_US = 50 * 1000,
    PRECISION_MAX = 3,
};

struct event_state {
    u32_vec pmu_cpus;
    int cgroup_fd;
    int latest_fd;   /* on the thread and CPU being opened; a group's members need their leader's */
    bool is_settled; /* it has been opened once, so its attr must stay as it is */
};

struct opener {
    struct counters *counters;
    const struct target *target;
    const struct counters_options *options;
    VEC(struct event_state) states;
    struct table seen_threads;
    struct fallbacks fallbacks;
    struct error *denial; /* of a thread that was passed over */
    size_t other_descriptors;
    bool any_cpu;
    bool hides_pmu_types; /* The kernel must then tell a generic event's PMU from its CPU. */
};

static void opener_cleanup(struct opener *opener)
{
    VEC_EACH (state, &opener->states) {
        vec_cleanup(&state->pmu_cpus);
        fd_cleanup(&state->cgroup_fd);
    }
    vec_cleanup(&opener->states);
    table_cleanup(&opener->seen_threads);
    error_free(opener->denial);
}

/* The descriptor, or minus the errno. */
static int open_attr(struct perf_event_attr attr, pid_t tid, int cpu, int group_fd,
                     unsigned long flags)
{
    attr.size = PERF_ATTR_SIZE_VER7;
    long fd = syscall(SYS_perf_event_open, &attr, tid, cpu, group_fd, flags | PERF_FLAG_FD_CLOEXEC);
    return fd < 0 ? -errno : (int)fd;
}

static bool names_its_pmu(const struct perf_event_attr *attr)
{
    return (attr->type == PERF_TYPE_HARDWARE || attr->type == PERF_TYPE_HW_CACHE) &&
           attr->config > PERF_HW_EVENT_MASK;
}

bool counter_is_supported(const struct perf_event_attr *attr)
{
    struct perf_event_attr trial = *attr;
    trial.disabled = true;
    AUTO(fd) int fd = open_attr(trial, 0, -1, -1, 0);
    trial.exclude_kernel = trial.exclude_hv = true;
    if (fd == -EACCES || fd == -EPERM)
        fd = open_attr(trial, 0, -1, -1, 0);
    return fd >= 0;
}

/* Before Linux 6.6, Arm's PMUs refuse a PMU type in the top half of `config`. */
static bool refuses_pmu_types(const struct event_list *events)
{
    VEC_EACH (spec, &events->specs) {
        if (!names_its_pmu(&spec->attr))
            continue;
        struct perf_event_attr cycles = {.type = PERF_TYPE_HARDWARE,
                                         .config =
                                             spec->attr.config & ~(uint64_t)PERF_HW_EVENT_MASK};
        return !counter_is_supported(&cycles) &&
               counter_is_supported(&(struct perf_event_attr){.type = PERF_TYPE_HARDWARE});
    }
    return false;
}

static struct error *reserve_descriptors(const struct opener *opener, size_t counters)
{
    struct rlimit limit = {0};
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0)
        return NULL;
    rlim_t spare = MAX(MIN(limit.rlim_cur / 2, SPARE_DESCRIPTORS), SPARE_DESCRIPTORS_MIN);
    rlim_t needed = counters + opener->counters->open.count + opener->other_descriptors + spare;
    if (needed <= limit.rlim_cur)
        return NULL;
    struct error *error =
        error_new(ERROR_LIMIT,
                  "%zu counters need %ju open files, and this process may have %ju.\n"
                  "Raise `ulimit -n`, or use fewer events, --per-thread or -a",
                  counters, (uintmax_t)needed, (uintmax_t)limit.rlim_cur);
    if (error->kind == ERROR_LIMIT)
        error->errno_value = EMFILE;
    return error;
}

static struct error *keep_counter(struct opener *opener, struct counter counter)
{
    AUTO(fd) int fd = counter.fd;
    if (ioctl(fd, PERF_EVENT_IOC_ID, &counter.id) != 0)
        return error_errno(errno, "cannot read a counter's id");
    TRY_ALLOC(VEC_PUSH(&opener->counters->open, counter));
    take_fd(&fd);
    return NULL;
}

static void copy_side_band(struct perf_event_attr *to, const struct perf_event_attr *from)
{
    to->mmap = from->mmap;
    to->mmap2 = from->mmap2;
    to->build_id = from->build_id;
    to->mmap_data = from->mmap_data;
    to->comm = from->comm;
    to->comm_exec = from->comm_exec;
    to->task = from->task;
    to->ksymbol = from->ksymbol;
    to->namespaces = from->namespaces;
    to->cgroup = from->cgroup;
}

static bool follows_children(const struct opener *opener)
{
    const struct target_options *options = &opener->target->options;
    if (options->no_inherit || opener->target->kind == TARGET_CPUS)
        return false;
    /* The kernel maps no buffer for an inherited counter that is not bound to a CPU. */
    return !opener->options->sampling ||
           (!options->per_thread && (opener->target->kind != TARGET_THREADS || options->inherit));
}

/* Its records pass for the first event's, so their trailers must be alike. */
static struct perf_event_attr tracker_attr(const struct opener *opener)
{
    const struct perf_event_attr *first = &opener->counters->events->specs.items[0].attr;
    struct perf_event_attr attr = {
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_DUMMY,
        .sample_type = first->sample_type & TRAILER_FIELDS,
        .read_format = first->read_format & PERF_FORMAT_LOST,
        .disabled = true,
        .inherit = follows_children(opener),
        .exclude_kernel = true,
        .exclude_hv = true,
        .enable_on_exec = opener->counters->track_at_exec,

        .sample_id_all = true,
        .use_clockid = first->use_clockid,
        .clockid = first->clockid,
    };
    copy_side_band(&attr, first);
    return attr;
}

static int try_event(const struct opener *opener, uint32_t index, pid_t tid, int cpu)
{
    struct event_spec *spec = &opener->counters->events->specs.items[index];
    const struct event_state *state = &opener->states.items[index];
    bool leads = spec->leader == index;
    spec->attr.disabled = leads;
    /* Newer kernels ask for privilege unless call chains leave the kernel out too. */
    if (spec->attr.exclude_kernel && spec->attr.sample_type & PERF_SAMPLE_CALLCHAIN)
        spec->attr.exclude_callchain_kernel = true;
    spec->attr.enable_on_exec = leads && opener->counters->start_at_exec;
    if (spec->attr.exclude_kernel || spec->attr.exclude_user || spec->attr.exclude_hv)
        spec->attr.config2 |= spec->mode_filter;
    struct perf_event_attr attr = spec->attr;
    if (opener->hides_pmu_types && names_its_pmu(&attr))
        attr.config &= PERF_HW_EVENT_MASK;
    if (opener->counters->has_tracker)
        copy_side_band(&attr, &(struct perf_event_attr){0});
    int group_fd = leads ? -1 : opener->states.items[spec->leader].latest_fd;
    pid_t subject = spec->cgroup ? state->cgroup_fd : tid;
    unsigned long flags = spec->cgroup ? PERF_FLAG_PID_CGROUP : 0;
    int fd = open_attr(attr, subject, cpu, group_fd, flags);
    /* Some PMUs work only when guests are left out, and others cannot leave them out. */
    if (fd == -EOPNOTSUPP && !state->is_settled && !spec->guests_given) {
        attr.exclude_guest = true;
        int second = open_attr(attr, subject, cpu, group_fd, flags);
        spec->attr.exclude_guest = second >= 0;
        fd = second >= 0 ? second : fd;
    }
    return fd;
}

static void leave_group(struct event_list *events, uint32_t index, uint32_t successor)
{
    uint32_t leader = events->specs.items[index].leader;
    for (uint32_t i = index; i < events->specs.count && events->specs.items[i].leader == leader;
         i++)
        events->specs.items[i].leader = i == index ? index : successor;
}

/*
 * Decides whether to try again after a failure. Without a retry or an error the event is skipped.
 */
static struct error *handle_failure(struct opener *opener, uint32_t index, pid_t tid,
                                    int errno_value, bool *retry)
{
    struct event_list *events = opener->counters->events;
    struct event_spec *spec = &events->specs.items[index];
    struct counter_failure failure = {
        errno_value, spec, opener->target, tid, opener->options->sampling, spec->leader != index};
    if (errno_value == ESRCH)
        return error_errno(ESRCH, "cannot attach to thread %d", tid);
    /* The breakpoint registers of a thread born meanwhile are full of what it inherited. */
    if (errno_value == ENOSPC && opener->counters->may_overlap)
        return NULL;
    if (opener->states.items[index].is_settled)
        return counter_failure_explain(&failure);
    if (errno_value == EINVAL && spec->attr.inherit && spec->attr.sample_type & PERF_SAMPLE_READ) {
        note(opener->options->notes, NOTE_WARNING,
             "before Linux 6.12, %s with :S cannot follow new threads and children", spec->name);
        VEC_EACH (other, &events->specs)
            other->attr.inherit &= other->leader != spec->leader;
        *retry = true;
        return NULL;
    }
    TRY(counter_fall_back(&failure, events, &opener->fallbacks, retry));
    if (*retry || !counter_is_missing(errno_value))
        return *retry ? NULL : counter_failure_explain(&failure);
    if (failure.is_group_member && spec->weak_group) {
        leave_group(events, index, index);
        *retry = true;
        return NULL;
    }
    if (!opener->options->skip_unsupported)
        return counter_failure_explain(&failure);
    spec->unsupported = true;
    if (!failure.is_group_member)
        leave_group(events, index, index + 1);
    return NULL;
}

static struct error *open_alternate(struct opener *opener, uint32_t index, pid_t tid, int cpu,
                                    enum counter_role role)
{
    const struct event_spec *spec = &opener->counters->events->specs.items[index];
    if (!event_has_role(spec, role))
        return NULL;
    struct perf_event_attr attr = spec->attr;
    if (opener->counters->has_tracker)
        copy_side_band(&attr, &(struct perf_event_attr){0});
    if (role == COUNTER_SMALL_COPY)
        attr.sample_stack_user = spec->small_stack_size;
    if (role == COUNTER_SLOW)
        attr.sample_freq = spec->slow_frequency;
    attr.enable_on_exec = false;
    int fd = open_attr(attr, spec->cgroup ? opener->states.items[index].cgroup_fd : tid, cpu, -1,
                       spec->cgroup ? PERF_FLAG_PID_CGROUP : 0);
    if (fd < 0)
        return error_errno(-fd, "cannot open %s", spec->name);
    return keep_counter(opener, (struct counter){fd, index, cpu, tid, .role = role});
}

static struct error *open_event(struct opener *opener, uint32_t index, pid_t tid, int cpu)
{
    const struct event_spec *spec = &opener->counters->events->specs.items[index];
    struct event_state *state = &opener->states.items[index];
    state->latest_fd = -1;
    if (spec->unsupported ||
        (spec->leader != index && opener->states.items[spec->leader].latest_fd < 0) ||
        (cpu >= 0 && spec->pmu_cpus && !cpu_list_has(&state->pmu_cpus, (uint32_t)cpu)))
        return NULL;
    int fd = 0;
    while ((fd = try_event(opener, index, tid, cpu)) < 0) {
        bool retry = false;
        TRY(handle_failure(opener, index, tid, -fd, &retry));
        if (!retry)
            return NULL;
    }
    state->latest_fd = fd;
    state->is_settled = true;
    TRY(keep_counter(opener, (struct counter){.fd = fd, .event = index, .cpu = cpu, .tid = tid}));
    for (enum counter_role role = COUNTER_SMALL_COPY; role <= COUNTER_SLOW; role++)
        TRY(open_alternate(opener, index, tid, cpu, role));
    return NULL;
}

static struct error *open_tracker(struct opener *opener, pid_t tid, int cpu)
{
    struct perf_event_attr attr = tracker_attr(opener);
    int fd = open_attr(attr, tid, cpu, -1, 0);
    if (fd == -EACCES && attr.namespaces)
        return error_new(ERROR_PERMISSION, "recording namespaces needs root or CAP_PERFMON");
    if (fd < 0)
        return error_errno(-fd, "cannot follow the target's mappings");
    return keep_counter(
        opener, (struct counter){.fd = fd, .event = COUNTER_TRACKER, .cpu = cpu, .tid = tid});
}

static struct error *open_on_cpus(struct opener *opener, pid_t tid)
{
    const struct target *target = opener->target;
    for (size_t i = 0; i < (opener->any_cpu ? 1 : target->cpus.count); i++)
        for (uint32_t index = 0; index < opener->states.count; index++)
            TRY(open_event(opener, index, tid, opener->any_cpu ? -1 : (int)target->cpus.items[i]));
    /* On every CPU: a process may map its code on one that is not sampled. */
    for (size_t i = 0;
         opener->counters->has_tracker && i < (opener->any_cpu ? 1 : target->online_cpus.count);
         i++)
        TRY(open_tracker(opener, tid, opener->any_cpu ? -1 : (int)target->online_cpus.items[i]));
    return NULL;
}

static void close_from(struct counters *counters, size_t first)
{
    while (counters->open.count > first)
        close(counters->open.items[--counters->open.count].fd);
}

/* Passes over a thread that has just ended, and under -u one that may not be traced. */
static struct error *open_on_thread(struct opener *opener, pid_t tid)
{
    size_t first = opener->counters->open.count;
    struct error *error = open_on_cpus(opener, tid);
    if (!error)
        return NULL;
    struct task_status status;
    bool ended = error->errno_value == ESRCH || !task_status_read(tid, &status) || status.is_dead;
    if (!ended && (error->kind != ERROR_PERMISSION || opener->target->kind != TARGET_USER))
        return error;
    close_from(opener->counters, first);
    if (!ended && !opener->denial)
        opener->denial = TAKE(error);
    error_free(error);
    return NULL;
}

/* Where descriptors are short, the first event carries the side-band records itself. */
static struct error *reserve_for_threads(struct opener *opener, size_t threads)
{
    const struct target *target = opener->target;
    size_t each = 0;
    VEC_EACH (spec, &opener->counters->events->specs)
        each += 1 + event_count_alternates(spec);
    size_t events = threads * each * (opener->any_cpu ? 1 : target->cpus.count);
    size_t trackers = threads * (opener->any_cpu ? 1 : target->online_cpus.count);
    struct error *error =
        reserve_descriptors(opener, events + (opener->counters->has_tracker ? trackers : 0));
    if (!error || !opener->counters->has_tracker || opener->counters->open.count)
        return error;
    error_free(error);
    opener->counters->has_tracker = false;
    return reserve_descriptors(opener, events);
}

static struct error *list_new_threads(struct opener *opener, thread_vec *threads)
{
    TRY(target_list_threads(opener->target, threads));
    size_t kept = 0;
    VEC_EACH (thread, threads) {
        if (table_get(&opener->seen_threads, (uint64_t)thread->tid))
            continue;
        TRY_ALLOC(table_put(&opener->seen_threads, (uint64_t)thread->tid, true));
        threads->items[kept++] = *thread;
    }
    threads->count = kept;
    return NULL;
}

/*
 * A thread born meanwhile has inherited counters only if its parent already had them, and nothing
 * tells which. So it gets its own, and the recorder drops what then comes twice. Counts cannot be
 * mended that way, so counting starts afresh instead.
 */
static struct error *open_on_threads(struct opener *opener)
{
    AUTO(vec) thread_vec threads = {0};
    for (unsigned pass = 0; pass < ATTACH_PASSES_MAX; pass++) {
        TRY(list_new_threads(opener, &threads));
        /* A thread is listed only some time after it has inherited, or failed to. */
        if (!threads.count && pass > 1) {
            usleep(BIRTH_WAIT_US);
            TRY(list_new_threads(opener, &threads));
        }
        if (!threads.count)
            break;
        bool may_have_inherited = pass > 0 && follows_children(opener);
        if (may_have_inherited && opener->options->sampling) {
            opener->counters->may_overlap = true;
        } else if (may_have_inherited) {
            close_from(opener->counters, 0);
            table_cleanup(&opener->seen_threads);
            TRY(list_new_threads(opener, &threads));
        }
        TRY(reserve_for_threads(opener, threads.count));
        /* In a chain of births, only counters on the newest thread reach the rest. */
        for (size_t i = 0; i < threads.count; i++)
            TRY(open_on_thread(opener, threads.items[pass ? threads.count - 1 - i : i].tid));
    }
    return NULL;
}

static struct error *prepare_event(struct opener *opener, struct event_spec *spec)
{
    TRY_ALLOC(VEC_PUSH(&opener->states, (struct event_state){.cgroup_fd = -1, .latest_fd = -1}));
    struct event_state *state = &VEC_LAST(&opener->states);
    if (spec->pmu_cpus && *spec->pmu_cpus)
        TRY(cpu_list_parse(spec->pmu_cpus, &state->pmu_cpus));
    if (spec->cgroup)
        TRY(cgroup_open(spec->cgroup, &state->cgroup_fd));
    const struct event_spec *leader = &opener->counters->events->specs.items[spec->leader];
    spec->attr.size = PERF_ATTR_SIZE_VER7;
    spec->attr.inherit = follows_children(opener) && !leader->no_inherit;
    if (spec->most_precise && opener->options->sampling)
        spec->attr.precise_ip = PRECISION_MAX;
    if (!opener->options->sampling)
        spec->attr.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
    return NULL;
}

static struct error *check_something_opened(struct opener *opener)
{
    const struct event_list *events = opener->counters->events;
    for (size_t i = 0; i < opener->states.count; i++) {
        const struct event_spec *spec = &events->specs.items[i];
        if (spec->unsupported ||
            (opener->states.items[i].is_settled && opener->counters->open.count))
            return NULL;
    }
    if (opener->denial)
        return TAKE(opener->denial);
    if (opener->target->kind == TARGET_USER)
        return error_new(ERROR_NOT_FOUND, "user %s has no processes", opener->target->options.user);
    if (opener->target->options.cpus)
        return error_new(ERROR_USAGE, "no event can be counted on CPUs %s",
                         opener->target->options.cpus);
    return error_new(ERROR_NOT_FOUND, "the target has already ended");
}

struct error *counters_open(struct counters *counters, struct event_list *events,
                            const struct target *target, const struct counters_options *options)
{
    *counters = (struct counters){
        .events = events,
        .start_at_exec = target->kind == TARGET_COMMAND && !options->start_by_hand,
        .has_tracker = options->sampling,
        .track_at_exec = target->kind == TARGET_COMMAND,
        .is_attached = target->kind != TARGET_COMMAND && target->kind != TARGET_CPUS,
    };
    AUTO(opener)
    struct opener opener = {
        .counters = counters,
        .target = target,
        .options = options,
        .any_cpu = target->kind != TARGET_CPUS && !target->options.cpus &&
                   (!options->sampling || target->options.per_thread),
    };
    opener.hides_pmu_types = refuses_pmu_types(events);
    opener.any_cpu &= !opener.hides_pmu_types;
    if (target->options.cgroups)
        TRY(cgroups_assign(events, target->options.cgroups));
    VEC_EACH (spec, &events->specs)
        TRY(prepare_event(&opener, spec));
    AUTO(vec) u32_vec descriptors = {0};
    TRY(directory_numbers("/proc/self/fd", &descriptors));
    opener.other_descriptors = descriptors.count;
    if (target->kind == TARGET_CPUS) {
        TRY(reserve_for_threads(&opener, 1));
        TRY(open_on_cpus(&opener, -1));
    } else {
        TRY(open_on_threads(&opener));
    }
    TRY(check_something_opened(&opener));
    fallbacks_report(&opener.fallbacks, options->notes);
    if (opener.denial)
        note(options->notes, NOTE_WARNING, "some of the user's processes may not be traced");
    return NULL;
}

void counters_cleanup(struct counters *counters)
{
    close_from(counters, 0);
    vec_cleanup(&counters->open);
    *counters = (struct counters){0};
}
