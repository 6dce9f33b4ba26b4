/* Scaling and ratios, with values that play hardware counters. */
#include "test.h"

#include "view/text/stat_text.h"

struct played {
    uint32_t event;
    int32_t cpu;
    pid_t tid;
    struct counter_value value;
};

static void assert_text(struct counts settings, const struct played *counters, size_t count,
                        struct stat_format format, const char *expected)
{
    AUTO(counts) struct counts counts = settings;
    struct counter_value values[8];
    for (size_t i = 0; i < count; i++) {
        struct counter counter = {-1, counters[i].event, counters[i].cpu, counters[i].tid};
        assert_ok(counts_add_source(&counts, &counter, "=a,b"));
        values[i] = counters[i].value;
    }
    counts_update(&counts, values, &(struct counts_times){.elapsed = 4000000});
    AUTO(output) struct output out = {0};
    format.separator = ",";
    stat_write_result(&format, &counts, &(struct stat_result){0}, &out);
    assert_string_equal(output_text(&out), expected);
}

static struct event_spec *add(struct event_list *events, const char *name, uint32_t type,
                              uint64_t config)
{
    struct event_spec *spec = NULL;
    assert_ok(
        event_list_add(events, name, &(struct perf_event_attr){type, .config = config}, &spec));
    return spec;
}

static void assert_counts(bool no_scaling, struct stat_format format, const char *expected)
{
    AUTO(event_list) struct event_list events = {0};
    add(&events, "cpu-clock", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK);
    add(&events, "cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES);
    add(&events, "instructions", PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS);
    add(&events, "branches", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_INSTRUCTIONS);
    const struct played counters[] = {{0, 0, -1, {2000000, 100, 100}},
                                      {1, 0, -1, {1000000, 100, 25}},
                                      {1, 1, -1, {2000000, 100, 100}},
                                      {2, 0, -1, {6000000, 100, 50}},
                                      {3, 0, -1, {0, 100, 0}}};
    assert_text((struct counts){&events, SPLIT_NONE, no_scaling}, counters, COUNT_OF(counters),
                format, expected);
}

TEST(each_counter_is_scaled_by_its_own_share)
{
    assert_counts(false, (struct stat_format){0},
                  "2.00,msec,cpu-clock,100,100.00,0.500,CPUs utilized\n"
                  "6000000,,cycles,125,62.50,3.000,GHz\n"
                  "12000000,,instructions,50,50.00,2.00,insn per cycle\n"
                  "<not counted>,,branches,0,0.00,,\n");
}

TEST(scaling_can_be_turned_off)
{
    assert_counts(true, (struct stat_format){.metrics_only = true},
                  "CPUs utilized,GHz,insn per cycle,branches/sec,\n0.500,1.500,2.00,,\n");
}

TEST(a_ratio_stays_within_one_kind_of_core)
{
    AUTO(event_list) struct event_list events = {0};
    add(&events, "cpu_atom/cycles/", PERF_TYPE_HARDWARE, UINT64_C(10) << 32);
    add(&events, "cpu_core/cycles/", PERF_TYPE_HARDWARE, UINT64_C(4) << 32);
    add(&events, "cpu_atom/instructions/", PERF_TYPE_HARDWARE, UINT64_C(10) << 32 | 1);
    add(&events, "cpu_core/instructions/", 4, 0xc0);
    const struct played counters[] = {{0, 1, -1, {100, 1, 1}},
                                      {1, 0, -1, {200, 1, 1}},
                                      {2, 1, -1, {50, 1, 1}},
                                      {3, 0, -1, {600, 1, 1}}};
    assert_text((struct counts){&events}, counters, COUNT_OF(counters),
                (struct stat_format){.metrics_only = true},
                "cpu_atom/instructions/ insn per cycle,cpu_core/instructions/ insn per cycle,\n"
                "0.50,3.00,\n");
}

TEST(a_threads_counters_on_each_cpu_are_scaled_together)
{
    AUTO(event_list) struct event_list events = {0};
    add(&events, "a/b=1,c=2/", PERF_TYPE_RAW, 1);
    const struct played counters[] = {{0, 0, 7, {10, 100, 10}}, {0, 1, 7, {40, 100, 40}}};
    assert_text((struct counts){&events, SPLIT_THREAD}, counters, COUNT_OF(counters),
                (struct stat_format){0}, "'=a.b-7,100,,a/b=1.c=2/,50,50.00,,\n");
}

TEST(cpus_are_summed_by_their_place)
{
    AUTO(event_list) struct event_list events = {0};
    add(&events, "e", PERF_TYPE_RAW, 1)->is_per_core = true;
    struct cpu_place cpus[] = {{0, 0, 0, 1}, {0, 1, 0, 1}, {0, 0, 0, 0}};
    const cpu_place_vec places = {cpus, COUNT_OF(cpus)};
    const struct played counters[] = {
        {0, 0, -1, {1, 1, 1}}, {0, 1, -1, {20, 1, 1}}, {0, 2, -1, {300, 1, 1}}};
    const char *const expected[] = {
        [SPLIT_CPU] = "CPU0,301,,e,1,100.00,,\nCPU1,20,,e,1,100.00,,\nCPU2,301,,e,1,100.00,,\n",
        [SPLIT_CORE] = "S0-D0-C0,2,301,,e,2,100.00,,\nS0-D1-C0,1,20,,e,1,100.00,,\n",
        [SPLIT_DIE] = "S0-D0,2,301,,e,2,100.00,,\nS0-D1,1,20,,e,1,100.00,,\n",
        [SPLIT_SOCKET] = "S0,3,321,,e,3,100.00,,\n",
        [SPLIT_NODE] = "N0,1,300,,e,1,100.00,,\nN1,2,21,,e,2,100.00,,\n"};
    for (enum counts_split split = SPLIT_CPU; split < COUNT_OF(expected); split++)
        assert_text((struct counts){&events, split, false, &places}, counters, COUNT_OF(counters),
                    (struct stat_format){0}, expected[split]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_counter_is_scaled_by_its_own_share),
        cmocka_unit_test(scaling_can_be_turned_off),
        cmocka_unit_test(a_ratio_stays_within_one_kind_of_core),
        cmocka_unit_test(a_threads_counters_on_each_cpu_are_scaled_together),
        cmocka_unit_test(cpus_are_summed_by_their_place)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
