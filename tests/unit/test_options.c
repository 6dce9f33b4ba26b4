/* The option parser follows perf's conventions. */
#include "cli/options.h"
#include "test.h"

struct values {
    bool all, no_inherit, children, shadowed;
    enum tristate inlines;
    int verbose;
    const char *output, *graph;
    string_vec events;
    uint64_t count;
    double limit;
};

#define FIELD(name) offsetof(struct values, name)

static const struct option_spec first_specs[] = {
    {'a', "all-cpus", OPTION_FLAG, FIELD(all)},
    {'i', "no-inherit", OPTION_FLAG, FIELD(no_inherit)},
    {0, "children", OPTION_FLAG, FIELD(children)},
    {0, "inline", OPTION_TRISTATE, FIELD(inlines)},
    {'v', "verbose", OPTION_COUNT, FIELD(verbose)},
    {'o', "output", OPTION_STRING, FIELD(output), "FILE"},
    {'g', "call-graph", OPTION_STRING, FIELD(graph), "[TYPE]"},
    {'e', "event", OPTION_STRINGS, FIELD(events), "EVENT"},
    {'c', "count", OPTION_NUMBER, FIELD(count), "N"},
    {0, "percent-limit", OPTION_REAL, FIELD(limit), "PERCENT"},
    {0},
};
static const struct option_spec second_specs[] = {
    {'a', "shadowed", OPTION_FLAG, FIELD(shadowed)},
    {0},
};

static const struct option_group groups[] = {{"First", first_specs}, {"Second", second_specs}, {0}};
static const struct command reporter = {.name = "report",
                                        .groups = groups,
                                        .options_size = sizeof(struct values),
                                        .defaults = &(const struct values){.children = true}};
static const struct command runner = {.name = "runner",
                                      .groups = groups,
                                      .options_end_at_argument = true,
                                      .options_size = sizeof(struct values)};

struct parsed {
    const struct command *command;
    char text[128];
    char *words[16];
    struct invocation invocation;
    const struct values *values;
    bool wants_help;
};

static struct error *parse(struct parsed *parsed, const struct command *command, const char *line)
{
    parsed->command = command;
    memcpy(parsed->text, line, strlen(line) + 1);
    char *rest = parsed->text;
    for (size_t i = 0; rest; i++)
        parsed->words[i] = strsep(&rest, " ");
    parsed->invocation.argv = parsed->words;
    struct error *error = options_parse(command, &parsed->invocation, &parsed->wants_help);
    parsed->values = parsed->invocation.options;
    return error;
}

static void parsed_cleanup(struct parsed *parsed)
{
    options_free(parsed->command, &parsed->invocation);
}

#define PARSE(name, command, line)                                                                 \
    AUTO(parsed) struct parsed name = {0};                                                         \
    assert_ok(parse(&name, command, line))

static void assert_refused(const char *line, const char *message)
{
    AUTO(parsed) struct parsed parsed = {0};
    assert_fails(parse(&parsed, &reporter, line), message);
}

TEST(letters_are_bundled_and_take_values)
{
    PARSE(p, &reporter, "-avvoout -c 0x10 -ea -e b");
    assert_true(p.values->all && p.values->children && !p.values->shadowed);
    assert_int_equal(p.values->verbose, 2);
    assert_string_equal(p.values->output, "out");
    assert_int_equal(p.values->count, 16);
    assert_int_equal(p.values->events.count, 2);
}

TEST(a_flag_without_effect_takes_its_value_along)
{
    PARSE(p, &reporter, "--objdump one --addr2line=two -ma --unwind three four");
    assert_int_equal(p.invocation.argc, 1);
    assert_string_equal(p.invocation.argv[0], "four");
}

TEST(names_are_cut_short_and_negated)
{
    PARSE(p, &reporter, "--out=- --no-child -i --inherit --no-inline --percent-l 0.5 --shadowed");
    assert_string_equal(p.values->output, "-");
    assert_true(!p.values->children && !p.values->no_inherit && p.values->shadowed);
    assert_int_equal(p.values->inlines, TRISTATE_NO);
    assert_true(p.values->limit == 0.5);
}

TEST(an_optional_value_is_never_the_program)
{
    PARSE(report, &reporter, "-g none");
    assert_string_equal(report.values->graph, "none");
    PARSE(bare, &reporter, "-g -a");
    assert_string_equal(bare.values->graph, "");
    PARSE(run, &runner, "-g ls -a -- x");
    assert_string_equal(run.values->graph, "");
    assert_false(run.values->all);
    assert_int_equal(run.invocation.argc, 4);
}

TEST(arguments_mix_with_options_until_two_dashes)
{
    PARSE(p, &reporter, "one -a - -- -v");
    assert_true(p.values->all && !p.values->verbose);
    assert_int_equal(p.invocation.argc, 3);
    assert_string_equal(p.invocation.argv[2], "-v");
    assert_null(p.invocation.argv[3]);
}

TEST(mistakes_are_explained)
{
    assert_refused("--in", "ambiguous");
    assert_refused("--chlidren", "Did you mean --children?");
    assert_refused("-children", "Did you mean --children?");
    assert_refused("--itrace=i10", "`locus record -b` samples branches");
    assert_refused("-aM", "-M is an option of perf's");
    assert_refused("--socket 1", "--socket-filter is an option of perf's");
    assert_refused("--objdump", "--objdump needs a value");
    assert_refused("-x", "no option -x");
    assert_refused("-o", "-o needs a value: FILE");
    assert_refused("--all-cpus=1", "takes no value");
    assert_refused("--no-output", "no option --no-output");
    assert_refused("-c -1", "whole number");
    assert_refused("-c 99999999999999999999", "whole number");
    assert_refused("--percent-limit nan", "takes a number");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(letters_are_bundled_and_take_values),
        cmocka_unit_test(a_flag_without_effect_takes_its_value_along),
        cmocka_unit_test(names_are_cut_short_and_negated),
        cmocka_unit_test(an_optional_value_is_never_the_program),
        cmocka_unit_test(arguments_mix_with_options_until_two_dashes),
        cmocka_unit_test(mistakes_are_explained),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
