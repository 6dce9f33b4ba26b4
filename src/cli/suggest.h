/* Finds the name that a mistyped word was most likely meant to be. */
#pragma once

#include "base/macros.h"

struct suggestion {
    const char *typed;
    size_t typed_length;
    const char *best; /* NULL while nothing is close enough */
    unsigned distance;
};

void suggestion_consider(struct suggestion *suggestion, const char *name);
