/* Sums up what heads a report of memory accesses: what inference covers, or latency by level. */
#pragma once

#include "analysis/memory/access.h"
#include "base/workers.h"

enum { LEVELS_MAX = 64 };

struct level_summary {
    uint64_t data_source; /* It has only the operation and the level. */
    uint64_t samples, weight, longest;
};

struct memory_summary {
    _Alignas(CACHE_LINE) struct coverage coverage;
    VEC(struct level_summary) levels; /* They cover the samples with a weight, heaviest first. */
    struct table level_numbers;       /* It leads from a data source to an index plus 1. */
};

/* Each worker adds to a part of its own. A zeroed survey is empty. */
struct memory_survey {
    struct memory_summary parts[WORKERS_MAX];
};

/* This is a hit_visitor whose context is a survey. */
struct error *memory_survey_add(void *survey, const struct hit *hit);
/* Ends the adding, and gives the sum with its LEVELS_MAX heaviest levels. The survey owns it. */
struct error *memory_survey_finish(struct memory_survey *survey, const struct memory_summary **out);
void memory_survey_cleanup(struct memory_survey *survey);
