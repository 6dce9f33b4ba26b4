#include "view/text/report_text.h"

#include "analysis/heap/heap_events.h"
#include "view/text/graph_text.h"
#include "view/text/row_writer.h"
#include "view/text/separated.h"
#include "view/text/text_width.h"

#include <inttypes.h>

static const char GAP[] = "  ";

enum { LEVEL_INDENT = 3 };

struct text_table {
    struct row_writer writer;
    const struct rows *rows;
    const struct report_style *style;
    unsigned widths[COLUMNS_MAX]; /* The width of a sum is that of one event. */
    /*
     * These are the columns that every line has, from left to right. In a hierarchy they are sums.
     */
    uint8_t columns[COLUMNS_MAX];
    unsigned column_count;
    bool names_events; /* A heading says which event each sum is of. */
    struct output scratch;
};

static void text_table_cleanup(struct text_table *table)
{
    row_writer_cleanup(&table->writer);
    output_cleanup(&table->scratch);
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

static const struct column *column_at(const struct text_table *table, unsigned index)
{
    return &table->rows->options.layout->columns[index];
}

static size_t whole_width(const struct text_table *table, unsigned index)
{
    return table->widths[index] *
           (column_is_sum(column_at(table, index)) ? table->rows->events.count : 1);
}

static size_t deepest_indent(const struct text_table *table)
{
    return table->rows->options.hierarchy ? LEVEL_INDENT * (rows_level_count(table->rows) - 1) : 0;
}

static const char *gap_before(const struct text_table *table, unsigned index)
{
    if (!table->style->separator)
        return GAP;
    return table->column_count && index == table->columns[0] ? " " : table->style->separator;
}

enum heading { HEADING_TITLES, HEADING_EVENTS, HEADING_DOTS };

static void separated_titles(struct text_table *table, unsigned index, struct output *out)
{
    const char *title = column_title(table->rows, column_at(table, index));
    bool is_sum = column_is_sum(column_at(table, index));
    for (size_t i = 0; i < (is_sum ? table->rows->events.count : 1); i++) {
        table->scratch.size = 0;
        output_string(&table->scratch, title + strspn(title, " "));
        if (is_sum && table->names_events)
            output_printf(&table->scratch, " (%s)", rows_event(table->rows, i)->name);
        output_string(out, i ? table->style->separator : "");
        separated_name(out, output_text(&table->scratch) ?: "", table->style->separator);
    }
}

static void heading_cell(struct text_table *table, unsigned index, enum heading heading,
                         struct output *out)
{
    const struct column *column = column_at(table, index);
    int width = (int)whole_width(table, index);
    if (table->style->separator) {
        separated_titles(table, index, out);
    } else if (heading == HEADING_DOTS) {
        output_repeat(out, '.', (size_t)width);
    } else if (heading == HEADING_TITLES) {
        output_printf(out, column_is_sum(column) ? "%*.*s" : "%-*.*s", width, width,
                      column_title(table->rows, column));
    } else if (!column_is_sum(column)) {
        output_repeat(out, ' ', (size_t)width);
    } else {
        for (size_t i = 0; i < table->rows->events.count; i++) {
            table->scratch.size = 0;
            output_printable(&table->scratch, rows_event(table->rows, i)->name);
            output_printf(out, "%*s", (int)table->widths[index],
                          output_text(&table->scratch) ?: "");
        }
    }
}

static void levels_heading(const struct text_table *table, enum heading heading, struct output *out)
{
    size_t titles_width = 0, keys_width = 0;
    output_string(out, table->style->separator ?: GAP);
    for (uint32_t level = 0; level < rows_level_count(table->rows); level++) {
        unsigned index = rows_level_column(table->rows, level);
        const char *title = column_at(table, index)->title, *joint = level ? " / " : "";
        title += strspn(title, " ");
        if (heading == HEADING_TITLES)
            output_printf(out, "%s%s", joint, title);
        titles_width += strlen(joint) + strlen(title);
        keys_width = MAX(keys_width, LEVEL_INDENT * level + table->widths[index]);
    }
    if (heading == HEADING_DOTS)
        output_repeat(out, '.', MAX(titles_width, keys_width));
}

static void heading_line(struct text_table *table, enum heading heading, struct output *out)
{
    bool is_nested = table->rows->options.hierarchy;
    output_string(out, "# ");
    output_repeat(out, heading == HEADING_DOTS ? '.' : ' ', deepest_indent(table));
    for (unsigned i = 0; i < table->column_count; i++) {
        output_string(out, !i ? ""
                           : is_nested && heading == HEADING_DOTS
                               ? ".."
                               : gap_before(table, table->columns[i]));
        heading_cell(table, table->columns[i], heading, out);
    }
    if (is_nested)
        levels_heading(table, heading, out);
    output_char(out, '\n');
}

static void heap_heading(const struct rows *rows, struct output *out)
{
    const struct machine *machine = session_machine(rows->profile->sessions.items[0]);
    uint64_t bytes = rows->totals.items[0].period;
    output_string(out, "# Estimated size: ");
    amount_text(bytes, UNIT_BYTES, 0, out);
    /* Sums from a server do not tell how they were sampled. */
    if (!machine_heap_history(machine)->interval) {
        output_char(out, '\n');
        return;
    }
    output_string(out, ", with a standard error of ");
    const struct profile_event *event = &rows->profile->events.items[rows->events.items[0]];
    amount_text(heap_error_of_part(machine_heap_history(machine), bytes, event->total.period,
                                   event->variance),
                UNIT_BYTES, 0, out);
    output_string(out, "; a row with 1% of the bytes has a tenth of that error\n");
}

static void headings(struct text_table *table, struct output *out)
{
    const struct rows *rows = table->rows;
    output_string(out, "# ");
    samples_title(rows, out);
    output_printf(out, "\n# %s: %" PRIu64 "\n",
                  rows->profile->options.period_is_weight ? "Total weight "
                                                          : "Event count (approx.)",
                  rows_total(rows).period);
    if (event_counts_bytes(rows_event(rows, 0)))
        heap_heading(rows, out);
    output_string(out, "#\n");
    heading_line(table, HEADING_TITLES, out);
    if (table->style->separator)
        return;
    if (table->names_events)
        heading_line(table, HEADING_EVENTS, out);
    heading_line(table, HEADING_DOTS, out);
    output_string(out, "#\n");
}

static void sum_cells(const struct text_table *table, uint32_t row, unsigned index,
                      struct output *out)
{
    const struct rows *rows = table->rows;
    const struct column *column = column_at(table, index);
    const char *separator = table->style->separator;
    output_string(out, gap_before(table, index));
    for (size_t i = 0; i < rows->events.count; i++) {
        double percent =
            table->style->colour && column_is_share(column) ? row_share(rows, row, i, column) : 0;
        if (i && separator)
            output_string(out, separator);
        colour_start(table->style, percent, out);
        sum_text(rows, row, i, column, separator ? 0 : table->widths[index], out);
        colour_end(table->style, percent, out);
    }
}

static bool is_padded(const struct text_table *table, unsigned index)
{
    return !table->rows->options.hierarchy && !table->style->separator && table->column_count &&
           index != table->columns[table->column_count - 1];
}

static size_t write_key(void *context, unsigned index, const void *key, struct output *out)
{
    struct text_table *table = context;
    size_t start = out->size;
    output_string(out, gap_before(table, index));
    size_t text_start = out->size;
    if (table->style->separator) {
        table->scratch.size = 0;
        key_label_text(column_at(table, index), key, &table->scratch);
        separated_name(out, output_text(&table->scratch) ?: "", table->style->separator);
    } else {
        key_label_text(column_at(table, index), key, out);
    }
    size_t head = out->size - start;
    if (is_padded(table, index) && !out->failure) {
        size_t used = text_width(out->data + text_start, out->size - text_start);
        output_repeat(out, ' ', table->widths[index] - MIN(used, table->widths[index]));
    }
    return head;
}

static inline void key_cell(const struct text_table *table, struct row_cells row, unsigned index,
                            struct output *out)
{
    size_t start = out->size;
    row_writer_cell(&table->writer, row, index, true, out);
    if (UNLIKELY(column_at(table, index)->width) && !table->style->separator)
        fit_text(out, start + strlen(GAP), table->widths[index], is_padded(table, index));
}

static struct error *row_graphs(const struct text_table *table, struct graph *graph, uint32_t row,
                                struct output *out)
{
    const struct rows *rows = table->rows;
    if (!rows->options.equal_events || rows->events.count == 1)
        return graph_text(graph, rows, row, row_main_member(rows, row), NULL, table->style, out);
    for (size_t i = 0; i < rows->events.count; i++)
        TRY(graph_text(graph, rows, row, i, rows_event(rows, i)->name, table->style, out));
    return NULL;
}

/* As perf does, this says so if every row below an upper one is under the limit. */
static void note_empty_level(const struct text_table *table, size_t position, struct output *out)
{
    const struct rows *rows = table->rows;
    uint32_t row = rows->shown.items[position];
    size_t indent = LEVEL_INDENT * (rows->links.items[row].level + 1) + deepest_indent(table);
    if (position + 1 < rows->shown.count &&
        rows->links.items[rows->shown.items[position + 1]].parent == row)
        return;
    for (unsigned i = 0; i < table->column_count; i++)
        indent += strlen(GAP) + whole_width(table, table->columns[i]);
    output_printf(out, "%*s%sno entry >= %.2f%%\n", (int)indent, "", GAP,
                  rows->options.percent_limit);
}

static struct error *write_row(void *context, size_t position, struct graph *graph,
                               struct output *out)
{
    const struct text_table *table = context;
    const struct rows *rows = table->rows;
    uint32_t row = rows->shown.items[position];
    uint32_t level = rows->options.hierarchy ? rows->links.items[row].level : 0;
    struct row_cells cells = row_cells_of(rows, row);
    if (level)
        output_repeat(out, ' ', LEVEL_INDENT * level);
    for (unsigned i = 0; i < table->column_count; i++) {
        if (column_is_sum(column_at(table, table->columns[i])))
            sum_cells(table, row, table->columns[i], out);
        else
            key_cell(table, cells, table->columns[i], out);
    }
    if (rows->options.hierarchy) {
        output_repeat(out, ' ', table->style->separator ? 0 : deepest_indent(table));
        key_cell(table, cells, rows_level_column(rows, level), out);
    }
    output_char(out, '\n');
    if (rows->options.hierarchy && level + 1 < rows_level_count(rows))
        note_empty_level(table, position, out);
    else if (rows->options.graphs)
        return row_graphs(table, graph, row, out);
    return NULL;
}

static void choose_columns(struct text_table *table)
{
    const struct rows *rows = table->rows;
    unsigned name_width = 0;
    for (size_t i = 0; rows->events.count > 1 && i < rows->events.count; i++) {
        table->names_events |= event_measures_amounts(rows_event(rows, i));
        name_width =
            MAX(name_width, (unsigned)strnlen(rows_event(rows, i)->name, KEY_WIDTH_LIMIT) + 1);
    }
    for (unsigned i = 0; i < rows->options.layout->count; i++) {
        const struct column *column = column_at(table, i);
        if (column_is_sum(column) || (!column->hidden && !rows->options.hierarchy))
            table->columns[table->column_count++] = (uint8_t)i;
        if (column_is_sum(column) && table->names_events && !column->width)
            table->widths[i] = MAX(table->widths[i], name_width);
    }
}

struct error *report_text_table(const struct rows *rows, const struct report_style *style,
                                struct output *out)
{
    AUTO(text_table) struct text_table table = {{rows, write_key, write_row, &table}, rows, style};
    size_t count = rows_to_show(rows, style);
    TRY(measure_columns(rows, count, table.widths));
    choose_columns(&table);
    if (!style->no_headings)
        headings(&table, out);
    TRY(row_writer_run(&table.writer, count, out));
    TRY_ALLOC(!table.scratch.failure);
    output_string(out, "\n\n");
    return output_flush(out);
}
