/* Random recordings whose every value can be worked out again. model_check.h does that. */
#pragma once

#include "base/output.h"
#include "perfdata/features/feature.h"
#include "perfdata/writer.h"
#include "test.h"

#include <sys/mman.h>

enum { EVENTS = 3, EVIDENCE_SIZE = 150001 };

/* A recording as it was meant: each value in a sample follows from its number. */
struct model {
    struct event events[EVENTS];
    uint64_t ids[EVENTS];
    struct recording_header header;
    struct output records;
    uint64_t samples;
    uint8_t evidence[EVIDENCE_SIZE];
};

static inline void model_free(struct model *model)
{
    vec_cleanup(&model->header.events);
    vec_cleanup(&model->header.build_ids);
    vec_cleanup(&model->header.command_line);
    output_cleanup(&model->records);
    free(model);
}
DEFINE_CLEANUP(model, model_free)

static inline uint64_t value_of(uint64_t number, uint64_t field)
{
    return (number + 1) * 0x9e3779b97f4a7c15 ^ field;
}

static inline void put_fields(struct output *out, uint64_t type, uint64_t number,
                              const uint64_t *fields)
{
    for (; *fields; fields++)
        if (type & *fields)
            output_u64(out, value_of(number, *fields));
}

static inline void put_words(struct output *out, uint64_t number, uint64_t count)
{
    for (uint64_t i = 0; i < count; i++)
        output_u64(out, value_of(number, i));
}

/* One in a hundred is nearly as large as a record can be. */
static inline uint64_t stack_words(uint64_t number)
{
    return number % 100 == 99 ? 8000 : number % 9;
}

static inline void put_variable_fields(struct output *out, const struct event *event,
                                       uint64_t number)
{
    uint64_t type = event->attr.sample_type;
    if (type & PERF_SAMPLE_READ) {
        const uint64_t group[] = {1, number, number + 1, event->ids[0]};
        output_bytes(out, group, sizeof group);
    }
    if (type & PERF_SAMPLE_CALLCHAIN) {
        output_u64(out, number % 7);
        put_words(out, number, number % 7);
    }
    if (type & PERF_SAMPLE_RAW) {
        output_u32(out, 12);
        output_bytes(out, "raw payload", 12);
    }
    if (type & PERF_SAMPLE_BRANCH_STACK) {
        output_u64(out, number % 3);
        put_words(out, number, 1 + 3 * (number % 3));
    }
    if (type & PERF_SAMPLE_REGS_USER) {
        output_u64(out, number % 3);
        put_words(out, number, number % 3 ? 2 : 0);
    }
    if (type & PERF_SAMPLE_STACK_USER) {
        output_u64(out, 8 * stack_words(number));
        put_words(out, number, stack_words(number));
        if (stack_words(number))
            output_u64(out, 4 * stack_words(number));
    }
}

static inline void add_sample(struct model *model)
{
    uint64_t number = model->samples++;
    const struct event *event = &model->events[number % EVENTS];
    uint64_t type = event->attr.sample_type;
    struct output *out = &model->records;
    size_t start = out->size;
    output_u64(out, 0);
    output_u64(out, event->ids[0]);
    put_fields(out, type, number, (const uint64_t[]){PERF_SAMPLE_IP, 0});
    if (type & PERF_SAMPLE_TID) {
        output_u32(out, (uint32_t)number);
        output_u32(out, (uint32_t)number + 1);
    }
    put_fields(out, type, number, (const uint64_t[]){PERF_SAMPLE_TIME, PERF_SAMPLE_ADDR, 0});
    if (type & PERF_SAMPLE_ID)
        output_u64(out, event->ids[0]);
    put_fields(out, type, number,
               (const uint64_t[]){PERF_SAMPLE_STREAM_ID, PERF_SAMPLE_CPU, PERF_SAMPLE_PERIOD, 0});
    put_variable_fields(out, event, number);
    put_fields(
        out, type, number,
        (const uint64_t[]){PERF_SAMPLE_WEIGHT, PERF_SAMPLE_DATA_SRC, PERF_SAMPLE_TRANSACTION, 0});
    if (type & PERF_SAMPLE_REGS_INTR) {
        output_u64(out, PERF_SAMPLE_REGS_ABI_64);
        put_words(out, number, 1);
    }
    put_fields(out, type, number,
               (const uint64_t[]){PERF_SAMPLE_PHYS_ADDR, PERF_SAMPLE_CGROUP,
                                  PERF_SAMPLE_DATA_PAGE_SIZE, PERF_SAMPLE_CODE_PAGE_SIZE, 0});
    require(!out->failure);
    struct perf_event_header header = {PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER,
                                       (uint16_t)(out->size - start)};
    memcpy(out->data + start, &header, sizeof header);
}

static inline void add_mapping(struct model *model)
{
    struct side_record record = {
        .type = PERF_RECORD_MMAP2,
        .origin = {&model->events[model->samples % EVENTS], .time = model->samples, .pid = 5,
                   .tid = 6},
        .mmap = {.pid = 5, .tid = 6, .start = model->samples, .inode = 77, .path = "/bin/program"}};
    AUTO(vec) byte_vec bytes = {0};
    assert_ok(side_record_encode(&record, &bytes));
    output_bytes(&model->records, bytes.items, bytes.count);
}

static inline struct model *model_new(uint64_t *seed, size_t samples, uint64_t allowed_fields)
{
    static const char *const names[EVENTS] = {"first", "second:u", "third"};
    struct model *model = calloc(1, sizeof *model);
    require(model);
    for (uint32_t i = 0; i < EVENTS; i++) {
        uint64_t type = random_below(seed, PERF_SAMPLE_WEIGHT_STRUCT) & allowed_fields &
                        ~(uint64_t)PERF_SAMPLE_AUX;
        model->ids[i] = 100 + i;
        model->events[i] = (struct event){
            .attr = {.type = PERF_TYPE_SOFTWARE,
                     .sample_type = type | PERF_SAMPLE_IDENTIFIER,
                     .sample_period = 11,
                     .sample_id_all = 1,
                     .read_format =
                         PERF_FORMAT_GROUP | PERF_FORMAT_ID | PERF_FORMAT_TOTAL_TIME_ENABLED,
                     .branch_sample_type =
                         type & PERF_SAMPLE_BRANCH_STACK ? PERF_SAMPLE_BRANCH_HW_INDEX : 0,
                     .sample_regs_user = type & PERF_SAMPLE_REGS_USER ? 0x180 : 0,
                     .sample_regs_intr = type & PERF_SAMPLE_REGS_INTR ? 0x4 : 0},
            .name = names[i],
            .index = i,
            .leader = MIN(i, 1),
            .ids = &model->ids[i],
            .id_count = 1};
        require(VEC_PUSH(&model->header.events, &model->events[i]));
    }
    model->header.arch = "aarch64";
    require(VEC_PUSH(&model->header.command_line, "locus"));
    while (model->samples < samples)
        (random_below(seed, 10) ? add_sample : add_mapping)(model);
    return model;
}

/* What is known only when a recording ends. */
static inline void model_finish(struct model *model)
{
    for (size_t i = 0; i < EVIDENCE_SIZE; i++)
        model->evidence[i] = (uint8_t)(i % 251);
    model->header.evidence = (struct bytes){model->evidence, EVIDENCE_SIZE};
    require(VEC_PUSH(
        &model->header.build_ids,
        (struct recorded_build_id){"/bin/program", -1, PERF_RECORD_MISC_USER, {8, "12345678"}}));
}

static inline struct bytes records_of(const struct model *model)
{
    return (struct bytes){(const uint8_t *)model->records.data, model->records.size};
}

/* Adds each record, with a round now and then. */
static inline struct error *add_all(const struct model *model, struct writer *writer,
                                    uint64_t *seed)
{
    RECORDS_EACH (record, records_of(model)) {
        TRY(writer_add(writer, (struct bytes){(const uint8_t *)record, record->size}));
        if (!random_below(seed, 8))
            TRY(writer_end_round(writer));
    }
    return writer_flush(writer);
}

static inline int write_model(struct model *model, uint64_t *seed, struct writer_options options,
                              bool finish)
{
    options.fd = memfd_create("recording", 0);
    options.name = "test";
    AUTO(writer) struct writer *writer = NULL;
    assert_ok(writer_open(&options, &model->header, &writer));
    assert_ok(add_all(model, writer, seed));
    if (finish) {
        model_finish(model);
        assert_ok(writer_finish(writer));
    }
    assert_int_equal(writer_size(writer), lseek(options.fd, 0, SEEK_END));
    return options.fd;
}

static inline struct writer_options form_of(unsigned number)
{
    return (struct writer_options){.pipe_format = number & 1,
                                   .compression_level = (int)(number & 2)};
}
