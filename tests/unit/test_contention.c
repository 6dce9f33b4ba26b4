/*
 * What counts as the same stretch of time, on schedules that a real machine makes only by chance.
 */
#include "test.h"

#include "analysis/memory/contention.h"
#include "base/clock.h"

enum { SAMPLES_PER_MS = 4, WORD = 8 };

struct schedule {
    VEC(struct line_use) uses;
    struct running_times times;
    uint64_t now;
};

/* A thread runs, and uses the word at `offset` in one sample out of `rarity`. */
static void run(struct schedule *schedule, int32_t tid, unsigned milliseconds, unsigned offset,
                bool writes, unsigned rarity)
{
    for (unsigned i = 0; i < milliseconds * SAMPLES_PER_MS; i++) {
        schedule->now += NS_PER_MS / SAMPLES_PER_MS;
        require(running_times_add(&schedule->times, tid, schedule->now));
        if (i % rarity == 0)
            require(VEC_PUSH(&schedule->uses,
                             (struct line_use){schedule->now, tid, offset, WORD, writes}));
    }
}

static enum verdict finish(struct schedule *schedule)
{
    AUTO(contention) struct contention contention = {0};
    require(running_times_settle(&schedule->times));
    assert_ok(contention_judge(schedule->uses.items, schedule->uses.count, &schedule->times,
                               &contention));
    vec_cleanup(&schedule->uses);
    vec_cleanup(&schedule->times.ticks);
    return contention.verdict;
}

/* Two threads alternate, with random turns and waits of up to the given milliseconds. */
static enum verdict alternate(uint64_t *seed, unsigned least_turn, unsigned longest_wait,
                              unsigned second_offset, bool writes, unsigned rarity)
{
    struct schedule schedule = {0};
    for (int turn = 0; turn < 20; turn++) {
        run(&schedule, 1 + turn % 2, least_turn + (unsigned)random_below(seed, 10),
            turn % 2 ? second_offset : 0, writes, rarity);
        schedule.now += random_below(seed, longest_wait + 1) * NS_PER_MS;
    }
    return finish(&schedule);
}

TEST(slices_are_one_stretch_however_busy_the_machine)
{
    uint64_t seed = 1;
    for (unsigned wait = 0; wait <= 400; wait += 20) {
        assert_int_equal(alternate(&seed, 1, wait, WORD, true, 1), VERDICT_FALSE_SHARING);
        assert_int_equal(alternate(&seed, 1, wait, 0, true, 1), VERDICT_TRUE_SHARING);
        assert_int_equal(alternate(&seed, 1, wait, WORD / 2, true, 1), VERDICT_TRUE_SHARING);
        assert_int_equal(alternate(&seed, 1, wait, 0, false, 1), VERDICT_NOT_SHARED);
    }
}

TEST(long_phases_are_not_even_if_the_line_is_rarely_sampled)
{
    uint64_t seed = 2;
    for (unsigned rarity = 1; rarity <= 1000; rarity *= 10)
        assert_int_equal(alternate(&seed, 25, 0, 0, true, rarity), VERDICT_NOT_SHARED);
}

TEST(starting_and_joining_short_workers_is_no_sharing)
{
    struct schedule schedule = {0};
    for (int32_t worker = 2; worker < 50; worker++) {
        run(&schedule, 1, 1, 0, true, 1);
        run(&schedule, worker, 2, 0, true, 1);
    }
    assert_int_equal(finish(&schedule), VERDICT_NOT_SHARED);
}

TEST(a_lock_beside_its_data_is_true_sharing)
{
    struct schedule schedule = {0};
    for (int turn = 0; turn < 20; turn++)
        for (unsigned offset = 0; offset < 4 * WORD; offset += WORD)
            run(&schedule, 1 + turn % 2, 1, offset, true, 1);
    assert_int_equal(finish(&schedule), VERDICT_TRUE_SHARING);
}

TEST(a_rare_look_at_the_counters_leaves_sharing_false)
{
    struct schedule schedule = {0};
    for (int turn = 0; turn < 1000; turn++) {
        run(&schedule, 1 + turn % 2, 1, turn % 2 * WORD, true, 1);
        if (turn % 100 == 0)
            run(&schedule, 3, 1, 0, false, 4);
    }
    assert_int_equal(finish(&schedule), VERDICT_FALSE_SHARING);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(slices_are_one_stretch_however_busy_the_machine),
        cmocka_unit_test(long_phases_are_not_even_if_the_line_is_rarely_sampled),
        cmocka_unit_test(starting_and_joining_short_workers_is_no_sharing),
        cmocka_unit_test(a_lock_beside_its_data_is_true_sharing),
        cmocka_unit_test(a_rare_look_at_the_counters_leaves_sharing_false),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
