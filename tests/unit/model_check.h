/* Reads a recording that model_recording.h made, and checks every value in it. */
#pragma once

#include "model_recording.h"
#include "perfdata/reading/reader.h"
#include "perfdata/sample.h"

#define ASSERT_FIELD(actual, field, otherwise)                                                     \
    assert_int_equal(actual, type &(field) ? value_of(number, field) : (otherwise))

static inline void check_plain_fields(const struct sample *sample, uint64_t number)
{
    uint64_t type = sample->event->attr.sample_type;
    assert_int_equal(sample->event->index, number % EVENTS);
    assert_int_equal(sample->tid, type & PERF_SAMPLE_TID ? (int32_t)number + 1 : -1);
    ASSERT_FIELD(sample->ip, PERF_SAMPLE_IP, 0);
    ASSERT_FIELD(sample->time, PERF_SAMPLE_TIME, 0);
    ASSERT_FIELD(sample->address, PERF_SAMPLE_ADDR, 0);
    ASSERT_FIELD(sample->stream_id, PERF_SAMPLE_STREAM_ID, 0);
    ASSERT_FIELD(sample->period, PERF_SAMPLE_PERIOD, 11);
    ASSERT_FIELD(sample->weight, PERF_SAMPLE_WEIGHT, 0);
    ASSERT_FIELD(sample->data_source, PERF_SAMPLE_DATA_SRC, 0);
    ASSERT_FIELD(sample->transaction, PERF_SAMPLE_TRANSACTION, 0);
    ASSERT_FIELD(sample->physical_address, PERF_SAMPLE_PHYS_ADDR, 0);
    ASSERT_FIELD(sample->cgroup, PERF_SAMPLE_CGROUP, 0);
    ASSERT_FIELD(sample->data_page_size, PERF_SAMPLE_DATA_PAGE_SIZE, 0);
    ASSERT_FIELD(sample->code_page_size, PERF_SAMPLE_CODE_PAGE_SIZE, 0);
}

static inline void check_sample(const struct recording *recording,
                                const struct perf_event_header *record, uint64_t number)
{
    struct sample sample;
    assert_ok(sample_decode(recording, record, &sample));
    check_plain_fields(&sample, number);
    uint64_t type = sample.event->attr.sample_type;
    assert_int_equal(record_time(recording, record), sample.time);
    assert_int_equal(sample.callchain_size, type & PERF_SAMPLE_CALLCHAIN ? number % 7 : 0);
    for (uint32_t i = 0; i < sample.callchain_size; i++)
        assert_int_equal(sample.callchain[i], value_of(number, i));
    if (type & PERF_SAMPLE_RAW)
        assert_string_equal((const char *)sample.raw.data, "raw payload");
    assert_int_equal(sample.branch_count, type & PERF_SAMPLE_BRANCH_STACK ? number % 3 : 0);
    if (sample.branch_count)
        assert_int_equal(sample.branches[0].to, value_of(number, 2));
    uint64_t value = 0;
    assert_int_equal(sample_register(&sample.user_registers, 8, &value),
                     (type & PERF_SAMPLE_REGS_USER) && number % 3);
    assert_true(!value || value == value_of(number, 1));
    assert_int_equal(sample.user_stack.size,
                     type & PERF_SAMPLE_STACK_USER ? 4 * stack_words(number) : 0);
    if (type & PERF_SAMPLE_READ) {
        struct sample_counter counter = sample_counter_at(recording, &sample, 0);
        assert_true(counter.event == sample.event && counter.value == number + 1 &&
                    sample.time_enabled == number);
    }
}

static inline void check_mapping(const struct recording *recording,
                                 const struct perf_event_header *record, uint64_t number)
{
    struct side_record side;
    assert_ok(side_record_decode(recording, record, &side));
    assert_string_equal(side.mmap.path, "/bin/program");
    assert_true(side.mmap.start == number && side.mmap.inode == 77);
    assert_int_equal(side.origin.event->index, number % EVENTS);
    assert_int_equal(side.origin.time,
                     side.origin.event->attr.sample_type & PERF_SAMPLE_TIME ? number : 0);
    assert_int_equal(record_time(recording, record), side.origin.time);
}

/* Checks all that can be read. A recording of which nothing can be gives 0 samples. */
static inline uint64_t check_records(struct recording *recording)
{
    AUTO(block) struct block block = {0};
    AUTO(block) struct block again = {0};
    uint64_t samples = 0;
    do {
        struct error *error = recording_next_block(recording, &block);
        if (error) {
            assert_fails(error, "no whole sample");
            assert_int_equal(samples, 0);
        }
        RECORDS_EACH (record, block.records) {
            if (record->type == PERF_RECORD_SAMPLE)
                check_sample(recording, record, samples++);
            else if (record->type == PERF_RECORD_MMAP2)
                check_mapping(recording, record, samples);
        }
        if (block.records.size && recording_can_reread(recording)) {
            assert_ok(recording_reread_block(recording, block.place, &again));
            assert_int_equal(again.records.size, block.records.size);
            assert_memory_equal(again.records.data, block.records.data, block.records.size);
        }
    } while (block.records.size);
    return samples;
}

static inline bool is_damaged(const struct recording *recording)
{
    return recording->records_lost;
}

static inline struct error *open_fd(int fd, struct recording **out)
{
    /* Most files are mapped, and the others read. */
    uint64_t seed = (uint64_t)MAX(lseek(fd, 0, SEEK_END), 0);
    size_t map_window = seed % 3 ? random_below(&seed, 2 * seed) : 0;
    return recording_open(
        &(struct recording_options){
            .path = "test", .use_fd = true, .fd = fd, .map_window = map_window},
        out);
}

static inline void check_early_header(const struct recording *recording)
{
    const struct recording_header *header = recording_header(recording);
    assert_int_equal(header->events.count, EVENTS);
    assert_string_equal(header->events.items[1]->name, "second:u");
    assert_int_equal(header->events.items[2]->leader, 1);
    assert_string_equal(header->arch, "aarch64");
    assert_string_equal(header->command_line.items[0], "locus");
}
