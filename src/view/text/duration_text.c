#include "view/text/duration_text.h"

#include "view/text/cells.h"

enum { THOUSAND = 1000, MILLION = 1000000 };

void duration_text(uint64_t ns, unsigned width, struct output *out)
{
    amount_text(ns, ns ? UNIT_NANOSECONDS : UNIT_COUNT, width, out);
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
