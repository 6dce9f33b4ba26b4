/* The recorder's parts, fed with made-up rings and records. */
#include "base/clock.h"
#include "events/workload.h"
#include "perfdata/writer.h"
#include "record/intake.h"
#include "record/overlap.h"
#include "record/proc_maps.h"
#include "record/rings.h"
#include "test.h"

#include <signal.h>
#include <sys/mman.h>

static struct error *collect(void *context, struct bytes records)
{
    RECORDS_EACH (record, records)
        require((const uint8_t *)record + record->size <= records.data + records.size);
    TRY_ALLOC(VEC_APPEND((byte_vec *)context, records.data, records.size));
    return NULL;
}

/* Writes a record as the kernel does, and copies it to `written`. */
static void write_record(struct ring *ring, uint16_t size, uint64_t *seed, byte_vec *written)
{
    uint8_t *data = (uint8_t *)ring->control + ring->data_size;
    struct perf_event_header header = {.type = PERF_RECORD_SAMPLE, .size = size};
    uint8_t start[sizeof header];
    memcpy(start, &header, sizeof header);
    for (size_t i = 0; i < size; i++) {
        uint8_t byte = i < sizeof start ? start[i] : (uint8_t)random_below(seed, 256);
        data[ring->control->data_head++ % ring->data_size] = byte;
        require(VEC_PUSH(written, byte));
    }
}

TEST(a_ring_gives_back_whole_records_across_its_end)
{
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    AUTO(heap) void *memory = calloc(2, page);
    AUTO(rings) struct rings rings = {0};
    require(memory && VEC_RESERVE(&rings.joined, page));
    struct ring ring = {.control = memory, .data_size = page};
    AUTO(vec) byte_vec written = {0};
    AUTO(vec) byte_vec drained = {0};
    uint64_t seed = 1;
    for (int turn = 0; turn < 500; turn++) {
        for (uint64_t records = random_below(&seed, 8); records > 0; records--)
            write_record(&ring, (uint16_t)(8 + 8 * random_below(&seed, 60)), &seed, &written);
        assert_ok(ring_drain(&rings, &ring, collect, &drained));
    }
    assert_int_equal(drained.count, written.count);
    assert_memory_equal(drained.items, written.items, written.count);
}

TEST(a_line_of_maps_keeps_its_whole_path)
{
    char file[] = "7f00-9f00 r-xs 00026000 fe:1a 1488     /a b/c\\012d (deleted)";
    char anonymous[] = "1000-2000 rw-p 00000000 00:00 0 ";
    char cut[] = "1000-2000 rw";
    struct mmap_record mapping = {0};
    require(proc_maps_parse_line(file, &mapping));
    assert_string_equal(mapping.path, "/a b/c\nd (deleted)");
    assert_true(mapping.start == 0x7f00 && mapping.size == 0x2000 && mapping.offset == 0x26000);
    assert_true(mapping.major == 0xfe && mapping.minor == 0x1a && mapping.inode == 1488);
    assert_true(mapping.prot == (PROT_READ | PROT_EXEC) && mapping.flags == MAP_SHARED);
    require(proc_maps_parse_line(anonymous, &mapping));
    assert_string_equal(mapping.path, "//anon");
    assert_false(proc_maps_parse_line(cut, &mapping));
}

TEST(lists_of_cpus_are_sorted_and_checked)
{
    AUTO(vec) u32_vec cpus = {0};
    assert_ok(cpu_list_parse("8,0-2,1", &cpus));
    assert_int_equal(cpus.count, 4);
    assert_memory_equal(cpus.items, ((uint32_t[]){0, 1, 2, 8}), 4 * sizeof(uint32_t));
    static const char *const bad[] = {"", "1,", "3-1", "-1", "1-", "a", "0-4000000000"};
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_fails(cpu_list_parse(bad[i], &cpus), "not a list of CPUs");
}

static bool is_duplicate(struct overlap *overlap, const struct counter *counter, int32_t tid)
{
    bool duplicate = false;
    struct perf_event_header sample = {.type = PERF_RECORD_SAMPLE};
    assert_ok(
        overlap_check(overlap, &sample, &(struct record_source){counter, 1, tid, 0}, &duplicate));
    return duplicate;
}

TEST(a_thread_is_heard_through_one_counter_until_its_id_is_reused)
{
    const struct counter inherited = {.fd = 3}, own = {.fd = 4}, elsewhere = {.fd = 5, .cpu = 1};
    const struct counter tracker = {.fd = 6, .event = COUNTER_TRACKER};
    AUTO(overlap) struct overlap overlap = {0};
    assert_false(is_duplicate(&overlap, &inherited, 10));
    assert_true(is_duplicate(&overlap, &own, 10));
    assert_false(is_duplicate(&overlap, &inherited, 10));
    assert_false(is_duplicate(&overlap, &elsewhere, 10));
    assert_false(is_duplicate(&overlap, &own, 11));

    struct {
        struct perf_event_header header;
        uint32_t pid, parent_pid, tid, parent_tid;
    } fork = {{.type = PERF_RECORD_FORK}, 1, 1, 10, 11};
    bool duplicate = false;
    assert_ok(overlap_check(&overlap, &fork.header, &(struct record_source){&tracker, 1, 11, 500},
                            &duplicate));
    assert_false(is_duplicate(&overlap, &own, 10));
}

TEST(threads_that_ended_are_forgotten_and_the_living_are_not)
{
    const struct counter inherited = {.fd = 3}, own = {.fd = 4};
    const struct perf_event_header end = {.type = PERF_RECORD_EXIT};
    AUTO(overlap) struct overlap overlap = {0};
    assert_false(is_duplicate(&overlap, &inherited, 10));
    for (int32_t tid = 100; tid < 10000; tid++) {
        bool duplicate = false;
        struct record_source source = {&own, 1, tid, (uint64_t)tid * NS_PER_SECOND};
        assert_ok(overlap_check(&overlap, &end, &source, &duplicate));
    }
    assert_in_range(overlap.owners.count + overlap.exits.count, 1, 30);
    assert_true(is_duplicate(&overlap, &own, 10));
}

TEST(what_the_hardware_drops_is_lost_beside_what_a_full_ring_loses)
{
    struct event event = {.name = "cycles", .attr.read_format = PERF_FORMAT_LOST};
    struct event *listed[] = {&event};
    struct recording_header header = {.events = {listed, 1}};
    struct event_list events = {.specs = {&(struct event_spec){event.attr}, 1}};
    int ends[2];
    const uint64_t count_and_losses[] = {1000, 30};
    require(!pipe(ends) && write(ends[1], count_and_losses, sizeof count_and_losses) > 0);
    close(ends[1]);
    AUTO(counters) struct counters counters = {.events = &events};
    require(VEC_PUSH(&counters.open, (struct counter){.fd = ends[0]}));

    AUTO(fd) int fd = memfd_create("recording", 0);
    struct recorder_options options = {.events = &events, .no_evidence = true};
    struct recorder_output output = {fd, "the recording"};
    struct recorder_totals totals = {0};
    struct stage_context context = {&options, &output, &counters, &header, .totals = &totals};
    AUTO(pipeline) struct pipeline *pipeline = NULL;
    AUTO(intake) struct intake intake = {0};
    assert_ok(intake_open(&intake, &counters, &header, &totals));
    assert_ok(pipeline_open(&context, &pipeline));
    intake.pipeline = pipeline;

    AUTO(vec) byte_vec records = {0};
    assert_ok(side_record_encode(&(struct side_record){PERF_RECORD_LOST, .lost = 20}, &records));
    assert_ok(
        side_record_encode(&(struct side_record){PERF_RECORD_LOST_SAMPLES, .lost = 4}, &records));
    assert_ok(intake_take(&intake, (struct bytes){records.items, records.count}));
    assert_int_equal(totals.lost_samples, 24);
    assert_ok(intake_add_losses(&intake, 1));
    assert_int_equal(totals.lost_samples, 34);
}

TEST(a_command_is_refused_while_its_status_would_be_discarded)
{
    char *const argv[] = {"true", NULL};
    AUTO(workload) struct workload *workload = NULL;
    signal(SIGCHLD, SIG_IGN);
    struct error *error = workload_prepare(&(struct workload_options){argv}, &workload);
    assert_true(signal(SIGCHLD, SIG_DFL) == SIG_IGN);
    assert_fails(error, "ignores SIGCHLD");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_ring_gives_back_whole_records_across_its_end),
        cmocka_unit_test(a_line_of_maps_keeps_its_whole_path),
        cmocka_unit_test(lists_of_cpus_are_sorted_and_checked),
        cmocka_unit_test(a_thread_is_heard_through_one_counter_until_its_id_is_reused),
        cmocka_unit_test(threads_that_ended_are_forgotten_and_the_living_are_not),
        cmocka_unit_test(what_the_hardware_drops_is_lost_beside_what_a_full_ring_loses),
        cmocka_unit_test(a_command_is_refused_while_its_status_would_be_discarded),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
