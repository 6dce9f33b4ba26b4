/* The small parts of a report: percentages, ranges, widths and the decay of a live profile. */
#include "analysis/profile/index.h"
#include "base/clock.h"
#include "session/ranges.h"
#include "test.h"
#include "view/text/cells.h"
#include "view/text/text_width.h"

#include <locale.h>
#include <stdio.h>

TEST(percentages_round_as_printf_does)
{
    uint64_t seed = 1;
    AUTO(output) struct output out = {0};
    for (int i = 0; i < 100000; i++) {
        uint64_t whole = 1 + random_below(&seed, i % 2 ? 4000 : 1 << 30);
        double percent = percent_of(random_below(&seed, whole + 1), whole);
        char expected[32];
        snprintf(expected, sizeof expected, "%7.2f%%", percent);
        out.size = 0;
        percent_text(percent, PERCENT_WIDTH, &out);
        assert_string_equal(output_text(&out), expected);
    }
}

TEST(times_keep_their_nanoseconds)
{
    AUTO(vec) range_vec ranges = {0};
    assert_ok(ranges_parse_times(",1 98765432.000000001,", (struct range){0}, &ranges));
    assert_true(ranges_contain(&ranges, NS_PER_SECOND));
    assert_false(ranges_contain(&ranges, 98765432 * NS_PER_SECOND));
    assert_true(ranges_contain(&ranges, 98765432 * NS_PER_SECOND + 1));
    assert_fails(ranges_parse_times("99999999999999999999,", (struct range){0}, &ranges), "--time");
    assert_fails(ranges_parse_times("60%/2", (struct range){1, 2}, &ranges), "--time");
}

TEST(slices_of_time_hold_each_moment_once)
{
    const struct range whole = {1000, 1997};
    const char *const slices[] = {"25%/1", "25%/2", "50%-80%", "80%-100%"};
    for (uint64_t time = whole.first; time <= whole.last; time++) {
        int holders = 0;
        for (size_t i = 0; i < COUNT_OF(slices); i++) {
            AUTO(vec) range_vec ranges = {0};
            assert_ok(ranges_parse_times(slices[i], whole, &ranges));
            holders += ranges_contain(&ranges, time);
        }
        assert_int_equal(holders, 1);
    }
}

TEST(a_wide_character_is_never_halved)
{
    if (!setlocale(LC_CTYPE, "C.UTF-8"))
        skip();
    const char text[] = "12345678計算";
    size_t columns = 11;
    assert_int_equal(text_fit(text, strlen(text), &columns), strlen("12345678計"));
    assert_int_equal(columns, 10);
    assert_int_equal(text_width(text, strlen(text)), 12);
    setlocale(LC_CTYPE, "C");
}

/* One sample of a thread and a stack that no other has. */
static void add_short_life(struct profile *profile, int32_t tid)
{
    struct profile_context context = {0};
    struct profile_entry entry = {.tally = {1, 1000}};
    assert_ok(
        profile_intern_thread(profile, (struct profile_thread){"sh", tid, tid}, &context.thread));
    assert_ok(profile_intern_context(profile, context, NULL, &entry.context));
    require(stack_table_enter(&profile->stacks, (uint32_t)tid, &entry.stack));
    require(VEC_PUSH(&profile->entries, entry));
    tally_add(&profile->events.items[0].total, entry.tally);
}

TEST(decay_keeps_a_live_profile_small)
{
    enum { PER_REFRESH = 100, STEADY = 7 * PER_REFRESH };
    AUTO(profile) struct profile *profile = NULL;
    assert_ok(profile_new(&(struct profile_options){0}, &profile));
    require(VEC_PUSH(&profile->events, (struct profile_event){0}));
    for (int32_t tid = 1; tid <= 200 * PER_REFRESH; tid++) {
        add_short_life(profile, tid);
        if (tid % PER_REFRESH == 0)
            assert_ok(profile_decay(profile, 7));
    }
    assert_in_range(profile->entries.count, STEADY - 10, STEADY);
    assert_int_equal(profile->threads.count, profile->entries.count);
    assert_int_equal(profile->stacks.count, profile->entries.count + 1);
    assert_int_equal(profile->events.items[0].total.period, 1000 * profile->entries.count);
    /* The old must give way to the new, whatever their place in the list. */
    VEC_EACH (thread, &profile->threads)
        assert_true(thread->tid > 100 * PER_REFRESH);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(percentages_round_as_printf_does),
        cmocka_unit_test(times_keep_their_nanoseconds),
        cmocka_unit_test(slices_of_time_hold_each_moment_once),
        cmocka_unit_test(a_wide_character_is_never_halved),
        cmocka_unit_test(decay_keeps_a_live_profile_small),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
