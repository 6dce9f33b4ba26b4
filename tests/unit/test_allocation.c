/*
 * Fails each allocation in turn while a recording is opened, scanned and resolved. The outcome must
 * be an out-of-memory error or the right answer, and under LeakSanitizer nothing may be left.
 */
#include "../support/failing_allocator.h"
#include "base/table.h"
#include "self_recording.h"

enum { DEPTH = 8, SAMPLES_READ = 4 };

struct outcome {
    struct locus_error *error;
    uint64_t digest; /* of every name and line */
    unsigned samples;
};

static void mix(struct outcome *outcome, const char *text)
{
    outcome->digest = hash_pair(outcome->digest, text ? hash_bytes(text, strlen(text)) : 0);
}

static void describe(struct outcome *outcome, const struct locus_location *location)
{
    mix(outcome, locus_location_name(location));
    mix(outcome, locus_location_reason(location));
    /* The C library's DWARF is large, and takes the same paths as ours. */
    if (!strstr(locus_location_module(location), program_invocation_short_name))
        return;
    struct locus_line lines[DEPTH];
    size_t count = 0;
    outcome->error = locus_location_lines(location, lines, DEPTH, &count);
    for (size_t i = 0; i < count; i++) {
        mix(outcome, lines[i].function);
        mix(outcome, lines[i].file);
    }
}

static int describe_sample(void *context, const struct locus_sample *sample)
{
    struct outcome *outcome = context;
    if (!strstr(locus_location_module(sample->location), program_invocation_short_name))
        return 0;
    struct locus_frame frames[2];
    size_t count = 0;
    outcome->error = locus_sample_frames(sample, frames, COUNT_OF(frames), &count);
    for (size_t i = 0; i < count && !outcome->error; i++)
        describe(outcome, frames[i].location);
    return outcome->error || ++outcome->samples == SAMPLES_READ;
}

static struct outcome read_recording(const char *path)
{
    struct outcome outcome = {0};
    struct locus_recording *recording = NULL;
    struct locus_error *error = locus_recording_open(path, NULL, &recording);
    if (!error)
        error = locus_recording_each_sample(recording, describe_sample, &outcome);
    if (error) {
        locus_error_free(outcome.error);
        outcome.error = error;
    }
    locus_recording_close(recording);
    return outcome;
}

/* With no path, through this process. */
static struct outcome symbolize(const char *path)
{
    struct outcome outcome = {0};
    struct locus_symbolizer *symbolizer = NULL;
    outcome.error = path ? locus_symbolizer_open_file(path, NULL, &symbolizer)
                         : locus_symbolizer_open_process(0, NULL, &symbolizer);
    const struct locus_location *location = NULL;
    if (!outcome.error)
        outcome.error = locus_symbolizer_resolve(symbolizer, (uintptr_t)&read_recording,
                                                 LOCUS_ADDRESS_CODE, &location);
    if (!outcome.error)
        describe(&outcome, location);
    locus_symbolizer_close(symbolizer);
    return outcome;
}

static void fail_each_allocation(struct outcome (*job)(const char *), const char *path)
{
    const struct outcome right = job(path);
    require(!right.error);
    long failed = 0, wrong = 0;
    for (bool reached = true; reached; failed++) {
        allocations_left = failed;
        struct outcome outcome = job(path);
        reached = allocations_left < 0;
        allocations_left = -1;
        if (outcome.error ? locus_error_code(outcome.error) != ENOMEM
                          : outcome.digest != right.digest) {
            print_error("allocation %ld: %s\n", failed,
                        outcome.error ? locus_error_message(outcome.error) : "a wrong answer");
            wrong++;
        }
        locus_error_free(outcome.error);
    }
    print_message("failed %ld allocations in turn\n", failed - 1);
    assert_true(failed > 1);
    assert_int_equal(wrong, 0);
}

TEST(reading_a_recording)
{
    char path[] = "/tmp/locus-allocation-XXXXXX";
    struct locus_recorder *recorder = start_recording_or_skip(path);
    burn();
    succeeds(locus_recorder_stop(recorder));
    assert_int_equal(read_recording(path).samples, SAMPLES_READ);
    fail_each_allocation(read_recording, path);
    unlink(path);
}

TEST(symbolizing)
{
    fail_each_allocation(symbolize, NULL);
    fail_each_allocation(symbolize, "/proc/self/exe");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reading_a_recording),
        cmocka_unit_test(symbolizing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
