#include "view/text/cells.h"

#include "analysis/report/code_keys.h"
#include "view/text/text_width.h"

enum { THOUSAND = 1000, KIBI = 1024, ADDRESS_DIGITS = 16 };

void percent_text(double percent, unsigned width, struct output *out)
{
    output_fixed(out, percent, MAX(width, 1) - 1, 2);
    output_char(out, '%');
}

void amount_text(uint64_t amount, enum unit unit, unsigned width, struct output *out)
{
    static const char *const NAMES[][5] = {[UNIT_NANOSECONDS] = {" ns", " us", " ms", " s"},
                                           [UNIT_BYTES] = {" B", " KiB", " MiB", " GiB", " TiB"}};
    if (unit == UNIT_COUNT) {
        output_decimal(out, amount, width, ' ');
        return;
    }
    double value = (double)amount;
    size_t step = 0;
    for (; value >= THOUSAND && step + 1 < COUNT_OF(*NAMES) && NAMES[unit][step + 1]; step++)
        value /= unit == UNIT_BYTES ? KIBI : THOUSAND;
    unsigned name_width = (unsigned)strlen(NAMES[unit][step]);
    output_fixed(out, value, MAX(width, name_width) - name_width,
                 !step || value >= 100 ? 0
                 : value >= 10         ? 1
                                       : 2);
    output_string(out, NAMES[unit][step]);
}

static enum unit unit_of(const struct rows *rows, size_t member)
{
    return rows->profile->options.period_is_weight || rows->profile->options.branches
               ? UNIT_COUNT
               : event_period_unit(rows_event(rows, member));
}

void sum_text(const struct rows *rows, uint32_t row, size_t member, const struct column *column,
              unsigned width, struct output *out)
{
    uint64_t value = row_value(rows, row, member, column);
    if (column_is_share(column))
        percent_text(row_share(rows, row, member, column), width, out);
    else if (column->kind >= COLUMN_AMOUNT && width)
        amount_text(value, unit_of(rows, member), width, out);
    else
        output_decimal(out, value, width, ' ');
}

const char *column_title(const struct rows *rows, const struct column *column)
{
    static const char *const TITLES[] = {
        [UNIT_COUNT] = "Count", [UNIT_NANOSECONDS] = "Time", [UNIT_BYTES] = "Size"};
    bool has_one_unit = column->kind == COLUMN_AMOUNT;
    for (size_t i = 1; has_one_unit && i < rows->events.count; i++)
        has_one_unit = unit_of(rows, i) == unit_of(rows, 0);
    return has_one_unit ? TITLES[unit_of(rows, 0)] : column->title;
}

static void inlined_mark(const struct profile_function *function, struct output *out)
{
    if (function->kind == FRAME_INLINED)
        output_string(out, " (inlined)");
}

void key_label_text(const struct column *column, const void *key, struct output *out)
{
    if (column->kind != COLUMN_SYMBOL) {
        output_printable(out, key);
        return;
    }
    const struct profile_function *function = key;
    output_string(out, privilege_mark(function->in_kernel));
    output_printable(out, profile_function_name(function));
    inlined_mark(function, out);
}

void key_number_text(const struct column *column, uint64_t number, struct output *out)
{
    enum number_format format = column_number_format(column);
    if (number && format == NUMBER_DECIMAL)
        output_decimal(out, number - 1, 0, ' ');
    else if (number)
        output_hex(out, number - 1, format == NUMBER_ADDRESS ? ADDRESS_DIGITS : 0, '0');
}

void key_text(const struct rows *rows, uint32_t row, const struct column *column,
              struct output *out)
{
    key_label_text(column, row_key(rows, row, column), out);
    key_number_text(column, row_number(rows, row, column), out);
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

/* Writes "1K" for 1234, as perf shortens it. */
static void short_count_text(uint64_t count, struct output *out)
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

static size_t widest_key(const struct rows *rows, size_t row_count, unsigned index,
                         struct output *scratch)
{
    const struct column *column = &rows->options.layout->columns[index];
    const struct column_keys *keys = &rows->keys[index];
    bool is_all = row_count == rows->shown.count;
    size_t width = strlen(column->title);
    for (size_t i = 0; i < (is_all ? keys->sorted.count : row_count) && width < KEY_WIDTH_LIMIT;
         i++) {
        const struct key_value *value =
            &keys->sorted.items[is_all ? i : row_rank(rows, rows->shown.items[i], index)];
        keys_prefetch(column->kind, value, is_all ? keys->sorted.count - i : 0);
        scratch->size = 0;
        key_label_text(column, value->key, scratch);
        key_number_text(column, value->largest_number, scratch);
        size_t used = scratch->size > width ? text_width(scratch->data, scratch->size) : 0;
        width = used <= KEY_WIDTH_LIMIT ? MAX(width, used) : width;
    }
    return width;
}

static unsigned sum_width(const struct rows *rows, const struct column *column)
{
    bool has_units = column->kind >= COLUMN_AMOUNT;
    for (size_t i = 0; i < rows->events.count; i++)
        has_units &= unit_of(rows, i) != UNIT_COUNT;
    return column_is_share(column) ? PERCENT_WIDTH : has_units ? AMOUNT_WIDTH : NUMBER_WIDTH;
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
            widths[i] = sum_width(rows, column);
        else
            widths[i] = (unsigned)widest_key(rows, row_count, i, &scratch);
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
