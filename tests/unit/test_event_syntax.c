/* Event syntax and the catalog, on sysfs and tracefs trees made up here. */
#include "events/event_catalog.h"
#include "test.h"

#include <ftw.h>
#include <limits.h>
#include <linux/hw_breakpoint.h>
#include <stdio.h>
#include <sys/stat.h>

#define PMUS "plain/bus/event_source/devices/"
#define HYBRID_PMUS "hybrid/bus/event_source/devices/"

static const char *const files[][2] = {
    {PMUS "cpu/type", "4"},
    {PMUS "cpu/format/event", "config:0-7,32-35"},
    {PMUS "cpu/format/umask", "config:8-15"},
    {PMUS "cpu/format/edge", "config:18"},
    {PMUS "cpu/format/ldlat", "config1:0-15"},
    {PMUS "cpu/events/mem-loads", "event=0xcd,umask=0x1,ldlat=3"},
    {PMUS "cpu/events/open-ended", "event=0x1,umask=?"},
    {PMUS "power/type", "9"},
    {PMUS "power/cpumask", "0,8"},
    {PMUS "power/format/event", "config:0-7"},
    {PMUS "power/events/energy-pkg", "event=0x02"},
    {PMUS "power/events/energy-pkg.scale", "0.5"},
    {PMUS "power/events/energy-pkg.unit", "Joules"},
    {PMUS "uncore_imc_0/type", "20"},
    {PMUS "uncore_imc_1/type", "21"},
    {PMUS "uncore_imc_free_0/type", "22"},
    {HYBRID_PMUS "cpu_atom/type", "10"},
    {HYBRID_PMUS "cpu_atom/cpus", "4-7"},
    {HYBRID_PMUS "cpu_core/type", "4"},
    {HYBRID_PMUS "cpu_core/cpus", "0-3"},
    {HYBRID_PMUS "cpu_core/format/event", "config:0-7"},
    {HYBRID_PMUS "cpu_core/events/slots", "event=0x4"},
    {HYBRID_PMUS "ibs_op/type", "11"},
    {HYBRID_PMUS "ibs_op/format/swfilt", "config2:0"},
    {"tracing/events/sched/enable", "0"},
    {"tracing/events/sched/sched_switch/id", "301"},
    {"tracing/events/sched/sched_wakeup/id", "302"},
    {"tracing/events/probe_app/find/id", "900"},
    {"tracing/events/probe/vfs_read/id", "901"},
};

static char root[] = "/tmp/locus-events-XXXXXX";
static const struct event_sources plain = {.sysfs = "plain", .tracefs = "tracing"};
static const struct event_sources hybrid = {.sysfs = "hybrid", .tracefs = "tracing"};

static void write_file(const char *path, const char *line)
{
    char folder[PATH_MAX];
    for (const char *slash = strchr(path, '/'); slash; slash = strchr(slash + 1, '/')) {
        snprintf(folder, sizeof folder, "%.*s", (int)(slash - path), path);
        mkdir(folder, S_IRWXU);
    }
    FILE *file = fopen(path, "w");
    require(file);
    fprintf(file, "%s\n", line);
    fclose(file);
}

static int make_trees(UNUSED void **state)
{
    if (!mkdtemp(root) || chdir(root) != 0)
        return -1;
    for (size_t i = 0; i < COUNT_OF(files); i++)
        write_file(files[i][0], files[i][1]);
    return 0;
}

static int remove_entry(const char *path, UNUSED const struct stat *status, UNUSED int kind,
                        UNUSED struct FTW *place)
{
    return remove(path);
}

static int remove_trees(UNUSED void **state)
{
    return nftw(root, remove_entry, FOPEN_MAX, FTW_DEPTH | FTW_PHYS);
}

/* Adds the events to `list`, and returns the first. */
static const struct event_spec *parse(struct event_list *list, const char *text, size_t count,
                                      const struct event_sources *sources)
{
    size_t first = list->specs.count;
    assert_ok(event_list_parse(list, text, sources));
    require(list->specs.count == first + count);
    return list->specs.items + first;
}

TEST(names_give_types_and_configs)
{
    static const struct {
        const char *text;
        uint32_t type;
        uint64_t config;
    } cases[] = {
        {"cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES},
        {"branch-misses", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_MISSES},
        {"cs", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CONTEXT_SWITCHES},
        {"L1-dcache-load-misses", PERF_TYPE_HW_CACHE, 0x10000},
        {"LLC-stores", PERF_TYPE_HW_CACHE, 0x102},
        {"l1d-prefetch-miss", PERF_TYPE_HW_CACHE, 0x10200},
        {"branch-load-misses", PERF_TYPE_HW_CACHE, 0x10005},
        {"r1a8:u", PERF_TYPE_RAW, 0x1a8},
        {"cpu/event=0x3c,umask=1,edge/", 4, 0x4013c},
        {"cpu/event=0xa3c/", 4, 0xa0000003c},
        {"cpu/r1a8/", 4, 0x1a8},
        {"cpu/config=7/k", 4, 7},
        {"cpu/open-ended,umask=2/", 4, 0x201},
        {"cpu/instructions/", PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS},
        {"mem-loads:pp", 4, 0x1cd},
        {"sched:sched_switch", PERF_TYPE_TRACEPOINT, 301},
    };
    AUTO(event_list) struct event_list list = {0};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const struct event_spec *spec = parse(&list, cases[i].text, 1, &plain);
        assert_string_equal(spec->name, cases[i].text);
        assert_int_equal(spec->attr.type, cases[i].type);
        assert_int_equal(spec->attr.config, cases[i].config);
    }
}

TEST(terms_override_a_named_event_and_set_its_sampling)
{
    AUTO(event_list) struct event_list list = {0};
    const struct event_spec *spec = parse(
        &list, "cpu/mem-loads,ldlat=30,period=97,name='a,b/c',call-graph=dwarf,stack-size=100/Pu",
        1, &plain);
    assert_int_equal(spec->attr.config1, 30);
    assert_int_equal(spec->attr.sample_period, 97);
    assert_string_equal(spec->name, "a,b/c");
    assert_int_equal(spec->call_graph.mode, CALL_GRAPH_DWARF);
    assert_int_equal(spec->call_graph.stack_size, 104);
    assert_true(spec->most_precise && spec->attr.exclude_kernel && !spec->attr.exclude_user);

    spec = parse(&list, "power/energy-pkg/", 1, &plain);
    assert_true(spec->scale == 0.5);
    assert_string_equal(spec->unit, "Joules");
    assert_string_equal(spec->pmu_cpus, "0,8");
}

TEST(patterns_give_an_event_for_each_match)
{
    AUTO(event_list) struct event_list list = {0};
    const struct event_spec *specs = parse(&list, "sched:*/max-stack=7/,*app:*", 3, &plain);
    assert_string_equal(specs[1].name, "sched:sched_wakeup");
    assert_int_equal(specs[1].call_graph.max_stack, 7);
    assert_string_equal(specs[2].tracepoint, "probe_app:find");
    assert_int_equal(specs[2].call_graph.max_stack, 0);
    assert_int_equal(parse(&list, "imc/config=1/", 2, &plain)[1].attr.type, 21);
}

TEST(a_hybrid_machine_gets_an_event_for_each_kind_of_core)
{
    AUTO(event_list) struct event_list list = {0};
    const struct event_spec *specs = parse(&list, "instructions:u,cs", 3, &hybrid);
    assert_string_equal(specs[0].name, "cpu_atom/instructions/u");
    assert_int_equal(specs[0].attr.config, UINT64_C(10) << 32 | PERF_COUNT_HW_INSTRUCTIONS);
    assert_string_equal(specs[1].pmu_cpus, "0-3");
}

TEST(a_hybrid_machine_gets_a_group_for_each_kind_of_core)
{
    AUTO(event_list) struct event_list list = {0};
    const struct event_spec *specs = parse(
        &list, "{cycles,cs}:u,{cpu_core/cycles/,branches},{slots,cycles},{cs,faults},ibs_op//", 11,
        &hybrid);
    static const char *const cpus[] = {"4-7", "4-7", "0-3", "0-3", "0-3", "0-3", "0-3", "0-3"};
    for (uint32_t i = 0; i < COUNT_OF(cpus); i++) {
        assert_int_equal(specs[i].leader, i / 2 * 2);
        assert_string_equal(specs[i].pmu_cpus, cpus[i]);
    }
    assert_true(specs[2].attr.exclude_kernel && !specs[9].pmu_cpus && specs[9].leader == 8);
    assert_int_equal(specs[10].mode_filter, 1);
    assert_fails(event_list_parse(&list, "{cycles,nonesuch}", &hybrid), "nonesuch");
    assert_fails(event_list_parse(&list, "intel_pt//u", &hybrid), "hardware trace");
}

TEST(a_group_shares_its_leader_and_modifiers)
{
    AUTO(event_list) struct event_list list = {0};
    const struct event_spec *specs =
        parse(&list, "cs,pair{cycles:k,faults}:uD, {dummy}", 4, &plain);
    assert_int_equal(specs[2].leader, 1);
    assert_int_equal(specs[3].leader, 3);
    assert_string_equal(specs[1].group_name, "pair");
    assert_null(specs[3].group_name);
    assert_true(!specs[1].attr.exclude_kernel && !specs[1].attr.exclude_user);
    assert_true(specs[2].attr.exclude_kernel && specs[1].attr.pinned && !specs[2].attr.pinned);
}

TEST(breakpoints_have_an_address_a_length_and_an_access)
{
    AUTO(event_list) struct event_list list = {0};
    const struct event_spec *specs = parse(
        &list, "mem:0x1000,mem:0x2000/8:w:u,mem:4096:x,mem:0x10/2/name=b/,mem:8:k", 5, &plain);
    assert_true(specs[0].attr.bp_addr == 0x1000 && specs[0].attr.bp_type == HW_BREAKPOINT_RW);
    assert_true(specs[1].attr.bp_len == 8 && specs[1].attr.bp_type == HW_BREAKPOINT_W);
    assert_true(specs[1].attr.exclude_kernel && specs[4].attr.exclude_user);
    assert_true(specs[2].attr.bp_len == sizeof(long) && specs[2].attr.bp_type == HW_BREAKPOINT_X);
    assert_string_equal(specs[3].name, "b");
}

static struct error *add_probe(UNUSED void *context, const char *definition,
                               struct event_list *list)
{
    struct event_spec *spec = NULL;
    return event_list_add(list, definition, &(struct perf_event_attr){0}, &spec);
}

TEST(a_probe_keeps_its_path_apart_from_its_terms)
{
    struct event_sources sources = plain;
    sources.add_probe = add_probe;
    AUTO(event_list) struct event_list list = {0};
    const struct event_spec *specs =
        parse(&list,
              "probe:./app:find:4,probe:/usr/bin/app:f(int,int)/max-stack=7,period=2/,"
              "probe:vfs_read,probe:/bin/sh:main",
              4, &sources);
    assert_string_equal(specs[0].name, "./app:find:4");
    assert_string_equal(specs[1].name, "/usr/bin/app:f(int,int)");
    assert_int_equal(specs[1].call_graph.max_stack, 7);
    assert_int_equal(specs[2].attr.config, 901);
    assert_string_equal(specs[3].name, "/bin/sh:main");
}

TEST(mistakes_are_named_and_add_nothing)
{
    static const char *const cases[][2] = {
        {"", "name is missing"},
        {"cs,", "name is missing"},
        {"cs,cylces", "no event 'cylces'"},
        {"iTLB-stores", "no event"},
        {"cycles:z", "modifiers"},
        {"cycles:pppp", "ppp"},
        {"{cs,faults", "closing '}'"},
        {"cs}", "closes no group"},
        {"cpu/event=1", "closing '/'"},
        {"cpu/umask=0x100/", "the most is 0xff"},
        {"cpu/colour=1/", "edge, event, ldlat, umask"},
        {"cpu/open-ended/", "needs a value for umask"},
        {"gpu/event=1/", "no event or PMU 'gpu'"},
        {"cs/period=0/", "period needs a number"},
        {"cs/umask=1/", "no term 'umask'"},
        {"cs/stack-size=70000/", "65528"},
        {"sched:nothing*", "no tracepoint matches"},
        {"mem:here", "mem:ADDRESS"},
        {"mem:8/9", "1 to 8 bytes"},
        {"mem:8:rx", "r, w, rw or x"},
    };
    AUTO(event_list) struct event_list list = {0};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_fails(event_list_parse(&list, cases[i][0], &plain), cases[i][1]);
    assert_int_equal(list.specs.count, 0);
}

static struct error *parse_entry(void *context, const struct catalog_entry *entry)
{
    struct event_list *list = context;
    const struct event_spec *spec = NULL;
    if (!strstr(entry->name, "open-ended"))
        spec = parse(list, entry->name, 1, &plain);
    if (spec && entry->kind <= EVENT_CACHE)
        assert_true(spec->attr.type == entry->type && spec->attr.config == entry->config);
    return NULL;
}

TEST(every_listed_event_parses)
{
    static const size_t counts[] = {[EVENT_HARDWARE] = 10,
                                    [EVENT_SOFTWARE] = 12,
                                    [EVENT_CACHE] = 32,
                                    [EVENT_PMU] = 2,
                                    [EVENT_TRACEPOINT] = 4};
    for (unsigned kind = 0; kind < COUNT_OF(counts); kind++) {
        AUTO(event_list) struct event_list list = {0};
        assert_ok(event_catalog_each(&plain, kind, parse_entry, &list));
        assert_int_equal(list.specs.count, counts[kind]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(names_give_types_and_configs),
        cmocka_unit_test(terms_override_a_named_event_and_set_its_sampling),
        cmocka_unit_test(patterns_give_an_event_for_each_match),
        cmocka_unit_test(a_hybrid_machine_gets_an_event_for_each_kind_of_core),
        cmocka_unit_test(a_hybrid_machine_gets_a_group_for_each_kind_of_core),
        cmocka_unit_test(a_group_shares_its_leader_and_modifiers),
        cmocka_unit_test(breakpoints_have_an_address_a_length_and_an_access),
        cmocka_unit_test(a_probe_keeps_its_path_apart_from_its_terms),
        cmocka_unit_test(mistakes_are_named_and_add_nothing),
        cmocka_unit_test(every_listed_event_parses),
    };
    return cmocka_run_group_tests(tests, make_trees, remove_trees);
}
