#include "view/text/event_list_text.h"

#include "perfdata/tracepoints/tracepoint_fields.h"
#include "view/script/attr_text.h"

static void put_group(const struct recording_header *header, const struct event *leader,
                      struct output *out)
{
    if (strcmp(leader->group_name, "{anon_group}") != 0)
        output_printable(out, leader->group_name);
    for (size_t i = leader->index;
         i < header->events.count && header->events.items[i]->leader == leader->index; i++) {
        output_char(out, i == leader->index ? '{' : ',');
        output_printable(out, header->events.items[i]->name);
    }
    output_char(out, '}');
}

static struct error *put_trace_fields(struct tracepoints *tracepoints, const struct event *event,
                                      struct output *out)
{
    struct tep_event *format = NULL;
    TRY(tracepoints_format(tracepoints, event, &format));
    output_string(out, format ? ": trace_fields: " : ": (not a tracepoint)");
    for (const struct tep_format_field *field = format ? format->format.fields : NULL; field;
         field = field->next) {
        output_printable(out, field->name);
        output_string(out, field->next ? "," : "");
    }
    return NULL;
}

struct error *event_list_text(const struct recording_header *header,
                              const struct event_list_style *style, struct output *out)
{
    AUTO(tracepoints) struct tracepoints *tracepoints = NULL;
    TRY(tracepoints_new(header, &tracepoints));
    VEC_EACH (item, &header->events) {
        const struct event *event = *item;
        if (style->groups && event->leader != event->index)
            continue;
        if (style->groups && event->group_name)
            put_group(header, event, out);
        else
            output_printable(out, event->name);
        if (style->verbose > 0)
            attr_text(&event->attr, ": ", ": ", out);
        else if (style->rate)
            output_printf(out, ": sample_%s=%llu", event->attr.freq ? "freq" : "period",
                          (unsigned long long)event->attr.sample_period);
        if (style->trace_fields)
            TRY(put_trace_fields(tracepoints, event, out));
        output_char(out, '\n');
    }
    return NULL;
}
