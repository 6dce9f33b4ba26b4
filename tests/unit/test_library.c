/* liblocus, through its public header alone. */
#include "self_recording.h"

#include <elf.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/mman.h>

long watched_variable[4] = {1}, zeroed_variable[4096];

static void fails(struct locus_error *error, int code, const char *text)
{
    require(error);
    assert_int_equal(locus_error_code(error), code);
    assert_non_null(strstr(locus_error_message(error), text));
    locus_error_free(error);
}

static void *burn_on_thread(void *result)
{
    burn();
    return result;
}

static const struct locus_location *at(struct locus_symbolizer *symbolizer, uintptr_t address,
                                       enum locus_address_kind kind)
{
    const struct locus_location *location = NULL;
    succeeds(locus_symbolizer_resolve(symbolizer, address, kind, &location));
    return location;
}

static void assert_named(const struct locus_location *location, const char *name, uint64_t offset)
{
    require(locus_location_name(location));
    assert_string_equal(locus_location_name(location), name);
    assert_int_equal(locus_location_offset(location), offset);
    assert_null(locus_location_reason(location));
}

static void check_own_symbols(struct locus_symbolizer *symbolizer, uintptr_t base)
{
    const struct locus_location *code =
        at(symbolizer, (uintptr_t)&burn + 1 - base, LOCUS_ADDRESS_CODE);
    assert_named(code, "burn", 1);
    assert_non_null(strstr(locus_location_module(code), "/test_library"));
    struct locus_line lines[4];
    size_t count = 0;
    succeeds(locus_location_lines(code, lines, COUNT_OF(lines), &count));
    require(count > 0);
    assert_string_equal(lines[count - 1].function, "burn");
    assert_non_null(strstr(lines[count - 1].file, "self_recording.h"));
    assert_named(at(symbolizer, (uintptr_t)&watched_variable[1] - base, LOCUS_ADDRESS_DATA),
                 "watched_variable", sizeof(long));
    assert_named(at(symbolizer, (uintptr_t)&zeroed_variable[4000] - base, LOCUS_ADDRESS_DATA),
                 "zeroed_variable", 4000 * sizeof(long));
    const struct locus_location *nowhere = at(symbolizer, UINT64_C(1) << 50, LOCUS_ADDRESS_CODE);
    assert_null(locus_location_name(nowhere));
    assert_string_equal(locus_location_reason(nowhere), "no-mapping");
    locus_symbolizer_close(symbolizer);
}

TEST(a_process_is_symbolized)
{
    struct locus_symbolizer *symbolizer = NULL;
    succeeds(locus_symbolizer_open_process(0, NULL, &symbolizer));
    check_own_symbols(symbolizer, 0);
}

TEST(a_file_is_symbolized)
{
    extern const char __executable_start[];
    const Elf64_Ehdr *header = (const void *)__executable_start;
    struct locus_symbolizer *symbolizer = NULL;
    succeeds(locus_symbolizer_open_file("/proc/self/exe", NULL, &symbolizer));
    check_own_symbols(symbolizer, header->e_type == ET_DYN ? (uintptr_t)header : 0);
}

TEST(a_refresh_sees_generated_code_come_and_go)
{
    struct locus_symbolizer *symbolizer = NULL;
    succeeds(locus_symbolizer_open_process(0, NULL, &symbolizer));
    const size_t size = 1 << 16;
    void *code = mmap(NULL, size, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    char path[32];
    snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
    unlink(path);
    FILE *map = fopen(path, "wx");
    require(map && code != MAP_FAILED);
    fprintf(map, "%lx 100 generated\n", (unsigned long)code);
    fclose(map);
    succeeds(locus_symbolizer_refresh(symbolizer));
    const struct locus_location *location = at(symbolizer, (uintptr_t)code + 8, LOCUS_ADDRESS_CODE);
    unlink(path);
    munmap(code, size);
    succeeds(locus_symbolizer_refresh(symbolizer));
    assert_named(location, "generated", 8);
    assert_null(locus_location_name(at(symbolizer, (uintptr_t)code + 8, LOCUS_ADDRESS_CODE)));
    locus_symbolizer_close(symbolizer);
}

struct tally {
    struct locus_recording *recording;
    unsigned on_main_thread, on_other_thread, with_caller, visits_allowed;
    uint64_t last_time;
};

static int count_sample(void *context, const struct locus_sample *sample)
{
    struct tally *tally = context;
    assert_true(sample->time >= tally->last_time);
    tally->last_time = sample->time;
    const struct locus_location *again = NULL;
    succeeds(locus_recording_resolve(tally->recording, sample->pid, sample->time, sample->address,
                                     LOCUS_ADDRESS_CODE, &again));
    assert_ptr_equal(again, sample->location);
    const char *name = locus_location_name(sample->location);
    if (name && !strcmp(name, "burn")) {
        ++*(sample->tid == getpid() ? &tally->on_main_thread : &tally->on_other_thread);
        struct locus_frame frames[2];
        size_t count = 0;
        succeeds(locus_sample_frames(sample, frames, COUNT_OF(frames), &count));
        const char *caller = count == 2 ? locus_location_name(frames[1].location) : NULL;
        tally->with_caller += caller && !strcmp(caller, "burn_on_thread");
    }
    return !--tally->visits_allowed;
}

TEST(a_program_records_itself_and_reads_it_back)
{
    char path[] = "/tmp/locus-library-XXXXXX";
    struct locus_recorder *recorder = start_recording_or_skip(path);
    pthread_t thread;
    require(!pthread_create(&thread, NULL, burn_on_thread, NULL));
    burn();
    pthread_join(thread, NULL);
    succeeds(locus_recorder_stop(recorder));

    struct tally all = {0};
    succeeds(locus_recording_open(path, NULL, &all.recording));
    unlink(path);
    succeeds(locus_recording_each_sample(all.recording, count_sample, &all));
    assert_true(all.on_main_thread >= 10 && all.on_other_thread >= 10 && all.with_caller >= 10);
    struct tally three = {.recording = all.recording, .visits_allowed = 3};
    succeeds(locus_recording_each_sample(all.recording, count_sample, &three));
    assert_int_equal(three.visits_allowed, 0);
    locus_recording_close(all.recording);
}

TEST(errors_say_what_is_wrong)
{
    struct locus_recording *recording = NULL;
    struct locus_symbolizer *symbolizer = NULL;
    struct locus_recorder *recorder = NULL;
    fails(locus_recording_open("/no/such/file", NULL, &recording), ENOENT, "/no/such/file");
    fails(locus_recording_open("/proc/self/exe", NULL, &recording), EBADMSG, "/proc/self/exe");
    fails(locus_symbolizer_open_file("/etc/passwd", NULL, &symbolizer), EBADMSG, "/etc/passwd");
    fails(locus_symbolizer_open_process(INT32_MAX - 1, NULL, &symbolizer), ENOENT, "process");
    const struct locus_recorder_options options = {.size = sizeof options, .call_graph = "nope"};
    fails(locus_recorder_start("/no/such/file", &options, &recorder), EINVAL, "nope");
    assert_true(!recording && !symbolizer && !recorder);
}

TEST(options_of_other_sizes_are_understood)
{
    struct {
        struct locus_options known;
        long later;
    } options = {{.size = sizeof options}};
    struct locus_symbolizer *symbolizer = NULL;
    succeeds(locus_symbolizer_open_process(0, &options.known, &symbolizer));
    locus_symbolizer_close(symbolizer);
    options.later = 1;
    fails(locus_symbolizer_open_process(0, &options.known, &symbolizer), ENOTSUP, "newer");
    options.known.size = 0;
    fails(locus_symbolizer_open_process(0, &options.known, &symbolizer), EINVAL, "size");
    options.known =
        (struct locus_options){offsetof(struct locus_options, symfs), .symfs = (char *)1};
    succeeds(locus_symbolizer_open_process(0, &options.known, &symbolizer));
    locus_symbolizer_close(symbolizer);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_process_is_symbolized),
        cmocka_unit_test(a_file_is_symbolized),
        cmocka_unit_test(a_refresh_sees_generated_code_come_and_go),
        cmocka_unit_test(a_program_records_itself_and_reads_it_back),
        cmocka_unit_test(errors_say_what_is_wrong),
        cmocka_unit_test(options_of_other_sizes_are_understood),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
