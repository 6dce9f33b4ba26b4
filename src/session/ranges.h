/* Lists of numbers and of times, as filters take them. */
#pragma once

#include "base/error.h"
#include "base/vec.h"

struct range {
    uint64_t first, last; /* both are inside */
};

typedef VEC(struct range) range_vec;

bool ranges_contain(const range_vec *ranges, uint64_t value);

/* "1,4-7". `text` may be NULL; `option` is for messages. */
struct error *ranges_parse_numbers(const char *option, const char *text, range_vec *out);

/* "1.5,2.5 7," in seconds, or shares of `whole`: "10%/2,30%-40%". `text` may be NULL. */
struct error *ranges_parse_times(const char *text, struct range whole, range_vec *out);

/* A number and s, ms, us or ns, such as "100ms", in nanoseconds. */
struct error *duration_parse(const char *option, const char *text, uint64_t *out);
