/* The browser's life, and the keys that work everywhere: moving, typing, help and leaving. */
#include "analysis/report/row_sockets.h"
#include "view/text/cells.h"
#include "view/tui/browser_state.h"

#include <stdarg.h>
#include <stdio.h>

enum { SIDEWAYS_STEP = 8, SIDEWAYS_MAX = 4096, CONTROL_U = 'U' - '@' };

void browser_say(struct browser *browser, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(browser->message, sizeof browser->message, format, arguments);
    va_end(arguments);
    for (char *newline = browser->message; (newline = strchr(newline, '\n'));)
        *newline = ' ';
}

/* Takes over `error`, and shows it unless it is for want of memory. */
static struct error *show_error(struct browser *browser, struct error *error)
{
    if (!error || error->kind == ERROR_NO_MEMORY)
        return error;
    browser_say(browser, "%s", error->message);
    error_free(error);
    return NULL;
}

static struct error *choose_events(struct browser *browser, u32_vec *events)
{
    const struct browser_options *options = &browser->options;
    for (browser->table_count = 0;; browser->table_count++) {
        TRY(rows_choose_events(options->profile, options->grouping, browser->table_count, events));
        if (!events->count)
            break;
    }
    if (browser->table >= browser->table_count)
        browser->table = 0;
    TRY(rows_choose_events(options->profile, options->grouping, browser->table, events));
    /* Rows are sorted by the first event, and show its graphs. */
    if (browser->leading_event && browser->leading_event <= events->count) {
        uint32_t leading = events->items[browser->leading_event - 1];
        memmove(events->items + 1, events->items, (browser->leading_event - 1) * sizeof leading);
        events->items[0] = leading;
    }
    return NULL;
}

struct error *browser_rebuild(struct browser *browser)
{
    const struct item *selected = selected_item(browser);
    /* In a live profile, the top line stays the top line. */
    bool follows = selected && (browser->position.selected || !browser->options.live);
    uint64_t identity = follows ? selected->identity : 0;
    browser->items.count = 0;
    rows_free(TAKE(browser->rows));
    AUTO(vec) u32_vec events = {0};
    TRY(choose_events(browser, &events));
    struct rows_options options = browser->options.rows;
    options.equal_events &= !browser->leading_event;
    if (browser->leading_event)
        options.leading_member = 0;
    if (events.count)
        TRY(rows_new(browser->options.profile, &events, &options, &browser->rows));
    if (browser->rows && browser->socket)
        TRY(socket_narrow_rows(browser->rows, browser->socket));
    if (browser->rows)
        TRY(measure_columns(browser->rows, browser->rows->shown.count, browser->widths));
    return items_list(browser, identity);
}

struct error *browser_refresh(struct browser *browser)
{
    for (unsigned i = 0; i < browser->pane_count; i++)
        if (browser->panes[i].kind == PANE_LISTING)
            TRY(show_error(browser, listing_pane_fill(browser, &browser->panes[i])));
    return browser_rebuild(browser);
}

struct error *browser_new(const struct browser_options *options, struct browser **out)
{
    AUTO(browser) struct browser *browser = calloc(1, sizeof *browser);
    TRY_ALLOC(browser);
    browser->options = *options;
    browser->options.rows.layout = &browser->layout;
    browser->page = 1;
    if (options->outline) {
        TRY(open_outline(browser));
    } else if (options->annotate_only) {
        TRY(open_listing(browser, options->annotate_only));
    } else {
        TRY(layout_parse(&options->layout, &browser->layout));
        const char *search = options->rows.zoom.search;
        TRY(search ? table_search(browser, search) : browser_rebuild(browser));
    }
    *out = TAKE(browser);
    return NULL;
}

void browser_free(struct browser *browser)
{
    if (!browser)
        return;
    while (browser->pane_count)
        pane_close(browser);
    rows_free(browser->rows);
    vec_cleanup(&browser->items);
    table_cleanup(&browser->folds);
    graph_cleanup(&browser->graph);
    free(browser);
}

bool position_move(struct position *position, int key, size_t count, size_t page)
{
    size_t last = count ? count - 1 : 0;
    switch (key) {
    case PRESS_UP:
        position->selected -= position->selected > 0;
        return true;
    case PRESS_DOWN:
        position->selected += position->selected < last;
        return true;
    case PRESS_PAGE_UP:
        position->selected -= MIN(position->selected, page);
        position->top -= MIN(position->top, page);
        return true;
    case PRESS_PAGE_DOWN:
    case ' ':
        position->selected = MIN(position->selected + page, last);
        position->top += page;
        return true;
    case PRESS_HOME:
        *position = (struct position){0};
        return true;
    case PRESS_END:
        position->selected = last;
        return true;
    case PRESS_RIGHT:
        position->left = MIN(position->left + SIDEWAYS_STEP, SIDEWAYS_MAX);
        return true;
    case PRESS_LEFT:
        if (!position->left)
            return false;
        position->left -= SIDEWAYS_STEP;
        return true;
    default:
        return false;
    }
}

void browser_ask(struct browser *browser, enum prompt prompt)
{
    browser->prompt = prompt;
    browser->typed[0] = 0;
}

static struct error *change_sort(struct browser *browser)
{
    struct layout_spec spec = browser->options.layout;
    spec.sort = *browser->typed ? browser->typed : NULL;
    spec.widths = NULL;
    struct layout layout;
    TRY(layout_parse(&spec, &layout));
    TRY(layout_fit(&layout, &browser->options.profile->options));
    if (browser->socket && !layout_find(&layout, COLUMN_CPU))
        return error_new(ERROR_USAGE, "keep cpu among the keys, or zoom out of the socket (S)");
    memcpy(browser->sort, browser->typed, sizeof browser->sort);
    spec.sort = spec.sort ? browser->sort : NULL;
    browser->options.layout = spec;
    browser->layout = layout;
    browser->position = (struct position){0};
    return browser_rebuild(browser);
}

static struct error *change_limit(struct browser *browser)
{
    char *end = NULL;
    double limit = strtod(browser->typed, &end);
    if ((*end && strcmp(end, "%") != 0) || !(limit >= 0 && limit <= 100))
        return error_new(ERROR_USAGE, "the limit is a percentage from 0 to 100");
    browser->options.rows.percent_limit = limit;
    return browser_rebuild(browser);
}

static struct error *take_answer(struct browser *browser)
{
    enum prompt prompt = browser->prompt;
    browser->prompt = PROMPT_NONE;
    if (prompt == PROMPT_SEARCH)
        return table_search(browser, browser->typed);
    if (prompt != PROMPT_FIND)
        return prompt == PROMPT_SORT ? change_sort(browser) : change_limit(browser);
    memcpy(browser->find, browser->typed, sizeof browser->find);
    listing_pane_find(browser, top_pane(browser));
    return NULL;
}

static bool continues_character(char byte)
{
    return ((unsigned char)byte & 0xc0) == 0x80;
}

static struct error *type(struct browser *browser, int key)
{
    size_t length = strlen(browser->typed);
    if (key == PRESS_ENTER)
        return take_answer(browser);
    if (key == PRESS_ESCAPE)
        browser->prompt = PROMPT_NONE;
    else if (key == CONTROL_U)
        length = 0;
    else if (key == PRESS_BACKSPACE)
        while (length && continues_character(browser->typed[--length]))
            continue;
    else if (key >= ' ' && key <= UCHAR_MAX && length + 1 < sizeof browser->typed)
        browser->typed[length++] = (char)key;
    browser->typed[length] = 0;
    return NULL;
}

static struct error *dispatch(struct browser *browser, int key)
{
    const struct pane *pane = top_pane(browser);
    struct live_controls *live = browser->options.live;
    if (browser->prompt)
        return type(browser, key);
    if ((key == '?' || key == 'h' || key == PRESS_HELP) && (!pane || pane->kind == PANE_LISTING))
        return open_help(browser);
    if (live && (key == 'f' || (key == 'p' && !pane)))
        live->paused = !live->paused;
    else if (live && key == 'z')
        live->zeroing = !live->zeroing;
    else
        return pane ? pane_press(browser, key) : table_press(browser, key);
    return NULL;
}

struct error *browser_press(struct browser *browser, int key, enum browser_request *request)
{
    browser->message[0] = 0;
    browser->request = BROWSER_GO_ON;
    TRY(show_error(browser, dispatch(browser, key)));
    bool has_no_table = browser->options.annotate_only || browser->options.outline;
    *request = has_no_table && !browser->pane_count ? BROWSER_QUIT : browser->request;
    return NULL;
}
