#include "view/text/access_table_text.h"

#include "analysis/memory/memory_keys.h"
#include "view/text/cells.h"
#include "view/text/graph_text.h"
#include "view/text/text_width.h"

#include <inttypes.h>

static const char GAP[] = "  ";

enum { COLUMN_WEIGHT = ACCESS_CELLS, COLUMN_DATA, COLUMN_LATENCY, KEY_COLUMNS };
enum { BARE_WIDTH = sizeof "[.] 0x0123456789abcdef" - 1, ROWS_PER_FLUSH = 4096 };

static const struct {
    unsigned column;
    const char *title;
} headings[KEY_COLUMNS] = {
    {COLUMN_WEIGHT, "Local Weight"},
    {CELL_LEVEL, "Memory access"},
    {CELL_SYMBOL, "Symbol"},
    {CELL_OBJECT, "Shared Object"},
    {COLUMN_DATA, "Data Symbol"},
    {CELL_DATA_OBJECT, "Data Object"},
    {CELL_SNOOP, "Snoop"},
    {CELL_TLB, "TLB access"},
    {CELL_LOCKED, "Locked"},
    {CELL_BLOCKED, "Blocked"},
    {COLUMN_LATENCY, "Local INSTR Latency"},
};

/* Padded cells in the printer's `pieces`. Empty until a row needs them. */
struct piece {
    size_t start, size;
};

/* Prints one event's rows. */
struct printer {
    const struct access_table *table;
    const struct access_event *event;
    struct access_style style;
    size_t widths[KEY_COLUMNS];
    struct output pieces;
    VEC(struct piece) before_data, after_data; /* for each circumstance */
    VEC(struct piece) names;
};

static void printer_cleanup(struct printer *printer)
{
    output_cleanup(&printer->pieces);
    vec_cleanup(&printer->before_data);
    vec_cleanup(&printer->after_data);
    vec_cleanup(&printer->names);
}

static void widen(struct printer *printer, unsigned column, const char *text)
{
    struct output *scratch = &printer->pieces;
    output_printable(scratch, text);
    if (scratch->size > printer->widths[column])
        printer->widths[column] =
            MAX(printer->widths[column], text_width(scratch->data, scratch->size));
    scratch->size = 0;
}

static struct error *measure(struct printer *printer)
{
    const struct access_table *table = printer->table;
    for (size_t i = 0; i < KEY_COLUMNS; i++)
        widen(printer, headings[i].column, headings[i].title);
    AUTO(vec) byte_vec is_measured = {0};
    AUTO(vec) byte_vec is_met = {0};
    TRY_ALLOC(VEC_RESIZE(&is_measured, table->names.count) &&
              VEC_RESIZE(&is_met, table->circumstances.count));
    VEC_EACH (entry, &printer->event->rows) {
        const struct access_row *row = &table->rows.items[entry->value];
        const struct circumstance *circumstance = &table->circumstances.items[row->circumstance];
        for (unsigned i = 0; !is_met.items[row->circumstance] && i < ACCESS_CELLS; i++)
            widen(printer, i, circumstance->cells[i]);
        is_met.items[row->circumstance] = true;
        if (circumstance->data_is_bare) {
            printer->widths[COLUMN_DATA] = MAX(printer->widths[COLUMN_DATA], BARE_WIDTH);
        } else if (!is_measured.items[row->data]) {
            widen(printer, COLUMN_DATA, table->names.items[row->data]);
            is_measured.items[row->data] = true;
        }
    }
    return NULL;
}

static void print_headings(const struct printer *printer, struct output *out)
{
    output_string(out, "# Samples: ");
    short_count_text(printer->event->total.samples, out);
    output_string(out, " of event '");
    output_printable(out, printer->event->event->name);
    output_printf(out, "'\n# Total weight : %" PRIu64 "\n#\n# %*s", printer->event->total.period,
                  PERCENT_WIDTH, "Overhead");
    if (printer->style.samples)
        output_printf(out, "  %*s", NUMBER_WIDTH, "Samples");
    for (size_t i = 0; i < KEY_COLUMNS; i++)
        output_printf(out, "  %-*s", (int)printer->widths[headings[i].column], headings[i].title);
    output_string(out, printer->style.samples ? "\n# ........  ............" : "\n# ........");
    for (size_t i = 0; i < KEY_COLUMNS; i++) {
        output_string(out, GAP);
        output_repeat(out, '.', printer->widths[headings[i].column]);
    }
    output_string(out, "\n#\n");
}

/* Prints `count` cells, from `column` on, and keeps them in `piece` for the next time. */
static void print_cells(struct printer *printer, struct piece *piece, const char *const *texts,
                        unsigned column, unsigned count, struct output *out)
{
    struct output *pieces = &printer->pieces;
    if (!piece->size) {
        piece->start = pieces->size;
        for (unsigned i = 0; i < count; i++) {
            size_t start = pieces->size;
            output_printable(pieces, texts[i]);
            fit_text(pieces, start, printer->widths[column + i], true);
            output_string(pieces, GAP);
        }
        piece->size = pieces->size - piece->start;
    }
    if (!pieces->failure)
        output_bytes(out, pieces->data + piece->start, piece->size);
}

static void print_weight(uint64_t weight, size_t width, struct output *out)
{
    size_t digits = 1;
    for (uint64_t rest = weight; rest /= 10;)
        digits++;
    output_decimal(out, weight, 0, ' ');
    output_repeat(out, ' ', width - MIN(digits, width) + strlen(GAP));
}

static void print_row(struct printer *printer, const struct access_row *row, struct output *out)
{
    const struct access_table *table = printer->table;
    const struct circumstance *circumstance = &table->circumstances.items[row->circumstance];
    const struct access_cost *cost = &table->costs.items[row->cost];
    output_string(out, GAP);
    double percent = percent_of(access_row_weight(table, row), printer->event->total.period);
    colour_start(printer->style.report, percent, out);
    percent_text(percent, PERCENT_WIDTH, out);
    colour_end(printer->style.report, percent, out);
    if (printer->style.samples)
        output_decimal(out, row->samples, strlen(GAP) + NUMBER_WIDTH, ' ');
    output_string(out, GAP);
    print_weight(cost->weight, printer->widths[COLUMN_WEIGHT], out);
    print_cells(printer, &printer->before_data.items[row->circumstance], circumstance->cells,
                CELL_LEVEL, CELL_DATA_OBJECT, out);
    if (circumstance->data_is_bare) {
        bare_address_describe(row->data, circumstance->data_in_kernel, out);
        output_repeat(out, ' ', printer->widths[COLUMN_DATA] - BARE_WIDTH + strlen(GAP));
    } else {
        print_cells(printer, &printer->names.items[row->data], &table->names.items[row->data],
                    COLUMN_DATA, 1, out);
    }
    print_cells(printer, &printer->after_data.items[row->circumstance],
                circumstance->cells + CELL_DATA_OBJECT, CELL_DATA_OBJECT,
                ACCESS_CELLS - CELL_DATA_OBJECT, out);
    output_decimal(out, cost->instruction_latency, 0, ' ');
    output_char(out, '\n');
}

static struct error *print_event(const struct access_table *table, const struct access_event *event,
                                 struct access_style style, struct output *out)
{
    AUTO(printer) struct printer printer = {table, event, style};
    TRY_ALLOC(VEC_RESIZE(&printer.before_data, table->circumstances.count) &&
              VEC_RESIZE(&printer.after_data, table->circumstances.count) &&
              VEC_RESIZE(&printer.names, table->names.count));
    TRY(measure(&printer));
    if (!style.report->no_headings)
        print_headings(&printer, out);
    for (size_t i = 0; i < event->rows.count; i++) {
        print_row(&printer, &table->rows.items[event->rows.items[i].value], out);
        if (i % ROWS_PER_FLUSH == 0)
            TRY(output_flush(out));
    }
    TRY_ALLOC(!printer.pieces.failure);
    output_string(out, "\n\n");
    return NULL;
}

struct error *access_table_print(const struct access_table *table, struct access_style style,
                                 struct output *out)
{
    VEC_EACH (event, &table->events)
        if (event->total.samples)
            TRY(print_event(table, event, style, out));
    return output_flush(out);
}
