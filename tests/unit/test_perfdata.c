/* Random recordings are written, harmed and read back. */
#include "base/file.h"
#include "base/output.h"
#include "perfdata/feature.h"
#include "perfdata/format.h"
#include "perfdata/recording.h"
#include "perfdata/sample.h"
#include "perfdata/writer.h"
#include "test.h"

#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>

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

static void model_free(struct model *model)
{
    vec_cleanup(&model->header.events);
    vec_cleanup(&model->header.build_ids);
    vec_cleanup(&model->header.command_line);
    output_cleanup(&model->records);
    free(model);
}
DEFINE_CLEANUP(model, model_free)

static uint64_t value_of(uint64_t number, uint64_t field)
{
    return (number + 1) * 0x9e3779b97f4a7c15 ^ field;
}

static void put_fields(struct output *out, uint64_t type, uint64_t number, const uint64_t *fields)
{
    for (; *fields; fields++)
        if (type & *fields)
            output_u64(out, value_of(number, *fields));
}

static void put_words(struct output *out, uint64_t number, uint64_t count)
{
    for (uint64_t i = 0; i < count; i++)
        output_u64(out, value_of(number, i));
}

/* One in a hundred is nearly as large as a record can be. */
static uint64_t stack_words(uint64_t number)
{
    return number % 100 == 99 ? 8000 : number % 9;
}

static void put_variable_fields(struct output *out, const struct event *event, uint64_t number)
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

static void add_sample(struct model *model)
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

static void add_mapping(struct model *model)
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

static struct model *model_new(uint64_t *seed, size_t samples, uint64_t allowed_fields)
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
static void model_finish(struct model *model)
{
    for (size_t i = 0; i < EVIDENCE_SIZE; i++)
        model->evidence[i] = (uint8_t)(i % 251);
    model->header.evidence = (struct bytes){model->evidence, EVIDENCE_SIZE};
    require(VEC_PUSH(
        &model->header.build_ids,
        (struct recorded_build_id){"/bin/program", -1, PERF_RECORD_MISC_USER, {8, "12345678"}}));
}

static struct bytes records_of(const struct model *model)
{
    return (struct bytes){(const uint8_t *)model->records.data, model->records.size};
}

/* Adds each record in two pieces, as a ring's end would split it, with a round now and then. */
static struct error *add_all(const struct model *model, struct writer *writer, uint64_t *seed)
{
    RECORDS_EACH (record, records_of(model)) {
        const uint8_t *start = (const uint8_t *)record;
        size_t split = random_below(seed, record->size);
        TRY(writer_add(writer, (struct bytes){start, split},
                       (struct bytes){start + split, record->size - split}));
        if (!random_below(seed, 8))
            TRY(writer_end_round(writer));
    }
    return writer_flush(writer);
}

static int write_model(struct model *model, uint64_t *seed, struct writer_options options,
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

#define ASSERT_FIELD(actual, field, otherwise)                                                     \
    assert_int_equal(actual, type &(field) ? value_of(number, field) : (otherwise))

static void check_plain_fields(const struct sample *sample, uint64_t number)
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

static void check_sample(const struct recording *recording, const struct perf_event_header *record,
                         uint64_t number)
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

static void check_mapping(const struct recording *recording, const struct perf_event_header *record,
                          uint64_t number)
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
static uint64_t check_records(struct recording *recording)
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

static struct error *open_fd(int fd, struct recording **out)
{
    /* Most files get a mapping that ends somewhere within them. */
    uint64_t seed = (uint64_t)MAX(lseek(fd, 0, SEEK_END), 0);
    size_t map_limit = seed % 3 ? random_below(&seed, 2 * seed) : 0;
    return recording_open(
        &(struct recording_options){
            .path = "test", .use_fd = true, .fd = fd, .map_limit = map_limit},
        out);
}

static void check_early_header(const struct recording *recording)
{
    const struct recording_header *header = recording_header(recording);
    assert_int_equal(header->events.count, EVENTS);
    assert_string_equal(header->events.items[1]->name, "second:u");
    assert_int_equal(header->events.items[2]->leader, 1);
    assert_string_equal(header->arch, "aarch64");
    assert_string_equal(header->command_line.items[0], "locus");
}

static void check_whole(struct recording *recording, const struct model *model)
{
    check_early_header(recording);
    assert_int_equal(check_records(recording), model->samples);
    const struct recording_header *header = recording_header(recording);
    assert_false(recording_is_damaged(recording));
    assert_int_equal(header->evidence.size, EVIDENCE_SIZE);
    assert_memory_equal(header->evidence.data, model->evidence, EVIDENCE_SIZE);
    assert_int_equal(header->build_ids.count, 1);
    assert_int_equal(header->build_ids.items[0].id.size, 8);
}

static struct writer_options form_of(unsigned number)
{
    return (struct writer_options){.pipe_format = number & 1,
                                   .compression_level = (int)(number & 2)};
}

TEST(what_is_written_is_read_back)
{
    uint64_t seed = 1;
    for (unsigned round = 0; round < 48; round++) {
        AUTO(model)
        struct model *model =
            model_new(&seed, round < 4 ? 0 : random_below(&seed, 4000), UINT64_MAX);
        AUTO(fd) int fd = write_model(model, &seed, form_of(round), true);
        AUTO(recording) struct recording *recording = NULL;
        assert_ok(open_fd(fd, &recording));
        check_whole(recording, model);
        assert_ok(recording_rewind(recording));
        check_whole(recording, model);
    }
}

static u64_vec block_sizes(struct recording *recording)
{
    u64_vec sizes = {0};
    AUTO(block) struct block block = {0};
    do {
        assert_ok(recording_next_block(recording, &block));
        require(VEC_PUSH(&sizes, block.records.size));
    } while (block.records.size);
    return sizes;
}

TEST(a_rewind_gives_the_same_blocks)
{
    uint64_t seed = 2;
    for (unsigned form = 0; form < 4; form++) {
        AUTO(model) struct model *model = model_new(&seed, 20000, UINT64_MAX);
        AUTO(fd) int fd = write_model(model, &seed, form_of(form), true);
        AUTO(recording) struct recording *recording = NULL;
        assert_ok(open_fd(fd, &recording));
        AUTO(vec) u64_vec first = block_sizes(recording);
        assert_ok(recording_rewind(recording));
        AUTO(vec) u64_vec second = block_sizes(recording);
        assert_true(first.count > 4 && first.count == second.count);
        assert_memory_equal(first.items, second.items, first.count * sizeof *first.items);
    }
}

struct feeding {
    int from, to;
};

static void *feed_in_scraps(void *context)
{
    const struct feeding *feeding = context;
    uint64_t seed = 3;
    uint8_t scrap[3000];
    off_t offset = 0;
    for (ssize_t size = 0;
         (size = pread(feeding->from, scrap, 1 + random_below(&seed, sizeof scrap), offset)) > 0;
         offset += size)
        error_free(file_write_all(feeding->to, "pipe", scrap, (size_t)size));
    close(feeding->to);
    return NULL;
}

TEST(a_pipe_may_arrive_in_scraps)
{
    uint64_t seed = 4;
    for (unsigned form = 0; form < 4; form++) {
        AUTO(model) struct model *model = model_new(&seed, 1000, UINT64_MAX);
        AUTO(fd) int fd = write_model(model, &seed, form_of(form), true);
        int ends[2] = {-1, -1};
        require(!pipe(ends));
        pthread_t feeder = 0;
        struct feeding feeding = {fd, ends[1]};
        require(!pthread_create(&feeder, NULL, feed_in_scraps, &feeding));
        AUTO(recording) struct recording *recording = NULL;
        assert_ok(open_fd(ends[0], &recording));
        assert_int_equal(recording_can_rewind(recording), !form_of(form).pipe_format);
        check_whole(recording, model);
        pthread_join(feeder, NULL);
        close(ends[0]);
    }
}

TEST(a_flushed_file_is_whole)
{
    uint64_t seed = 5;
    for (unsigned form = 0; form < 4; form++) {
        AUTO(model) struct model *model = model_new(&seed, 500, UINT64_MAX);
        AUTO(fd) int fd = write_model(model, &seed, form_of(form), false);
        AUTO(recording) struct recording *recording = NULL;
        assert_ok(open_fd(fd, &recording));
        check_early_header(recording);
        assert_int_equal(check_records(recording), model->samples);
        assert_false(recording_is_damaged(recording));
    }
}

/* For each sample, how much of the file it takes to hold it. Not for compressed files. */
static u64_vec sample_ends(int fd)
{
    AUTO(recording) struct recording *recording = NULL;
    assert_ok(open_fd(fd, &recording));
    u64_vec ends = {0};
    AUTO(block) struct block block = {0};
    do {
        assert_ok(recording_next_block(recording, &block));
        uint64_t end = block.place.offset;
        RECORDS_EACH (record, block.records) {
            end += record->size;
            require(record->type != PERF_RECORD_SAMPLE || VEC_PUSH(&ends, end));
        }
    } while (block.records.size);
    return ends;
}

static uint64_t samples_after_cut(int fd, off_t size)
{
    require(!ftruncate(fd, size));
    AUTO(recording) struct recording *recording = NULL;
    struct error *error = open_fd(fd, &recording);
    if (error) {
        assert_fails(error, "test ");
        return 0;
    }
    uint64_t samples = check_records(recording);
    if (samples)
        check_early_header(recording);
    return samples;
}

/* Every byte, and so every record boundary. */
TEST(a_cut_anywhere_keeps_every_whole_sample)
{
    uint64_t seed = 6;
    for (unsigned form = 0; form < 2; form++) {
        AUTO(model) struct model *model = model_new(&seed, 25, UINT64_MAX);
        AUTO(fd) int fd = write_model(model, &seed, form_of(form), false);
        AUTO(vec) u64_vec ends = sample_ends(fd);
        for (off_t size = lseek(fd, 0, SEEK_END); size >= 0; size--) {
            ends.count -= ends.count && VEC_LAST(&ends) > (uint64_t)size;
            assert_int_equal(samples_after_cut(fd, size), ends.count);
        }
    }
}

TEST(a_cut_in_a_large_file_keeps_every_whole_sample)
{
    uint64_t seed = 7;
    AUTO(model) struct model *model = model_new(&seed, 6000, UINT64_MAX);
    AUTO(fd) int fd = write_model(model, &seed, form_of(0), true);
    AUTO(vec) u64_vec ends = sample_ends(fd);
    for (off_t size = lseek(fd, 0, SEEK_END); size > 0; size -= (off_t)random_below(&seed, 60000)) {
        while (ends.count && VEC_LAST(&ends) > (uint64_t)size)
            ends.count--;
        assert_int_equal(samples_after_cut(fd, size), ends.count);
    }
}

TEST(a_cut_in_a_compressed_file_loses_at_most_a_round)
{
    uint64_t seed = 8;
    for (unsigned form = 2; form < 4; form++) {
        AUTO(model) struct model *model = model_new(&seed, 60, ~(uint64_t)PERF_SAMPLE_STACK_USER);
        AUTO(fd) int fd = write_model(model, &seed, form_of(form), false);
        uint64_t before = model->samples;
        unsigned steps = 0;
        for (off_t size = lseek(fd, 0, SEEK_END); size >= 0; size--) {
            uint64_t samples = samples_after_cut(fd, size);
            assert_in_range(samples, before - MIN(before, 40), before);
            steps += samples < before;
            before = samples;
        }
        assert_true(steps > 3 && before == 0);
    }
}

TEST(garbage_at_the_end_keeps_the_samples_before_it)
{
    uint64_t seed = 9;
    for (unsigned round = 0; round < 30; round++) {
        AUTO(model) struct model *model = model_new(&seed, 300, UINT64_MAX);
        AUTO(fd) int fd = write_model(model, &seed, form_of(round % 2), true);
        AUTO(vec) u64_vec ends = sample_ends(fd);
        size_t kept = 1 + random_below(&seed, ends.count - 1);
        uint8_t garbage[4096];
        for (size_t i = 0; i < sizeof garbage; i++)
            garbage[i] = round % 3 ? (uint8_t)random_below(&seed, 256) : 0;
        require(pwrite(fd, garbage, sizeof garbage, (off_t)ends.items[kept - 1]) > 0);
        AUTO(recording) struct recording *recording = NULL;
        assert_ok(open_fd(fd, &recording));
        assert_int_equal(check_records(recording), kept);
        assert_true(recording_is_damaged(recording));
    }
}

static struct error *write_within(struct model *model, struct writer_options options, rlim_t limit)
{
    uint64_t seed = limit;
    struct rlimit old = {0};
    require(!getrlimit(RLIMIT_FSIZE, &old) && signal(SIGXFSZ, SIG_IGN) != SIG_ERR);
    AUTO(writer) struct writer *writer = NULL;
    assert_ok(writer_open(&options, &model->header, &writer));
    require(!setrlimit(RLIMIT_FSIZE, &(struct rlimit){limit, old.rlim_max}));
    struct error *error = add_all(model, writer, &seed);
    model_finish(model);
    struct error *at_end = writer_finish(writer);
    require(!setrlimit(RLIMIT_FSIZE, &old));
    if (error)
        error_free(at_end);
    return error ? error : at_end;
}

TEST(a_full_disk_leaves_a_whole_file)
{
    uint64_t seed = 10;
    for (unsigned round = 0; round < 40; round++) {
        AUTO(model) struct model *model = model_new(&seed, round < 4 ? 20 : 3000, UINT64_MAX);
        AUTO(fd) int fd = memfd_create("recording", 0);
        struct writer_options options = {fd, "test", .compression_level = (int)(round % 2)};
        assert_fails(write_within(model, options, 70000 + random_below(&seed, 70000)),
                     "cannot write test");
        AUTO(recording) struct recording *recording = NULL;
        assert_ok(recording_open(&(struct recording_options){"test", true, fd, .strict = true},
                                 &recording));
        check_early_header(recording);
        assert_in_range(check_records(recording), 20, model->samples);
    }
}

TEST(a_file_that_shrinks_is_an_error)
{
    uint64_t seed = 11;
    AUTO(model) struct model *model = model_new(&seed, 100, UINT64_MAX);
    AUTO(fd) int fd = write_model(model, &seed, form_of(0), true);
    AUTO(recording) struct recording *recording = NULL;
    assert_ok(recording_open(&(struct recording_options){"test", true, fd}, &recording));
    require(!ftruncate(fd, 100));
    AUTO(block) struct block block = {0};
    assert_fails(recording_next_block(recording, &block), "shrank");
}

TEST(attrs_are_as_small_as_their_fields_allow)
{
    const uint64_t cases[][2] = {{0, PERF_ATTR_SIZE_VER0}, {1, PERF_ATTR_SIZE_VER3}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        uint64_t seed = 12;
        AUTO(model) struct model *model = model_new(&seed, 1, PERF_SAMPLE_IP);
        model->events[1].attr.sample_regs_user = cases[i][0];
        AUTO(fd) int fd = write_model(model, &seed, form_of(0), true);
        struct file_header header = {0};
        require(pread(fd, &header, sizeof header, 0) > 0);
        assert_int_equal(header.attr_entry_size, cases[i][1] + sizeof(struct file_section));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_is_written_is_read_back),
        cmocka_unit_test(a_rewind_gives_the_same_blocks),
        cmocka_unit_test(a_pipe_may_arrive_in_scraps),
        cmocka_unit_test(a_flushed_file_is_whole),
        cmocka_unit_test(a_cut_anywhere_keeps_every_whole_sample),
        cmocka_unit_test(a_cut_in_a_large_file_keeps_every_whole_sample),
        cmocka_unit_test(a_cut_in_a_compressed_file_loses_at_most_a_round),
        cmocka_unit_test(garbage_at_the_end_keeps_the_samples_before_it),
        cmocka_unit_test(a_full_disk_leaves_a_whole_file),
        cmocka_unit_test(a_file_that_shrinks_is_an_error),
        cmocka_unit_test(attrs_are_as_small_as_their_fields_allow),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
