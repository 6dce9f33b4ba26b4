#include "analysis/waits/parallelism.h"

#include "analysis/waits/sched_events.h"
#include "base/sort.h"
#include "session/ranges.h"

enum last_record { LAST_SWITCH = 1, LAST_EXIT };

struct parallelism {
    VEC(struct keyed) levels; /* Each holds from its time on. Only those at samples are kept. */
    u64_vec latencies;        /* by event */
    range_vec chosen;
    /* These are for while the recording is read. */
    const struct filter *filter;
    struct table running, seen; /* by tid; `seen` holds an enum last_record */
};

static struct error *take_hit(void *context, const struct hit *hit, UNUSED struct output *out)
{
    struct parallelism *parallelism = context;
    const struct sample *sample = &hit->sample;
    /* A thread that ran when recording began has no record of that. */
    if (sample->tid > 0 && !event_measures_waits(sample->event) &&
        !table_get(&parallelism->seen, (uint32_t)sample->tid))
        TRY_ALLOC(table_put(&parallelism->running, (uint32_t)sample->tid, true));
    uint64_t level = MAX(parallelism->running.count, 1);
    if (!parallelism->levels.count || VEC_LAST(&parallelism->levels).value != level)
        TRY_ALLOC(VEC_PUSH(&parallelism->levels, (struct keyed){sample->time, level}));
    uint64_t *sum = VEC_SLOT(&parallelism->latencies, sample->event->index);
    TRY_ALLOC(sum);
    if (filter_takes_moment(parallelism->filter, sample))
        *sum += sample->period / level;
    return NULL;
}

static struct error *take_side(void *context, UNUSED const struct perf_event_header *record,
                               const struct side_record *side, UNUSED const struct task *task,
                               UNUSED struct output *out)
{
    struct parallelism *parallelism = context;
    bool is_switch = side->type == PERF_RECORD_SWITCH || side->type == PERF_RECORD_SWITCH_CPU_WIDE;
    if (side->type == PERF_RECORD_FORK)
        table_remove(&parallelism->seen, (uint32_t)side->task.tid);
    int32_t tid = side->type == PERF_RECORD_EXIT ? side->task.tid
                  : is_switch                    ? side->origin.tid
                                                 : 0;
    /* On whole CPUs a thread may run again after its EXIT, and then leave with no tid. */
    if (tid <= 0 || table_get(&parallelism->seen, (uint32_t)tid) == LAST_EXIT)
        return NULL;
    TRY_ALLOC(table_put(&parallelism->seen, (uint32_t)tid, is_switch ? LAST_SWITCH : LAST_EXIT));
    if (is_switch && !(side->misc & PERF_RECORD_MISC_SWITCH_OUT))
        TRY_ALLOC(table_put(&parallelism->running, (uint32_t)tid, true));
    else
        table_remove(&parallelism->running, (uint32_t)tid);
    return NULL;
}

struct error *parallelism_new(struct session *session, const struct filter *filter,
                              const char *levels, struct parallelism **out)
{
    const struct recording *recording = session_recording(session);
    if (!sched_sources_of(recording_header(recording)).switch_records)
        return error_new(ERROR_USAGE,
                         "latency and parallelism need context switches, and %s has none.\n"
                         "Record with --latency",
                         recording_name(recording));
    AUTO(parallelism) struct parallelism *parallelism = calloc(1, sizeof *parallelism);
    TRY_ALLOC(parallelism);
    parallelism->filter = filter;
    TRY(ranges_parse_numbers("--parallelism", levels, &parallelism->chosen));
    TRY(session_visit(session, &(struct visitor){.order = VISIT_SERIAL,
                                                 .hit = take_hit,
                                                 .side = take_side,
                                                 .context = parallelism}));
    *out = TAKE(parallelism);
    return NULL;
}

void parallelism_free(struct parallelism *parallelism)
{
    vec_cleanup(&parallelism->levels);
    vec_cleanup(&parallelism->latencies);
    vec_cleanup(&parallelism->chosen);
    table_cleanup(&parallelism->running);
    table_cleanup(&parallelism->seen);
    free(parallelism);
}

static uint64_t level_at(const struct parallelism *parallelism, uint64_t time)
{
    const struct keyed *levels = parallelism->levels.items;
    size_t count = count_at_or_below(levels, parallelism->levels.count, sizeof *levels, time);
    return count ? levels[count - 1].value : 1;
}

bool parallelism_takes(const struct parallelism *parallelism, uint64_t time)
{
    return !parallelism->chosen.count ||
           ranges_contain(&parallelism->chosen, level_at(parallelism, time));
}

uint64_t parallelism_total_latency(const struct parallelism *parallelism, uint32_t event)
{
    return event < parallelism->latencies.count ? parallelism->latencies.items[event] : 0;
}

static struct error *level_of(void *state, const struct key_input *input, uint64_t *out)
{
    *out = level_at(state, input->hit->sample.time);
    return NULL;
}

static struct error *describe_level(UNUSED void *state, uint64_t value, struct output *out)
{
    output_decimal(out, value, 0, ' ');
    return NULL;
}

const struct sample_key parallelism_key = {
    .name = "parallelism", .title = "Parallelism", .value = level_of, .describe = describe_level};

const struct sample_key *parallelism_key_find(const char *name)
{
    return strcmp(name, parallelism_key.name) ? NULL : &parallelism_key;
}

bool header_asks_for_latency(const struct recording_header *header)
{
    VEC_EACH (word, &header->command_line)
        if (!strcmp(*word, "--latency"))
            return sched_sources_of(header).switch_records;
    return false;
}
