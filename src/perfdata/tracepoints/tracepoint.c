#include "perfdata/tracepoints/tracepoint.h"

#include "base/subprocess.h"
#include "base/table.h"
#include "base/workers.h"
#include "perfdata/tracepoints/tracepoint_guard.h"
#include "perfdata/tracepoints/tracing_data.h"

#include <endian.h>
#include <event-parse.h>

enum { TRIAL_MILLISECONDS = 2000 };

enum { TRIAL_PAYLOAD_SIZE = 1024, CRASHES_MAX = 8 };

struct tracepoints {
    const struct recording_header *header;
    pthread_mutex_t mutex;
    struct tep_handle *tep; /* NULL until the header has formats */
    struct tracing_data data;
    struct table unparsed_by_id; /* of struct tracepoint_format */
    struct table parsed_by_id;   /* of struct tep_event */
    struct trace_seq text;
    uint8_t *payload; /* a copy, followed by zeros to PAYLOAD_ROOM */
    tracepoint_namer *namer;
    void *namer_context;
};

struct error *tracepoints_new(const struct recording_header *header, struct tracepoints **out)
{
    TRY_ALLOC(*out = calloc(1, sizeof **out));
    (*out)->header = header;
    pthread_mutex_init(&(*out)->mutex, NULL);
    return NULL;
}

void tracepoints_free(struct tracepoints *tracepoints)
{
    if (!tracepoints)
        return;
    if (tracepoints->tep) {
        trace_seq_destroy(&tracepoints->text);
        tep_free(tracepoints->tep);
    }
    tracing_data_cleanup(&tracepoints->data);
    table_cleanup(&tracepoints->unparsed_by_id);
    table_cleanup(&tracepoints->parsed_by_id);
    pthread_mutex_destroy(&tracepoints->mutex);
    free(tracepoints->payload);
    free(tracepoints);
}

static char *name_function(void *context, unsigned long long *address, char **module)
{
    const struct tracepoints *tracepoints = context;
    uint64_t start = 0;
    const char *name = tracepoints->namer
                           ? tracepoints->namer(tracepoints->namer_context, *address, &start)
                           : NULL;
    *address = start;
    *module = NULL;
    return (char *)name;
}

static struct error *add_printk_formats(struct tracepoints *tracepoints)
{
    struct bytes formats = tracepoints->data.printk_formats;
    if (!formats.size)
        return NULL;
    AUTO(heap) char *text = strndup((const char *)formats.data, formats.size);
    TRY_ALLOC(text);
    char *rest = NULL;
    /* Lines of 0xADDRESS : "TEXT". */
    for (char *line = strtok_r(text, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest)) {
        char *end = NULL;
        unsigned long long address = strtoull(line, &end, 16);
        if (!strncmp(end, " : \"", 4) && strlen(end + 4) > 2)
            TRY_ALLOC(!tep_register_print_string(tracepoints->tep, end + 3, address));
    }
    return NULL;
}

static struct error *parse(struct tracepoints *tracepoints, const struct tracepoint_format *format,
                           uint64_t id)
{
    /* If only its print format is beyond the library, the event is still shown field by field. */
    tep_parse_event(tracepoints->tep, (const char *)format->text.data,
                    guard_format_text(format->text), format->system);
    struct tep_event *parsed = tep_find_event(tracepoints->tep, (int)id);
    bool usable = false;
    if (parsed)
        TRY(guard_parsed_format(parsed, &usable));
    if (usable)
        TRY_ALLOC(table_put_pointer(&tracepoints->parsed_by_id, id, parsed));
    return NULL;
}

/* Leaves the text of a payload in `tracepoints->text`. */
static void print(struct tracepoints *tracepoints, const struct tep_event *format,
                  struct bytes payload)
{
    memcpy(tracepoints->payload, payload.data, payload.size);
    struct tep_record record = {.size = (int)payload.size, .data = tracepoints->payload};
    trace_seq_reset(&tracepoints->text);
    /* The library finds the format by the payload's own id, so that must be the one we checked. */
    if (tep_data_type(tracepoints->tep, &record) == format->id)
        tep_print_event(tracepoints->tep, &tracepoints->text, &record, "%s", TEP_PRINT_INFO);
    memset(tracepoints->payload, 0, payload.size);
}

static void try_format(void *context, size_t index)
{
    struct tracepoints *tracepoints = context;
    const struct tracepoint_format *format = &tracepoints->data.formats.items[index];
    char name[TRACEPOINT_NAME_SIZE];
    uint64_t id = 0;
    if (!tracepoint_format_identify(format, name, &id))
        return;
    error_free(parse(tracepoints, format, id));
    const struct tep_event *parsed = table_get_pointer(&tracepoints->parsed_by_id, id);
    uint16_t payload[TRIAL_PAYLOAD_SIZE / 2] = {
        tracepoints->data.big_endian ? htobe16((uint16_t)id) : htole16((uint16_t)id)};
    if (parsed)
        print(tracepoints, parsed, (struct bytes){(const uint8_t *)payload, sizeof payload});
}

/* One wrong byte in a format can crash the library, so a format is used only if it did not. */
static struct error *list_safe_formats(struct tracepoints *tracepoints)
{
    size_t count = tracepoints->data.formats.count;
    for (size_t next = 0, crashes = 0; next < count && crashes < CRASHES_MAX; next++, crashes++) {
        for (size_t end =
                 run_in_subprocess(next, count, TRIAL_MILLISECONDS, try_format, tracepoints);
             next < end; next++) {
            const struct tracepoint_format *format = &tracepoints->data.formats.items[next];
            char name[TRACEPOINT_NAME_SIZE];
            uint64_t id = 0;
            if (tracepoint_format_identify(format, name, &id))
                TRY_ALLOC(table_put_pointer(&tracepoints->unparsed_by_id, id, format));
        }
    }
    return NULL;
}

static struct error *load(struct tracepoints *tracepoints)
{
    struct tracing_data *data = &tracepoints->data;
    TRY(tracing_data_parse(tracepoints->header->tracing_data, data));
    if (!tracepoints->payload)
        TRY_ALLOC(tracepoints->payload = calloc(1, PAYLOAD_ROOM));
    struct tep_handle *tep = tracepoints->tep = tep_alloc();
    TRY_ALLOC(tep);
    trace_seq_init(&tracepoints->text);
    tep_set_file_bigendian(tep, data->big_endian ? TEP_BIG_ENDIAN : TEP_LITTLE_ENDIAN);
    tep_set_long_size(tep,
                      data->long_size == sizeof(uint32_t) ? sizeof(uint32_t) : sizeof(uint64_t));
    TRY_ALLOC(!tep_set_function_resolver(tep, name_function, tracepoints));
    TRY(add_printk_formats(tracepoints));
    return list_safe_formats(tracepoints);
}

struct error *tracepoints_format(struct tracepoints *tracepoints, const struct event *event,
                                 struct tep_event **out)
{
    *out = NULL;
    if (event->attr.type != PERF_TYPE_TRACEPOINT || !tracepoints->header->tracing_data.size)
        return NULL;
    if (!tracepoints->tep)
        TRY(load(tracepoints));
    uint64_t id = event->attr.config;
    const struct tracepoint_format *format = table_get_pointer(&tracepoints->unparsed_by_id, id);
    if (format) {
        table_remove(&tracepoints->unparsed_by_id, id);
        TRY(parse(tracepoints, format, id));
    }
    *out = table_get_pointer(&tracepoints->parsed_by_id, id);
    return NULL;
}

struct error *tracepoints_text(struct tracepoints *tracepoints, const struct sample *sample,
                               tracepoint_namer *namer, void *context, struct output *out)
{
    if (!sample->raw.size)
        return NULL;
    HOLD(&tracepoints->mutex);
    struct tep_event *format = NULL;
    TRY(tracepoints_format(tracepoints, sample->event, &format));
    if (!format) {
        if (sample->event->attr.type == PERF_TYPE_TRACEPOINT)
            output_string(out, "[its format is missing or damaged]");
        return NULL;
    }
    tracepoints->namer = namer;
    tracepoints->namer_context = context;
    print(tracepoints, format, sample->raw);
    struct trace_seq *text = &tracepoints->text;
    TRY_ALLOC(text->state == TRACE_SEQ__GOOD);
    while (text->len && text->buffer[text->len - 1] == '\n')
        text->len--;
    trace_seq_terminate(text);
    output_printable(out, text->buffer);
    return NULL;
}
