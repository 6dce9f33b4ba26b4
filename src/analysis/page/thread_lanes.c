#include "analysis/page/thread_lanes.h"

#include "base/clock.h"
#include "session/ranges.h"

enum { MOST_INTERVALS = 3000000, MOST_STALLS = 10 };
#define SHORTEST_STALL (20 * NS_PER_MS)

struct choice {
    range_vec pids, tids, times;
    const char *comms;
};

static void choice_cleanup(struct choice *choice)
{
    vec_cleanup(&choice->pids);
    vec_cleanup(&choice->tids);
    vec_cleanup(&choice->times);
}

static bool is_listed(const char *list, const char *name)
{
    for (const char *at = list;; at++) {
        size_t length = strcspn(at, ",");
        if (length == strlen(name) && !memcmp(at, name, length))
            return true;
        if (!*(at += length))
            return false;
    }
}

static bool takes_thread(const void *context, const struct thread_life *thread)
{
    const struct choice *choice = context;
    return ranges_allow(&choice->pids, (uint64_t)thread->pid) &&
           ranges_allow(&choice->tids, (uint64_t)thread->tid) &&
           (!choice->comms || is_listed(choice->comms, thread->comm));
}

static struct error *choose(const struct session *session, const struct filter_spec *filter,
                            struct choice *choice)
{
    const struct session_totals *totals = session_totals(session);
    choice->comms = filter->comms;
    TRY(ranges_parse_numbers("--pid", filter->pids, &choice->pids));
    TRY(ranges_parse_numbers("--tid", filter->tids, &choice->tids));
    return ranges_parse_times(filter->time, (struct range){totals->first_time, totals->last_time},
                              &choice->times);
}

struct error *thread_lanes_read(struct session *session, const struct filter_spec *filter,
                                const struct notes *notes, struct thread_lanes *lanes)
{
    struct sched_sources sources = sched_sources_of(recording_header(session_recording(session)));
    if (!sources.switch_records && !sources.switch_tracepoints && !sources.off_cpu_samples)
        return NULL;
    AUTO(choice) struct choice choice = {0};
    struct thread_states *states = &lanes->states;
    TRY(choose(session, filter, &choice));
    struct error *error =
        thread_states_read(session, &(struct thread_states_options){.with_stacks = true}, states);
    if (error && error->kind != ERROR_NO_MEMORY) {
        note(notes, NOTE_WARNING, "the page leaves out the threads' states: %s", error->message);
        error_free(error);
        return NULL;
    }
    TRY(error);
    lanes->span = (struct span){states->start, states->end};
    if (choice.times.count)
        thread_states_clip(
            states, (struct span){choice.times.items[0].first, VEC_LAST(&choice.times).last});
    size_t intervals = 0;
    VEC_EACH (thread, &states->threads)
        intervals += takes_thread(&choice, *thread) ? (*thread)->intervals.count : 0;
    if (intervals > MOST_INTERVALS) {
        note(notes, NOTE_WARNING,
             "threads changed state %zu times, and the page can show %d changes, so it leaves "
             "them out; choose fewer with --time or --pid",
             intervals, MOST_INTERVALS);
        return NULL;
    }
    TRY(wait_totals_add_up(states, takes_thread, &choice, &lanes->totals));
    TRY(critical_path_find(states, &lanes->totals, 0, &lanes->path));
    return stalls_find(states, &lanes->totals, SHORTEST_STALL, MOST_STALLS, &lanes->stalls);
}

void thread_lanes_cleanup(struct thread_lanes *lanes)
{
    vec_cleanup(&lanes->stalls);
    critical_path_cleanup(&lanes->path);
    wait_totals_cleanup(&lanes->totals);
    thread_states_cleanup(&lanes->states);
}
