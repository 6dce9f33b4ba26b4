/* The text of parallel tasks comes out in order, whatever they spill, up to the first failure. */
#include "base/ordered_output.h"
#include "test.h"

enum { TASKS = 60, PIECE = 300000, NO_FAILURE = TASKS };

static struct error *write_task(void *context, UNUSED unsigned worker, size_t task,
                                struct output *out)
{
    if (task == *(const size_t *)context)
        return error_new(ERROR_FORMAT, "task %zu failed", task);
    for (size_t i = 0; i < (task % 13 ? 1 : 9); i++) {
        output_repeat(out, (char)('!' + task), task % 3 == 1 ? task : PIECE);
        TRY(output_spill(out));
    }
    return NULL;
}

static void check(unsigned workers, unsigned window, size_t failing)
{
    AUTO(output) struct output expected = {0};
    AUTO(output) struct output found = {0};
    AUTO(ordered_output) struct ordered_output ordered = {&found, workers, window};
    for (size_t task = 0; task < failing; task++)
        assert_ok(write_task(&failing, 0, task, &expected));
    struct error *error = ordered_output_run(&ordered, TASKS, write_task, &failing);
    if (failing == NO_FAILURE)
        assert_ok(error);
    else
        assert_fails(error, "failed");
    assert_int_equal(found.size, expected.size);
    assert_memory_equal(found.data, expected.data, expected.size);
}

TEST(text_is_in_order_with_any_number_of_workers)
{
    check(1, 1, NO_FAILURE);
    check(4, 2, NO_FAILURE);
    check(8, 32, NO_FAILURE);
}

TEST(workers_write_nothing_from_a_failure_onwards)
{
    check(1, 1, 20);
    check(8, 32, 20);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(text_is_in_order_with_any_number_of_workers),
        cmocka_unit_test(workers_write_nothing_from_a_failure_onwards)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
