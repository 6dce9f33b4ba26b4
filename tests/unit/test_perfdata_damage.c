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

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_flushed_file_is_whole),
        cmocka_unit_test(a_cut_anywhere_keeps_every_whole_sample),
        cmocka_unit_test(a_cut_in_a_large_file_keeps_every_whole_sample),
        cmocka_unit_test(a_cut_in_a_compressed_file_loses_at_most_a_round),
        cmocka_unit_test(garbage_at_the_end_keeps_the_samples_before_it),
        cmocka_unit_test(a_full_disk_leaves_a_whole_file),
        cmocka_unit_test(a_file_that_shrinks_is_an_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
