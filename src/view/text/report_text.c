#include "view/text/report_text.h"

#include "base/workers.h"
#include "view/text/cells.h"
#include "view/text/graph_text.h"

#include <inttypes.h>

static const char GAP[] = "  ";

/* Rows are formatted in runs of about equal work, a batch of runs at a time. */
enum { ROWS_PER_RUN = 512, RUNS_PER_WHOLE = 32, RUNS_PER_BATCH = 128 };

struct text_table {
    const struct rows *rows;
    const struct report_style *style;
    unsigned widths[COLUMNS_MAX];
    unsigned last_column; /* that is shown */
    size_t run_starts[RUNS_PER_BATCH + 1];
    struct output runs[RUNS_PER_BATCH];
    struct graph graphs[WORKERS_MAX];
};

static void text_table_cleanup(struct text_table *table)
{
    for (size_t i = 0; i < RUNS_PER_BATCH; i++)
        output_cleanup(&table->runs[i]);
    for (size_t i = 0; i < WORKERS_MAX; i++)
        graph_cleanup(&table->graphs[i]);
}

void report_text_start(const struct profile *profile, const struct layout *layout,
                       bool shows_header, struct output *out)
{
    const struct filter_spec *filter = &profile->options.filter;
    if (!shows_header)
        output_string(out, "# To display the perf.data header info, please use "
                           "--header/--header-only options.\n#\n");
    for (const struct column *column = layout->columns; column < layout->columns + layout->count;
         column++) {
        if (!column->hidden)
            continue;
        output_printf(out, "# %s: ", column->name);
        output_printable(out, filter_list_for(filter, column->kind));
        output_char(out, '\n');
    }
    output_printf(out, "#\n# Total Lost Samples: %" PRIu64 "\n#\n", profile->lost_samples);
}

static size_t whole_width(const struct text_table *table, unsigned index)
{
    const struct column *column = &table->rows->options.layout->columns[index];
    return table->widths[index] * (column_is_sum(column) ? table->rows->events.count : 1);
}

static void heading_cell(const struct text_table *table, unsigned index, bool dots,
                         struct output *out)
{
    const struct column *column = &table->rows->options.layout->columns[index];
    const char *separator = table->style->separator;
    int width = (int)whole_width(table, index);
    if (separator) {
        size_t count = column_is_sum(column) ? table->rows->events.count : 1;
        for (size_t i = 0; i < count; i++)
            output_printf(out, "%s%s", i ? separator : "",
                          column->title + strspn(column->title, " "));
    } else if (dots) {
        output_repeat(out, '.', (size_t)width);
    } else {
        output_printf(out, column_is_sum(column) ? "%*.*s" : "%-*.*s", width, width, column->title);
    }
}

static void heading_line(const struct text_table *table, bool dots, struct output *out)
{
    const struct layout *layout = table->rows->options.layout;
    const char *before = "# ";
    for (unsigned i = 0; i < layout->count; i++) {
        if (layout->columns[i].hidden)
            continue;
        output_string(out, before);
        heading_cell(table, i, dots, out);
        before = table->style->separator ? table->style->separator : GAP;
    }
    output_char(out, '\n');
}

static void headings(const struct text_table *table, struct output *out)
{
    output_string(out, "# ");
    samples_title(table->rows, out);
    output_printf(out,
                  table->rows->profile->options.period_is_weight
                      ? "\n# Total weight : %" PRIu64 "\n#\n"
                      : "\n# Event count (approx.): %" PRIu64 "\n#\n",
                  rows_total(table->rows).period);
    heading_line(table, false, out);
    if (table->style->separator)
        return;
    heading_line(table, true, out);
    output_string(out, "#\n");
}

static void sum_cells(const struct text_table *table, uint32_t row, unsigned index,
                      struct output *out)
{
    const struct rows *rows = table->rows;
    const struct column *column = &rows->options.layout->columns[index];
    const char *separator = table->style->separator;
    for (size_t i = 0; i < rows->events.count; i++) {
        double percent =
            table->style->colour && column_is_share(column)
                ? percent_of(row_value(rows, row, i, column->kind), rows->totals.items[i].period)
                : 0;
        if (i && separator)
            output_string(out, separator);
        colour_start(table->style, percent, out);
        sum_text(rows, row, i, column->kind, separator ? 0 : table->widths[index], out);
        colour_end(table->style, percent, out);
    }
}

/* A name must not add a cell. */
static void hide_separators(struct output *out, size_t start, const char *separator)
{
    size_t size = strlen(separator);
    for (char *found = NULL;
         size && out->size > start &&
         (found = memmem(out->data + start, out->size - start, separator, size));
         start = (size_t)(found - out->data) + size)
        memset(found, strchr(separator, '.') ? '_' : '.', size);
}

static void key_cell(const struct text_table *table, uint32_t row, unsigned index,
                     struct output *out)
{
    const struct column *column = &table->rows->options.layout->columns[index];
    size_t start = out->size;
    key_text(table->rows, row, column, out);
    if (table->style->separator)
        hide_separators(out, start, table->style->separator);
    else if (index != table->last_column || column->width)
        fit_text(out, start, table->widths[index], index != table->last_column);
}

static void row_line(const struct text_table *table, uint32_t row, struct output *out)
{
    const struct layout *layout = table->rows->options.layout;
    const char *separator = table->style->separator;
    const char *before = separator ? " " : GAP;
    for (unsigned i = 0; i < layout->count; i++) {
        if (layout->columns[i].hidden)
            continue;
        output_string(out, before);
        before = separator ? separator : GAP;
        if (column_is_sum(&layout->columns[i]))
            sum_cells(table, row, i, out);
        else
            key_cell(table, row, i, out);
    }
    output_char(out, '\n');
}

static struct error *row_graphs(const struct text_table *table, struct graph *graph, uint32_t row,
                                struct output *out)
{
    const struct rows *rows = table->rows;
    if (!rows->options.equal_events)
        return graph_text(graph, rows, row, row_main_member(rows, row), table->style, out);
    for (size_t member = 0; member < rows->events.count; member++) {
        size_t before_title = out->size;
        output_string(out, "            ");
        output_printable(out, rows->profile->events.items[rows->events.items[member]].event->name);
        output_string(out, ":\n");
        size_t before_graph = out->size;
        TRY(graph_text(graph, rows, row, member, table->style, out));
        if (out->size == before_graph)
            out->size = before_title;
    }
    return NULL;
}

/* Sorted rows lie far apart. A tight loop lets memory fetch many at once. */
static void fetch_run(const struct rows *rows, size_t start, size_t end)
{
    for (size_t i = start; i < end; i++) {
        const struct profile_function *function = row_function(rows, rows->shown.items[i]);
        prefetch(row_sums(rows, rows->shown.items[i], 0));
        if (function)
            prefetch(function->symbol ? (const void *)function->symbol : function->text);
    }
}

static struct error *format_run(void *context, unsigned worker, size_t run)
{
    struct text_table *table = context;
    const struct rows *rows = table->rows;
    /* A copy, so that the workers do not write to neighbouring memory. */
    struct output out = table->runs[run];
    struct error *error = NULL;
    fetch_run(rows, table->run_starts[run], table->run_starts[run + 1]);
    for (size_t i = table->run_starts[run]; !error && i < table->run_starts[run + 1]; i++) {
        uint32_t row = rows->shown.items[i];
        row_line(table, row, &out);
        if (rows->options.graphs)
            error = row_graphs(table, &table->graphs[worker], row, &out);
    }
    table->runs[run] = out;
    return !error && out.failure ? error_no_memory() : error;
}

static size_t run_end(const struct rows *rows, size_t start, size_t count)
{
    size_t end = MIN(start + ROWS_PER_RUN, count);
    uint64_t weight = 0;
    for (size_t i = start; rows->options.graphs && i < end; i++) {
        weight += row_weight(rows, rows->shown.items[i], 0);
        if (weight > rows->totals.items[0].period / RUNS_PER_WHOLE)
            return i + 1;
    }
    return end;
}

static struct error *format_rows(struct text_table *table, size_t count, struct output *out)
{
    for (size_t next = 0; next < count;) {
        size_t runs = 0;
        table->run_starts[0] = next;
        while (runs < RUNS_PER_BATCH && next < count)
            table->run_starts[++runs] = next = run_end(table->rows, next, count);
        TRY(workers_run(table->rows->profile->workers, runs, format_run, table));
        for (size_t i = 0; i < runs; i++) {
            output_bytes(out, table->runs[i].data, table->runs[i].size);
            table->runs[i].size = 0;
        }
        TRY(output_flush(out));
    }
    return NULL;
}

struct error *report_text_table(const struct rows *rows, const struct report_style *style,
                                struct output *out)
{
    const struct layout *layout = rows->options.layout;
    AUTO(text_table) struct text_table table = {.rows = rows, .style = style};
    for (unsigned i = 0; i < layout->count; i++)
        table.last_column = layout->columns[i].hidden ? table.last_column : i;
    size_t count = rows_to_show(rows, style);
    TRY(measure_columns(rows, count, table.widths));
    if (!style->no_headings)
        headings(&table, out);
    TRY(format_rows(&table, count, out));
    output_string(out, "\n\n");
    return output_flush(out);
}
