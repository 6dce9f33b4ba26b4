/* A measure's percentiles stay within a bucket of the exact ones, however it was put together. */
#include "base/measure.h"
#include "test.h"

enum { VALUES = 1000, SEEDS = 20 };

static int compare_values(const void *a, const void *b)
{
    return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

TEST(percentiles_are_near_the_exact_ones)
{
    for (uint64_t run = 1; run <= SEEDS; run++) {
        uint64_t seed = run, values[VALUES], small = 0;
        AUTO(measure) struct measure sum = {.has_histogram = true};
        AUTO(measure) struct measure part = {.has_histogram = true};
        for (size_t i = 0; i < VALUES; i++) {
            values[i] = random_below(&seed, UINT64_C(1) << random_below(&seed, 40));
            small += values[i] >= 64 && values[i] < 4096;
            assert_true(measure_add(i % 3 ? &sum : &part, values[i], 1));
        }
        assert_true(measure_merge(&sum, &part));
        qsort(values, VALUES, sizeof *values, compare_values);
        assert_int_equal(sum.count, VALUES);
        assert_int_equal(sum.maximum, values[VALUES - 1]);
        assert_int_equal(measure_count_between(&sum, 64, 4095), small);
        for (size_t percent = 1; percent <= 100; percent++) {
            uint64_t exact = values[percent * VALUES / 100 - 1];
            uint64_t found = measure_percentile(&sum, (double)percent);
            assert_true(found >= exact && found <= exact + exact / HISTOGRAM_STEPS);
        }
    }
}

TEST(the_extremes_have_buckets)
{
    AUTO(measure) struct measure measure = {.has_histogram = true};
    assert_true(measure_add(&measure, UINT64_MAX, 1) && measure_add(&measure, 0, 3));
    assert_true(measure_percentile(&measure, 75) == 0);
    assert_true(measure_percentile(&measure, 76) == UINT64_MAX);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(percentiles_are_near_the_exact_ones),
                                       cmocka_unit_test(the_extremes_have_buckets)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
