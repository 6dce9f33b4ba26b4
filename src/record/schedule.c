#include "record/schedule.h"

#include "base/clock.h"
#include "events/control.h"

/* An event that comes in a storm must not make a file of each moment. */
#define TRIGGER_INTERVAL (250 * NS_PER_MS)

void schedule_begin(struct schedule *schedule, uint64_t now)
{
    uint64_t interval = schedule->options->rotation.interval_ns;
    schedule->began_at = now;
    schedule->next_switch_at = interval ? now + interval : NEVER;
}

static uint64_t next_toggle_at(const struct schedule *schedule)
{
    const struct recorder_options *options = schedule->options;
    return schedule->next_toggle < options->toggle_count
               ? schedule->began_at + options->toggles_ms[schedule->next_toggle] * NS_PER_MS
               : NEVER;
}

uint64_t schedule_next(const struct schedule *schedule)
{
    return MIN(next_toggle_at(schedule), schedule->next_switch_at);
}

static struct error *set_enabled(const struct schedule *schedule, const char *event, bool enabled)
{
    const struct notes *notes = schedule->options->notes;
    struct error *error = *event ? counters_set_event_enabled(schedule->counters, event, enabled)
                                 : counters_set_enabled(schedule->counters, enabled);
    if (error && error->kind == ERROR_NOT_FOUND) {
        note(notes, NOTE_WARNING, "%s", error->message);
        error_free(error);
        return NULL;
    }
    TRY(error);
    note(notes, NOTE_INFO, "Event%s%s %s", *event ? " " : "s", event,
         enabled ? "enabled" : "disabled");
    return NULL;
}

static struct error *obey(struct schedule *schedule, const struct control_request *request)
{
    switch (request->command) {
    case CONTROL_ENABLE:
    case CONTROL_DISABLE:
        return set_enabled(schedule, request->argument, request->command == CONTROL_ENABLE);
    case CONTROL_EVLIST:
        VEC_EACH (spec, &schedule->counters->events->specs)
            note(schedule->options->notes, NOTE_INFO, "%s", spec->name);
        return NULL;
    default:
        schedule->must_switch |= request->command == CONTROL_SNAPSHOT;
        schedule->must_stop |= request->command == CONTROL_STOP;
        return NULL;
    }
}

struct error *schedule_serve(struct schedule *schedule, bool has_commands, uint64_t now)
{
    while (now >= next_toggle_at(schedule))
        TRY(counters_set_enabled(schedule->counters, schedule->next_toggle++ % 2 == 0));
    struct control *control = schedule->options->control;
    for (struct control_request request; has_commands && control_next(control, &request);) {
        TRY(obey(schedule, &request));
        control_acknowledge(control);
    }
    return NULL;
}

bool schedule_ends_file(struct schedule *schedule, bool has_trigger, uint64_t now)
{
    const struct rotation *rotation = &schedule->options->rotation;
    const struct stage_progress *progress = pipeline_progress(schedule->pipeline);
    bool is_full = rotation->size && progress->finished_files == schedule->switches &&
                   progress->file_bytes >= rotation->size;
    bool is_late = now >= schedule->next_switch_at;
    if (is_late)
        schedule->next_switch_at +=
            ALIGN_UP(now + 1 - schedule->next_switch_at, rotation->interval_ns);
    if (!schedule->must_switch && !is_full && !is_late &&
        !(has_trigger && now - schedule->last_switch_at >= TRIGGER_INTERVAL))
        return false;
    schedule->must_switch = false;
    schedule->last_switch_at = now;
    schedule->switches++;
    return true;
}
