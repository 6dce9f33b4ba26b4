#include "analysis/report/row_sockets.h"

#include "perfdata/features/feature.h"
#include "perfdata/format.h"
#include "session/ranges.h"

#define WHAT "a socket's list of CPUs"

static bool row_is_on(const struct rows *rows, uint32_t row, const range_vec *cpus)
{
    const char *cpu = row_key(rows, row, layout_find(rows->options.layout, COLUMN_CPU));
    return ranges_contain(cpus, strtoull(cpu, NULL, 10));
}

struct error *row_socket(const struct rows *rows, uint32_t row, const char **cpus)
{
    const struct profile *profile = rows->profile;
    if (profile->sessions.count != 1)
        return error_new(ERROR_USAGE, "merged recordings do not share their sockets");
    const struct recording_header *header =
        recording_header(session_recording(profile->sessions.items[0]));
    struct bytes topology = header_feature(header, FEATURE_CPU_TOPOLOGY);
    struct cursor in = cursor_over(topology.data, topology.size);
    in.swapped = header->storage.swapped;
    for (uint32_t left = cursor_u32(&in); left && cursor_left(&in); left--) {
        AUTO(vec) range_vec ranges = {0};
        *cpus = feature_string(&in);
        TRY(ranges_parse_numbers(WHAT, *cpus, &ranges));
        if (row_is_on(rows, row, &ranges))
            return NULL;
    }
    return error_new(ERROR_NOT_FOUND, "the recording does not say which socket this CPU is in");
}

struct error *socket_narrow_rows(struct rows *rows, const char *cpus)
{
    AUTO(vec) range_vec ranges = {0};
    TRY(ranges_parse_numbers(WHAT, cpus, &ranges));
    for (uint32_t row = 0; rows->options.relative && row < rows->all.count; row++) {
        for (size_t i = 0; i < rows->events.count && !row_is_on(rows, row, &ranges); i++) {
            rows->totals.items[i].samples -= row_sums(rows, row, i)->self.samples;
            rows->totals.items[i].period -= row_sums(rows, row, i)->self.period;
        }
    }
    size_t kept = 0;
    VEC_EACH (row, &rows->shown)
        if (row_is_on(rows, *row, &ranges))
            rows->shown.items[kept++] = *row;
    rows->shown.count = kept;
    return NULL;
}
