/* The options of `locus record` for leaving it running. */
#include "base/clock.h"
#include "cli/commands/record.h"

#include <ctype.h>
#include <math.h>

static bool duration_parse(const char *text, uint64_t *nanoseconds)
{
    static const struct {
        const char *name;
        double seconds;
    } units[] = {{"ms", 1e-3}, {"s", 1}, {"m", 60}, {"h", 3600}, {"d", 86400}};
    char *end = NULL;
    double number = strtod(text, &end);
    for (size_t i = 0; isdigit((unsigned char)*text) && i < COUNT_OF(units); i++) {
        double seconds = number * units[i].seconds;
        if (!strcmp(end, units[i].name) && seconds >= 1e-3 && seconds < INT32_MAX) {
            *nanoseconds = (uint64_t)llround(seconds * NS_PER_SECOND);
            return true;
        }
    }
    return false;
}

static struct error *parse_switch(void *field, const char *argument)
{
    struct series_request *request = field;
    request->switches = true;
    if (!argument || !strcmp(argument, "signal") ||
        duration_parse(argument, &request->rotation.interval_ns) ||
        (size_parse(argument, &request->rotation.size) && request->rotation.size))
        return NULL;
    return error_new(
        ERROR_USAGE,
        "--switch-output takes 'signal', a size such as 100M or a time such as 10s, not '%s'",
        argument);
}

static struct error *parse_last(void *field, const char *argument)
{
    if (!duration_parse(argument, field))
        return error_new(ERROR_USAGE, "a duration ends with ms, s, m, h or d, unlike '%s'",
                         argument);
    return NULL;
}

static struct error *parse_upload_limit(void *field, const char *argument)
{
    if (!size_parse(argument, field) || !*(uint64_t *)field)
        return error_new(ERROR_USAGE, "the limit is a size such as 100M, not '%s'", argument);
    return NULL;
}

struct error *delay_option_parse(void *field, const char *argument)
{
    struct delay_request *delay = field;
    delay->toggles_ms.count = 0;
    delay->starts_disabled = strcmp(argument, "0") != 0;
    if (!delay->starts_disabled || !strcmp(argument, "-1"))
        return NULL;
    for (const char *at = argument; isdigit((unsigned char)*at); at++) {
        char *end = NULL;
        uint64_t time = strtoull(at, &end, 10);
        if (time > UINT32_MAX || (delay->toggles_ms.count && time <= VEC_LAST(&delay->toggles_ms)))
            break;
        TRY_ALLOC(VEC_PUSH(&delay->toggles_ms, (uint32_t)time));
        bool ends_range = delay->toggles_ms.count % 2 == 0;
        if (!*end && (ends_range || delay->toggles_ms.count == 1))
            return NULL;
        if (*(at = end) != (ends_range ? ',' : '-'))
            break;
    }
    return error_new(
        ERROR_USAGE,
        "the delay is at most %u ms, -1, or rising ranges such as 10-20,30-40; not '%s'",
        UINT32_MAX, argument);
}

#define RECORD(field) offsetof(struct record_options, field)

const struct option_spec control_option_specs[] = {
    {'D', "delay", OPTION_CUSTOM, RECORD(delay), "MS",
     "start after MS milliseconds; -1 waits for --control; also ranges, as in 10-20,30-40",
     delay_option_parse},
    {0, "control", OPTION_STRING, RECORD(control), "CHANNEL",
     "take commands from fifo:CONTROL[,ACK] or fd:CONTROL[,ACK]", NULL},
    {0, "switch-output", OPTION_CUSTOM, RECORD(series), "[WHEN]",
     "start a new file on SIGUSR2, at a size such as 100M, or at a time such as 10s", parse_switch},
    {0, "switch-output-event", OPTION_STRINGS, RECORD(series.triggers), "EVENTS",
     "start a new file when one of these occurs", NULL},
    {0, "switch-max-files", OPTION_NUMBER, RECORD(series.max_files), "N",
     "keep only the newest N finished files", NULL},
    {0, "timestamp-filename", OPTION_FLAG, RECORD(series.adds_timestamp), NULL,
     "add the time to the finished file's name", NULL},
    {0, "last", OPTION_CUSTOM, RECORD(series.rotation.kept_ns), "DURATION",
     "keep only the last moments, such as 30s, and write them on SIGUSR2 and at the end",
     parse_last},
    {0, "overwrite", OPTION_FLAG, RECORD(series.overwrites), NULL,
     "the same, for as much as the ring buffers hold", NULL},
    {0, "on-segment", OPTION_STRING, RECORD(series.command), "COMMAND",
     "run COMMAND with each finished file as its last argument", NULL},
    {0, "upload", OPTION_STRING, RECORD(series.upload.url), "URL",
     "send each finished file's stacks to ClickHouse, as `locus upload` does", NULL},
    {0, "label", OPTION_STRINGS, RECORD(series.upload.labels), "KEY=VALUE",
     "label the samples that are uploaded", NULL},
    {0, "upload-limit", OPTION_CUSTOM, RECORD(series.upload.limit), "SIZE",
     "keep at most this much for a server that is away (default 256M)", parse_upload_limit},
    {'r', "realtime", OPTION_NUMBER, RECORD(realtime_priority), "N",
     "drain the buffers at this SCHED_FIFO priority", NULL},
    {0, "dry-run", OPTION_FLAG, RECORD(dry_run), NULL, "check the options and events, and exit",
     NULL},
    {0},
};
