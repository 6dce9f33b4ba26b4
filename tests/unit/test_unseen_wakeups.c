/* What is recovered of the wake-ups that a recording lacks. */
#include "analysis/waits/unseen_wakeups.h"
#include "test.h"

static struct interval interval_of(enum thread_state state, uint64_t start, uint64_t end)
{
    return (struct interval){start, end, state, .waker = NO_THREAD};
}

TEST(run_delay_is_shared_among_waits_but_exceeds_none)
{
    struct interval intervals[] = {
        interval_of(STATE_BLOCKED, 100, 110),  interval_of(STATE_RUNNABLE, 110, 110),
        interval_of(STATE_RUNNING, 110, 200),  interval_of(STATE_RUNNABLE, 200, 230),
        interval_of(STATE_RUNNING, 230, 300),  interval_of(STATE_BLOCKED, 300, 900),
        interval_of(STATE_RUNNABLE, 900, 900), interval_of(STATE_RUNNING, 900, 1000),
    };
    struct run_delay readings[] = {{100, 5000}, {950, 5130}};
    struct thread_life thread = {.intervals = {intervals, COUNT_OF(intervals)},
                                 .run_delays = {readings, COUNT_OF(readings)}};
    assert_ok(apply_run_delays(&thread));
    assert_true(intervals[0].end == 100 && intervals[1].start == 100);
    assert_true(intervals[5].end == 810 && intervals[6].start == 810);
}

TEST(a_child_s_exit_ends_a_wait_whose_end_was_estimated_too_early)
{
    struct interval intervals[] = {interval_of(STATE_BLOCKED, 100, 400),
                                   interval_of(STATE_RUNNABLE, 400, 600),
                                   interval_of(STATE_RUNNING, 600, 700)};
    struct thread_life parent = {0, 7, 7, NO_THREAD, .intervals = {intervals, COUNT_OF(intervals)}};
    struct thread_life child = {1, 8, 8, 0, .end = 500, .has_exited = true};
    struct thread_life stranger = {2, 9, 9, NO_THREAD, .end = 550, .has_exited = true};
    struct thread_life *threads[] = {&parent, &child, &stranger};
    struct thread_states states = {.threads = {threads, COUNT_OF(threads)},
                                   .stacks.sites = {&(struct wait_site){CAUSE_CHILD}, 1}};
    assert_ok(infer_wakeups_by_exit(&states));
    assert_true(intervals[0].wakeup == WOKEN_BY_EXIT && intervals[0].waker == child.index);
    assert_true(intervals[0].end == 500 && intervals[1].start == 500);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(run_delay_is_shared_among_waits_but_exceeds_none),
        cmocka_unit_test(a_child_s_exit_ends_a_wait_whose_end_was_estimated_too_early),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
