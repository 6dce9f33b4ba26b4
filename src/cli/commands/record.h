/* The options and the body of `locus record`, for the commands that record too. */
#pragma once

#include "cli/command.h"
#include "cli/recording/record_upload.h"
#include "record/recorder.h"

/* What -e and --filter gave, in order. */
struct event_request {
    const char *text;
    bool is_filter; /* for the events of the -e before it */
};
typedef VEC(struct event_request) event_requests;

struct delay_request {
    bool starts_disabled;
    u32_vec toggles_ms;
};

/* What asks for more than one file, or for something to be done with a finished one. */
struct series_request {
    struct rotation rotation;
    string_vec triggers;
    uint64_t max_files;
    const char *command;
    struct upload_request upload;
    bool switches, overwrites, adds_timestamp;
};

/* Zeroed is the default. */
struct record_options {
    event_requests events;
    struct target_options target;
    struct sampling sampling;
    struct heap_options heap;
    const char *output; /* NULL for perf.data, or for a pipe on standard output */
    uint32_t ring_pages;
    int compression_level; /* 0 for none */
    uint64_t size_limit, realtime_priority;
    struct delay_request delay;
    struct series_request series;
    const char *control;
    bool dry_run, excludes_recorder;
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
extern const struct option_spec record_option_specs[];   /* -o -i -m -z -q -v; record_options */
extern const struct option_spec
    control_option_specs[]; /* -D --control --last and so on; the same */

/* All of record's option groups, for a `struct record_options` at offset `base`. */
#define RECORD_OPTION_GROUPS(base)                                                                 \
    {"Events", event_option_specs, (base) + offsetof(struct record_options, events)},              \
        {"Target", target_option_specs, (base) + offsetof(struct record_options, target)},         \
        {"Sampling", sampling_option_specs, (base) + offsetof(struct record_options, sampling)},   \
        {"Contents", content_option_specs, (base) + offsetof(struct record_options, sampling)},    \
        {"Recording", record_option_specs, (base)},                                                \
    {                                                                                              \
        "Leaving it running", control_option_specs, (base)                                         \
    }

/* For --call-graph, into a struct call_graph. */
struct error *call_graph_option_parse(void *field, const char *argument);
/* Reads a number with B, K, M or G after it. */
bool size_parse(const char *text, uint64_t *bytes);
/* For -D: -1, one delay, or rising ranges such as 10-20,30-40, into a struct delay_request. */
struct error *delay_option_parse(void *field, const char *argument);
/* For -m: pages, or a size with B, K, M or G, into a uint32_t. */
struct error *ring_pages_parse(void *field, const char *argument);

/*
 * Records the command in `invocation->argv`, or the options' target, until it ends or Ctrl-C.
 * Sets `invocation->exit_status` to the command's, and puts the signal handlers back.
 */
struct error *record_run(struct invocation *invocation, const struct record_options *options);
/* Takes a struct record_options, in the form of a command's `free_options`. */
void record_options_cleanup(void *options);
