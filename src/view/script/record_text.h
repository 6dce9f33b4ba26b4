/* The wording of records and of their parts that `script` and `report -D` share. It is perf's. */
#pragma once

#include "base/output.h"
#include "perfdata/sample.h"

/* "PERF_RECORD_MMAP2 7/7: ...", with its newline. Not for samples. */
void side_record_text(const struct perf_event_header *record, const struct side_record *decoded,
                      struct output *out);

/* "4K", or "N/A" for 0. */
void size_text(uint64_t size, struct output *out);
/* "COND" and so on; "" if it was not recorded. */
const char *branch_type_text(const struct perf_branch_entry *branch);
