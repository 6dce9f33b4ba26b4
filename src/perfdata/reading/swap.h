/* Puts what a machine of the other byte order recorded into this one's. */
#pragma once

#include <linux/perf_event.h>

struct catalog;

void swap_attr(struct perf_event_attr *attr);
/*
 * Swaps the body of a kernel record whose header is already in host order. Tracepoint payloads and
 * stack bytes stay as they are.
 */
void swap_record_body(const struct catalog *catalog, struct perf_event_header *record);
