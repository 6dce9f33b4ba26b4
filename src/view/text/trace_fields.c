#include "view/text/trace_fields.h"

#include "machine/source.h"
#include "perfdata/tracepoints/tracepoint_fields.h"
#include "view/script/script_fields.h"
#include "view/script/script_frames.h"

#include <ctype.h>
#include <inttypes.h>
#include <sys/mman.h>

enum { STACK_INDENT = 39 };

static void write_code(const struct location *location, uint64_t address, struct output *out)
{
    if (location->function)
        script_symbol(location, SCRIPT_SYM | SCRIPT_SYMOFF, out);
    else
        output_printf(out, "%#" PRIx64, address);
}

/* Whether the event's own print format shows "NAME=0x...", "NAME=%lx" or "NAME=%p". */
static bool is_shown_in_hex(const struct tep_format_field *field)
{
    const char *format = field->event->print_fmt.format ?: "";
    for (const char *at = format; *field->name && (at = strstr(at, field->name)); at++) {
        const char *after = at + strlen(field->name);
        size_t gap = strspn(after, "=: ");
        if (!gap || (at > format && (isalnum((unsigned char)at[-1]) || at[-1] == '_')))
            continue;
        after += gap;
        if (*after == '%')
            after += 1 + strspn(after + 1, "#0123456789hlL");
        return !strncmp(after, "0x", 2) ||
               (after[-1] != '=' && after[-1] != ' ' && *after && strchr("xXp", *after));
    }
    return false;
}

static void write_number(const struct tep_format_field *field, uint64_t value, struct output *out)
{
    bool is_signed = field->flags & TEP_FIELD_IS_SIGNED;
    if ((field->flags & TEP_FIELD_IS_POINTER) || is_shown_in_hex(field))
        output_printf(out, "%#" PRIx64, value);
    else
        output_printf(out, is_signed ? "%" PRId64 : "%" PRIu64, value);
}

static struct error *write_field(const struct hit *hit, const struct tep_format_field *field,
                                 struct output *out)
{
    struct bytes payload = hit->sample.raw, bytes = tracepoint_field_bytes(field, payload);
    if (field->flags & TEP_FIELD_IS_STRING && strstr(field->type, "char")) {
        AUTO(heap) char *text = strndup((const char *)bytes.data, bytes.size);
        TRY_ALLOC(text);
        /* An empty string still has its NUL; a probe that could not read one stores nothing. */
        output_string(out, bytes.size ? "\"" : "(fault)");
        output_printable(out, text);
        output_string(out, bytes.size ? "\"" : "");
    } else if (field->flags & TEP_FIELD_IS_ARRAY) {
        size_t size = field->elementsize ?: 1;
        output_char(out, '[');
        for (size_t i = 0; i < bytes.size / size; i++) {
            output_string(out, i ? ", " : "");
            write_number(field, tracepoint_field_element(field, payload, i, size), out);
        }
        output_char(out, ']');
    } else if (!strncmp(field->name, "__probe_", strlen("__probe_"))) {
        uint64_t address = tracepoint_field_number(field, payload);
        const struct location *location = NULL;
        TRY(resolve(hit->resolver, &hit->task.moment, privilege_of(hit->sample.cpumode),
                    ADDRESS_CODE, address, &location));
        write_code(location, address, out);
    } else {
        write_number(field, tracepoint_field_number(field, payload), out);
    }
    return NULL;
}

static struct error *write_fault(const struct hit *hit, struct output *out)
{
    const struct location *data = NULL;
    uint64_t address = hit->sample.address;
    TRY(hit_data_location(hit, address, &data));
    const struct mapping *mapping = moment_mapping(&hit->task.moment, address);
    output_string(out, hit->sample.event->attr.config == PERF_COUNT_SW_PAGE_FAULTS_MAJ
                           ? "majfault ["
                           : "minfault [");
    write_code(hit->location, hit->sample.ip, out);
    output_string(out, "] => ");
    if (mapping) {
        output_printable(out, data->module->path);
        output_char(out, '@');
    }
    output_printf(out, "%#" PRIx64 " (%c%c)", mapping ? data->offset : address,
                  !mapping                    ? '?'
                  : mapping->prot & PROT_EXEC ? 'x'
                                              : 'd',
                  hit->location->in_kernel ? 'k' : '.');
    return NULL;
}

static bool is_fault(const struct perf_event_attr *attr)
{
    return attr->type == PERF_TYPE_SOFTWARE && (attr->sample_type & PERF_SAMPLE_ADDR) &&
           (attr->config == PERF_COUNT_SW_PAGE_FAULTS_MIN ||
            attr->config == PERF_COUNT_SW_PAGE_FAULTS_MAJ);
}

struct error *trace_write_event(struct tracepoints *tracepoints, const struct hit *hit,
                                bool kernel_format, struct output *out)
{
    const struct event *event = hit->sample.event;
    if (is_fault(&event->attr))
        return write_fault(hit, out);
    struct tep_event *format = NULL;
    TRY(tracepoints_format(tracepoints, event, &format));
    output_printable(out, event->name);
    output_char(out, '(');
    if (!format)
        write_code(hit->location, hit->sample.ip, out);
    else if (kernel_format)
        TRY(tracepoints_text(tracepoints, &hit->sample, NULL, NULL, out));
    const struct tep_format_field *first = format && !kernel_format ? format->format.fields : NULL;
    for (const struct tep_format_field *field = first; field; field = field->next) {
        output_string(out, field == first ? "" : ", ");
        output_printable(out, field->name);
        output_string(out, ": ");
        TRY(write_field(hit, field, out));
    }
    output_char(out, ')');
    return NULL;
}

static void write_frame(const char *function, uint64_t address, const char *object,
                        struct output *out)
{
    output_repeat(out, ' ', STACK_INDENT);
    if (function)
        output_printable(out, function);
    else
        output_printf(out, "[%#" PRIx64 "]", address);
    output_string(out, " (");
    output_printable(out, object);
    output_string(out, ")\n");
}

struct error *trace_write_stack(const struct stack *stack, uint32_t limit, bool skip_kernel,
                                struct output *out)
{
    for (uint32_t index = 0; limit && index < stack->count; index++) {
        const struct frame *frame = &stack->frames[index];
        const struct location *location = frame->location;
        if (skip_kernel && location->in_kernel)
            continue;
        const struct source_frames *source = NULL;
        TRY(location_source(location, &source));
        for (uint32_t i = 0; i + 1 < source->count && limit; i++, limit--)
            write_frame(source->items[i].function, frame->address, "inlined", out);
        if (!limit)
            break;
        write_frame(location->function ? function_name(location->function) : NULL, frame->address,
                    location->module->path, out);
        limit--;
    }
    if (limit && stack_is_cut(stack->end) && stack->end != STACK_CUT_LIMIT)
        write_frame("[stack cut short]", 0, stack_end_name(stack->end), out);
    return NULL;
}
