#include "view/text/report_json.h"

#include <inttypes.h>

static void number_member(const char *key, uint64_t value, struct output *out)
{
    output_printf(out, ", \"%s\": %" PRIu64, key, value);
}

static void text_member(const char *key, const char *value, struct output *out)
{
    output_printf(out, ", \"%s\": ", key);
    output_json_string(out, value);
}

static void function_members(const struct profile_function *function, struct output *out)
{
    text_member("symbol", profile_function_name(function), out);
    text_member("kind", frame_kind_name(function->kind), out);
    if (function->reason)
        text_member("reason", reason_name(function->reason), out);
}

static void share_member(const struct rows *rows, const char *key, uint64_t period,
                         struct output *out)
{
    output_printf(out, ", \"%s\": %.4f", key, percent_of(period, rows->totals.items[0].period));
}

/* "  123:name" */
static void thread_members(const struct rows *rows, const struct column *column, const char *text,
                           struct output *out)
{
    char *colon = NULL;
    output_printf(out, ", \"%s\": %ld", column->name, strtol(text, &colon, 10));
    const struct layout *layout = rows->options.layout;
    if (!layout_find(layout, COLUMN_COMM) &&
        (column->kind == COLUMN_THREAD || !layout_find(layout, COLUMN_THREAD)))
        text_member("comm", colon + 1, out);
}

static void column_members(const struct rows *rows, uint32_t row, const struct column *column,
                           struct output *out)
{
    switch (column->kind) {
    case COLUMN_SAMPLES:
    case COLUMN_PERIOD:
    case COLUMN_OVERHEAD:
        break; /* every row has these */
    case COLUMN_CHILDREN:
        share_member(rows, "children", row_value(rows, row, 0, column->kind), out);
        number_member("children_period", row_value(rows, row, 0, column->kind), out);
        break;
    case COLUMN_KERNEL_SHARE:
    case COLUMN_USER_SHARE:
        share_member(rows, column->name, row_value(rows, row, 0, column->kind), out);
        break;
    case COLUMN_SYMBOL:
        function_members(row_function(rows, row), out);
        break;
    case COLUMN_THREAD:
    case COLUMN_PROCESS:
        thread_members(rows, column, row_text(rows, row, column), out);
        break;
    case COLUMN_CPU:
        output_printf(out, ", \"cpu\": %ld", strtol(row_text(rows, row, column), NULL, 10));
        break;
    case COLUMN_TIME:
        output_printf(out, ", \"time\": %s", row_text(rows, row, column));
        break;
    default:
        text_member(column->name, row_text(rows, row, column), out);
    }
}

/* A flat list, because parsers limit how deeply JSON may nest. */
static void graph_member(const struct graph *graph, struct output *out)
{
    output_string(out, ", \"graph\": [");
    for (size_t i = 1; i < graph->nodes.count; i++) {
        const struct graph_node *node = &graph->nodes.items[i];
        output_string(out, i > 1 ? ", {\"parent\": " : "{\"parent\": ");
        if (node->parent)
            output_decimal(out, node->parent - 1, 0, ' ');
        else
            output_string(out, "null");
        function_members(node->label->function, out);
        if (node->label->line)
            text_member("srcline", node->label->line, out);
        number_member("samples", node->total.samples, out);
        number_member("period", node->total.period, out);
        output_char(out, '}');
    }
    output_char(out, ']');
}

void report_json_start(const struct profile *profile, struct output *out)
{
    output_printf(out, "{\"lost_samples\": %" PRIu64 ", \"events\": [", profile->lost_samples);
}

struct error *report_json_event(const struct rows *rows, const struct report_style *style,
                                bool is_first, struct output *out)
{
    const struct layout *layout = rows->options.layout;
    AUTO(graph) struct graph graph = {0};
    struct graph_options options = graph_options_for(&style->graph, rows, 0);
    output_string(out, is_first ? "\n {\"name\": " : ",\n {\"name\": ");
    output_json_string(out, rows->profile->events.items[rows->events.items[0]].event->name);
    number_member("samples", rows->totals.items[0].samples, out);
    number_member("period", rows->totals.items[0].period, out);
    output_string(out, ", \"rows\": [");
    for (size_t i = 0; i < rows->shown.count && !out->failure; i++) {
        uint32_t row = rows->shown.items[i];
        struct tally self = row_sums(rows, row, 0)->self;
        output_printf(out, "%s\n  {\"samples\": %" PRIu64, i ? "," : "", self.samples);
        number_member("period", self.period, out);
        share_member(rows, "overhead", self.period, out);
        for (unsigned column = 0; column < layout->count; column++)
            column_members(rows, row, &layout->columns[column], out);
        if (rows->options.graphs) {
            TRY(graph_build(&graph, rows, row, 0, &options));
            graph_member(&graph, out);
        }
        output_char(out, '}');
    }
    output_string(out, "]}");
    return NULL;
}

void report_json_end(struct output *out)
{
    output_string(out, "]}\n");
}
