/*
 * replay-rings FILE CPUS SECONDS: shows how `record -g` fares on a machine with many CPUs. FILE was
 * made with `--call-graph dwarf` at 4 kHz. Its samples go to the recorder again and again, at the
 * rate of so many busy CPUs, as if they came from the rings.
 */
#include "base/clock.h"
#include "events/counters.h"
#include "record/intake.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>

enum { FREQUENCY = 4000, BATCH_MS = 4 };

struct feeder {
    struct recording *recording;
    byte_vec side_band, samples;
    struct recorder_totals totals;
    struct intake intake;
    uint64_t fed, longest_handover;
};

static struct error *load(struct feeder *feeder, const char *path)
{
    TRY(recording_open(&(struct recording_options){.path = path}, &feeder->recording));
    AUTO(block) struct block block = {0};
    do {
        TRY(recording_next_block(feeder->recording, &block));
        RECORDS_EACH (record, block.records) {
            byte_vec *out =
                record->type == PERF_RECORD_SAMPLE ? &feeder->samples : &feeder->side_band;
            if (record->type < RECORD_HEADER_ATTR)
                TRY_ALLOC(VEC_APPEND(out, record, (size_t)record->size));
        }
    } while (block.records.size);
    return feeder->samples.count ? NULL : error_new(ERROR_FORMAT, "%s has no samples", path);
}

static struct error *feed(struct feeder *feeder, uint64_t rate, uint64_t duration)
{
    struct intake *intake = &feeder->intake;
    struct bytes samples = {feeder->samples.items, feeder->samples.count};
    const struct perf_event_header *next = NULL;
    TRY(intake_add(intake, (struct bytes){feeder->side_band.items, feeder->side_band.count}));
    for (uint64_t start = clock_ns(CLOCK_MONOTONIC), now = start; now - start < duration;
         now = clock_ns(CLOCK_MONOTONIC)) {
        for (uint64_t due = (now - start) / 1000 * rate / 1000000; feeder->fed < due;
             feeder->fed++) {
            next = next ?: (const void *)samples.data;
            TRY(intake_take(intake, (struct bytes){(const uint8_t *)next, next->size}));
            next = record_after(samples, next);
        }
        /* The samples repeat, so the machine must never forget their processes. */
        intake->batch.time = now;
        uint64_t before = clock_ns(CLOCK_MONOTONIC);
        TRY(pipeline_submit(intake->pipeline, &intake->batch));
        feeder->longest_handover =
            MAX(feeder->longest_handover, clock_ns(CLOCK_MONOTONIC) - before);
        usleep(BATCH_MS * 1000);
    }
    return pipeline_finish(intake->pipeline, &intake->batch);
}

static struct error *run(struct feeder *feeder, uint64_t cpus, uint64_t seconds)
{
    struct event event = *recording_header(feeder->recording)->events.items[0], *listed = &event;
    struct recording_header header = {.events = {&listed, 1}};
    struct event_spec spec = {event.attr, event.name, .call_graph.mode = CALL_GRAPH_AUTO};
    struct event_list events = {.specs = {&spec, 1}};
    struct counters counters = {.events = &events};
    struct recorder_options options = {.events = &events};
    AUTO(fd) int fd = open("/dev/null", O_WRONLY | O_CLOEXEC);
    struct recorder_output output = {fd, "/dev/null", .pipe_format = true};
    struct stage_context context = {&options, &output, &counters, &header,
                                    .totals = &feeder->totals};
    AUTO(pipeline) struct pipeline *pipeline = NULL;
    TRY(intake_open(&feeder->intake, &counters, &header, &feeder->totals));
    TRY(pipeline_open(&context, &pipeline));
    feeder->intake.pipeline = pipeline;
    TRY(feed(feeder, cpus * FREQUENCY, seconds * NS_PER_SECOND));
    printf("%" PRIu64 " CPUs: %" PRIu64 " samples, of which %" PRIu64
           " lost their stack bytes and %" PRIu64 " were dropped; %" PRIu64
           " written; the longest hand-over took %.1f ms\n",
           cpus, feeder->fed, feeder->intake.stripped, feeder->intake.dropped.items[0],
           feeder->totals.samples, (double)feeder->longest_handover / NS_PER_MS);
    return NULL;
}

int main(int argc, char **argv)
{
    static struct feeder feeder;
    struct error *error = argc == 4
                              ? load(&feeder, argv[1])
                              : error_new(ERROR_USAGE, "usage: replay-rings FILE CPUS SECONDS");
    error = error ?: run(&feeder, strtoull(argv[2], NULL, 10), strtoull(argv[3], NULL, 10));
    if (error)
        fprintf(stderr, "%s\n", error->message);
    return error != NULL;
}
