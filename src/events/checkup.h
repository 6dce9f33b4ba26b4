/* What this machine lets this user profile, found by trying it. */
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "base/vec.h"

enum verdict {
    VERDICT_OK,
    VERDICT_LIMITED,
    VERDICT_BLOCKED, /* Nothing can be recorded. */
};

struct finding {
    const char *topic;
    enum verdict verdict;
    const char *state;
    const char *fix; /* It is set unless the verdict is VERDICT_OK. */
};

/* Zeroed is empty. */
struct checkup {
    VEC(struct finding) findings;
    struct arena arena;
};

struct error *checkup_run(struct checkup *checkup);
void checkup_cleanup(struct checkup *checkup);
