#include "view/export/perf_json.h"

#include "base/json.h"
#include "perfdata/tracepoints/tracepoint_fields.h"

#include <time.h>

struct converter {
    struct json json;
    struct tracepoints *tracepoints;
    struct filter *filter;
    uint64_t samples;
};

static void put_headers(struct json *json, const struct recording_header *header)
{
    const struct recording_storage *storage = &header->storage;
    char date[64] = "";
    struct tm fields;
    if (gmtime_r(&(time_t){(time_t)storage->modified}, &fields))
        strftime(date, sizeof date, "%FT%TZ", &fields);
    json_begin_object(json, "headers");
    json_unsigned(json, "header-version", !storage->first_version);
    json_string(json, "captured-on", date);
    json_unsigned(json, "data-offset", storage->data_offset);
    json_unsigned(json, "data-size", storage->data_size);
    json_unsigned(json, "feat-offset", storage->data_offset + storage->data_size);
    json_string(json, "hostname", header->hostname ?: "");
    json_string(json, "os-release", header->os_release ?: "");
    json_string(json, "arch", header->arch ?: "");
    json_string(json, "cpu-desc", header->cpu_description ?: "");
    json_string(json, "cpuid", header->cpu_id ?: "");
    json_unsigned(json, "nrcpus-online", header->cpus_online);
    json_unsigned(json, "nrcpus-avail", header->cpus_available);
    json_string(json, "perf-version", header->tool_version ?: "");
    json_begin_array(json, "cmdline");
    VEC_EACH (word, &header->command_line)
        json_string(json, NULL, *word);
    json_end_array(json);
    json_end_object(json);
}

static void put_frame(struct json *json, uint64_t address, const struct location *location)
{
    json_begin_object(json, NULL);
    json_address(json, "ip", address);
    if (location && location->function) {
        json_string(json, "symbol", function_name(location->function));
        json_string(json, "dso", location->module->name);
    }
    json_end_object(json);
}

static struct error *put_fields(struct converter *converter, const struct sample *sample)
{
    struct tep_event *format = NULL;
    TRY(tracepoints_format(converter->tracepoints, sample->event, &format));
    AUTO(output) struct output text = {0};
    for (const struct tep_format_field *field = format ? format->format.fields : NULL; field;
         field = field->next, text.size = 0) {
        struct bytes bytes = tracepoint_field_bytes(field, sample->raw);
        uint64_t number = tracepoint_field_number(field, sample->raw);
        if (field->flags & TEP_FIELD_IS_STRING)
            output_bytes(&text, bytes.data, bytes.size);
        else if (field->flags & TEP_FIELD_IS_ARRAY)
            for (size_t i = 0; i < bytes.size; i++)
                output_printf(&text, "%s%02x%s", i ? ", " : "ARRAY[", bytes.data[i],
                              i + 1 < bytes.size ? "" : "]");
        else if (field->flags & TEP_FIELD_IS_POINTER)
            output_printf(&text, "%#llx", (unsigned long long)number);
        else
            output_printf(&text, field->flags & TEP_FIELD_IS_SIGNED ? "%lld" : "%llu",
                          (unsigned long long)number);
        TRY_ALLOC(output_text(&text));
        json_string(&converter->json, field->name, text.data);
    }
    return NULL;
}

static struct error *put_sample(void *context, const struct hit *hit, UNUSED struct output *out)
{
    struct converter *converter = context;
    if (!filter_takes(converter->filter, hit))
        return NULL;
    struct json *json = &converter->json;
    const struct sample *sample = &hit->sample;
    json_break_line(json, 2);
    json_begin_object(json, NULL);
    json_unsigned(json, "timestamp", sample->time);
    json_signed(json, "pid", sample->pid);
    json_signed(json, "tid", sample->tid);
    if (sample->cpu >= 0)
        json_signed(json, "cpu", sample->cpu);
    json_string(json, "comm", hit->task.comm);
    struct stack stack = {0};
    if (event_has_stacks(sample->event))
        TRY(hit_stack(hit, STACK_UNWOUND_MAX, &stack));
    json_begin_array(json, "callchain");
    if (!stack.count)
        put_frame(json, sample->ip, hit->location);
    for (uint32_t i = 0; i < stack.count; i++)
        put_frame(json, stack.frames[i].address, stack.frames[i].location);
    json_end_array(json);
    if (sample->raw.size)
        TRY(put_fields(converter, sample));
    json_end_object(json);
    converter->samples++;
    return json->out->failure ? output_flush(json->out) : NULL;
}

struct error *perf_json_write(struct session *session, struct filter *filter, struct output *out,
                              uint64_t *samples)
{
    const struct recording_header *header = recording_header(session_recording(session));
    AUTO(tracepoints) struct tracepoints *tracepoints = NULL;
    TRY(tracepoints_new(header, &tracepoints));
    struct converter converter = {{.out = out}, tracepoints, filter};
    struct json *json = &converter.json;
    json_begin_object(json, NULL);
    json_unsigned(json, "linux-perf-json-version", 1);
    put_headers(json, header);
    json_begin_array(json, "samples");
    TRY(session_visit(session, &(struct visitor){HIT_FUNCTION_STACK, VISIT_SERIAL,
                                                 .hit = put_sample, .context = &converter}));
    json_break_line(json, 0);
    json_end_array(json);
    json_end_object(json);
    json_end_line(json);
    *samples = converter.samples;
    return NULL;
}
