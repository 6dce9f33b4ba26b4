#include "view/text/comparison_text.h"

#include "analysis/report/code_keys.h"
#include "base/json.h"
#include "view/text/separated.h"
#include "view/text/text_width.h"

#include <inttypes.h>
#include <math.h>

/* Two spaces stand before each column. The first of them can hold the mark of the one before. */
enum { GAP = 2, BASELINE_WIDTH = 8, NUMBER_WIDTH = 14, WIDEST_PADDED_KEY = 100 };

static const char NOISE_MARK = '~';

static const char *const KEY_TITLES[KEY_COUNT] = {"Command", "Shared Object", "Symbol"};
static const char *const KEY_NAMES[KEY_COUNT] = {"comm", "dso", "symbol"};
static const struct {
    const char *title;
    size_t width;
} METHODS[] = {
    [METHOD_DELTA_ABS] = {"Delta Abs", 9},
    [METHOD_DELTA] = {"Delta", 7},
    [METHOD_RATIO] = {"Ratio", NUMBER_WIDTH},
    [METHOD_WEIGHTED] = {"Weighted diff", NUMBER_WIDTH},
};

enum line_kind { LINE_TITLES, LINE_DOTS, LINE_ROW };

struct printer {
    const struct comparison *comparison;
    const struct comparison_style *style;
    size_t key_widths[KEY_COUNT];
    struct output cell, *out;
    enum line_kind line;
    bool is_first_cell, follows_mark;
};

static void printer_cleanup(struct printer *printer)
{
    output_cleanup(&printer->cell);
}

/* Prints `printer->cell`, or its heading, and returns the padding that a left-aligned one lacks. */
static size_t print_cell(struct printer *printer, const char *title, size_t width, bool is_number)
{
    struct output *cell = &printer->cell;
    if (printer->line != LINE_ROW)
        cell->size = 0;
    if (printer->line == LINE_TITLES)
        output_string(cell, title);
    if (printer->line == LINE_DOTS)
        output_repeat(cell, '.', width);
    const char *text = output_text(cell) ? cell->data : "";
    size_t padding = width - MIN(width, text_width(text, strlen(text)));
    if (printer->style->separator) {
        output_string(printer->out, printer->is_first_cell ? "" : printer->style->separator);
        if (is_number)
            output_string(printer->out, text);
        else
            separated_name(printer->out, text, printer->style->separator);
        padding = 0;
    } else {
        bool follows_hash = printer->is_first_cell && printer->line != LINE_ROW;
        size_t gap = follows_hash ? 0 : GAP - printer->follows_mark;
        output_repeat(printer->out, ' ', gap + (is_number ? padding : 0));
        output_string(printer->out, text);
    }
    cell->size = 0;
    printer->is_first_cell = printer->follows_mark = false;
    return padding;
}

static void print_period(struct printer *printer, const char *title, struct tally tally)
{
    if (!printer->style->periods)
        return;
    if (tally.samples)
        output_decimal(&printer->cell, tally.period, 0, ' ');
    print_cell(printer, title, NUMBER_WIDTH, true);
}

static void print_change(struct printer *printer, struct change change)
{
    enum comparison_method method = printer->comparison->options.method;
    bool is_delta = method == METHOD_DELTA || method == METHOD_DELTA_ABS;
    double value = 0;
    bool has_value = comparison_value(printer->comparison, change, &value);
    if (has_value && is_delta) {
        output_char(&printer->cell, signbit(value) ? '-' : '+');
        output_fixed(&printer->cell, fabs(value), 0, 2);
        output_char(&printer->cell, '%');
    } else if (has_value) {
        output_fixed(&printer->cell, value, 0, method == METHOD_RATIO ? 6 : 0);
    }
    print_cell(printer, METHODS[method].title, METHODS[method].width, true);
    /* The test is of shares, and says nothing of the other methods' periods. */
    if (has_value && is_delta && change_is_noise(change)) {
        output_char(printer->out, NOISE_MARK);
        printer->follows_mark = true;
    }
    print_period(printer, "Period", change.after.part);
}

static void key_cell(const struct comparison_row *row, enum comparison_key key, struct output *cell)
{
    if (key == KEY_SYMBOL)
        output_string(cell, privilege_mark(row->function->in_kernel));
    output_printable(cell, row->texts[key]);
}

/* `row` is NULL for a heading. */
static void print_line(struct printer *printer, enum line_kind line,
                       const struct comparison_row *row)
{
    const struct comparison *comparison = printer->comparison;
    printer->line = line;
    printer->is_first_cell = true;
    output_string(printer->out, row ? "" : "# ");
    struct share baseline = row ? comparison_change(comparison, row, 0).before : (struct share){0};
    if (baseline.part.samples) {
        output_fixed(&printer->cell, share_percent(baseline), 0, 2);
        output_string(&printer->cell, printer->style->separator ? "" : "%");
    }
    print_cell(printer, "Baseline", BASELINE_WIDTH, true);
    print_period(printer, "Base period", baseline.part);
    for (size_t i = 1; i < comparison->totals.count; i++)
        print_change(printer, row ? comparison_change(comparison, row, i) : (struct change){0});
    size_t padding = 0;
    for (unsigned i = 0; i < comparison->options.key_count; i++) {
        enum comparison_key key = comparison->options.keys[i];
        output_repeat(printer->out, ' ', padding);
        if (row)
            key_cell(row, key, &printer->cell);
        padding = print_cell(printer, KEY_TITLES[key], printer->key_widths[key], false);
    }
    output_char(printer->out, '\n');
}

static void measure_keys(struct printer *printer)
{
    for (enum comparison_key key = 0; key < KEY_COUNT; key++) {
        size_t width = strlen(KEY_TITLES[key]);
        VEC_EACH (row, &printer->comparison->rows) {
            key_cell(row, key, &printer->cell);
            width = MAX(width, text_width(printer->cell.data, printer->cell.size));
            printer->cell.size = 0;
        }
        printer->key_widths[key] = MIN(width, WIDEST_PADDED_KEY);
    }
}

static const char *name_of_recording(const struct comparison *comparison, size_t index)
{
    return recording_name(session_recording(comparison->profile->sessions.items[index]));
}

/* Shares hide a change that is the same everywhere, so the totals stand below them. */
static void print_totals(const struct comparison *comparison, struct output *out)
{
    const struct tally *totals = comparison->totals.items;
    output_string(out, "#\n");
    for (size_t i = 0; i < comparison->totals.count; i++) {
        output_string(out, "# ");
        output_printable(out, name_of_recording(comparison, i));
        output_printf(out, ": %" PRIu64 " samples, event count %" PRIu64, totals[i].samples,
                      totals[i].period);
        if (i && totals[i].samples)
            output_printf(out, " (%.2f%% of the baseline's)",
                          percent_of(totals[i].period, totals[0].period));
        output_char(out, '\n');
    }
    if (comparison->options.method <= METHOD_DELTA)
        output_printf(out, "# %c marks a difference that is within sampling noise.\n", NOISE_MARK);
}

struct error *comparison_text(const struct comparison *comparison,
                              const struct comparison_style *style, struct output *out)
{
    AUTO(printer) struct printer printer = {.comparison = comparison, .style = style, .out = out};
    measure_keys(&printer);
    if (!style->no_headings) {
        output_string(out, "# Event '");
        output_printable(out, comparison_event_name(comparison));
        output_string(out, "'\n#\n");
        print_line(&printer, LINE_TITLES, NULL);
        if (!style->separator) {
            print_line(&printer, LINE_DOTS, NULL);
            output_string(out, "#\n");
        }
    }
    VEC_EACH (row, &comparison->rows)
        print_line(&printer, LINE_ROW, row);
    if (!style->no_headings)
        print_totals(comparison, out);
    return output_flush(&printer.cell);
}

static void tally_json(struct json *json, struct tally tally)
{
    json_unsigned(json, "samples", tally.samples);
    json_unsigned(json, "period", tally.period);
}

static void row_json(struct json *json, const struct comparison *comparison,
                     const struct comparison_row *row)
{
    json_break_line(json, 2);
    json_begin_object(json, NULL);
    for (unsigned i = 0; i < comparison->options.key_count; i++)
        json_string(json, KEY_NAMES[comparison->options.keys[i]],
                    row->texts[comparison->options.keys[i]]);
    json_begin_array(json, "recordings");
    for (size_t i = 0; i < comparison->totals.count; i++) {
        struct change change = comparison_change(comparison, row, i);
        json_begin_object(json, NULL);
        tally_json(json, change.after.part);
        json_fixed(json, "overhead", share_percent(change.after), 4);
        if (i) {
            bool has_event = change.after.whole.samples;
            json_fixed(json, "delta", has_event ? change_points(change) : NAN, 4);
            json_bool(json, "within_noise", change_is_noise(change));
            json_fixed(json, "cost_delta", has_event ? change_cost_percent(change) : NAN, 4);
        }
        json_end_object(json);
    }
    json_end_array(json);
    json_end_object(json);
}

static void event_json(struct json *json, const struct comparison *comparison)
{
    json_begin_object(json, NULL);
    json_string(json, "name", comparison_event_name(comparison));
    json_begin_array(json, "recordings");
    for (size_t i = 0; i < comparison->totals.count; i++) {
        json_begin_object(json, NULL);
        json_string(json, "path", name_of_recording(comparison, i));
        tally_json(json, comparison->totals.items[i]);
        json_end_object(json);
    }
    json_end_array(json);
    json_begin_array(json, "rows");
    VEC_EACH (row, &comparison->rows)
        row_json(json, comparison, row);
    json_break_line(json, 0);
    json_end_array(json);
    json_end_object(json);
}

void comparisons_json(const struct comparison *comparisons, size_t count, struct output *out)
{
    struct json json = {.out = out};
    json_begin_object(&json, NULL);
    json_begin_array(&json, "events");
    for (size_t i = 0; i < count; i++)
        event_json(&json, &comparisons[i]);
    json_end_array(&json);
    json_end_object(&json);
    json_end_line(&json);
}
