/* Workers that guess where records begin must find just the blocks that one reader finds. */
#include "test.h"

#include "base/file.h"
#include "perfdata/features/feature.h"
#include "perfdata/format.h"
#include "perfdata/record.h"
#include "perfdata/recording.h"

#include <sys/mman.h>

enum { FILE_SIZE = 6 << 20, DECOY_SIZE = 64 };

static void put_header(struct output *out, uint32_t type, size_t size)
{
    output_bytes(out, &(struct perf_event_header){type, 0, (uint16_t)size}, 8);
}

/* A sample's tail is full of what looks like other samples, as a copy of a profiler's stack is. */
static void put_sample(struct output *out, uint64_t *seed, uint64_t time, size_t most_decoys)
{
    size_t decoys = random_below(seed, most_decoys);
    put_header(out, PERF_RECORD_SAMPLE, 24 + decoys * DECOY_SIZE);
    output_u64(out, time);
    output_u64(out, 0);
    for (size_t i = 0; i < decoys; i++) {
        put_header(out, PERF_RECORD_SAMPLE, DECOY_SIZE);
        output_repeat(out, 1, DECOY_SIZE - 8);
    }
}

static int write_file(uint64_t *seed, size_t most_decoys, bool is_damaged)
{
    struct perf_event_attr attr = {.size = sizeof attr, .sample_type = PERF_SAMPLE_TIME};
    AUTO(output) struct output out = {0};
    output_u64(&out, FILE_MAGIC);
    output_u64(&out, PIPE_HEADER_SIZE);
    put_header(&out, RECORD_HEADER_ATTR, 8 + sizeof attr);
    output_bytes(&out, &attr, sizeof attr);
    for (uint64_t time = 1; out.size < FILE_SIZE; time++) {
        put_sample(&out, seed, time, most_decoys);
        if (!random_below(seed, 20))
            put_header(&out, RECORD_FINISHED_ROUND, 8);
    }
    require(!out.failure);
    if (is_damaged)
        memset(out.data + FILE_SIZE / 4 + random_below(seed, FILE_SIZE / 2), 0xff, 70000);
    int fd = memfd_create("recording", 0);
    assert_ok(file_write_all(fd, "test", out.data, out.size));
    return fd;
}

/* Lists each block's place, and each run of samples in it. */
static u64_vec survey(int fd, unsigned workers)
{
    AUTO(recording) struct recording *recording = NULL;
    struct recording_options options = {"test", .use_fd = true, fd, .map_window = 1 << 20};
    assert_ok(recording_open(&options, &recording));
    recording_set_workers(recording, workers);
    AUTO(block) struct block block = {0};
    u64_vec facts = {0};
    do {
        assert_ok(recording_skim_block(recording, &block));
        require(VEC_PUSH(&facts, block.place.offset) && VEC_PUSH(&facts, block.records.size));
        for (size_t done = 0, taken = 0; done < block.records.size;) {
            struct sample_run run = block_sample_run(recording, &block, done, &taken);
            require(VEC_PUSH(&facts, run.count) && VEC_PUSH(&facts, run.latest));
            const struct perf_event_header *record = (const void *)(block.records.data + done);
            done += run.count ? run.size : ALIGN_UP((size_t)record->size, 8);
        }
    } while (block.records.size);
    return facts;
}

TEST(decoys_and_damage_change_nothing)
{
    static const size_t most_decoys[] = {1, 4, 100, 1000};
    uint64_t seed = 3;
    for (size_t round = 0; round < 2 * COUNT_OF(most_decoys); round++) {
        AUTO(fd) int fd = write_file(&seed, most_decoys[round / 2], round % 2);
        AUTO(vec) u64_vec alone = survey(fd, 1);
        assert_true(alone.count > 100);
        for (unsigned workers = 2; workers <= 8; workers *= 4) {
            AUTO(vec) u64_vec together = survey(fd, workers);
            assert_int_equal(together.count, alone.count);
            assert_memory_equal(together.items, alone.items, alone.count * sizeof *alone.items);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(decoys_and_damage_change_nothing)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
