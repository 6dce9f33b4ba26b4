#include "record/runtime_survey.h"

#include "base/clock.h"
#include "events/target.h"
#include "perfdata/recording.h"
#include "record/proc_maps.h"
#include "runtime/readers.h"

static struct error *add_mapping(void *machine, const struct mmap_record *mapping)
{
    const struct side_record record = {
        .type = PERF_RECORD_MMAP2, .misc = PERF_RECORD_MISC_USER, .mmap = *mapping};
    return machine_apply(machine, &record, clock_ns(CLOCK_MONOTONIC));
}

struct error *runtime_survey_run(struct runtime_survey *survey, int32_t pid)
{
    struct task_status status;
    if (!task_status_read(pid, &status))
        return error_new(ERROR_NOT_FOUND, "there is no process %d", pid);
    pid = status.pid;
    survey->naming.live = true;
    TRY(machine_new(&survey->header, &survey->naming, &survey->machine));
    TRY(proc_maps_each(pid, add_mapping, survey->machine));
    TRY(machine_settle(survey->machine));
    struct task task;
    TRY(machine_task(survey->machine, pid, pid, clock_ns(CLOCK_MONOTONIC), &task));

    AUTO(runtime_readers) struct runtime_readers *readers = NULL;
    TRY(runtime_readers_open(survey->machine,
                             &(struct runtime_setup){.clock = CLOCK_MONOTONIC, .is_survey = true},
                             &readers));
    AUTO(process_readers) struct process_readers *process = NULL;
    TRY(runtime_readers_acquire(readers, &(struct sample){.pid = pid, .tid = pid}, &task.moment,
                                &process));
    survey->has_reader = process;

    AUTO(vec) byte_vec records = {0};
    AUTO(recording) struct recording *decoder = NULL;
    TRY(runtime_names_take_records(runtime_readers_names(readers), &records));
    TRY(recording_of_events(&survey->header, &decoder));
    struct bytes all = {records.items, records.count};
    for (const struct perf_event_header *record = record_at(all, 0); record;
         record = record_after(all, record)) {
        struct side_record decoded;
        TRY(side_record_decode(decoder, record, &decoded));
        TRY(machine_apply(survey->machine, &decoded, 0));
    }
    return NULL;
}

void runtime_survey_cleanup(struct runtime_survey *survey)
{
    machine_cleanup(&survey->machine);
}
