/* The events for loads and stores, chosen on sysfs trees as the kernel's ABI documents them. */
#include "test.h"

#include "base/file.h"
#include "events/event_list.h"
#include "events/memory_events.h"

#include <ftw.h>
#include <stdio.h>
#include <sys/stat.h>

static char sysfs[PATH_MAX];

static int make_tree(UNUSED void **state)
{
    snprintf(sysfs, sizeof sysfs, "%s/locus-sysfs-XXXXXX", getenv("TMPDIR") ?: "/tmp");
    return !mkdtemp(sysfs);
}

static int remove_entry(const char *path, UNUSED const struct stat *status, UNUSED int kind,
                        UNUSED struct FTW *walk)
{
    return remove(path);
}

static int remove_tree(UNUSED void **state)
{
    return nftw(sysfs, remove_entry, FOPEN_MAX, FTW_DEPTH | FTW_PHYS);
}

static void put(const char *pmu, const char *name, const char *line)
{
    AUTO(output) struct output path = {0};
    output_printf(&path, "%s/bus/event_source/devices/%s/%s", sysfs, pmu, name);
    require(output_text(&path));
    for (char *slash = path.data + strlen(sysfs); (slash = strchr(slash + 1, '/'));) {
        *slash = 0;
        mkdir(path.data, S_IRWXU);
        *slash = '/';
    }
    FILE *file = fopen(path.data, "w");
    require(file);
    fprintf(file, "%s\n", line);
    fclose(file);
}

static void put_intel(const char *pmu, const char *type)
{
    put(pmu, "type", type);
    put(pmu, "caps/max_precise", "3");
    put(pmu, "format/event", "config:0-7");
    put(pmu, "format/umask", "config:8-15");
    put(pmu, "format/ldlat", "config1:0-15");
    put(pmu, "events/mem-loads", "event=0xcd,umask=0x1,ldlat=3");
    put(pmu, "events/mem-stores", "event=0xd0,umask=0x82");
}

static const struct memory_request both = {.loads = true, .stores = true};

/* The choice, as "TYPE:CONFIG:CONFIG1" and flags for each event that it parses into. */
static void assert_chosen(struct memory_request request, const char *expected)
{
    AUTO(output) struct output events = {0}, found = {0};
    AUTO(event_list) struct event_list list = {0};
    assert_ok(memory_events_choose(sysfs, &request, &events));
    if (events.size)
        assert_ok(event_list_parse(&list, output_text(&events), &(struct event_sources){sysfs}));
    for (size_t i = 0; i < list.specs.count; i++) {
        const struct event_spec *spec = &list.specs.items[i];
        output_printf(&found, "%s%u:%llx:%llu%s%s%s", i ? " " : "", spec->attr.type,
                      spec->attr.config, spec->attr.config1, spec->most_precise ? ",precise" : "",
                      spec->attr.exclude_kernel ? ",user" : "", spec->leader != i ? ",led" : "");
    }
    assert_string_equal(output_text(&found), expected);
}

TEST(intel_samples_loads_and_stores)
{
    put_intel("cpu", "4");
    assert_chosen(both, "4:1cd:30,precise 4:82d0:0,precise");
    assert_chosen((struct memory_request){.loads = true, .only_user = true, .load_latency = 100},
                  "4:1cd:100,precise,user");
    assert_chosen((struct memory_request){.stores = true}, "4:82d0:0,precise");
}

TEST(a_hybrid_has_events_for_each_kind_of_core)
{
    put_intel("cpu_core", "4");
    put("cpu_core", "events/mem-loads-aux", "event=0x03,umask=0x82");
    put_intel("cpu_atom", "10");
    put("cpu_atom", "events/mem-loads", "event=0xd0,umask=0x5,ldlat=3");
    put("cpu_atom", "events/mem-stores", "event=0xd0,umask=0x6");
    assert_chosen(both, "4:8203:0 4:1cd:30,precise,led 4:82d0:0,precise "
                        "10:5d0:30,precise 10:6d0:0,precise");
}

TEST(amd_uses_ibs_with_the_filters_that_it_has)
{
    struct memory_request user = {.loads = true, .only_user = true, .load_latency = 256};
    AUTO(output) struct output events = {0};
    put("cpu", "type", "4");
    put("ibs_op", "type", "11");
    put("ibs_op", "format/cnt_ctl", "config:19");
    assert_chosen(both, "11:0:0");
    assert_fails(memory_events_choose(sysfs, &user, &events), "cannot tell user from kernel");
    put("ibs_op", "format/swfilt", "config2:0");
    assert_fails(memory_events_choose(sysfs, &user, &events), "256 cycles");
    put("ibs_op", "format/ldlat", "config1:0-11");
    assert_chosen(user, "11:0:256,user");
}

TEST(a_virtual_machine_has_none)
{
    assert_chosen(both, "");
    put_intel("cpu", "4");
    put("cpu", "caps/max_precise", "0");
    assert_chosen(both, "");
}

#define IN_TREE(test) cmocka_unit_test_setup_teardown(test, make_tree, remove_tree)

int main(void)
{
    const struct CMUnitTest tests[] = {
        IN_TREE(intel_samples_loads_and_stores),
        IN_TREE(a_hybrid_has_events_for_each_kind_of_core),
        IN_TREE(amd_uses_ibs_with_the_filters_that_it_has),
        IN_TREE(a_virtual_machine_has_none),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
