/* The browser's pane for an outline: a list in which each entry opens as a text. */
#include "view/tui/browser_state.h"

struct error *open_outline(struct browser *browser)
{
    const struct browser_outline *outline = browser->options.outline;
    struct pane *pane = pane_open(browser, PANE_OUTLINE);
    outline->title(outline->context, &pane->title);
    for (size_t i = 0; i < outline->count; i++) {
        outline->summary(outline->context, i, &pane->text);
        TRY(pane_end_line(pane, (struct pane_line){.index = i}));
    }
    return NULL;
}

struct error *outline_press(struct browser *browser, const struct pane *pane, int key)
{
    const struct browser_outline *outline = browser->options.outline;
    size_t index = pane->position.selected;
    if ((key != PRESS_ENTER && key != 'd') || index >= outline->count)
        return NULL;
    struct pane *details = pane_open(browser, PANE_TEXT);
    outline->summary(outline->context, index, &details->title);
    outline->details(outline->context, index, &details->text);
    return NULL;
}
