/* Scaling and ratios, with pipes that play hardware counters. */
#include "test.h"

#include "view/text/stat_text.h"

static void add_counter(struct counters *counters, uint32_t event, int32_t cpu,
                        struct counter_value value)
{
    int ends[2];
    require(!pipe(ends));
    require(write(ends[1], &value, sizeof value) == sizeof value);
    close(ends[1]);
    require(VEC_PUSH(&counters->open, (struct counter){ends[0], event, cpu, -1}));
}

static void assert_counts(bool no_scaling, const char *expected)
{
    static const struct {
        const char *name;
        uint32_t type;
        uint64_t config;
    } names[] = {{"cpu-clock", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK},
                 {"cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES},
                 {"instructions", PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS},
                 {"branches", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_INSTRUCTIONS}};
    AUTO(event_list) struct event_list events = {0};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        struct perf_event_attr attr = {.type = names[i].type, .config = names[i].config};
        assert_ok(event_list_add(&events, names[i].name, &attr, &(struct event_spec *){NULL}));
    }
    AUTO(counters) struct counters counters = {.events = &events};
    add_counter(&counters, 0, 0, (struct counter_value){2000000, 100, 100});
    add_counter(&counters, 1, 0, (struct counter_value){1000000, 100, 25});
    add_counter(&counters, 1, 1, (struct counter_value){2000000, 100, 100});
    add_counter(&counters, 2, 0, (struct counter_value){6000000, 100, 50});
    add_counter(&counters, 3, 0, (struct counter_value){0, 100, 0});

    AUTO(tally) struct tally tally = {&events, SPLIT_NONE, no_scaling};
    AUTO(output) struct output out = {0};
    assert_ok(tally_attach(&tally, &counters));
    assert_ok(tally_read(&tally, &(struct tally_times){.elapsed = 4000000}));
    stat_write_counts(&(struct stat_format){.separator = ","}, &tally, 0, &out);
    assert_string_equal(output_text(&out), expected);
}

TEST(each_counter_is_scaled_by_its_own_share)
{
    assert_counts(false, "2.00,msec,cpu-clock,100,100.00,0.500,CPUs utilized\n"
                         "6000000,,cycles,125,62.50,3.000,GHz\n"
                         "12000000,,instructions,50,50.00,2.00,insn per cycle\n"
                         "<not counted>,,branches,0,0.00,,\n");
}

TEST(scaling_can_be_turned_off)
{
    assert_counts(true, "2.00,msec,cpu-clock,100,100.00,0.500,CPUs utilized\n"
                        "3000000,,cycles,125,62.50,1.500,GHz\n"
                        "6000000,,instructions,50,50.00,2.00,insn per cycle\n"
                        "<not counted>,,branches,0,0.00,,\n");
}

TEST(a_pinned_counter_that_loses_its_place_stops_growing)
{
    AUTO(event_list) struct event_list events = {0};
    assert_ok(event_list_add(&events, "cycles:D", &(struct perf_event_attr){.pinned = true},
                             &(struct event_spec *){NULL}));
    AUTO(counters) struct counters counters = {.events = &events};
    add_counter(&counters, 0, 0, (struct counter_value){1000, 100, 100});
    AUTO(tally) struct tally tally = {&events, SPLIT_NONE};
    assert_ok(tally_attach(&tally, &counters));
    assert_ok(tally_read(&tally, &(struct tally_times){0}));
    tally_clear(&tally);
    assert_ok(tally_read(&tally, &(struct tally_times){0}));
    AUTO(output) struct output out = {0};
    stat_write_counts(&(struct stat_format){.separator = ","}, &tally, 0, &out);
    require(output_text(&out) && strstr(output_text(&out), "<not counted>,,cycles:D,0,"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_counter_is_scaled_by_its_own_share),
        cmocka_unit_test(scaling_can_be_turned_off),
        cmocka_unit_test(a_pinned_counter_that_loses_its_place_stops_growing)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
