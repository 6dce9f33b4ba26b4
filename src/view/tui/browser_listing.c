/* The browser's annotation pane. */
#include "view/tui/browser_state.h"

static struct error *add_instruction(struct pane *pane, const struct listing_view *view,
                                     size_t index)
{
    if (listing_starts_line(view, index)) {
        listing_print_source_row(&pane->text, view, index);
        TRY(pane_end_line(pane,
                          (struct pane_line){.ink = INK_FAINT, .index = index, .is_source = true}));
    }
    struct listing_view local = *view;
    local.style.percent_of_all = false;
    double percent = listing_percent(&local, pane->listing.instructions.items[index].tallies);
    listing_print_instruction_row(&pane->text, view, index);
    return pane_end_line(
        pane,
        (struct pane_line){.ink = ink_of_percent(percent), .index = index, .percent = percent});
}

static void select_instruction(struct pane *pane, size_t index)
{
    for (size_t i = 0; i < pane->lines.count; i++)
        if (pane->lines.items[i].index == index && !pane->lines.items[i].is_source)
            pane->position.selected = i;
}

static struct error *make_lines(struct browser *browser, struct pane *pane)
{
    struct listing_view view = {browser->options.profile, &pane->listing,
                                browser->options.listing_style};
    view.style.color = false;
    struct pane_line selected =
        pane->lines.count ? pane->lines.items[pane->position.selected] : (struct pane_line){0};
    size_t old_count = pane->lines.count;
    pane->lines.count = pane->text.size = 0;
    for (size_t i = 0; i < pane->listing.instructions.count; i++)
        TRY(add_instruction(pane, &view, i));
    if (pane->lines.count != old_count) {
        pane->position.selected = 0;
        select_instruction(pane, selected.index);
    }
    return NULL;
}

struct error *listing_pane_fill(struct browser *browser, struct pane *pane)
{
    AUTO(listing) struct listing listing = {0};
    TRY(listing_build(browser->options.profile, pane->function, &browser->options.listing,
                      &listing));
    struct listing old = pane->listing;
    pane->listing = listing;
    listing = old;
    pane->title.size = 0;
    output_printable(&pane->title, profile_function_name(pane->function));
    output_string(&pane->title, "  ");
    output_printable(&pane->title, pane->function->module->module->path);
    output_string(&pane->title, "  samples: ");
    output_decimal(&pane->title, pane->listing.totals[0].samples, 0, ' ');
    return make_lines(browser, pane);
}

static bool is_hotter(const struct pane_line *a, const struct pane_line *b)
{
    return a->percent > b->percent || (a->percent == b->percent && a < b);
}

/* To the next line with samples after `from`, hotter or colder. NULL starts at the end. */
static bool select_by_heat(struct pane *pane, const struct pane_line *from, bool colder)
{
    const struct pane_line *best = NULL;
    VEC_EACH (line, &pane->lines)
        if (line->percent > 0 && line != from && (!from || is_hotter(from, line) == colder) &&
            (!best || is_hotter(line, best) == colder))
            best = line;
    if (best)
        pane->position.selected = (size_t)(best - pane->lines.items);
    return best;
}

struct error *open_listing(struct browser *browser, const struct profile_function *function)
{
    struct pane *pane = pane_open(browser, PANE_LISTING);
    pane->function = function;
    struct error *error = listing_pane_fill(browser, pane);
    if (error) {
        pane_close(browser);
        return error;
    }
    select_by_heat(pane, NULL, true);
    if (pane->listing.source_problem)
        browser_say(browser, "%s", pane->listing.source_problem);
    return NULL;
}

void listing_pane_find(struct browser *browser, struct pane *pane)
{
    for (size_t step = 1; *browser->find && step <= pane->lines.count; step++) {
        size_t at = (pane->position.selected + step) % pane->lines.count;
        const struct pane_line *line = &pane->lines.items[at];
        if (memmem(pane->text.data + line->start, line->size, browser->find,
                   strlen(browser->find))) {
            pane->position.selected = at;
            return;
        }
    }
    browser_say(browser, "'%s' is not here", browser->find);
}

static struct error *follow_jump(struct pane *pane, const struct pane_line *line)
{
    int32_t target = pane->listing.instructions.items[line->index].target;
    if (line->is_source || target == NO_INSTRUCTION)
        return error_new(ERROR_USAGE, "this is not a jump within the function");
    select_instruction(pane, (size_t)target);
    return NULL;
}

static struct error *change_style(struct browser *browser, struct pane *pane, int key)
{
    struct listing_style *style = &browser->options.listing_style;
    if (key == 's')
        style->no_source = !style->no_source;
    else if (key == 'k')
        style->line_numbers = !style->line_numbers;
    else if (key == 'o')
        style->offsets = !style->offsets;
    else if (key == 'p')
        style->percent_of_all = !style->percent_of_all;
    else if (key == 't')
        style->figure = (style->figure + 1) % (FIGURE_PERIOD + 1);
    else
        return error_new(ERROR_USAGE, "that key does nothing here; ? lists the keys");
    return make_lines(browser, pane);
}

struct error *listing_pane_press(struct browser *browser, struct pane *pane, int key)
{
    if (!pane->lines.count)
        return NULL;
    const struct pane_line *line = &pane->lines.items[pane->position.selected];
    switch (key) {
    case 'H':
        select_by_heat(pane, NULL, true);
        return NULL;
    case PRESS_TAB:
    case PRESS_BACK_TAB:
        if (!select_by_heat(pane, line, key == PRESS_TAB))
            select_by_heat(pane, NULL, key == PRESS_TAB);
        return NULL;
    case PRESS_ENTER:
        return follow_jump(pane, line);
    case '/':
        browser_ask(browser, PROMPT_FIND);
        return NULL;
    case 'n':
        listing_pane_find(browser, pane);
        return NULL;
    default:
        return change_style(browser, pane, key);
    }
}
