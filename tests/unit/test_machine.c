/* The resolver's answers for histories that are hard to bring about on a real machine. */
#include "machine/machine.h"

#include "machine/evidence/evidence.h"
#include "test.h"

#include <malloc.h>
#include <sys/mman.h>

enum { PAGE = 4096, PROGRAM = 0x400000 };

struct world {
    struct event event;
    struct event *events[1];
    struct recording_header header;
    struct evidence evidence;
    struct machine *machine;
    struct resolver *resolver;
    uint64_t time;
};

static int make_world(void **state)
{
    struct world *world = *state = calloc(1, sizeof *world);
    require(world);
    world->event.attr.sample_type = PERF_SAMPLE_TIME;
    world->event.attr.sample_id_all = true;
    world->events[0] = &world->event;
    world->header.events.items = world->events;
    world->header.events.count = 1;
    world->header.arch = "x86_64";
    world->header.os_release = "0.0-elsewhere";
    assert_ok(machine_new(&world->header, &(struct naming_options){0}, &world->machine));
    assert_ok(resolver_new(world->machine, &world->resolver));
    return 0;
}

static int free_world(void **state)
{
    struct world *world = *state;
    resolver_free(world->resolver);
    machine_free(world->machine);
    evidence_cleanup(&world->evidence);
    free(world);
    return 0;
}

/* Records are ten units of time apart. Returns a time just after this one. */
static uint64_t apply(struct world *world, struct side_record record)
{
    assert_ok(machine_apply(world->machine, &record, world->time += 10));
    return world->time + 1;
}

static uint64_t map(struct world *world, int32_t pid, uint64_t start, const char *path)
{
    return apply(world,
                 (struct side_record){PERF_RECORD_MMAP, .mmap = {pid, pid, start, PAGE,
                                                                 .prot = PROT_EXEC, .path = path}});
}

static uint64_t fork_as(struct world *world, int32_t parent, int32_t child)
{
    return apply(world,
                 (struct side_record){PERF_RECORD_FORK, .task = {child, parent, child, parent}});
}

static uint64_t rename_to(struct world *world, int32_t pid, const char *name, uint16_t misc)
{
    return apply(world, (struct side_record){PERF_RECORD_COMM, misc, .comm = {pid, pid, name}});
}

static const struct location *locate(struct world *world, int32_t pid, uint64_t time,
                                     enum privilege privilege, uint64_t address)
{
    struct task task;
    const struct location *location = NULL;
    assert_ok(machine_settle(world->machine));
    assert_ok(machine_task(world->machine, pid, pid, time, &task));
    assert_ok(resolve(world->resolver, &task.moment, privilege, ADDRESS_CODE, address, &location));
    return location;
}

static const char *program_at(struct world *world, int32_t pid, uint64_t time)
{
    return locate(world, pid, time, PRIVILEGE_USER, PROGRAM)->module->path;
}

TEST(an_old_file_shows_exec_only_as_a_name_and_an_overlap)
{
    struct world *world = *state;
    world->event.attr.sample_id_all = false;
    map(world, 7, PROGRAM, "/absent/gcc");
    uint64_t forked = fork_as(world, 7, 8);
    rename_to(world, 8, "cc1", 0);
    uint64_t loaded = map(world, 8, PROGRAM, "/absent/cc1");
    assert_string_equal(program_at(world, 8, forked), "/absent/gcc");
    assert_string_equal(program_at(world, 8, loaded), "/absent/cc1");
    assert_string_equal(program_at(world, 7, loaded), "/absent/gcc");
}

TEST(exec_and_a_reused_pid_start_afresh)
{
    struct world *world = *state;
    uint64_t first = map(world, 7, PROGRAM, "/absent/first");
    uint64_t executed = rename_to(world, 7, "second", PERF_RECORD_MISC_COMM_EXEC);
    uint64_t second = map(world, 7, PROGRAM, "/absent/second");
    map(world, 1, PROGRAM, "/absent/init");
    uint64_t reused = fork_as(world, 1, 7);
    assert_string_equal(program_at(world, 7, first - 2), "[unknown]");
    assert_string_equal(program_at(world, 7, first), "/absent/first");
    assert_string_equal(program_at(world, 7, executed), "[unknown]");
    assert_string_equal(program_at(world, 7, second), "/absent/second");
    assert_string_equal(program_at(world, 7, reused), "/absent/init");
}

TEST(generated_kernel_code_has_its_name_only_while_it_is_loaded)
{
    struct world *world = *state;
    const uint64_t start = 0xffffffffc0001000;
    struct side_record record = {PERF_RECORD_KSYMBOL, .ksymbol = {start, 64, .name = "bpf_one"}};
    uint64_t first = apply(world, record);
    record.ksymbol.flags = PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER;
    uint64_t between = apply(world, record);
    record.ksymbol = (struct ksymbol_record){start, 64, .name = "bpf_two"};
    uint64_t second = apply(world, record);
    const struct location *one = locate(world, 0, first, PRIVILEGE_KERNEL, start + 8);
    const struct location *two = locate(world, 0, second, PRIVILEGE_KERNEL, start + 8);
    assert_string_equal(function_name(one->function), "bpf_one");
    assert_string_equal(function_name(two->function), "bpf_two");
    assert_null(locate(world, 0, between, PRIVILEGE_KERNEL, start + 8)->function);
    assert_null(locate(world, 0, first, PRIVILEGE_USER, start + 8)->function);
}

TEST(only_the_vsyscall_page_is_both_the_kernels_and_the_users)
{
    struct world *world = *state;
    uint64_t time = map(world, 7, PROGRAM, "/absent/program");
    const struct location *call = locate(world, 7, time, PRIVILEGE_USER, 0xffffffffff600400);
    assert_string_equal(function_name(call->function), "time");
    assert_int_not_equal(locate(world, 7, time, PRIVILEGE_KERNEL, PROGRAM)->module->kind,
                         MODULE_FILE);
}

/* Starts again, with what a recorder saw in /proc. */
static void see(struct world *world, struct maps_entry entry)
{
    resolver_free(world->resolver);
    machine_free(world->machine);
    require(VEC_PUSH(&world->evidence.maps_entries, entry));
    struct naming_options options = {.gathered = &world->evidence};
    assert_ok(machine_new(&world->header, &options, &world->machine));
    assert_ok(resolver_new(world->machine, &world->resolver));
}

TEST(a_region_has_the_name_that_it_was_given_after_it_was_mapped)
{
    struct world *world = *state;
    see(world, (struct maps_entry){.mmap = {7, 7, PROGRAM, PAGE, .path = "[anon:arena]"},
                                   .read_from = 100,
                                   .read_until = 110});
    uint64_t mapped = map(world, 7, PROGRAM, "//anon");
    struct task task;
    const struct location *data = NULL;
    assert_ok(machine_settle(world->machine));
    assert_ok(machine_task(world->machine, 7, 7, mapped, &task));
    assert_ok(resolve(world->resolver, &task.moment, PRIVILEGE_USER, ADDRESS_DATA, PROGRAM, &data));
    assert_string_equal(data->module->name, "[anon:arena]");
}

static size_t heap_in_use(void)
{
    struct mallinfo2 heap = mallinfo2();
    return heap.uordblks + heap.hblkhd;
}

TEST(forks_share_their_parents_mappings)
{
    struct world *world = *state;
    size_t before = heap_in_use();
    for (uint64_t i = 0; i < 30000; i++)
        map(world, 1, PROGRAM + 2 * i * PAGE, "/absent/library");
    for (int32_t child = 2; child < 202; child++) {
        fork_as(world, 1, child);
        map(world, child, PROGRAM, "/absent/own");
    }
    assert_string_equal(program_at(world, 100, world->time), "/absent/own");
    assert_in_range(heap_in_use() - before, 0, 10 << 20);
}

TEST(a_live_machine_forgets_what_has_exited)
{
    struct world *world = *state;
    map(world, 1, PROGRAM, "/absent/shell");
    size_t before = heap_in_use();
    for (int32_t child = 2; child < 100000; child++) {
        fork_as(world, 1, child);
        rename_to(world, child, "true", PERF_RECORD_MISC_COMM_EXEC);
        map(world, child, PROGRAM, "/absent/true");
        apply(world, (struct side_record){PERF_RECORD_EXIT, .task = {child, 1, child, 1}});
        if (child % 500 == 0)
            machine_forget_before(world->machine, world->time);
    }
    assert_string_equal(program_at(world, 1, world->time), "/absent/shell");
    assert_in_range(heap_in_use() - before, 0, 2 << 20);
}

#define IN_A_WORLD(test) cmocka_unit_test_setup_teardown(test, make_world, free_world)

int main(void)
{
    const struct CMUnitTest tests[] = {
        IN_A_WORLD(an_old_file_shows_exec_only_as_a_name_and_an_overlap),
        IN_A_WORLD(exec_and_a_reused_pid_start_afresh),
        IN_A_WORLD(generated_kernel_code_has_its_name_only_while_it_is_loaded),
        IN_A_WORLD(only_the_vsyscall_page_is_both_the_kernels_and_the_users),
        IN_A_WORLD(a_region_has_the_name_that_it_was_given_after_it_was_mapped),
        IN_A_WORLD(forks_share_their_parents_mappings),
        IN_A_WORLD(a_live_machine_forgets_what_has_exited),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
