#include "record/recorder.h"

#include "base/clock.h"
#include "events/control.h"
#include "record/existing.h"
#include "record/host_header.h"
#include "record/intake.h"
#include "record/rings.h"
#include "record/schedule.h"
#include "record/side_band_gaps.h"
#include "record/stack_copy.h"
#include "record/waits/wait_events.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/eventfd.h>

enum {
    ROUND_MS_DEFAULT = 250,
    ROUNDS_TO_SETTLE = 2, /* a reader holds records back for this many rounds */
};

/*
 * The rings are polled on a timer, so that short-lived processes are seen alive and runtimes are
 * read promptly. To be woken by each record would cost the program an interrupt for each.
 */
#define POLL_NS_SHORTEST NS_PER_MS
#define POLL_NS_IN_STORM (4 * NS_PER_MS)
#define POLL_NS_IN_SILENCE (8 * NS_PER_MS)
#define POLL_BACK_OFF 32 /* The wait is this fraction of the length of a storm or a silence. */
#define POLL_NS_PER_RING UINT64_C(20000) /* Polling takes little, however many rings there are. */

enum { POLL_SIGNAL, POLL_TARGET, POLL_CONTROL, POLL_RINGS };

/* When each thing is next due, on CLOCK_MONOTONIC. */
struct timers {
    uint64_t flush, check, poll;
};

struct recorder {
    struct recorder_options options;
    struct counters counters;
    struct rings rings;
    struct host_header host;
    struct pipeline *pipeline;
    struct recorder_totals totals;
    struct intake intake;
    struct side_band_gaps gaps;
    struct stack_copy stack_copy;
    VEC(struct pollfd) polled;
    struct schedule schedule;
    struct timers due;
    uint64_t last_side_band; /* when a poll last found some */
    uint64_t storm_start;    /* when they began to come without a pause */
    uint64_t sampling_since; /* See struct batch. */
    unsigned idle_rounds;
    bool has_news;           /* Records came since the last round ended. */
    bool samples_whole_cpus; /* though the target is some processes */
    bool is_described;       /* What was already running has its records. */
    bool is_announced, can_switch;
    atomic_bool must_stop, must_switch;
    int signal_fd; /* It tells of a change to those two. */
};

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
    if (sampling->off_cpu)
        wait_events_configure(options->events);
    return stack_copy_plan(options->events, options->target, options->ring_pages);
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

static uint64_t sample_clock(const struct recorder *recorder)
{
    return clock_ns(recorder->host.header.events.items[0]->attr.clockid);
}

static struct error *describe_existing(struct recorder *recorder)
{
    struct existing existing = {.event = recorder->host.header.events.items[0],
                                .consume = intake_add,
                                .context = &recorder->intake,
                                .notes = recorder->options.notes};
    bool samples_kernel = false;
    VEC_EACH (spec, &recorder->options.events->specs)
        samples_kernel |= !spec->attr.exclude_kernel;
    TRY(existing_kernel(&existing, samples_kernel));
    TRY(existing_tasks(&existing, recorder->options.target));
    if (recorder->options.sampling.cgroups)
        TRY(existing_cgroups(&existing));
    /* The output is valid, and a live reader knows the threads, before any sample is taken. */
    recorder->intake.batch.must_flush = recorder->has_news = true;
    return intake_submit(&recorder->intake);
}

/* Without a tracker, side-band records flow only while sampling is on. */
static struct error *describe_once_enabled(struct recorder *recorder)
{
    bool is_due = !recorder->is_described && recorder->counters.is_enabled;
    recorder->is_described = recorder->counters.has_tracker || recorder->counters.is_enabled;
    return is_due ? describe_existing(recorder) : NULL;
}

static void announce_start(struct recorder *recorder)
{
    const struct recorder_options *options = &recorder->options;
    if (recorder->is_announced || (options->toggle_count && !recorder->counters.is_enabled))
        return;
    recorder->is_announced = true;
    if (options->started)
        options->started(options->context);
}

/* Side-band records flow before /proc is read, so that no change falls between the two. */
static struct error *begin(struct recorder *recorder)
{
    const struct recorder_options *options = &recorder->options;
    if (options->before_start)
        TRY(options->before_start(options->context, options->events));
    if (recorder->counters.has_tracker) {
        TRY(counters_start_tracking(&recorder->counters));
        TRY(describe_existing(recorder));
    }
    TRY(options->starts_disabled ? counters_apply_filters(&recorder->counters)
                                 : counters_start(&recorder->counters));
    recorder->is_described = recorder->counters.has_tracker;
    TRY(describe_once_enabled(recorder));
    if (options->target->workload)
        TRY(workload_start(options->target->workload));
    recorder->totals.has_begun = true;
    recorder->due.flush =
        clock_ns(CLOCK_MONOTONIC) + (options->round_ms ?: ROUND_MS_DEFAULT) * NS_PER_MS;
    recorder->schedule = (struct schedule){options, &recorder->counters, recorder->pipeline};
    schedule_begin(&recorder->schedule, clock_ns(CLOCK_MONOTONIC));
    announce_start(recorder);
    return NULL;
}

static struct error *drain_rings(struct recorder *recorder, bool side_band)
{
    VEC_EACH (ring, &recorder->rings.all)
        if ((ring->is_side_band && side_band) || !rings_keep_side_band_apart(&recorder->rings))
            TRY(side_band_drain(&recorder->gaps, &recorder->rings, ring, &recorder->intake));
        else if (ring->is_side_band == side_band)
            TRY(ring_drain(&recorder->rings, ring, intake_take, &recorder->intake));
    return NULL;
}

/* The side-band records are drained last, so the batch has all those that its samples rest on. */
static struct error *fill_batch(struct recorder *recorder, bool is_last)
{
    struct intake *intake = &recorder->intake;
    intake->batch.complete_until = sample_clock(recorder);
    intake->batch.sampling_since = recorder->sampling_since;
    TRY(drain_rings(recorder, false));
    intake->batch.time = sample_clock(recorder);
    intake->horizon = is_last ? UINT64_MAX : intake->batch.time;
    TRY(drain_rings(recorder, true));
    intake->horizon = UINT64_MAX;
    return side_band_refresh(&recorder->gaps, intake);
}

static struct error *run_batch(struct recorder *recorder, bool ends_round, bool must_flush,
                               uint64_t now)
{
    struct batch *batch = &recorder->intake.batch;
    TRY(fill_batch(recorder, false));
    /* A trigger that was deferred must be in the file that it ends. */
    bool has_trigger = recorder->intake.has_trigger && !recorder->intake.deferred.count;
    batch->ends_file =
        recorder->can_switch && schedule_ends_file(&recorder->schedule, has_trigger, now);
    recorder->intake.has_trigger &= !batch->ends_file;
    must_flush |= batch->ends_file;
    recorder->has_news |= batch->records.count > 0;
    if (ends_round) {
        recorder->idle_rounds = recorder->has_news ? 0 : recorder->idle_rounds + 1;
        recorder->has_news = false;
    }
    batch->ends_round =
        ends_round && (recorder->idle_rounds <= ROUNDS_TO_SETTLE || recorder->options.round_ms);
    batch->must_flush = must_flush;
    /* Long waits are looked into while nothing happens, and the heap has rings of its own. */
    bool has_work = batch->records.count || recorder->options.sampling.off_cpu ||
                    heap_options_are_set(&recorder->options.heap);
    return has_work || batch->ends_round || must_flush ? intake_submit(&recorder->intake) : NULL;
}

/* What ended a wait. */
struct wakeup {
    bool target, control, rings;
};

static struct error *wait_for_work(struct recorder *recorder, struct wakeup *wakeup)
{
    const struct timers *due = &recorder->due;
    uint64_t now = clock_ns(CLOCK_MONOTONIC);
    uint64_t until =
        MIN(MIN(schedule_next(&recorder->schedule), due->flush), MIN(due->poll, due->check));
    uint64_t wait = until > now ? until - now : 0;
    struct timespec timeout = {(time_t)(wait / NS_PER_SECOND), (long)(wait % NS_PER_SECOND)};
    struct pollfd *polled = recorder->polled.items, *of_rings = polled + POLL_RINGS;
    struct ring *rings = recorder->rings.all.items;
    polled[POLL_CONTROL] =
        (struct pollfd){.fd = control_fd(recorder->options.control), .events = POLLIN};
    polled[POLL_SIGNAL] = (struct pollfd){.fd = recorder->signal_fd, .events = POLLIN};
    polled[POLL_TARGET] = (struct pollfd){.fd = recorder->options.target->end_fd, .events = POLLIN};
    for (size_t i = 0; i < recorder->rings.all.count; i++)
        of_rings[i] = (struct pollfd){.fd = ring_poll_fd(&rings[i]), .events = POLLIN};
    if (ppoll(polled, recorder->polled.count, &timeout, NULL) < 0 && errno != EINTR)
        return error_errno(errno, "cannot wait for samples");
    if (polled[POLL_SIGNAL].revents)
        eventfd_read(recorder->signal_fd, &(eventfd_t){0});
    *wakeup = (struct wakeup){polled[POLL_TARGET].revents, polled[POLL_CONTROL].revents};
    for (size_t i = 0; i < recorder->rings.all.count; i++) {
        rings[i].fds_ended += (of_rings[i].revents & (POLLHUP | POLLERR)) != 0;
        wakeup->rings |= of_rings[i].revents != 0;
    }
    return NULL;
}

/* Polls are closest when activity has just begun or ended, since more is then likely to follow. */
static void schedule_poll(struct recorder *recorder, bool found_some, uint64_t now)
{
    uint64_t silence = now - recorder->last_side_band;
    if (silence > POLL_BACK_OFF * POLL_NS_SHORTEST)
        recorder->storm_start = now;
    if (found_some) {
        recorder->last_side_band = now;
        silence = 0;
    }
    uint64_t wait = MAX(MIN(silence / POLL_BACK_OFF, POLL_NS_IN_SILENCE),
                        MIN((now - recorder->storm_start) / POLL_BACK_OFF, POLL_NS_IN_STORM));
    uint64_t shortest = MAX(POLL_NS_SHORTEST, recorder->rings.all.count * POLL_NS_PER_RING);
    recorder->due.poll = now + MAX(wait, shortest);
}

static struct error *serve(struct recorder *recorder, const struct wakeup *wakeup, uint64_t now)
{
    struct timers *due = &recorder->due;
    TRY(schedule_serve(&recorder->schedule, wakeup->control, now));
    TRY(describe_once_enabled(recorder));
    announce_start(recorder);
    recorder->schedule.must_switch |= atomic_exchange(&recorder->must_switch, false);
    bool must_flush = now >= due->flush;
    if (must_flush)
        due->flush = now + (recorder->options.round_ms ?: ROUND_MS_DEFAULT) * NS_PER_MS;
    TRY(run_batch(recorder, wakeup->rings || must_flush, must_flush, now));
    schedule_poll(recorder, recorder->intake.has_side_band, now);
    recorder->intake.has_side_band = false;
    return stack_copy_adapt(&recorder->stack_copy, &recorder->counters,
                            pipeline_progress(recorder->pipeline)->deep_stacks,
                            recorder->intake.lost_in_rings + recorder->intake.stripped, now);
}

static bool has_ended(struct recorder *recorder, const struct wakeup *wakeup, uint64_t now)
{
    uint64_t limit = recorder->options.size_limit;
    if (limit && pipeline_progress(recorder->pipeline)->written_bytes >= limit) {
        note(recorder->options.notes, NOTE_WARNING,
             "stopped recording at the size limit of %" PRIu64 " bytes", limit);
        return true;
    }
    recorder->totals.was_told_to_stop = recorder->schedule.must_stop;
    if (recorder->must_stop || recorder->schedule.must_stop)
        return true;
    if (!wakeup->target && now < recorder->due.check)
        return false;
    recorder->due.check = now + TARGET_POLL_MS * NS_PER_MS;
    return target_has_ended(recorder->options.target) || target_is_gone(recorder->options.target);
}

static struct error *record_to_the_end(struct recorder *recorder)
{
    TRY(begin(recorder));
    for (;;) {
        struct wakeup wakeup = {0};
        TRY(wait_for_work(recorder, &wakeup));
        uint64_t now = clock_ns(CLOCK_MONOTONIC);
        TRY(serve(recorder, &wakeup, now));
        if (has_ended(recorder, &wakeup, now))
            break;
    }
    TRY(counters_set_enabled(&recorder->counters, false));
    TRY(fill_batch(recorder, true));
    return intake_add_losses(&recorder->intake, recorder->intake.batch.time);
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
    uint64_t dropped = 0;
    VEC_EACH (count, &recorder->intake.dropped)
        dropped += *count;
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
    struct error *error = record_to_the_end(recorder);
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
