#include "view/waits/lock_text.h"

#include <inttypes.h>
#include <stdio.h>

enum { COUNT_WIDTH = 10, TIME_WIDTH = 12, ADDRESS_WIDTH = 18, CELL_SIZE = 32 };

static void write_cell(const struct lock_style *style, const char *text, int width,
                       struct output *out)
{
    if (style->separator)
        output_printf(out, "%s%s ", text, style->separator);
    else
        output_printf(out, "%*s ", width, text);
}

static void format_measure(const struct lock_style *style, enum lock_measure measure,
                           uint64_t value, char text[CELL_SIZE])
{
    static const struct {
        double ns;
        const char *name;
    } units[] = {{1e3, "us"}, {1e6, "ms"}, {1e9, "s "}, {6e10, "m "}, {36e11, "h "}};
    bool is_plain = style->separator || measure == LOCK_CONTENDED;
    snprintf(text, CELL_SIZE, "%" PRIu64 "%s", value, is_plain ? "" : " ns");
    for (size_t i = 0; !is_plain && i < COUNT_OF(units); i++)
        if ((double)value >= units[i].ns)
            snprintf(text, CELL_SIZE, "%.2f %s", (double)value / units[i].ns, units[i].name);
}

static void write_key(const struct lock_style *style, const char *first, const char *second,
                      struct output *out)
{
    write_cell(style, first, style->grouping == LOCKS_BY_ADDRESS ? ADDRESS_WIDTH : TIME_WIDTH, out);
    output_string(out, style->separator ? "" : "  ");
    output_printable(out, second);
}

static void print_heading(const struct lock_style *style, struct output *out)
{
    static const char *const titles[] = {"contended", "total wait", "max wait", "min wait",
                                         "avg wait"};
    static const char *const keys[][2] = {
        {"type", "caller"}, {"pid", "comm"}, {"address", "symbol"}};
    output_string(out, style->separator ? "# output: " : "");
    VEC_EACH (measure, &style->measures)
        write_cell(style, titles[*measure], *measure == LOCK_CONTENDED ? COUNT_WIDTH : TIME_WIDTH,
                   out);
    write_key(style, keys[style->grouping][0], keys[style->grouping][1], out);
    output_string(out, style->separator ? "\n" : "\n\n");
}

static void print_row(const struct lock_style *style, const struct lock_row *row,
                      struct output *out)
{
    char text[CELL_SIZE];
    VEC_EACH (measure, &style->measures) {
        format_measure(style, *measure, row->measures[*measure], text);
        write_cell(style, text, *measure == LOCK_CONTENDED ? COUNT_WIDTH : TIME_WIDTH, out);
    }
    snprintf(text, sizeof text, style->grouping == LOCKS_BY_ADDRESS ? "%016" PRIx64 : "%" PRIu64,
             row->id);
    write_key(style, style->grouping == LOCKS_BY_CALLER ? row->type : text, row->name, out);
    if (style->grouping == LOCKS_BY_ADDRESS && !style->separator)
        output_printf(out, " (%.*s)", (int)strcspn(row->type, ":"), row->type);
    for (uint32_t i = 0; i < row->caller_count; i++) {
        if (style->separator)
            output_printf(out, "%s ", i ? ":" : style->separator);
        else
            output_string(out, "\n\t\t\t");
        output_printable(out, row->callers[i]);
    }
    output_char(out, '\n');
}

void lock_contention_print(const struct lock_contention *contention, const struct lock_style *style,
                           struct output *out)
{
    if (!style->no_heading)
        print_heading(style, out);
    for (size_t i = 0; i < MIN(contention->rows.count, style->rows ?: SIZE_MAX); i++)
        print_row(style, &contention->rows.items[i], out);
}
