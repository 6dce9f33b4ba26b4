#include "rewrite/sched_stat.h"

#include "perfdata/reading/reader.h"
#include "perfdata/tracepoints/tracepoint_fields.h"

static void forget(struct sched_stat *merger, uint32_t tid)
{
    free(table_get_pointer(&merger->switches, tid));
    table_remove(&merger->switches, tid);
}

static struct error *remember(struct sched_stat *merger, const struct sample *sample)
{
    AUTO(heap) void *copy = malloc(sample->record->size);
    TRY_ALLOC(copy && table_put_pointer(&merger->switches, (uint32_t)sample->tid, copy));
    memcpy(TAKE(copy), sample->record, sample->record->size);
    return NULL;
}

static struct error *retime(const struct recording *recording, struct perf_event_header *record,
                            const struct sample *wait)
{
    const struct known_event *known = catalog_sample_event(&recording->catalog, record);
    if (!known->time_offset || !(known->event.attr.sample_type & PERF_SAMPLE_PERIOD))
        return error_new(ERROR_UNSUPPORTED, "-s needs a time and a period in each sched_switch");
    uint8_t *bytes = (uint8_t *)record;
    memcpy(bytes + known->time_offset, &wait->time, sizeof wait->time);
    memcpy(bytes + known->fixed_size - sizeof wait->period, &wait->period, sizeof wait->period);
    return NULL;
}

struct error *sched_stat_merge(struct sched_stat *merger, const struct recording *recording,
                               const struct sample *sample, const struct perf_event_header **record)
{
    static const char prefix[] = "sched_stat_";
    if (!merger->tracepoints)
        TRY(tracepoints_new(recording_header(recording), &merger->tracepoints));
    struct tep_event *format = NULL;
    TRY(tracepoints_format(merger->tracepoints, sample->event, &format));
    const char *name = format ? format->name : "";
    bool is_switch = !strcmp(name, "sched_switch");
    if (is_switch || !strcmp(name, "sched_process_exit")) {
        *record = NULL;
        forget(merger, (uint32_t)sample->tid);
        return is_switch ? remember(merger, sample) : NULL;
    }
    *record = sample->record;
    if (strncmp(name, prefix, strlen(prefix)) != 0)
        return NULL;
    uint64_t tid = tracepoint_field_number(tep_find_field(format, "pid"), sample->raw);
    struct perf_event_header *last = table_get_pointer(&merger->switches, (uint32_t)tid);
    *record = last;
    return last ? retime(recording, last, sample) : NULL;
}

void sched_stat_cleanup(struct sched_stat *merger)
{
    TABLE_EACH (slot, &merger->switches)
        free(table_slot_pointer(slot));
    table_cleanup(&merger->switches);
    if (merger->tracepoints)
        tracepoints_free(merger->tracepoints);
}
