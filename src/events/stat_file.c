#include "events/stat_file.h"

#include "events/system_files.h"
#include "perfdata/format.h"
#include "perfdata/pipe_header.h"

enum { COMM_SIZE = 16, THREAD_ENTRY_SIZE = sizeof(uint64_t) + COMM_SIZE, BODY_MAX = 65000 };
enum { SETTING_AGGREGATION, SETTING_INTERVAL, SETTING_SCALE, SETTING_COUNT };
enum { UPDATE_UNIT, UPDATE_SCALE };
enum { ROUND_INTERVAL, ROUND_FINAL };

/* These are the ways to aggregate that have the same number in every version of perf. */
static const enum counts_split aggregations[] = {SPLIT_CPU, SPLIT_NONE, SPLIT_SOCKET, SPLIT_DIE};

struct stat_writer {
    struct writer *file;
    const struct counters *counters;
    struct table threads; /* From a thread's id, it gives its index in THREAD_MAP plus 1. */
    bool has_intervals;
    struct output records, body;
};

void stat_writer_free(struct stat_writer *writer)
{
    if (!writer)
        return;
    writer_free(writer->file);
    table_cleanup(&writer->threads);
    output_cleanup(&writer->records);
    output_cleanup(&writer->body);
    free(writer);
}
DEFINE_CLEANUP(stat_writer, stat_writer_free)

/* Makes a record of `body`, and empties that. */
static struct error *end_record(struct stat_writer *writer, uint32_t type)
{
    struct output *body = &writer->body;
    TRY(output_flush(body));
    if (body->size > BODY_MAX)
        return error_new(ERROR_LIMIT, "stat record has room for %d threads, and %d CPUs",
                         BODY_MAX / THREAD_ENTRY_SIZE, BODY_MAX / 2);
    output_record_header(&writer->records, type, ALIGN_UP(body->size, 8));
    output_padded(&writer->records, body->data, body->size, ALIGN_UP(body->size, 8));
    body->size = 0;
    return output_flush(&writer->records);
}

static struct error *flush(struct stat_writer *writer)
{
    struct bytes records = {(const uint8_t *)writer->records.data, writer->records.size};
    writer->records.size = 0;
    TRY(writer_add(writer->file, records));
    return writer_flush(writer->file);
}

static struct error *put_units(struct stat_writer *writer, const struct recording_header *header)
{
    VEC_EACH (event, &header->events) {
        const struct event_spec *spec = &writer->counters->events->specs.items[(*event)->index];
        if (!(*event)->id_count || !*event_unit(spec))
            continue;
        output_u64(&writer->body, UPDATE_UNIT);
        output_u64(&writer->body, (*event)->ids[0]);
        output_bytes(&writer->body, event_unit(spec), strlen(event_unit(spec)) + 1);
        TRY(end_record(writer, RECORD_EVENT_UPDATE));
        double scale = event_scale(spec);
        output_u64(&writer->body, UPDATE_SCALE);
        output_u64(&writer->body, (*event)->ids[0]);
        output_bytes(&writer->body, &scale, sizeof scale);
        TRY(end_record(writer, RECORD_EVENT_UPDATE));
    }
    return NULL;
}

static struct error *put_threads(struct stat_writer *writer)
{
    output_u64(&writer->body, 0);
    VEC_EACH (counter, &writer->counters->open) {
        if (table_get(&writer->threads, (uint32_t)counter->tid))
            continue;
        TRY_ALLOC(table_put(&writer->threads, (uint32_t)counter->tid, writer->threads.count + 1));
        char comm[COMM_SIZE + 1] = "";
        system_file_line(comm, sizeof comm, "/proc/%d/comm", counter->tid);
        output_u64(&writer->body, (uint64_t)counter->tid);
        output_padded(&writer->body, comm, strnlen(comm, COMM_SIZE - 1), COMM_SIZE);
    }
    TRY(output_flush(&writer->body));
    uint64_t count = writer->threads.count;
    memcpy(writer->body.data, &count, sizeof count);
    return end_record(writer, RECORD_THREAD_MAP);
}

/* The record is a kind, of which 0 is a plain list, a count, and the CPUs, all of 16 bits. */
static struct error *put_cpus(struct stat_writer *writer)
{
    AUTO(vec) VEC(uint16_t) words = {0};
    AUTO(table) struct table seen = {0};
    TRY_ALLOC(VEC_RESIZE(&words, 2));
    VEC_EACH (counter, &writer->counters->open)
        if (!table_get(&seen, (uint32_t)counter->cpu))
            TRY_ALLOC(table_put(&seen, (uint32_t)counter->cpu, true) &&
                      VEC_PUSH(&words, (uint16_t)counter->cpu));
    words.items[1] = (uint16_t)seen.count;
    output_bytes(&writer->body, words.items, words.count * sizeof *words.items);
    return end_record(writer, RECORD_CPU_MAP);
}

static struct error *put_settings(struct stat_writer *writer, const struct stat_settings *settings)
{
    uint64_t values[SETTING_COUNT] = {1, settings->interval_ms, !settings->no_scaling};
    for (size_t i = 0; i < COUNT_OF(aggregations); i++)
        if (aggregations[i] == settings->split)
            values[SETTING_AGGREGATION] = i;
    output_u64(&writer->body, SETTING_COUNT);
    for (uint64_t tag = 0; tag < SETTING_COUNT; tag++) {
        output_u64(&writer->body, tag);
        output_u64(&writer->body, values[tag]);
    }
    return end_record(writer, RECORD_STAT_CONFIG);
}

struct error *stat_writer_open(const struct writer_options *options,
                               struct recording_header *header, const struct counters *counters,
                               const struct stat_settings *settings, struct stat_writer **out)
{
    TRY_ALLOC(VEC_PUSH(&header->features, (struct feature){FEATURE_STAT, {(const uint8_t *)""}}));
    /* perf refuses several events unless their records could be told apart. */
    VEC_EACH (event, &header->events)
        (*event)->attr.sample_type = PERF_SAMPLE_IDENTIFIER;
    AUTO(stat_writer) struct stat_writer *writer = calloc(1, sizeof *writer);
    TRY_ALLOC(writer);
    writer->counters = counters;
    writer->has_intervals = settings->interval_ms;
    TRY(writer_open(options, header, &writer->file));
    TRY(put_units(writer, header));
    TRY(put_threads(writer));
    TRY(put_cpus(writer));
    TRY(put_settings(writer, settings));
    TRY(flush(writer));
    *out = TAKE(writer);
    return NULL;
}

struct error *stat_writer_add(struct stat_writer *writer, const struct reading *reading)
{
    AUTO(table) struct table times_written = {0};
    for (size_t i = 0; i < writer->counters->open.count; i++) {
        const struct counter *counter = &writer->counters->open.items[i];
        struct counter_value value = reading->values[i];
        const uint64_t *time = tool_event_time(
            &writer->counters->events->specs.items[counter->event], &reading->total);
        if (time) {
            /* A reader sums an event's counters, so only the first carries the time. */
            if (table_get(&times_written, counter->event))
                continue;
            TRY_ALLOC(table_put(&times_written, counter->event, true));
            value = (struct counter_value){*time, reading->total.elapsed, reading->total.elapsed};
        }
        output_u64(&writer->body, counter->id);
        output_u32(&writer->body, (uint32_t)counter->cpu);
        output_u32(&writer->body,
                   (uint32_t)table_get(&writer->threads, (uint32_t)counter->tid) - 1);
        output_bytes(&writer->body, &value, sizeof value);
        TRY(end_record(writer, RECORD_STAT));
    }
    output_u64(&writer->body, writer->has_intervals ? ROUND_INTERVAL : ROUND_FINAL);
    output_u64(&writer->body, reading->total.elapsed);
    TRY(end_record(writer, RECORD_STAT_ROUND));
    return flush(writer);
}

struct error *stat_writer_finish(struct stat_writer *writer)
{
    return writer_finish(writer->file);
}

struct replay {
    struct stat_reader *reader;
    const struct recording *recording;
    struct table events_by_id; /* It gives an event's index plus 1. */
    struct table sources;      /* From a hash of an event, CPU and thread, it gives the same. */
    VEC(struct counter_value) values;
    byte_vec threads; /* These are the entries of THREAD_MAP. */
    uint64_t last_time, rounds;
};

static void replay_cleanup(struct replay *replay)
{
    table_cleanup(&replay->events_by_id);
    table_cleanup(&replay->sources);
    vec_cleanup(&replay->values);
    vec_cleanup(&replay->threads);
}

static struct error *read_events(struct replay *replay)
{
    const struct recording_header *header = recording_header(replay->recording);
    struct stat_reader *reader = replay->reader;
    VEC_EACH (event, &header->events) {
        struct event_spec *spec = NULL;
        TRY(event_list_add(&reader->events, (*event)->name, &(*event)->attr, &spec));
        spec->unsupported = !(*event)->id_count;
        for (size_t i = 0; i < (*event)->id_count; i++)
            TRY_ALLOC(table_put(&replay->events_by_id, (*event)->ids[i], (*event)->index + 1));
    }
    reader->counts.events = &reader->events;
    reader->counts.places = &reader->places;
    reader->counts.has_stored_times = true;
    return topology_read_places(header, &reader->places);
}

static struct error *read_update(struct replay *replay, struct cursor *in)
{
    uint64_t kind = cursor_u64(in);
    uint64_t number = table_get(&replay->events_by_id, cursor_u64(in));
    struct event_list *events = &replay->reader->events;
    if (number && kind == UPDATE_UNIT)
        TRY_ALLOC(events->specs.items[number - 1].unit =
                      arena_string(&events->arena, cursor_string(in)));
    if (number && kind == UPDATE_SCALE) {
        uint64_t bits = cursor_u64(in);
        memcpy(&events->specs.items[number - 1].scale, &bits, sizeof bits);
    }
    return NULL;
}

static void read_settings(struct stat_reader *reader, struct cursor *in)
{
    for (uint64_t left = cursor_u64(in); left && !in->overrun; left--) {
        uint64_t tag = cursor_u64(in);
        uint64_t value = cursor_u64(in);
        if (tag == SETTING_AGGREGATION && value < COUNT_OF(aggregations))
            reader->settings.split = aggregations[value];
        else if (tag == SETTING_INTERVAL)
            reader->settings.interval_ms = value;
        else if (tag == SETTING_SCALE)
            reader->settings.no_scaling = !value;
    }
    if (!reader->counts.sources.count)
        reader->counts.split = reader->counts.split ?: reader->settings.split;
    reader->counts.no_scaling = reader->settings.no_scaling;
}

static struct error *add_source(struct replay *replay, struct counter counter, uint32_t thread)
{
    struct cursor in = cursor_over(replay->threads.items, replay->threads.count);
    in.swapped = recording_header(replay->recording)->storage.swapped;
    cursor_take_array(&in, thread, THREAD_ENTRY_SIZE);
    counter.tid = (pid_t)cursor_u64(&in);
    char comm[COMM_SIZE + 1] = "";
    const uint8_t *name = cursor_take(&in, COMM_SIZE);
    if (name)
        memcpy(comm, name, COMM_SIZE);
    else
        counter.tid = -1;
    enum counts_split split = replay->reader->counts.split;
    if (split != SPLIT_NONE && (split == SPLIT_THREAD ? counter.tid : counter.cpu) == -1)
        return error_new(ERROR_USAGE, "%s was not counted for each %s, so it cannot be split so",
                         recording_name(replay->recording),
                         split == SPLIT_THREAD ? "thread" : "CPU");
    TRY_ALLOC(VEC_RESIZE(&replay->values, replay->values.count + 1));
    return counts_add_source(&replay->reader->counts, &counter, comm);
}

static struct error *read_value(struct replay *replay, struct cursor *in)
{
    uint64_t number = table_get(&replay->events_by_id, cursor_u64(in));
    int32_t cpu = (int32_t)cursor_u32(in);
    uint32_t thread = cursor_u32(in);
    struct counter_value value = {cursor_u64(in)};
    value.time_enabled = cursor_u64(in);
    value.time_running = cursor_u64(in);
    if (!number || in->overrun)
        return error_new(ERROR_FORMAT, "%s has a damaged count", recording_name(replay->recording));
    uint64_t key = hash_pair(number, (uint64_t)thread << 32 | (uint32_t)cpu);
    if (!table_get(&replay->sources, key)) {
        TRY(add_source(replay, (struct counter){.event = (uint32_t)number - 1, .cpu = cpu},
                       thread));
        TRY_ALLOC(table_put(&replay->sources, key, replay->values.count));
    }
    replay->values.items[table_get(&replay->sources, key) - 1] = value;
    return NULL;
}

static struct error *read_record(struct replay *replay, const struct perf_event_header *record,
                                 reading_visitor *visit, void *context)
{
    struct cursor in = cursor_over(record + 1, record->size - sizeof *record);
    in.swapped = recording_header(replay->recording)->storage.swapped;
    if (record->type == RECORD_EVENT_UPDATE)
        return read_update(replay, &in);
    if (record->type == RECORD_STAT)
        return read_value(replay, &in);
    if (record->type == RECORD_STAT_CONFIG) {
        read_settings(replay->reader, &in);
    } else if (record->type == RECORD_THREAD_MAP) {
        cursor_u64(&in);
        replay->threads.count = 0;
        TRY_ALLOC(VEC_APPEND(&replay->threads, in.at, cursor_left(&in)));
    } else if (record->type == RECORD_STAT_ROUND) {
        struct reading reading = {replay->values.items, .is_last = cursor_u64(&in) == ROUND_FINAL};
        reading.total.elapsed = cursor_u64(&in);
        reading.interval.elapsed = reading.total.elapsed - replay->last_time;
        replay->last_time = reading.total.elapsed;
        replay->rounds++;
        /* cppcheck-suppress returnDanglingLifetime ; the result is an error, not the reading. */
        return visit(context, &reading);
    }
    return NULL;
}

struct error *stat_reader_run(struct stat_reader *reader, struct recording *recording,
                              reading_visitor *visit, void *context)
{
    AUTO(replay) struct replay replay = {reader, recording};
    TRY(read_events(&replay));
    AUTO(block) struct block block = {0};
    do {
        TRY(recording_next_block(recording, &block));
        RECORDS_EACH (record, block.records)
            TRY(read_record(&replay, record, visit, context));
    } while (block.records.size);
    if (!replay.rounds)
        return error_new(ERROR_NOT_FOUND,
                         "%s holds no counts. `locus stat record` writes them, and `locus report` "
                         "shows samples",
                         recording_name(recording));
    return NULL;
}

void stat_reader_cleanup(struct stat_reader *reader)
{
    counts_cleanup(&reader->counts);
    vec_cleanup(&reader->places);
    event_list_cleanup(&reader->events);
}
