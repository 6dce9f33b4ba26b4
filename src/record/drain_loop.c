/* The thread that drains the rings: it waits, makes batches, and keeps to the schedule. */
#include "record/recorder_state.h"

#include "base/clock.h"
#include "events/control.h"
#include "record/existing.h"

#include <errno.h>
#include <inttypes.h>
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
#define POLL_NS_LONGEST (50 * NS_PER_MS) /* This is for low rates of sampling. */
#define POLL_BACK_OFF 32 /* The wait is this fraction of the length of a storm or a silence. */
#define POLL_NS_PER_RING UINT64_C(20000) /* Polling takes little, however many rings there are. */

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
    return pipeline_submit(recorder->pipeline, &recorder->intake.batch);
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
    TRY(intake_resume(intake));
    intake->batch.complete_until = sample_clock(recorder);
    recorder->sampling_since = recorder->counters.is_enabled
                                   ? recorder->sampling_since ?: intake->batch.complete_until
                                   : 0;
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
    /* Each file of a series, and one that is never finished, must have its own losses. */
    if (batch->ends_file || (must_flush && recorder->intake.has_new_losses))
        TRY(intake_add_losses(&recorder->intake, batch->time));
    recorder->has_news |= batch->records.count > 0;
    if (ends_round) {
        recorder->idle_rounds = recorder->has_news ? 0 : recorder->idle_rounds + 1;
        recorder->has_news = false;
    }
    batch->ends_round =
        ends_round && (recorder->idle_rounds <= ROUNDS_TO_SETTLE || recorder->options.round_ms);
    batch->must_flush = must_flush;
    /* Long waits are examined while nothing happens, and the heap has rings of its own. */
    bool has_work = batch->records.count || recorder->options.sampling.off_cpu ||
                    heap_options_are_set(&recorder->options.heap);
    return has_work || batch->ends_round || must_flush ? pipeline_submit(recorder->pipeline, batch)
                                                       : NULL;
}

/* What ended a wait. */
struct wakeup {
    bool target, control, rings;
};

static struct error *wait_for_work(struct recorder *recorder, struct wakeup *wakeup)
{
    const struct timers *due = &recorder->due;
    uint64_t now = clock_ns(CLOCK_MONOTONIC);
    uint64_t until = MIN(schedule_next(&recorder->schedule), MIN(due->flush, due->poll));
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
    uint64_t slow = MIN(slow_sampling_period(&recorder->host.header), POLL_NS_LONGEST);
    recorder->due.poll = now + MAX(wait, MAX(shortest, slow));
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
    if (recorder->options.sampling.off_cpu)
        TRY(storm_follow(&recorder->storm, &recorder->counters, recorder->intake.switches, now));
    return counter_roles_adapt(&recorder->roles, &recorder->counters,
                               pipeline_progress(recorder->pipeline),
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

struct error *drain_loop_run(struct recorder *recorder)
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
