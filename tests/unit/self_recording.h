/* For tests that record themselves through liblocus. */
#pragma once

#include "base/clock.h"
#include "test.h"

#include <errno.h>
#include <locus/locus.h>

static inline void succeeds(struct locus_error *error)
{
    assert_ok(error ? error_new(ERROR_SYSTEM, "%s", locus_error_message(error)) : NULL);
}

/* Uses 150 ms of CPU time. */
__attribute__((noinline)) static void burn(void)
{
    uint64_t end = clock_ns(CLOCK_THREAD_CPUTIME_ID) + 150 * NS_PER_MS;
    while (clock_ns(CLOCK_THREAD_CPUTIME_ID) < end)
        for (volatile int i = 0; i < 1000000; i++)
            continue;
}

/* `path` is a template for mkstemp. */
static inline struct locus_recorder *start_recording_or_skip(char *path)
{
    close(mkstemp(path));
    const struct locus_recorder_options options = {
        .size = sizeof options, .events = "cpu-clock:u", .call_graph = "dwarf", .frequency = 300};
    struct locus_recorder *recorder = NULL;
    struct locus_error *error = locus_recorder_start(path, &options, &recorder);
    if (error && (locus_error_code(error) == EACCES || locus_error_code(error) == EPERM)) {
        print_message("%s\n", locus_error_message(error));
        locus_error_free(error);
        unlink(path);
        skip();
        abort();
    }
    succeeds(error);
    return recorder;
}
