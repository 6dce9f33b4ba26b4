/* What the keys do in the browser's table. */
#include "analysis/report/row_sockets.h"
#include "view/tui/browser_state.h"

#include <stdio.h>

const struct profile_function *selected_function(const struct browser *browser)
{
    const struct item *item = selected_item(browser);
    if (!item)
        return NULL;
    return item->label ? item->label->function : row_function(browser->rows, item->row);
}

const struct profile_module *selected_module(const struct browser *browser)
{
    const struct profile_function *function = selected_function(browser);
    const struct column *column = layout_find(&browser->layout, COLUMN_OBJECT);
    if (function || !column || !selected_item(browser))
        return function ? function->module : NULL;
    const char *name = row_key(browser->rows, selected_item(browser)->row, column);
    VEC_EACH (module, &browser->options.profile->modules)
        if (!strcmp((*module)->module->name, name) || !strcmp((*module)->module->path, name))
            return *module;
    return NULL;
}

static struct error *set_narrowed(struct browser *browser, enum narrowing narrowing, bool is_on)
{
    unsigned kept = 0;
    for (unsigned i = 0; i < browser->narrowing_count; i++)
        if (browser->narrowings[i] != narrowing)
            browser->narrowings[kept++] = browser->narrowings[i];
    if (is_on)
        browser->narrowings[kept++] = narrowing;
    browser->narrowing_count = kept;
    return browser_rebuild(browser);
}

struct error *table_search(struct browser *browser, const char *text)
{
    snprintf(browser->search, sizeof browser->search, "%s", text);
    browser->options.rows.zoom.search = *text ? browser->search : NULL;
    return set_narrowed(browser, NARROWED_BY_SEARCH, *text);
}

struct error *table_zoom_into_thread(struct browser *browser, struct zoom thread)
{
    struct zoom *zoom = &browser->options.rows.zoom;
    zoom->comm = thread.comm;
    zoom->by_thread = thread.by_thread;
    zoom->tid = thread.tid;
    return set_narrowed(browser, NARROWED_BY_THREAD, thread.comm);
}

static struct error *zoom_into_module(struct browser *browser, const struct profile_module *module)
{
    browser->options.rows.zoom.module = module;
    return set_narrowed(browser, NARROWED_BY_OBJECT, module);
}

static struct error *toggle_module(struct browser *browser)
{
    if (browser->options.rows.zoom.module)
        return zoom_into_module(browser, NULL);
    const struct profile_module *module = selected_module(browser);
    return module ? zoom_into_module(browser, module)
                  : error_new(ERROR_USAGE, "this line has no object; sort by dso or sym (s)");
}

static struct error *toggle_kernel(struct browser *browser)
{
    const struct profile_module *current = browser->options.rows.zoom.module;
    if (current && current->module->kind == MODULE_KERNEL)
        return zoom_into_module(browser, NULL);
    VEC_EACH (module, &browser->options.profile->modules)
        if ((*module)->module->kind == MODULE_KERNEL)
            return zoom_into_module(browser, *module);
    return error_new(ERROR_NOT_FOUND, "no sample is in the kernel");
}

static struct error *toggle_socket(struct browser *browser)
{
    const char *cpus = NULL;
    if (!browser->socket && (!layout_find(&browser->layout, COLUMN_CPU) || !selected_item(browser)))
        return error_new(ERROR_USAGE, "this line has no CPU; start again with --sort cpu,sym");
    if (!browser->socket)
        TRY(row_socket(browser->rows, selected_item(browser)->row, &cpus));
    browser->socket = cpus;
    return set_narrowed(browser, NARROWED_BY_SOCKET, cpus);
}

static struct error *zoom_out(struct browser *browser)
{
    if (!browser->narrowing_count)
        return error_new(ERROR_USAGE, "nothing is zoomed into; q leaves");
    enum narrowing last = browser->narrowings[browser->narrowing_count - 1];
    if (last == NARROWED_BY_THREAD)
        return table_zoom_into_thread(browser, (struct zoom){0});
    if (last == NARROWED_BY_SOCKET)
        return toggle_socket(browser);
    return last == NARROWED_BY_OBJECT ? zoom_into_module(browser, NULL) : table_search(browser, "");
}

static struct error *toggle(struct browser *browser, bool *setting)
{
    *setting = !*setting;
    return browser_rebuild(browser);
}

static struct error *toggle_samples(struct browser *browser)
{
    struct layout_spec *spec = &browser->options.layout;
    spec->samples = !spec->samples;
    struct layout layout;
    TRY(layout_parse(spec, &layout));
    TRY(layout_fit(&layout, &browser->options.profile->options));
    browser->layout = layout;
    return browser_rebuild(browser);
}

static struct error *switch_table(struct browser *browser, bool forwards)
{
    size_t count = browser->table_count;
    if (count < 2)
        return error_new(ERROR_USAGE, "no other event has samples");
    browser->table = (browser->table + (forwards ? 1 : count - 1)) % count;
    browser->leading_event = 0;
    browser->items.count = 0;
    return browser_rebuild(browser);
}

static struct error *sort_by_event(struct browser *browser, unsigned index)
{
    size_t count = browser->rows ? browser->rows->events.count : 0;
    if (count < 2)
        return error_new(ERROR_USAGE, "digits choose among events that are side by side (--group)");
    if (index >= count)
        return error_new(ERROR_USAGE, "the events here are 0 to %zu", count - 1);
    browser->leading_event = index + 1;
    browser->items.count = 0;
    return browser_rebuild(browser);
}

/* Of the row that the selected line is in. */
static uint64_t selected_row_identity(const struct browser *browser)
{
    const struct item *item = selected_item(browser);
    while (item && item->label)
        item--;
    return item ? item->identity : 0;
}

static struct error *fold(struct browser *browser, int key)
{
    const struct item *item = selected_item(browser);
    uint64_t row = selected_row_identity(browser);
    if (!browser->options.rows.graphs)
        return error_new(ERROR_USAGE, "there are no call graphs; record with -g");
    if (!item)
        return NULL;
    if (key == 'c')
        browser->options.graph.callers_first = !browser->options.graph.callers_first;
    else if (key == 'C')
        table_cleanup(&browser->folds);
    else if (key == 'E')
        TRY(items_unfold_all(browser));
    else if (!item->can_open)
        return NULL;
    else if (item->is_open || key == '-')
        return items_fold(browser, item, FOLD_CLOSED);
    else
        return items_fold(browser, item, key == 'e' ? FOLD_ALL_OPEN : FOLD_OPEN);
    return items_list(browser, row);
}

static struct error *annotate(struct browser *browser)
{
    const struct profile_function *function = selected_function(browser);
    if (!function)
        return error_new(ERROR_USAGE, "this line has no function; sort by sym (s)");
    if (function->kind == FRAME_INLINED)
        return error_new(ERROR_USAGE, "%s is inlined; annotate the function that it is in",
                         profile_function_name(function));
    if (!function->symbol)
        return open_explanation(browser);
    uint32_t first = UINT32_MAX, last = 0;
    VEC_EACH (event, &browser->rows->events) {
        first = MIN(first, *event);
        last = MAX(last, *event);
    }
    browser->options.listing.first_event = first;
    browser->options.listing.event_count = MIN(last - first + 1, LISTING_EVENTS_MAX);
    return open_listing(browser, function);
}

static struct error *press_setting(struct browser *browser, int key)
{
    struct rows_options *rows = &browser->options.rows;
    switch (key) {
    case 'F':
        return toggle(browser, &rows->relative);
    case 'K':
        return toggle(browser, &rows->zoom.hide_kernel);
    case 'U':
        return toggle(browser, &rows->zoom.hide_user);
    case 'V':
        return toggle(browser, &rows->whole_paths);
    case 'n':
        return toggle_samples(browser);
    case 'H':
        browser->hides_headings = !browser->hides_headings;
        return NULL;
    case '/':
        browser_ask(browser, PROMPT_SEARCH);
        return NULL;
    case 's':
        browser_ask(browser, PROMPT_SORT);
        return NULL;
    case 'L':
        browser_ask(browser, PROMPT_LIMIT);
        return NULL;
    case 'P':
    case 'q':
        browser->request = key == 'q' ? BROWSER_QUIT : BROWSER_SAVE;
        return NULL;
    default:
        return error_new(ERROR_USAGE, "that key does nothing here; ? lists the keys");
    }
}

struct error *table_press(struct browser *browser, int key)
{
    if (position_move(&browser->position, key, browser->items.count, browser->page))
        return NULL;
    const struct item *item = selected_item(browser);
    switch (key) {
    case PRESS_ENTER:
        return item && item->can_open ? fold(browser, key) : open_actions(browser);
    case '+':
    case '-':
    case 'e':
    case 'E':
    case 'c':
    case 'C':
        return fold(browser, key);
    case PRESS_TAB:
    case PRESS_BACK_TAB:
        return switch_table(browser, key == PRESS_TAB);
    case PRESS_ESCAPE:
    case PRESS_LEFT:
        return zoom_out(browser);
    case 'd':
        return toggle_module(browser);
    case 'k':
        return toggle_kernel(browser);
    case 'S':
        return toggle_socket(browser);
    case '0' ... '9':
        return sort_by_event(browser, (unsigned)(key - '0'));
    case 'r':
        return open_samples(browser);
    case 't':
        return browser->options.rows.zoom.comm ? table_zoom_into_thread(browser, (struct zoom){0})
                                               : choose_thread(browser);
    case 'a':
        return annotate(browser);
    case 'x':
        return open_explanation(browser);
    case 'm':
        return open_actions(browser);
    case 'i':
        return open_header(browser);
    default:
        return press_setting(browser, key);
    }
}
