#include "view/text/listing_text.h"

#include "view/text/cells.h"

#include <inttypes.h>

enum { RAW_BYTES_SHOWN = 8, SUMMARY_WIDTH = 46 };

static double percent_in_column(const struct listing_view *view, const struct tally *tallies,
                                uint32_t column)
{
    const struct listing *listing = view->listing;
    struct tally whole = view->style.percent_of_all
                             ? view->profile->events.items[listing->first_event + column].total
                             : listing->totals[column];
    bool hits = view->style.percent_of_hits;
    uint64_t part = hits ? tallies[column].samples : tallies[column].period;
    return part ? 100.0 * (double)part / (double)(hits ? whole.samples : whole.period) : 0;
}

double listing_percent(const struct listing_view *view, const struct tally *tallies)
{
    return percent_in_column(view, tallies, 0);
}

static unsigned figure_width(const struct listing_view *view)
{
    return view->style.figure == FIGURE_PERIOD ? NUMBER_WIDTH : PERCENT_WIDTH;
}

static void print_figures(struct output *out, const struct listing_view *view,
                          const struct tally *tallies)
{
    enum listing_figure figure = view->style.figure;
    for (uint32_t i = 0; i < view->listing->event_count; i++) {
        double percent = percent_in_column(view, tallies, i);
        enum heat heat = view->style.color ? heat_of(percent) : HEAT_COLD;
        if (heat != HEAT_COLD)
            output_string(out, heat == HEAT_HOT ? "\033[31m" : "\033[32m");
        if (figure == FIGURE_PERCENT)
            output_fixed(out, percent, PERCENT_WIDTH, 2);
        else
            output_decimal(out, figure == FIGURE_SAMPLES ? tallies[i].samples : tallies[i].period,
                           figure_width(view), ' ');
        if (heat != HEAT_COLD)
            output_string(out, "\033[m");
    }
}

static void print_blank_figures(struct output *out, const struct listing_view *view)
{
    output_repeat(out, ' ', figure_width(view) * view->listing->event_count);
}

static void print_place(struct output *out, const struct listing_view *view,
                        const struct listing_line *line)
{
    output_printable(out, view->style.full_paths ? line->file : basename(line->file));
    output_printf(out, ":%" PRIu32, line->number);
}

static void print_line(struct output *out, const struct listing_view *view,
                       const struct listing_line *line)
{
    print_place(out, view, line);
    if (line->text && *line->text) {
        output_string(out, "  ");
        output_printable(out, line->text);
    }
    if (line->inlined) {
        output_string(out, "  // inlined: ");
        output_printable(out, line->inlined);
    }
}

bool listing_starts_line(const struct listing_view *view, size_t instruction)
{
    const struct listing_instruction *at = &view->listing->instructions.items[instruction];
    return !view->style.no_source && at->line && (!instruction || at[-1].line != at->line);
}

void listing_print_source_row(struct output *out, const struct listing_view *view,
                              size_t instruction)
{
    const struct listing_line *line = view->listing->instructions.items[instruction].line;
    print_blank_figures(out, view);
    output_string(out, " : ");
    print_line(out, view, line);
}

static bool has_samples(const struct listing_view *view, const struct tally *tallies)
{
    for (uint32_t i = 0; i < view->listing->event_count; i++)
        if (tallies[i].samples)
            return true;
    return false;
}

void listing_print_instruction_row(struct output *out, const struct listing_view *view,
                                   size_t instruction)
{
    const struct listing *listing = view->listing;
    const struct listing_instruction *at = &listing->instructions.items[instruction];
    uint64_t base = view->style.offsets ? listing->function->start : 0;
    uint64_t last = VEC_LAST(&listing->instructions).address - base;
    bool is_sampled = has_samples(view, at->tallies);
    if (is_sampled || !view->style.offsets)
        print_figures(out, view, at->tallies);
    else
        print_blank_figures(out, view);
    output_string(out, " :   ");
    output_hex(out, at->address - base, (unsigned)(64 + 3 - __builtin_clzll(last | 1)) / 4, ' ');
    output_string(out, ":   ");
    for (size_t i = 0; view->style.raw_bytes && i < MAX(at->bytes.size, RAW_BYTES_SHOWN); i++) {
        if (i < at->bytes.size)
            output_hex(out, at->bytes.data[i], 2, '0');
        output_repeat(out, ' ', i < at->bytes.size ? 1 : 3);
    }
    output_printable(out, at->text);
    if (view->style.line_numbers && at->line && is_sampled) {
        output_string(out, " // ");
        print_place(out, view, at->line);
    }
}

static void print_summary(struct output *out, const struct listing_view *view)
{
    const struct listing *listing = view->listing;
    bool has_heading = false;
    VEC_EACH (each, &listing->lines) {
        const struct listing_line *line = *each;
        struct listing_view local = {view->profile, listing};
        if (heat_of(listing_percent(&local, line->tallies)) == HEAT_COLD)
            break;
        if (!has_heading) {
            output_string(out, "\nSorted summary for file ");
            output_printable(out, listing->function->module->path);
            output_char(out, '\n');
            output_repeat(out, '-', SUMMARY_WIDTH);
            output_string(out, "\n\n");
            has_heading = true;
        }
        print_figures(out, view, line->tallies);
        output_char(out, ' ');
        print_line(out, view, line);
        output_char(out, '\n');
    }
    output_char(out, '\n');
}

static void print_heading(struct output *out, const struct listing_view *view)
{
    static const char *const titles[] = {"Percent", "Samples", "Period"};
    const struct listing *listing = view->listing;
    output_printf(out, "%*s |\tSource code & Disassembly of ",
                  (int)(figure_width(view) * listing->event_count), titles[view->style.figure]);
    output_printable(out, listing->function->module->name);
    output_string(out, " for ");
    for (uint32_t i = 0; i < listing->event_count; i++) {
        output_string(out, i ? ", " : "");
        output_printable(out, view->profile->events.items[listing->first_event + i].event->name);
    }
    output_printf(out, " (%" PRIu64 " samples, percent: %s %s)\n", listing->totals[0].samples,
                  view->style.percent_of_all ? "global" : "local",
                  view->style.percent_of_hits ? "hits" : "period");
    output_repeat(out, '-', 2 * SUMMARY_WIDTH);
    output_char(out, '\n');
    print_blank_figures(out, view);
    output_printf(out, " : %016" PRIx64 " <", listing->function->start);
    output_printable(out, function_name(listing->function));
    output_string(out, ">:\n");
}

void listing_print(struct output *out, const struct listing_view *view)
{
    print_summary(out, view);
    print_heading(out, view);
    for (size_t i = 0; i < view->listing->instructions.count; i++) {
        if (listing_starts_line(view, i)) {
            listing_print_source_row(out, view, i);
            output_char(out, '\n');
        }
        listing_print_instruction_row(out, view, i);
        output_char(out, '\n');
    }
}
