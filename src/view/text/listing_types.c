#include "view/text/listing_types.h"

#include "analysis/memory/access.h"
#include "analysis/report/rows.h"

#include <inttypes.h>

enum { INDENT = 4, RULE_WIDTH = 76 };

static void print_member(const struct hot_type *type, const struct hot_member *each,
                         struct output *out)
{
    const struct layout_member *member = &each->member;
    output_printf(out, "%8.2f %9" PRIu64 " %9" PRIu64 " %8" PRIu64 " ",
                  percent_of(each->heat.samples, type->members.items[0].heat.samples),
                  each->heat.samples, each->heat.writes, member->offset);
    if (type->has_layout)
        output_printf(out, "%8" PRIu64 "  ", member->size);
    else
        output_printf(out, "%8s  ", "-");
    output_repeat(out, ' ', (size_t)member->depth * INDENT);
    output_printable(out, member->type);
    output_string(out, member->name ? " " : "");
    output_printable(out, member->name ?: "");
    output_char(out, '\n');
}

static void print_type(const struct type_heat *heat, const struct hot_type *type,
                       struct output *out)
{
    uint64_t samples = type->members.items[0].heat.samples, line = 0;
    output_string(out, "\nAnnotate type: '");
    output_printable(out, type->name);
    output_string(out, "' in ");
    output_printable(out, type->module->path);
    output_printf(out, " (%" PRIu64 " samples, %.2f%%):\n", samples,
                  percent_of(samples, heat->samples));
    output_repeat(out, '=', RULE_WIDTH);
    output_printf(out, "\n%8s %9s %9s %8s %8s  field\n", "Percent", "samples", "writes", "offset",
                  "size");
    VEC_EACH (each, &type->members) {
        if (each->member.offset / CACHE_LINE_SIZE > line) {
            line = each->member.offset / CACHE_LINE_SIZE;
            output_printf(out, "%47s/* cache line %" PRIu64 " */\n", "", line);
        }
        print_member(type, each, out);
    }
}

void type_heat_print(const struct type_heat *heat, double percent_limit, struct output *out)
{
    output_printf(out, "# %.1f%% of %" PRIu64 " samples used data of a known type.\n",
                  percent_of(heat->typed_samples, heat->samples), heat->samples);
    VEC_EACH (type, &heat->types)
        if (percent_of(type->members.items[0].heat.samples, heat->samples) >= percent_limit)
            print_type(heat, type, out);
}
