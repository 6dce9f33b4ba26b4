/* The containers and the output buffer, against naive models. */
#include "base/hex_text.h"
#include "base/intern.h"
#include "base/output.h"
#include "base/sort.h"
#include "base/workers.h"

#include "test.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/wait.h>

TEST(a_table_agrees_with_an_array)
{
    enum { KEYS = 300 };
    uint64_t model[KEYS] = {0};
    AUTO(table) struct table table = {0};
    uint64_t seed = 1;
    for (uint64_t step = 1; step < 50000; step++) {
        uint64_t key = random_below(&seed, KEYS);
        model[key] = random_below(&seed, 2) ? step : 0;
        if (model[key])
            require(table_put(&table, key, step));
        else
            table_remove(&table, key);
        key = random_below(&seed, KEYS);
        assert_int_equal(table_get(&table, key), model[key]);
    }
}

TEST(sorting_is_stable_for_keys_of_any_width)
{
    static struct keyed items[3000];
    uint64_t seed = 1;
    for (unsigned shift = 0; shift < 64; shift++) {
        size_t count = random_below(&seed, COUNT_OF(items));
        for (size_t i = 0; i < count; i++)
            items[i] = (struct keyed){random_below(&seed, 50) << shift | random_below(&seed, 3), i};
        require(sort_keyed(items, count));
        for (size_t i = 1; i < count; i++)
            assert_true(items[i - 1].key < items[i].key ||
                        (items[i - 1].key == items[i].key && items[i - 1].value < items[i].value));
    }
}

TEST(equal_text_is_interned_once)
{
    AUTO(interner) struct interner interner = {0};
    const char *first = intern(&interner, "main");
    assert_ptr_equal(intern_text(&interner, "mainly", 4), first);
    assert_int_equal(interned_id(intern(&interner, "mainly")), 1);
    assert_int_equal(interned_length(first), 4);
}

static void assert_escapes(void (*write)(struct output *, const char *), const char *expected)
{
    AUTO(output) struct output out = {0};
    write(&out, "é<\"\x1b\xc2\x9b\xff");
    assert_string_equal(output_text(&out), expected);
}

TEST(a_name_cannot_reverse_the_rest_of_its_line)
{
    const unsigned char right_to_left_override[] = {0xe2, 0x80, 0xae, 0};
    AUTO(output) struct output out = {0};
    output_printable(&out, (const char *)right_to_left_override);
    assert_string_equal(output_text(&out), "\\xe2\\x80\\xae");
}

TEST(numbers_are_written_and_read_as_printf_writes_them)
{
    uint64_t value = 1;
    for (unsigned i = 0; i < 4096; i++) {
        value = hash_u64(value + i);
        uint64_t number = i % 65 == 64 ? 0 : value >> i % 65;
        int width = (int)(i % 23);
        char aligned[HEX_DIGITS_MAX];
        char expected[128];
        AUTO(output) struct output out = {0};
        output_bytes(&out, aligned, (size_t)(hex_right_aligned(aligned, number) - aligned));
        output_hex(&out, number, (unsigned)width, '0');
        output_decimal(&out, number, (unsigned)width, ' ');
        snprintf(expected, sizeof expected, "%16" PRIx64 "%0*" PRIx64 "%*" PRIu64, number, width,
                 number, width, number);
        assert_string_equal(output_text(&out), expected);

        uint64_t read = 0;
        snprintf(expected, sizeof expected, "%016" PRIx64, number);
        assert_true(hex_read_sixteen(expected, &read) && read == number);
        expected[i % 16] = (char)(i / 16 % 255 + 1);
        assert_int_equal(hex_read_sixteen(expected, &read),
                         strspn(expected, "0123456789abcdef") == 16);
    }
}

TEST(hostile_text_stays_text)
{
    assert_escapes(output_printable, "é<\"\\x1b\\xc2\\x9b\\xff");
    assert_escapes(output_json_string, "\"é\\u003c\\\"\\u001b\\\\xc2\\\\x9b\\\\xff\"");
    assert_escapes(output_xml_text, "é&#60;&#34;\\x1b\\xc2\\x9b\\xff");
}

static struct error *fail_from_ten_on(UNUSED void *context, UNUSED unsigned worker, size_t task)
{
    return task < 10 ? NULL : error_new(ERROR_FORMAT, "task %zu.", task);
}

TEST(workers_report_the_first_failure)
{
    for (unsigned workers = 1; workers <= 8; workers++)
        assert_fails(workers_run(workers, 100, fail_from_ten_on, NULL), "task 10.");
}

TEST(a_shared_descriptor_gets_whole_lines_in_writes_that_a_pipe_keeps_whole)
{
    /* Each write is one message here, so its bounds can be seen. */
    int ends[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends), 0);
    enum { LINES = 30000, LINE_SIZE = 37 };
    pid_t writer = fork();
    if (!writer) {
        struct output out = output_to_shared(ends[1], "the socket");
        for (unsigned i = 0; i < LINES; i++) {
            output_decimal(&out, i, LINE_SIZE - 1, ' ');
            output_char(&out, '\n');
        }
        _exit(output_flush(&out) != NULL);
    }
    close(ends[1]);
    char piece[2 * PIPE_BUF];
    size_t lines = 0;
    for (ssize_t size = 0; (size = read(ends[0], piece, sizeof piece)) > 0;) {
        assert_true(size <= PIPE_BUF && size % LINE_SIZE == 0);
        assert_int_equal(strtoul(piece, NULL, 10), lines);
        lines += (size_t)size / LINE_SIZE;
    }
    assert_int_equal(lines, LINES);
    assert_int_equal(waitpid(writer, NULL, 0), writer);
    close(ends[0]);
}

TEST(only_a_lack_of_memory_is_fatal)
{
    assert_ok(error_if_fatal(NULL));
    assert_ok(error_if_fatal(error_new(ERROR_FORMAT, "damaged")));
    assert_ptr_equal(error_if_fatal(error_no_memory()), error_no_memory());
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_table_agrees_with_an_array),
        cmocka_unit_test(sorting_is_stable_for_keys_of_any_width),
        cmocka_unit_test(equal_text_is_interned_once),
        cmocka_unit_test(a_name_cannot_reverse_the_rest_of_its_line),
        cmocka_unit_test(numbers_are_written_and_read_as_printf_writes_them),
        cmocka_unit_test(hostile_text_stays_text),
        cmocka_unit_test(workers_report_the_first_failure),
        cmocka_unit_test(a_shared_descriptor_gets_whole_lines_in_writes_that_a_pipe_keeps_whole),
        cmocka_unit_test(only_a_lack_of_memory_is_fatal),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
