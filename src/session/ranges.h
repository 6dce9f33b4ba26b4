/* Lists of numbers, of times and of words, as options take them. */
#pragma once

#include "base/error.h"
#include "base/vec.h"

struct range {
    uint64_t first, last; /* both are inside */
};

typedef VEC(struct range) range_vec;

bool ranges_contain(const range_vec *ranges, uint64_t value);

/* An empty list allows every value. */
static inline bool ranges_allow(const range_vec *ranges, uint64_t value)
{
    return !ranges->count || ranges_contain(ranges, value);
}

/*
 * Returns how much of the time from `start` to `end` lies in ranges that ranges_parse_times gave.
 */
uint64_t ranges_overlap(const range_vec *ranges, uint64_t start, uint64_t end);

/* "1,4-7". `text` may be NULL; `option` is for messages. */
struct error *ranges_parse_numbers(const char *option, const char *text, range_vec *out);

/*
 * Takes "1.5,2.5 7," in seconds, or shares of `whole`: "10%/2,30%-40%". Seconds count from the
 * start of `whole` if they have a plus sign, or if a range would end before it. A list that misses
 * `whole` is refused. The ranges come out in order, and do not overlap. `text` may be NULL.
 */
struct error *ranges_parse_times(const char *text, struct range whole, range_vec *out);

/* Appends the index of each word of a list with commas. `known` ends with NULL. */
struct error *words_parse(const char *option, const char *text, const char *const *known,
                          byte_vec *out);

/* A number and s, ms, us or ns, such as "100ms", in nanoseconds. */
struct error *duration_parse(const char *option, const char *text, uint64_t *out);
