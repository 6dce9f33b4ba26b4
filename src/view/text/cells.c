#include "view/text/cells.h"

#include "analysis/report/code_keys.h"
#include "view/text/text_width.h"

#include <math.h>

enum { THOUSAND = 1000, PERCENT_FRACTION_WIDTH = sizeof ".00%" - 1 };

enum { WIDEST_ESCAPE = sizeof "\\xff" - 1, WIDEST_MARKS = sizeof "[.]  (inlined)" - 1 };

void percent_text(double percent, unsigned width, struct output *out)
{
    static const double TIE_MARGIN = 1e-6;
    double hundredths = percent * 100 + 0.5;
    uint64_t rounded = hundredths < UINT32_MAX ? (uint64_t)hundredths : 0;
    /* printf is slow, but only it knows which way to round a tie. */
    if (fabs(hundredths - (double)rounded - 0.5) > 0.5 - TIE_MARGIN) {
        output_printf(out, "%*.2f%%", width ? (int)width - 1 : 0, percent);
        return;
    }
    output_decimal(out, rounded / 100, MAX(width, PERCENT_FRACTION_WIDTH) - PERCENT_FRACTION_WIDTH,
                   ' ');
    output_char(out, '.');
    output_decimal(out, rounded % 100, 2, '0');
    output_char(out, '%');
}

void sum_text(const struct rows *rows, uint32_t row, size_t member, enum column_kind kind,
              unsigned width, struct output *out)
{
    uint64_t value = row_value(rows, row, member, kind);
    if (column_is_share(&(struct column){kind}))
        percent_text(percent_of(value, rows->totals.items[member].period), width, out);
    else
        output_decimal(out, value, width, ' ');
}

static void inlined_mark(const struct profile_function *function, struct output *out)
{
    if (function->kind == FRAME_INLINED)
        output_string(out, " (inlined)");
}

void key_text(const struct rows *rows, uint32_t row, const struct column *column,
              struct output *out)
{
    if (column->kind != COLUMN_SYMBOL) {
        output_printable(out, row_key(rows, row, column));
        return;
    }
    const struct profile_function *function = row_key(rows, row, column);
    output_string(out, privilege_mark(function->in_kernel));
    output_printable(out, profile_function_name(function));
    inlined_mark(function, out);
}

void graph_label_text(const struct graph_label *label, struct output *out)
{
    output_printable(out, profile_function_name(label->function));
    if (label->line) {
        output_char(out, ' ');
        output_printable(out, label->line);
    } else if (label->offset) {
        output_string(out, "+0x");
        output_hex(out, label->offset, 0, '0');
    }
    inlined_mark(label->function, out);
}

struct tally rows_total(const struct rows *rows)
{
    struct tally total = {0};
    for (size_t i = 0; i < rows->totals.count; i++)
        tally_add(&total, rows->totals.items[i]);
    return total;
}

void short_count_text(uint64_t count, struct output *out)
{
    const char *unit = " KMG";
    for (; count > THOUSAND && unit[1]; unit++)
        count /= THOUSAND;
    output_decimal(out, count, 0, ' ');
    output_char(out, *unit);
}

void samples_title(const struct rows *rows, struct output *out)
{
    const struct profile_event *events = rows->profile->events.items;
    const struct profile_event *first = &events[rows->events.items[0]];
    bool several = rows->events.count > 1;
    const char *group = several && events[VEC_LAST(&rows->events)].leader == first->leader
                            ? first->event->group_name
                            : NULL;
    output_string(out, "Samples: ");
    short_count_text(rows_total(rows).samples, out);
    output_string(out, several ? " of events '" : " of event '");
    if (group) {
        output_printable(out, *group && strcmp(group, "{anon_group}") != 0 ? group : "anon group");
        output_string(out, " { ");
    }
    for (size_t i = 0; i < rows->events.count; i++) {
        output_string(out, i ? ", " : "");
        output_printable(out, events[rows->events.items[i]].event->name);
    }
    output_string(out, group ? " }'" : "'");
}

static size_t widest_key(const struct rows *rows, size_t row_count, const struct column *column,
                         struct output *scratch)
{
    size_t width = strlen(column->title);
    const void *last = NULL;
    for (size_t i = 0; i < row_count; i++) {
        /* If all are wanted, the order in which they lie in memory is much the quicker. */
        uint32_t row = row_count == rows->all.count ? (uint32_t)i : rows->shown.items[i];
        const void *key = row_key(rows, row, column);
        if (key == last)
            continue;
        last = key;
        if (strlen(row_text(rows, row, column)) * WIDEST_ESCAPE + WIDEST_MARKS <= width)
            continue;
        scratch->size = 0;
        key_text(rows, row, column, scratch);
        if (scratch->size > width)
            width = MAX(width, text_width(scratch->data, scratch->size));
    }
    return width;
}

struct error *measure_columns(const struct rows *rows, size_t row_count,
                              unsigned widths[COLUMNS_MAX])
{
    const struct layout *layout = rows->options.layout;
    AUTO(output) struct output scratch = {0};
    for (unsigned i = 0; i < layout->count; i++) {
        const struct column *column = &layout->columns[i];
        if (column->width)
            widths[i] = column->width;
        else if (column_is_sum(column))
            widths[i] = column_is_share(column) ? PERCENT_WIDTH : NUMBER_WIDTH;
        else
            widths[i] = (unsigned)widest_key(rows, row_count, column, &scratch);
    }
    return scratch.failure ? error_no_memory() : NULL;
}

void fit_text(struct output *out, size_t start, size_t width, bool pad)
{
    size_t used = width;
    if (out->size > start)
        out->size = start + text_fit(out->data + start, out->size - start, &used);
    else
        used = 0;
    if (pad)
        output_repeat(out, ' ', width - used);
}
