#include "view/text/duration_text.h"

#include <stdio.h>

enum { THOUSAND = 1000, MILLION = 1000000 };

void duration_text(uint64_t ns, unsigned width, struct output *out)
{
    static const char *const units[] = {"ns", "us", "ms", "s"};
    double value = (double)ns;
    size_t unit = 0;
    for (; value >= THOUSAND - 0.5 && unit + 1 < COUNT_OF(units); unit++)
        value /= THOUSAND;
    int decimals = !unit || value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2;
    char text[32] = "0";
    if (ns)
        snprintf(text, sizeof text, "%.*f %s", decimals, value, units[unit]);
    output_printf(out, "%*s", (int)width, text);
}

static void write_fixed(uint64_t value, uint64_t scale, unsigned decimals, unsigned width,
                        struct output *out)
{
    output_decimal(out, value / scale, width - MIN(width, decimals + 1), ' ');
    output_char(out, '.');
    output_decimal(out, value % scale, decimals, '0');
}

void milliseconds_text(uint64_t ns, unsigned width, struct output *out)
{
    write_fixed(ns / THOUSAND + (ns % THOUSAND >= THOUSAND / 2), THOUSAND, 3, width, out);
}

void timestamp_text(uint64_t ns, unsigned width, struct output *out)
{
    write_fixed(ns / THOUSAND, MILLION, 6, width, out);
}
