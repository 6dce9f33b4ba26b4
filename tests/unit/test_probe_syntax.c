#include "test.h"

#include "probe/probe_syntax.h"

static void assert_text(const char *actual, const char *expected)
{
    assert_string_equal(actual ? actual : "(none)", expected ? expected : "(none)");
}

TEST(places)
{
    static const struct probe_spec cases[] = {
        {"find", .function = "find"},
        {"g:e=find:4", "g", "e", PROBE_AT_LINE, "find", .number = 4},
        {"e=a/b.c:40", NULL, "e", PROBE_AT_LINE, .file = "a/b.c", .number = 40},
        {"a\\+b.cc:1", .place = PROBE_AT_LINE, .file = "a+b.cc", .number = 1},
        {"main.run:2", .place = PROBE_AT_LINE, .function = "main.run", .number = 2},
        {"find@b.c%return", .place = PROBE_AT_RETURN, .function = "find", .file = "b.c"},
        {"find+0x10", .place = PROBE_AT_OFFSET, .function = "find", .number = 16},
        {"find;a=*", .place = PROBE_AT_PATTERN, .function = "find", .pattern = "a=*"},
        {"a::b<c, d>::e(int, f::g):3", .place = PROBE_AT_LINE,
         .function = "a::b<c, d>::e(int, f::g)", .number = 3},
        {"a::operator+=%return", .place = PROBE_AT_RETURN, .function = "a::operator+="},
        {"a::operator<:1", .place = PROBE_AT_LINE, .function = "a::operator<", .number = 1},
        {"puts\\@GLIBC_2.2.5", .function = "puts@GLIBC_2.2.5"},
        {"%sale", .place = PROBE_AT_MARKER, .function = "sale"},
        {"sdt_shop:sale", .place = PROBE_AT_MARKER, .function = "sale", .provider = "shop"},
        {"sdt_init:3", .place = PROBE_AT_LINE, .function = "sdt_init", .number = 3},
        {"0x40", .place = PROBE_AT_ADDRESS, .number = 64},
    };
    AUTO(arena) struct arena arena = {0};
    for (const struct probe_spec *expected = cases; expected < cases + COUNT_OF(cases);
         expected++) {
        struct probe_spec spec;
        assert_ok(probe_spec_parse(&arena, expected->text, &spec));
        assert_text(spec.group, expected->group);
        assert_text(spec.event, expected->event);
        assert_text(spec.function, expected->function);
        assert_text(spec.file, expected->file);
        assert_text(spec.provider, expected->provider);
        assert_text(spec.pattern, expected->pattern);
        assert_int_equal(spec.place, expected->place);
        assert_int_equal(spec.number, expected->number);
    }
}

TEST(arguments)
{
    AUTO(arena) struct arena arena = {0};
    struct probe_spec spec;
    assert_ok(probe_spec_parse(&arena, " f  n=a->b:string@user\t+8(%di):b3@0/32 ", &spec));
    assert_int_equal(spec.argument_count, 2);
    assert_text(spec.arguments[0].name, "n");
    assert_text(spec.arguments[0].expression, "a->b");
    assert_text(spec.arguments[0].type, "string");
    assert_true(spec.arguments[0].in_user_memory && !probe_argument_is_raw(&spec.arguments[0]));
    assert_text(spec.arguments[1].type, "b3@0/32");
    assert_true(probe_argument_is_raw(&spec.arguments[1]));
}

TEST(mistakes)
{
    static const char *const cases[][2] = {
        {"", "name is missing"},         {"f:", "number is missing"},  {"f:4+2", "cannot follow"},
        {"f:99999999999", "too large"},  {"a.c", "needs a line"},      {"a-b=f", "no valid name"},
        {"f x:", "[NAME=]VALUE[:TYPE]"}, {"f;", "pattern is missing"},
    };
    AUTO(arena) struct arena arena = {0};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_fails(probe_spec_parse(&arena, cases[i][0], &(struct probe_spec){0}), cases[i][1]);
    assert_fails(line_range_parse(&arena, "f:5-4", &(struct line_range){0}), "ends before");
    assert_fails(name_filter_check("(a|b"), "no filter");
}

TEST(and_binds_tighter_than_or)
{
    for (unsigned bits = 0; bits < 8; bits++) {
        bool a = bits & 1, b = bits & 2, c = bits & 4;
        const char name[] = {a ? 'a' : '-', b ? 'b' : '-', c ? 'c' : '-', '\0'};
        assert_int_equal(name_filter_matches("a* | ?b? & !*c", name), a || (b && !c));
        assert_int_equal(name_filter_matches("!(a*|?b?)&*c", name), !(a || b) && c);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(places), cmocka_unit_test(arguments),
                                       cmocka_unit_test(mistakes),
                                       cmocka_unit_test(and_binds_tighter_than_or)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
