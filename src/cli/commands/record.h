/* The options and the body of `locus record`, for the commands that record too. */
#pragma once

#include "cli/command.h"
#include "record/recorder.h"

/* What -e and --filter gave, in order. */
struct event_request {
    const char *text;
    bool is_filter; /* for the events of the -e before it */
};
typedef VEC(struct event_request) event_requests;

/* Zeroed is the default. */
struct record_options {
    event_requests events;
    struct target_options target;
    struct sampling sampling;
    struct heap_options heap;
    const char *output; /* NULL for perf.data, or for a pipe on standard output */
    uint32_t ring_pages;
    int compression_level; /* 0 for none */
    uint64_t delay_ms, size_limit;
    bool no_build_ids;
    bool no_effect, timestamps; /* -N and -T, which ask for what is always so */
    bool quiet;
    int verbose;
    bool no_summary; /* not an option: leaves out the closing "Captured and wrote" lines */
};

extern const struct option_spec event_option_specs[];    /* -e --filter, in an event_requests */
extern const struct option_spec target_option_specs[];   /* -p -t -u -a -C -G; target_options */
extern const struct option_spec sampling_option_specs[]; /* -F -c -g --call-graph; sampling */
extern const struct option_spec content_option_specs[];  /* -d -b -W -k and so on; sampling */
extern const struct option_spec record_option_specs[];   /* -o -i -m -z -D -q -v; record_options */

/* All of record's option groups, for a `struct record_options` at offset `base`. */
#define RECORD_OPTION_GROUPS(base)                                                                 \
    {"Events", event_option_specs, (base) + offsetof(struct record_options, events)},              \
        {"Target", target_option_specs, (base) + offsetof(struct record_options, target)},         \
        {"Sampling", sampling_option_specs, (base) + offsetof(struct record_options, sampling)},   \
        {"Contents", content_option_specs, (base) + offsetof(struct record_options, sampling)},    \
    {                                                                                              \
        "Recording", record_option_specs, (base)                                                   \
    }

/* perf record's flags that we lack, for `struct command`. */
#define RECORD_ABSENT_FLAGS                                                                        \
    "-r --realtime -S --snapshot --affinity --aio --all-cgroups --aux-sample --buildid-all "       \
    "--buildid-mmap --clang-opt --clang-path --control --debuginfod --dry-run --exclude-perf "     \
    "--group --kcore --mmap-flush --no-bpf-event --no-buffering --num-thread-synthesize "          \
    "--overwrite --proc-map-timeout --running-time --setup-filter --switch-max-files "             \
    "--switch-output --switch-output-event --synth --tail-synthesize --threads "                   \
    "--timestamp-boundary --timestamp-filename --vmlinux"

extern const char record_absent_flags[];

/* For --call-graph, into a struct call_graph. */
struct error *call_graph_option_parse(void *field, const char *argument);
/* For -m: pages, or a size with B, K, M or G, into a uint32_t. */
struct error *ring_pages_parse(void *field, const char *argument);

/*
 * Records the command in `invocation->argv`, or the options' target, until it ends or Ctrl-C.
 * Sets `invocation->exit_status` to the command's, and puts the signal handlers back.
 */
struct error *record_run(struct invocation *invocation, const struct record_options *options);
/* Takes a struct record_options, in the form of a command's `free_options`. */
void record_options_cleanup(void *options);
