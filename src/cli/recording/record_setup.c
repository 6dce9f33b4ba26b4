#include "cli/recording/record_setup.h"

#include "cli/recording/descriptor_limit.h"
#include "cli/signals.h"

#include <errno.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/syscall.h>

static struct error *filter_events_from(struct event_list *list, size_t first, const char *filter)
{
    size_t filtered = 0;
    for (size_t i = first; i < list->specs.count; i++) {
        uint32_t type = list->specs.items[i].attr.type;
        if (type != PERF_TYPE_TRACEPOINT && type < PERF_TYPE_MAX)
            continue;
        TRY(event_list_add_filter(list, i, filter));
        filtered++;
    }
    return filtered ? NULL : error_new(ERROR_USAGE, "--filter must follow an -e with a tracepoint");
}

void probe_search_complete(struct search_paths *search, const struct notes *notes)
{
    const char *urls = getenv("DEBUGINFOD_URLS");
    search->debuginfod_urls = urls && *urls ? urls : NULL;
    search->notes = notes;
}

struct error *chosen_events_parse(struct chosen_events *events, const event_requests *requests,
                                  const struct notes *notes)
{
    probe_search_complete(&events->probes.search, notes);
    events->sources = temporary_probes_sources(&events->probes);
    size_t first = 0;
    VEC_EACH (request, requests) {
        if (request->is_filter) {
            TRY(filter_events_from(&events->list, first, request->text));
        } else {
            first = events->list.specs.count;
            TRY(event_list_parse(&events->list, request->text, &events->sources));
        }
    }
    return NULL;
}

void chosen_events_cleanup(struct chosen_events *events)
{
    event_list_cleanup(&events->list);
    temporary_probes_cleanup(&events->probes);
}

struct error *subject_open(struct target *target, const struct target_options *options,
                           const struct invocation *invocation, bool stdout_to_stderr)
{
    struct target_options chosen = *options;
    /* perf lets the narrower win, and many published command lines rely on that. */
    if (chosen.all_cpus && (chosen.pids || chosen.tids || chosen.user)) {
        note(invocation->notes, NOTE_INFO, "-a has no effect beside -p, -t or -u");
        chosen.all_cpus = false;
    }
    struct workload_options command = {invocation->argv, stdout_to_stderr, invocation->notes,
                                       signals_children_were_ignored()};
    struct workload *workload = NULL;
    if (invocation->argc)
        TRY(workload_prepare(&command, &workload));
    descriptor_limit_raise();
    /* Even a target that fails to open holds the command, for subject_cleanup. */
    return target_open(target, &chosen, workload);
}

void subject_cleanup(struct target *target)
{
    workload_free(target->workload);
    target_cleanup(target);
    descriptor_limit_restore();
}

struct error *recorder_thread_prioritise(uint64_t realtime_priority)
{
    enum { RESET_ON_FORK = 1, SHORTEST_SLICE_NS = 100000 };
    struct {
        uint32_t size, policy;
        uint64_t flags;
        int32_t nice;
        uint32_t priority;
        uint64_t runtime, deadline, period;
    } attr = {sizeof attr, SCHED_FIFO, RESET_ON_FORK,
              .priority = (uint32_t)MIN(realtime_priority, UINT32_MAX)};
    if (realtime_priority && syscall(SYS_sched_setattr, 0, &attr, 0))
        return error_errno(errno, "cannot set the real-time priority %ju",
                           (uintmax_t)realtime_priority);
    if (realtime_priority || sched_getscheduler(0) != SCHED_OTHER)
        return NULL;
    /*
     * Since Linux 6.12, a thread with a short slice goes first when it wakes. Older ones ignore it.
     */
    attr.policy = SCHED_OTHER;
    attr.flags = 0;
    attr.nice = getpriority(PRIO_PROCESS, 0);
    attr.runtime = SHORTEST_SLICE_NS;
    syscall(SYS_sched_setattr, 0, &attr, 0);
    return NULL;
}
