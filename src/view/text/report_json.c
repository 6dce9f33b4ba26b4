#include "view/text/report_json.h"

#include "base/ordered_output.h"
#include "view/text/row_writer.h"

enum { SHARE_DECIMALS = 4 };

struct json_table {
    struct row_writer writer;
    struct graph_options graph;
};

static void json_table_cleanup(struct json_table *table)
{
    row_writer_cleanup(&table->writer);
}

static void function_members(struct json *json, const struct profile_function *function)
{
    json_string(json, "symbol", profile_function_name(function));
    json_string(json, "kind", frame_kind_name(function->kind));
    if (function->reason)
        json_string(json, "reason", reason_name(function->reason));
}

/* The text is such as "  123:name". */
static void thread_members(struct json *json, const struct layout *layout,
                           const struct column *column, const char *text)
{
    char *colon = NULL;
    json_signed(json, column->name, strtol(text, &colon, 10));
    if (!layout_find(layout, COLUMN_COMM) &&
        (column->kind == COLUMN_THREAD || !layout_find(layout, COLUMN_THREAD)))
        json_string(json, "comm", colon + 1);
}

static size_t write_key(void *context, unsigned index, const void *key, struct output *out)
{
    const struct json_table *table = context;
    const struct layout *layout = table->writer.rows->options.layout;
    const struct column *column = &layout->columns[index];
    struct json json = {out, .has_value = true};
    size_t start = out->size;
    if (column->kind == COLUMN_SYMBOL) {
        function_members(&json, key);
    } else if (column->kind == COLUMN_THREAD || column->kind == COLUMN_PROCESS) {
        thread_members(&json, layout, column, key);
    } else if (column->kind == COLUMN_CPU) {
        json_signed(&json, "cpu", strtol(key, NULL, 10));
    } else if (column->kind == COLUMN_TIME) {
        json_begin_value(&json, "time");
        output_string(out, key);
    } else {
        json_string(&json, column->name, key);
    }
    /* A number goes inside the closing quote. */
    return out->size - start - 1;
}

static void share_member(struct json *json, const struct rows *rows, const char *key,
                         uint64_t period)
{
    json_fixed(json, key, percent_of(period, rows->totals.items[0].period), SHARE_DECIMALS);
}

/* Every row has its samples, period and overhead already, and an amount is one of its periods. */
static void sum_members(struct json *json, const struct rows *rows, uint32_t row,
                        const struct column *column)
{
    if (column_is_latency(column)) {
        json_fixed(json, column->name, row_share(rows, row, 0, column), SHARE_DECIMALS);
    } else if (column->kind == COLUMN_CHILDREN) {
        share_member(json, rows, "children", row_value(rows, row, 0, column));
        json_unsigned(json, "children_period", row_value(rows, row, 0, column));
    } else if (column->kind == COLUMN_KERNEL_SHARE || column->kind == COLUMN_USER_SHARE) {
        share_member(json, rows, column->name, row_value(rows, row, 0, column));
    } else if (column->kind > COLUMN_AMOUNT) {
        json_unsigned(json, column->name, row_value(rows, row, 0, column));
    }
}

/* It is a flat list, because parsers limit how deeply JSON may nest. */
static struct error *graph_member(struct json *json, const struct graph *graph)
{
    json_begin_array(json, "graph");
    for (size_t i = 1; i < graph->nodes.count; i++) {
        const struct graph_node *node = &graph->nodes.items[i];
        json_begin_object(json, NULL);
        if (node->parent)
            json_unsigned(json, "parent", node->parent - 1);
        else
            json_null(json, "parent");
        function_members(json, node->label->function);
        if (node->label->line)
            json_string(json, "srcline", node->label->line);
        json_unsigned(json, "samples", node->total.samples);
        json_unsigned(json, "period", node->total.period);
        json_end_object(json);
        TRY(output_spill(json->out));
    }
    json_end_array(json);
    return NULL;
}

static struct error *write_row(void *context, size_t position, struct graph *graph,
                               struct output *out)
{
    const struct json_table *table = context;
    const struct rows *rows = table->writer.rows;
    const struct layout *layout = rows->options.layout;
    uint32_t row = rows->shown.items[position];
    struct row_cells cells = row_cells_of(rows, row);
    struct tally self = row_sums(rows, row, 0)->self;
    struct json json = {out, .has_value = position > 0};
    json_break_line(&json, 2);
    json_begin_object(&json, NULL);
    json_unsigned(&json, "samples", self.samples);
    json_unsigned(&json, "period", self.period);
    share_member(&json, rows, "overhead", self.period);
    for (unsigned i = 0; i < layout->count; i++) {
        if (column_is_sum(&layout->columns[i]))
            sum_members(&json, rows, row, &layout->columns[i]);
        else if (!rows->options.hierarchy)
            row_writer_cell(&table->writer, cells, i, false, out);
    }
    if (rows->options.hierarchy) {
        uint32_t level = rows->links.items[row].level;
        json_unsigned(&json, "level", level);
        for (uint32_t i = 0; i <= level; i++)
            row_writer_cell(&table->writer, cells, rows_level_column(rows, i), false, out);
    }
    if (rows->options.graphs) {
        TRY(graph_build(graph, rows, row, 0, &table->graph));
        TRY(graph_member(&json, graph));
    }
    json_end_object(&json);
    return NULL;
}

void report_json_start(const struct profile *profile, struct json *json)
{
    json_begin_object(json, NULL);
    json_unsigned(json, "lost_samples", profile->lost_samples);
    json_begin_array(json, "events");
}

struct error *report_json_event(const struct rows *rows, const struct report_style *style,
                                struct json *json)
{
    AUTO(json_table)
    struct json_table table = {{rows, write_key, write_row, &table},
                               graph_options_for(&style->graph, rows, 0)};
    const struct event *event = rows_event(rows, 0);
    json_break_line(json, 1);
    json_begin_object(json, NULL);
    json_string(json, "name", event->name);
    json_unsigned(json, "samples", rows->totals.items[0].samples);
    json_unsigned(json, "period", rows->totals.items[0].period);
    if (event_measures_amounts(event))
        json_string(json, "unit", event_period_unit(event) == UNIT_BYTES ? "bytes" : "nanoseconds");
    json_begin_array(json, "rows");
    TRY(row_writer_run(&table.writer, rows->shown.count, json->out));
    json_end_array(json);
    json_end_object(json);
    return NULL;
}

void report_json_end(struct json *json)
{
    json_end_array(json);
    json_end_object(json);
    json_end_line(json);
}
