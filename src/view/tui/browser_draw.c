/* Drawing the browser: a title bar, a list, and a line for messages and prompts. */
#include "view/text/cells.h"
#include "view/tui/browser_state.h"

#include <inttypes.h>

enum {
    GAP = 2,
    MARK_WIDTH = 1,
    NARROWEST_KEY = 7,
    LAST_COLUMN_SHARE = 3, /* the last column may claim a third of the width, and 24 at least */
    LAST_COLUMN_LEAST = 24,
    SAVED_WIDTH = 1 << 16,
};

struct canvas {
    struct browser *browser;
    struct screen *screen;
    struct output text; /* what is about to be written */
    unsigned widths[COLUMNS_MAX];
};

static void canvas_cleanup(struct canvas *canvas)
{
    output_cleanup(&canvas->text);
}

static void write_line(struct canvas *canvas, unsigned row, enum ink ink)
{
    screen_start_line(canvas->screen, row, ink, 0);
    screen_take(canvas->screen, ink, &canvas->text);
    screen_end_line(canvas->screen);
}

/* Cuts the widest key columns until the last one, usually the function, has room. */
static void choose_widths(struct canvas *canvas)
{
    const struct browser *browser = canvas->browser;
    const struct layout *layout = &browser->layout;
    unsigned *widths = canvas->widths;
    unsigned last = layout->count - 1;
    size_t room = canvas->screen->width + browser->position.left;
    size_t needed =
        MARK_WIDTH + MIN(browser->widths[last], MAX(room / LAST_COLUMN_SHARE, LAST_COLUMN_LEAST));
    memcpy(widths, browser->widths, sizeof canvas->widths);
    for (unsigned i = 0; i < last; i++)
        needed += GAP + widths[i] *
                            (column_is_sum(&layout->columns[i]) ? browser->rows->events.count : 1);
    for (; needed > room; needed--) {
        unsigned *widest = NULL;
        for (unsigned i = 0; i < last; i++)
            if (!column_is_sum(&layout->columns[i]) && !layout->columns[i].width &&
                widths[i] > (widest ? *widest : NARROWEST_KEY))
                widest = &widths[i];
        if (!widest)
            break;
        --*widest;
    }
}

static void write_headings(struct canvas *canvas)
{
    const struct browser *browser = canvas->browser;
    output_repeat(&canvas->text, ' ', MARK_WIDTH);
    for (unsigned i = 0; i < browser->layout.count; i++) {
        const struct column *column = &browser->layout.columns[i];
        bool is_sum = column_is_sum(column);
        int width = (int)(canvas->widths[i] * (is_sum ? browser->rows->events.count : 1));
        output_printf(&canvas->text, is_sum ? "%*.*s%*s" : "%-*.*s%*s", width, width,
                      column_title(browser->rows, column), GAP, "");
    }
    screen_take(canvas->screen, INK_STRONG, &canvas->text);
}

static char fold_mark(const struct item *item)
{
    return !item->can_open ? ' ' : item->is_open ? '-' : '+';
}

static enum ink ink_of_function(const struct profile_function *function)
{
    return function && (function->kind == FRAME_UNNAMED || function->kind == FRAME_CUT) ? INK_FAINT
                                                                                        : INK_PLAIN;
}

static void write_sums(struct canvas *canvas, uint32_t row, unsigned index)
{
    const struct rows *rows = canvas->browser->rows;
    const struct column *column = &canvas->browser->layout.columns[index];
    for (size_t i = 0; i < rows->events.count; i++) {
        double percent = row_share(rows, row, i, column);
        sum_text(rows, row, i, column, canvas->widths[index], &canvas->text);
        screen_take(canvas->screen, column_is_share(column) ? ink_of_percent(percent) : INK_PLAIN,
                    &canvas->text);
    }
}

static void write_row(struct canvas *canvas, const struct item *item)
{
    const struct rows *rows = canvas->browser->rows;
    const struct layout *layout = &canvas->browser->layout;
    screen_write(canvas->screen, INK_PLAIN, &(char){fold_mark(item)}, MARK_WIDTH);
    for (unsigned i = 0; i < layout->count; i++) {
        const struct column *column = &layout->columns[i];
        screen_write(canvas->screen, INK_PLAIN, "  ", i ? GAP : 0);
        if (column_is_sum(column)) {
            write_sums(canvas, item->row, i);
            continue;
        }
        key_text(rows, item->row, column, &canvas->text);
        fit_text(&canvas->text, 0, canvas->widths[i], i + 1 < layout->count);
        screen_take(
            canvas->screen,
            ink_of_function(column->kind == COLUMN_SYMBOL ? row_function(rows, item->row) : NULL),
            &canvas->text);
    }
}

static void write_frame(struct canvas *canvas, const struct item *item)
{
    enum graph_value value = canvas->browser->options.graph.value;
    double percent = percent_of(item->tally.period, item->whole);
    output_printf(&canvas->text, "%*c ", (int)item->indent + MARK_WIDTH, fold_mark(item));
    screen_take(canvas->screen, INK_PLAIN, &canvas->text);
    if (item->tally.samples) {
        if (value == GRAPH_PERCENT)
            percent_text(percent, 0, &canvas->text);
        else
            output_decimal(&canvas->text,
                           value == GRAPH_COUNT ? item->tally.samples : item->tally.period, 0, ' ');
        output_char(&canvas->text, ' ');
        screen_take(canvas->screen, ink_of_percent(percent), &canvas->text);
    }
    graph_label_text(item->label, &canvas->text);
    screen_take(canvas->screen, ink_of_function(item->label->function), &canvas->text);
}

static void write_item(struct canvas *canvas, const struct item *item)
{
    if (item->label)
        write_frame(canvas, item);
    else
        write_row(canvas, item);
}

/* A line that is reached by a jump comes to the middle; one reached by a step, to the edge. */
static void scroll_to_selection(struct position *position, size_t count, size_t page)
{
    if (position->selected + 1 == position->top)
        position->top--;
    else if (position->selected == position->top + page)
        position->top++;
    else if (position->selected < position->top || position->selected > position->top + page)
        position->top = position->selected - MIN(position->selected, page / 2);
    position->top = MIN(position->top, count - MIN(count, page));
}

static size_t room_from(const struct screen *screen, unsigned first_row)
{
    return screen->height > first_row + 1 ? screen->height - first_row - 1 : 1;
}

static void describe_zoom(const struct browser *browser, struct output *out)
{
    const struct rows_options *options = &browser->options.rows;
    const struct zoom *zoom = &options->zoom;
    const struct {
        const char *lead, *name;
    } parts[] = {
        {"Thread: ", zoom->comm},
        {"Object: ", zoom->module ? zoom->module->module->name : NULL},
        {"Socket of CPUs ", browser->socket},
        {"Search: ", zoom->search},
        {"No kernel", zoom->hide_kernel ? "" : NULL},
        {"No user", zoom->hide_user ? "" : NULL},
        {"Relative", options->relative ? "" : NULL},
    };
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        if (!parts[i].name)
            continue;
        output_string(out, parts[i].lead);
        output_printable(out, parts[i].name);
        if (i == 0 && zoom->by_thread)
            output_printf(out, " (%d)", zoom->tid);
        output_string(out, " | ");
    }
    if (options->percent_limit > 0)
        output_printf(out, "Limit: %g%% | ", options->percent_limit);
}

static void describe_live(const struct live_controls *live, struct output *out)
{
    if (live && (live->ended || live->paused))
        output_string(out, live->ended ? "Ended | " : "Paused | ");
    if (live && live->zeroing)
        output_string(out, "Zeroing | ");
}

/* What the user changed comes first, so that a narrow window still shows it. */
static void describe_table(const struct browser *browser, struct output *out)
{
    describe_live(browser->options.live, out);
    describe_zoom(browser, out);
    if (!browser->rows) {
        output_string(out, browser->options.live ? "Waiting for samples" : "No samples");
        return;
    }
    samples_title(browser->rows, out);
    if (browser->table_count > 1)
        output_printf(out, " (%zu of %zu)", browser->table + 1, browser->table_count);
    if (browser->options.profile->lost_samples)
        output_printf(out, ", lost: %" PRIu64, browser->options.profile->lost_samples);
    output_printf(out, ", Event count (approx.): %" PRIu64, rows_total(browser->rows).period);
}

static void draw_table(struct canvas *canvas)
{
    struct browser *browser = canvas->browser;
    struct position *position = &browser->position;
    unsigned row = 0;
    describe_table(browser, &canvas->text);
    write_line(canvas, row++, INK_BAR);
    if (!browser->rows)
        return;
    choose_widths(canvas);
    if (!browser->hides_headings) {
        screen_start_line(canvas->screen, row++, INK_PLAIN, position->left);
        write_headings(canvas);
    }
    browser->page = room_from(canvas->screen, row);
    scroll_to_selection(position, browser->items.count, browser->page);
    for (size_t i = position->top; i < MIN(position->top + browser->page, browser->items.count);
         i++) {
        screen_start_line(canvas->screen, row++, i == position->selected ? INK_SELECTED : INK_PLAIN,
                          position->left);
        write_item(canvas, &browser->items.items[i]);
        screen_end_line(canvas->screen);
    }
    if (!browser->items.count) {
        output_string(&canvas->text, "  No row matches.");
        write_line(canvas, row, INK_PLAIN);
    }
}

static void draw_pane(struct canvas *canvas, struct pane *pane)
{
    struct browser *browser = canvas->browser;
    struct position *position = &pane->position;
    unsigned row = 0;
    describe_live(pane->kind == PANE_LISTING ? browser->options.live : NULL, &canvas->text);
    output_bytes(&canvas->text, pane->title.data, pane->title.size);
    write_line(canvas, row++, INK_BAR);
    browser->page = room_from(canvas->screen, row);
    if (pane->kind == PANE_TEXT)
        position->top = position->selected =
            MIN(position->selected, pane->lines.count - MIN(pane->lines.count, browser->page));
    scroll_to_selection(position, pane->lines.count, browser->page);
    for (size_t i = position->top; i < MIN(position->top + browser->page, pane->lines.count); i++) {
        const struct pane_line *line = &pane->lines.items[i];
        bool is_selected = i == position->selected && pane->kind != PANE_TEXT;
        screen_start_line(canvas->screen, row++, is_selected ? INK_SELECTED : INK_PLAIN,
                          position->left);
        screen_write(canvas->screen, line->ink, pane->text.data + line->start, line->size);
        screen_end_line(canvas->screen);
    }
}

static void describe_keys(struct browser *browser, struct output *out)
{
    const struct pane *pane = top_pane(browser);
    if (pane && pane->kind == PANE_LISTING) {
        output_string(out, "? keys  q back  Tab next hottest  s source  / find");
    } else if (pane && pane->kind == PANE_OUTLINE) {
        output_string(out, "q quit  Enter details");
    } else if (pane) {
        bool has_more = pane->position.top + browser->page < pane->lines.count;
        output_printf(out, "q back%s%s", pane->kind == PANE_MENU ? "  Enter choose" : "",
                      has_more ? "  Space more" : "");
    } else {
        output_string(out, "? keys  q quit  ");
        if (browser->options.rows.graphs)
            output_printf(out, "Enter %s  c reverse  ",
                          browser->options.graph.callers_first ? "callees" : "callers");
        output_printf(out, "a annotate  x explain  / search%s",
                      browser->table_count > 1 ? "  Tab event" : "");
    }
}

static void draw_last_line(struct canvas *canvas)
{
    static const char *const QUESTIONS[] = {
        [PROMPT_SEARCH] = "Search: ",
        [PROMPT_FIND] = "Find: ",
        [PROMPT_SORT] = "Sort by (such as comm,dso,sym): ",
        [PROMPT_LIMIT] = "Hide rows below (%): ",
    };
    struct browser *browser = canvas->browser;
    if (browser->prompt) {
        output_string(&canvas->text, QUESTIONS[browser->prompt]);
        output_printable(&canvas->text, browser->typed);
        output_char(&canvas->text, '_');
    } else if (*browser->message) {
        output_printable(&canvas->text, browser->message);
    } else {
        describe_keys(browser, &canvas->text);
    }
    write_line(canvas, canvas->screen->height - 1, INK_BAR);
}

struct error *browser_draw(struct browser *browser, struct screen *screen)
{
    AUTO(canvas) struct canvas canvas = {.browser = browser, .screen = screen};
    struct pane *pane = top_pane(browser);
    if (pane) {
        TRY(pane_wrap(pane, screen->width));
        draw_pane(&canvas, pane);
    } else {
        draw_table(&canvas);
    }
    draw_last_line(&canvas);
    return screen->text.failure ? error_no_memory() : NULL;
}

struct error *browser_text(struct browser *browser, struct output *out)
{
    AUTO(screen) struct screen screen = {0};
    AUTO(canvas) struct canvas canvas = {.browser = browser, .screen = &screen};
    memcpy(canvas.widths, browser->widths, sizeof canvas.widths);
    VEC_EACH (item, &browser->items) {
        screen_reset(&screen, SAVED_WIDTH, 1);
        screen_start_line(&screen, 0, INK_PLAIN, 0);
        write_item(&canvas, item);
        output_bytes(out, screen.text.data, screen.text.size);
        output_char(out, '\n');
    }
    return screen.text.failure ? error_no_memory() : NULL;
}
