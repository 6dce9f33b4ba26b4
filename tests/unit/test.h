/* cmocka, with what it needs before it, and assertions about error objects. */
#pragma once

#include "base/error.h"

#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

#define TEST(name) static void name(UNUSED void **state)

/* Unlike cmocka's assertions, this one tells the analyzers that a failure does not return. */
#define require(condition)                                                                         \
    ((condition) ? (void)0 : (_assert_true(0, #condition, __FILE__, __LINE__), abort()))

static inline void assert_ok(struct error *error)
{
    if (error) {
        fail_msg("%s", error->message);
        abort();
    }
}

/* The call failed with a message that holds `text`. */
static inline void assert_fails(struct error *error, const char *text)
{
    require(error);
    if (!strstr(error->message, text))
        fail_msg("\"%s\" is not in \"%s\"", text, error->message);
    error_free(error);
}

/* Seeded, so that a failure repeats. */
static inline uint64_t random_below(uint64_t *seed, uint64_t bound)
{
    *seed = *seed * 6364136223846793005ULL + 1442695040888963407ULL;
    return (*seed >> 24) % bound;
}
