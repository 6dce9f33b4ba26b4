/* The use of memory at a sampled instruction, from its binary or from the recording. */
#pragma once

#include "arch/access_plan.h"
#include "machine/data/data_name.h"

enum access_timing {
    ACCESS_BEFORE, /* the sample shows the next instruction, as a timer's does */
    ACCESS_AT,     /* it shows the access itself, as a page fault or a precise event does */
};

struct code_access {
    struct access_plan plan;
    /* What each arrival's operand refers to, as far as the code shows; or NULL. */
    const struct data_name *names[ARRIVALS_MAX];
};

/* Never NULL. Worked out once, and kept as long as the machine. It is thread-safe. */
struct error *location_access(const struct location *location, enum access_timing timing,
                              const struct code_access **out);
