/* Random recordings are written in each form, and read back. */
#include "base/file.h"
#include "model_check.h"
#include "perfdata/format.h"

#include <pthread.h>

static void check_whole(struct recording *recording, const struct model *model)
{
    check_early_header(recording);
    assert_int_equal(check_records(recording), model->samples);
    const struct recording_header *header = recording_header(recording);
    assert_false(is_damaged(recording));
    assert_int_equal(header->evidence.size, EVIDENCE_SIZE);
    assert_memory_equal(header->evidence.data, model->evidence, EVIDENCE_SIZE);
    assert_int_equal(header->build_ids.count, 1);
    assert_int_equal(header->build_ids.items[0].id.size, 8);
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
        cmocka_unit_test(attrs_are_as_small_as_their_fields_allow),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
