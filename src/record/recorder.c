#include "record/recorder_state.h"

#include "record/waits/wait_events.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <sys/eventfd.h>

static struct error *prepare_events(const struct recorder_options *options)
{
    const struct sampling *sampling = &options->sampling;
    if (sampling->off_cpu && (sampling->all_user || sampling->no_samples))
        return error_new(ERROR_USAGE, "--off-cpu samples in the kernel, so it cannot go with %s",
                         sampling->all_user ? "--all-user" : "--no-samples");
    if (!options->events->specs.count)
        TRY(event_list_add_default(options->events));
    TRY(heap_options_prepare(&options->heap, options->target, options->events));
    if (sampling->off_cpu)
        TRY(wait_events_add(options->events, &sampling->call_graph, options->notes));
    TRY(sampling_configure(sampling, options->target, options->events, options->notes));
    if (sampling->off_cpu) {
        wait_events_configure(options->events);
        storm_plan(options->events, sampling);
    }
    return counter_roles_plan(options);
}

static bool can_filter_whole_cpus(const struct recorder_options *options)
{
    const struct target *target = options->target;
    bool reads_counts = options->sampling.thread_counts; /* they would be the CPU's */
    VEC_EACH (spec, &options->events->specs)
        reads_counts |= spec->samples_group;
    return target->kind == TARGET_PROCESSES && !target->options.per_thread &&
           !target->options.no_inherit && !reads_counts;
}

static struct error *open_counters(struct recorder *recorder)
{
    const struct recorder_options *options = &recorder->options;
    struct counters_options opening = {
        .sampling = true, .start_by_hand = options->starts_disabled, .notes = options->notes};
    struct error *error =
        counters_open(&recorder->counters, options->events, options->target, &opening);
    if (!error || error->errno_value != EMFILE || !can_filter_whole_cpus(options))
        return error;
    struct target cpus = *options->target;
    cpus.kind = TARGET_CPUS;
    counters_cleanup(&recorder->counters);
    struct error *refusal = counters_open(&recorder->counters, options->events, &cpus, &opening);
    if (refusal) {
        error_free(refusal);
        return error;
    }
    note(options->notes, NOTE_INFO,
         "%.*s\nSampling whole CPUs instead, and keeping only the target's samples.",
         (int)strcspn(error->message, "\n"), error->message);
    error_free(error);
    recorder->samples_whole_cpus = true;
    return NULL;
}

struct error *recorder_open(const struct recorder_options *options, struct recorder **out)
{
    AUTO(recorder) struct recorder *recorder = calloc(1, sizeof *recorder);
    TRY_ALLOC(recorder);
    recorder->options = *options;
    recorder->signal_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (recorder->signal_fd < 0)
        return error_errno(errno, "cannot prepare to record");
    TRY(prepare_events(options));
    TRY(open_counters(recorder));
    TRY(rings_open(&recorder->rings, &recorder->counters, options->ring_pages, options->notes));
    TRY_ALLOC(VEC_RESIZE(&recorder->polled, POLL_RINGS + recorder->rings.all.count));
    struct rotation *rotation = &recorder->options.rotation;
    if (rotation->kept_size == KEEP_AS_MUCH_AS_THE_RINGS)
        rotation->kept_size = rings_sample_size(&recorder->rings);
    TRY(host_header_build(&recorder->host, options, &recorder->counters));
    *out = TAKE(recorder);
    return NULL;
}

static void report_backlog(const struct recorder *recorder, uint64_t dropped)
{
    const struct notes *notes = recorder->options.notes;
    if (recorder->intake.stripped)
        note(notes, NOTE_WARNING,
             "the recorder fell %d MiB behind, so %" PRIu64
             " stacks go only as far as frame pointers lead.\n"
             "Use a lower rate (-F, -c), or --call-graph fp.",
             BACKLOG_WITHOUT_STACKS >> 20, recorder->intake.stripped);
    if (dropped)
        note(notes, NOTE_WARNING,
             "the recorder fell %d MiB behind, and dropped %" PRIu64 " samples.\n"
             "Use a lower rate (-F, -c), or a faster disk or reader.",
             BACKLOG_WITHOUT_SAMPLES >> 20, dropped);
}

static void report_losses(const struct recorder *recorder)
{
    const struct recorder_totals *totals = &recorder->totals;
    const struct notes *notes = recorder->options.notes;
    /* Some kernels also count the ticks that a timer missed, and add them to the next period. */
    bool overflowed = recorder->rings.were_full || recorder->intake.stripped;
    uint64_t dropped = recorder->intake.all_dropped;
    report_backlog(recorder, dropped);
    if (totals->lost_samples > dropped)
        note(notes, overflowed ? NOTE_WARNING : NOTE_INFO, "lost %" PRIu64 " samples (%.1f%%), %s",
             totals->lost_samples,
             100.0 * (double)totals->lost_samples /
                 (double)(totals->lost_samples + totals->samples),
             overflowed ? "which came faster than they could be written.\n"
                          "Use larger buffers (-m) or a lower rate (-F, -c)."
                        : "which the kernel could not take in time.");
    if (totals->lost_side_records)
        note(notes, NOTE_WARNING,
             "lost %" PRIu64 " records of mappings and threads, so some names may be missing.\n"
             "Use larger buffers (-m).",
             totals->lost_side_records);
    if (totals->throttles)
        note(notes, NOTE_INFO,
             "the kernel paused sampling %" PRIu64 " times because its rate was too high.\n"
             "Use a lower rate (-F, -c), or raise kernel.perf_event_max_sample_rate.",
             totals->throttles);
}

static struct error *record_and_finish(struct recorder *recorder,
                                       const struct recorder_output *output)
{
    struct stage_context context = {.options = &recorder->options,
                                    .output = output,
                                    .counters = &recorder->counters,
                                    .header = &recorder->host.header,
                                    .totals = &recorder->totals};
    TRY(intake_open(&recorder->intake, &recorder->counters, context.header, context.totals));
    TRY(pipeline_open(&context, &recorder->pipeline));
    recorder->intake.pipeline = recorder->pipeline;
    recorder->can_switch = output->switch_file;
    if (recorder->samples_whole_cpus)
        TRY(intake_restrict(&recorder->intake, recorder->options.target));
    struct error *error = drain_loop_run(recorder);
    if (error)
        error_free(counters_set_enabled(&recorder->counters, false));
    struct error *at_finish = pipeline_finish(recorder->pipeline, &recorder->intake.batch);
    recorder->totals.bytes = pipeline_progress(recorder->pipeline)->written_bytes;
    report_losses(recorder);
    if (!error)
        return at_finish;
    error_free(at_finish);
    return error;
}

struct error *recorder_run(struct recorder *recorder, const struct recorder_output *output)
{
    /* A write that fails must give an error, and not end a program that embeds us. */
    sigset_t of_writes, before;
    sigemptyset(&of_writes);
    sigaddset(&of_writes, SIGPIPE);
    sigaddset(&of_writes, SIGXFSZ);
    pthread_sigmask(SIG_BLOCK, &of_writes, &before);
    struct error *error = record_and_finish(recorder, output);
    pipeline_free(TAKE(recorder->pipeline));
    while (sigtimedwait(&of_writes, NULL, &(struct timespec){0}) > 0)
        continue;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return error;
}

static void raise_flag(struct recorder *recorder, atomic_bool *flag)
{
    int saved = errno;
    *flag = true;
    eventfd_write(recorder->signal_fd, 1);
    errno = saved;
}

void recorder_stop(struct recorder *recorder)
{
    raise_flag(recorder, &recorder->must_stop);
}

void recorder_switch(struct recorder *recorder)
{
    raise_flag(recorder, &recorder->must_switch);
}

struct recorder_totals recorder_totals(const struct recorder *recorder)
{
    return recorder->totals;
}

void recorder_free(struct recorder *recorder)
{
    if (!recorder)
        return;
    intake_cleanup(&recorder->intake);
    side_band_gaps_cleanup(&recorder->gaps);
    host_header_cleanup(&recorder->host);
    rings_cleanup(&recorder->rings);
    counters_cleanup(&recorder->counters);
    vec_cleanup(&recorder->polled);
    fd_cleanup(&recorder->signal_fd);
    free(recorder);
}
