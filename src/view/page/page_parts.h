/* The two parts of the page's data, which script/profile.js reads. */
#pragma once

#include "base/json.h"
#include "view/page/flame.h"

/* Writes the names and all that is small, as JSON. */
struct error *page_write_description(const struct flame *flame, struct output *out);
void page_describe_comparison(const struct flame *flame, struct json *json);
/* Writes the tree and the counts as columns of variable-length numbers, gzipped and in base 64. */
struct error *page_write_numbers(const struct flame *flame, struct output *out);

/*
 * Periods are written as differences from this. It is limited, so that their sums stay exact in
 * JavaScript's numbers.
 */
static inline uint64_t usual_period(const struct profile_event *event)
{
    return MIN(event->total.period / MAX(event->total.samples, 1), UINT32_MAX);
}
