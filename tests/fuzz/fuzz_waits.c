/* The records of `record --off-cpu`, and all that `waits` and `sched` make of them. */
#include "fuzz.h"
#include "view/waits/sched_text.h"
#include "view/waits/waits_view.h"

static bool takes_all(UNUSED const void *context, UNUSED const struct thread_life *thread)
{
    return true;
}

/* Whatever the records say, a thread's intervals cover its life without a gap. */
static void check_lives(const struct thread_states *states)
{
    VEC_EACH (thread, &states->threads) {
        uint64_t time = (*thread)->start;
        VEC_EACH (interval, &(*thread)->intervals) {
            if (interval->start != time || interval->end < time)
                abort();
            time = interval->end;
        }
        if (time != (*thread)->end)
            abort();
    }
}

static void report_waits(struct session *session, bool clips, struct output *out)
{
    AUTO(thread_states) struct thread_states states = {0};
    AUTO(wait_totals) struct wait_totals totals = {0};
    AUTO(critical_path) struct critical_path path = {0};
    AUTO(vec) stall_vec stalls = {0};
    if (!fuzz_ok(thread_states_read(session, &(struct thread_states_options){true}, &states)))
        return;
    uint64_t third = (states.end - states.start) / 3;
    if (clips)
        thread_states_clip(&states, (struct span){states.start + third, states.end - third});
    check_lives(&states);
    struct waits_view view = {&states, &totals, &path, &stalls, states.start, .rows = 3};
    if (fuzz_ok(wait_totals_add_up(&states, takes_all, NULL, &totals)) &&
        fuzz_ok(critical_path_find(&states, &totals, view.rows, &path)) &&
        fuzz_ok(stalls_find(&states, &totals, 1, view.rows, &stalls))) {
        waits_print_text(&view, out);
        waits_print_json(&view, out);
    }
}

static void report_turns(struct session *session, struct output *out)
{
    AUTO(sched_stats) struct sched_stats stats = {0};
    struct timehist_style style = {.wakeups = true, .next = true, .out = out};
    struct sched_stats_options options = {.show = timehist_print_line, .context = &style};
    if (!fuzz_ok(sched_stats_read(session, &options, &stats)))
        return;
    timehist_print_summary(&stats, out);
    sched_stats_keep_latencies(&stats, true);
    sched_print_latencies(&stats, out);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO(fuzz_file) struct fuzz_file file = fuzz_file_of(data, size);
    AUTO(output) struct output out = {0};
    AUTO(session) struct session *session = NULL;
    struct session_options options = {.recording = {.use_fd = true, .fd = file.fd},
                                      .naming = {.symfs = "/nonexistent", .kallsyms = "/dev/null"},
                                      .workers = 1};
    if (fuzz_ok(session_open(&options, &session))) {
        report_waits(session, size % 2, &out);
        report_turns(session, &out);
    }
    return 0;
}
