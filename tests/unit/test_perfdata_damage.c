/* What is left of a recording after a kill, a cut, garbage or a full disk. */
#include "model_check.h"

#include <signal.h>
#include <sys/resource.h>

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
        assert_false(is_damaged(recording));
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
        AUTO(model) struct model *model = model_new(&seed, 100, ~(uint64_t)PERF_SAMPLE_STACK_USER);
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

/* Returns how many samples are read, and requires each to be one of the model's, in its order. */
static uint64_t count_true_samples(struct recording *recording, const struct model *model)
{
    const struct perf_event_header *original = record_at(records_of(model), 0);
    AUTO(block) struct block block = {0};
    AUTO(block) struct block again = {0};
    uint64_t samples = 0;
    do {
        assert_ok(recording_next_block(recording, &block));
        RECORDS_EACH (record, block.records) {
            if (record->type != PERF_RECORD_SAMPLE)
                continue;
            while (original &&
                   (original->size != record->size || memcmp(original, record, record->size) != 0))
                original = record_after(records_of(model), original);
            assert_non_null(original);
            samples++;
        }
        if (block.records.size) {
            assert_ok(recording_reread_block(recording, block.place, &again));
            assert_int_equal(again.records.size, block.records.size);
            assert_memory_equal(again.records.data, block.records.data, block.records.size);
        }
    } while (block.records.size);
    return samples;
}

TEST(garbage_costs_only_the_samples_near_it_and_invents_none)
{
    uint64_t seed = 9;
    for (unsigned round = 0; round < 48; round++) {
        AUTO(model)
        struct model *model =
            model_new(&seed, 8000, ~(uint64_t)(PERF_SAMPLE_STACK_USER | PERF_SAMPLE_TIME));
        AUTO(fd) int fd = write_model(model, &seed, form_of(round), false);
        uint8_t garbage[4096];
        size_t size = round / 4 % 3 ? sizeof garbage : 1;
        off_t offset = 8192 + (off_t)random_below(&seed, (uint64_t)lseek(fd, 0, SEEK_END) - 16384);
        require(pread(fd, garbage, size, offset) > 0);
        for (size_t i = 0; i < size; i++)
            garbage[i] = round / 4 % 3 == 1 ? 0 : garbage[i] ^ (1 + random_below(&seed, 255));
        require(pwrite(fd, garbage, size, offset) > 0);
        AUTO(recording) struct recording *recording = NULL;
        assert_ok(open_fd(fd, &recording));
        uint64_t most_lost = form_of(round).compression_level ? 2 * (256 << 10) : 4 * 4096;
        assert_in_range(model->samples - count_true_samples(recording, model), 1,
                        most_lost * model->samples / model->records.size);
        assert_true(is_damaged(recording));
    }
}

TEST(a_first_pass_need_not_decompress_samples)
{
    uint64_t seed = 12;
    AUTO(model) struct model *model = model_new(&seed, 0, UINT64_MAX);
    VEC_EACH (event, &model->header.events)
        (*event)->attr.sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TIME;
    for (uint64_t time = 1; time <= 1000; time++) {
        uint64_t sample[] = {0, 0, time};
        memcpy(sample, &(struct perf_event_header){PERF_RECORD_SAMPLE, 0, sizeof sample}, 8);
        output_bytes(&model->records, sample, sizeof sample);
    }
    AUTO(fd) int fd = write_model(model, &seed, form_of(2), true);
    AUTO(recording) struct recording *recording = NULL;
    assert_ok(open_fd(fd, &recording));
    AUTO(block) struct block block = {0};
    assert_ok(recording_skim_block(recording, &block));
    assert_null(block.records.data);
    struct sample_run run = block_sample_run(recording, &block, 0, &(size_t){0});
    assert_true(run.count == 1000 && run.earliest == 1 && run.latest == 1000);
    assert_ok(recording_reread_block(recording, block.place, &block));
    assert_memory_equal(block.records.data, model->records.data, 24);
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

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_flushed_file_is_whole),
        cmocka_unit_test(a_cut_anywhere_keeps_every_whole_sample),
        cmocka_unit_test(a_cut_in_a_large_file_keeps_every_whole_sample),
        cmocka_unit_test(a_cut_in_a_compressed_file_loses_at_most_a_round),
        cmocka_unit_test(garbage_costs_only_the_samples_near_it_and_invents_none),
        cmocka_unit_test(a_first_pass_need_not_decompress_samples),
        cmocka_unit_test(a_full_disk_leaves_a_whole_file),
        cmocka_unit_test(a_file_that_shrinks_is_an_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
