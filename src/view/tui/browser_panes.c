/* The browser's texts and menus. */
#include "analysis/explain/unnamed.h"
#include "analysis/report/row_threads.h"
#include "view/script/header_text.h"
#include "view/text/cells.h"
#include "view/text/text_width.h"
#include "view/tui/browser_state.h"

static const char TABLE_HELP[] =
    "Up Down PgUp PgDn Space Home End   move\n"
    "Left Right   scroll sideways\n"
    "Enter +      unfold or fold one level of the call graph\n"
    "e            unfold or fold all of this line's graph\n"
    "E C          unfold or fold every graph\n"
    "c            switch the graphs between callers and callees\n"
    "a            annotate this function\n"
    "x            explain this name, or why there is none\n"
    "r            list this function's samples, with their times and stacks\n"
    "t d k S      zoom into or out of a thread, this object, the kernel, this socket\n"
    "/            search: only functions with this in their name\n"
    "Esc          undo the last zoom or search\n"
    "Tab          next event; Shift-Tab the one before\n"
    "0-9          sort by that event of a group\n"
    "m            menu of what can be done with this line\n"
    "s            sort by other keys\n"
    "L            hide rows below a percentage\n"
    "F            shares of all samples, or of those shown\n"
    "K U          hide or show kernel, user functions\n"
    "n V H        sample counts, whole paths, headings\n"
    "i            describe the recording\n"
    "P            save the table in perf.hist.N\n"
    "q Ctrl-C     leave\n";

static const char LISTING_HELP[] = "Up Down PgUp PgDn Space Home End   move\n"
                                   "Left Right   scroll sideways\n"
                                   "H            go to the hottest instruction\n"
                                   "Tab          go to the next hottest; Shift-Tab back\n"
                                   "Enter        follow a jump\n"
                                   "/ n          find text, find it again\n"
                                   "s k          show or hide source, line numbers\n"
                                   "o            offsets or addresses\n"
                                   "t            percentages, samples or periods\n"
                                   "p            shares of this function, or of all samples\n"
                                   "q Esc        back\n";

static const char LIVE_HELP[] = "f            pause or go on; in the table, p too\n"
                                "z            forget or decay old samples at each refresh\n";

struct pane *pane_open(struct browser *browser, enum pane_kind kind)
{
    if (browser->pane_count == PANES_MAX)
        pane_close(browser);
    struct pane *pane = &browser->panes[browser->pane_count++];
    *pane = (struct pane){.kind = kind};
    return pane;
}

void pane_close(struct browser *browser)
{
    struct pane *pane = &browser->panes[--browser->pane_count];
    output_cleanup(&pane->title);
    output_cleanup(&pane->text);
    vec_cleanup(&pane->lines);
    vec_cleanup(&pane->threads);
    listing_cleanup(&pane->listing);
}

struct error *pane_end_line(struct pane *pane, struct pane_line line)
{
    line.start = pane->lines.count ? VEC_LAST(&pane->lines).start + VEC_LAST(&pane->lines).size : 0;
    line.size = pane->text.size - line.start;
    TRY_ALLOC(!pane->text.failure && VEC_PUSH(&pane->lines, line));
    return NULL;
}

/* The bytes of a paragraph that go on its next line. */
static size_t next_line_size(const char *text, size_t size, size_t width)
{
    size_t fitting = text_fit(text, size, &width);
    if (fitting == size)
        return size;
    const char *space = memrchr(text, ' ', fitting + 1);
    return space && space > text ? (size_t)(space - text) + 1 : fitting ? fitting : size;
}

struct error *pane_wrap(struct pane *pane, unsigned width)
{
    if (pane->kind != PANE_TEXT || pane->wrapped_to == width)
        return NULL;
    const char *text = output_text(&pane->text);
    TRY_ALLOC(text);
    pane->wrapped_to = width;
    pane->lines.count = 0;
    for (size_t at = 0; text[at];) {
        size_t size = next_line_size(text + at, strcspn(text + at, "\n"), width);
        TRY_ALLOC(VEC_PUSH(&pane->lines, (struct pane_line){at, size}));
        at += size + (text[at + size] == '\n');
    }
    return NULL;
}

struct error *open_help(struct browser *browser)
{
    const char *help = top_pane(browser) ? LISTING_HELP : TABLE_HELP;
    struct pane *pane = pane_open(browser, PANE_TEXT);
    output_string(&pane->title, "Keys");
    output_printf(&pane->text, "%s%s", browser->options.live ? LIVE_HELP : "", help);
    return NULL;
}

struct error *open_header(struct browser *browser)
{
    struct pane *pane = pane_open(browser, PANE_TEXT);
    output_string(&pane->title, "The recording");
    VEC_EACH (session, &browser->options.profile->sessions)
        header_text(recording_header(session_recording(*session)), false, &pane->text);
    return NULL;
}

/* Moves `raw` into the pane as a paragraph. */
static void add_paragraph(struct pane *pane, const char *lead, struct output *raw)
{
    const char *text = output_text(raw);
    output_string(&pane->text, lead);
    output_printable(&pane->text, text ? text : "");
    output_string(&pane->text, "\n\n");
    raw->size = 0;
}

static void explain_module(struct pane *pane, const struct module *module, struct output *raw)
{
    char id[BUILD_ID_TEXT_SIZE];
    output_string(raw, module->path);
    if (module->build_id.size)
        output_printf(raw, ", build id %s", build_id_format(&module->build_id, id));
    add_paragraph(pane, "Object: ", raw);
}

struct error *open_explanation(struct browser *browser)
{
    const struct profile_function *function = selected_function(browser);
    if (!function)
        return error_new(ERROR_USAGE, "this line has no function; sort by sym (s)");
    AUTO(output) struct output raw = {0};
    struct pane *pane = pane_open(browser, PANE_TEXT);
    output_printable(&pane->title, profile_function_name(function));
    if (function->kind == FRAME_CUT) {
        cut_describe(&raw, (enum stack_end)function->start);
        add_paragraph(pane, "Why: ", &raw);
        cut_advise(&raw, (enum stack_end)function->start);
        add_paragraph(pane, "Fix: ", &raw);
        return NULL;
    }
    explain_module(pane, function->module->module, &raw);
    if (function->kind != FRAME_UNNAMED) {
        output_printf(&pane->text, "Named by: %s\n",
                      function->symbol ? symbol_source_name(function->symbol->source)
                                       : "debug information, as an inlined function");
        return NULL;
    }
    output_printf(&raw, "%s. ", reason_name(function->reason));
    unnamed_describe(&raw, function->module->module, function->reason);
    add_paragraph(pane, "Why: ", &raw);
    unnamed_advise(&raw, function->module->module, function->reason);
    add_paragraph(pane, "Fix: ", &raw);
    return NULL;
}

static struct error *add_action(struct pane *pane, int key, const char *verb, const char *object)
{
    output_printf(&pane->text, " %c  %s", key, verb);
    output_printable(&pane->text, object);
    return pane_end_line(pane, (struct pane_line){.key = key});
}

struct error *open_actions(struct browser *browser)
{
    const struct profile_function *function = selected_function(browser);
    const struct profile_module *module = selected_module(browser);
    const struct zoom *zoom = &browser->options.rows.zoom;
    struct pane *pane = pane_open(browser, PANE_MENU);
    output_string(&pane->title, "Choose");
    if (function && function->symbol)
        TRY(add_action(pane, 'a', "Annotate ", profile_function_name(function)));
    if (function && function->symbol && !browser->options.live)
        TRY(add_action(pane, 'r', "List the samples in ", profile_function_name(function)));
    if (function)
        TRY(add_action(pane, 'x', "Explain ", profile_function_name(function)));
    TRY(add_action(pane, 't', zoom->comm ? "Zoom out of the thread " : "Zoom into a thread",
                   zoom->comm ? zoom->comm : ""));
    if (zoom->module || module)
        TRY(add_action(pane, 'd',
                       zoom->module ? "Zoom out of the object " : "Zoom into the object ",
                       (zoom->module ? zoom->module : module)->module->name));
    TRY(add_action(pane, '/', "Search", ""));
    return add_action(pane, 's', "Sort by other keys", "");
}

struct error *choose_thread(struct browser *browser)
{
    const struct item *item = selected_item(browser);
    AUTO(vec) thread_share_vec shares = {0};
    if (item)
        TRY(row_threads(browser->rows, item->row, &shares));
    if (shares.count <= 1)
        return shares.count ? table_zoom_into_thread(browser, shares.items->zoom) : NULL;
    struct pane *pane = pane_open(browser, PANE_MENU);
    output_string(&pane->title, "Zoom into which of this row's threads?");
    VEC_EACH (share, &shares) {
        double percent = percent_of(share->period, rows_total(browser->rows).period);
        percent_text(percent, PERCENT_WIDTH, &pane->text);
        output_string(&pane->text, "  ");
        output_printable(&pane->text, share->zoom.comm);
        output_printf(&pane->text, share->zoom.by_thread ? " (%d)" : " (all %d threads)",
                      share->zoom.by_thread ? share->zoom.tid : (int)share->thread_count);
        TRY(pane_end_line(pane, (struct pane_line){.index = pane->threads.count}));
        TRY_ALLOC(VEC_PUSH(&pane->threads, share->zoom));
    }
    return NULL;
}

static struct error *press_in_menu(struct browser *browser, struct pane *pane, int key)
{
    const struct pane_line *chosen =
        key == PRESS_ENTER ? &pane->lines.items[pane->position.selected] : NULL;
    VEC_EACH (line, &pane->lines)
        chosen = key && line->key == key ? line : chosen;
    if (!chosen)
        return NULL;
    int action = chosen->key;
    struct zoom thread = {0};
    if (!action)
        thread = pane->threads.items[chosen->index];
    pane_close(browser);
    return action ? table_press(browser, action) : table_zoom_into_thread(browser, thread);
}

struct error *pane_press(struct browser *browser, int key)
{
    struct pane *pane = top_pane(browser);
    size_t stops = pane->lines.count;
    /* A text has no selected line: its position is that of its top line. */
    if (pane->kind == PANE_TEXT)
        stops -= MIN(stops, browser->page - 1);
    if (position_move(&pane->position, key, stops, browser->page))
        return NULL;
    if (key == 'q' || key == PRESS_ESCAPE || key == PRESS_LEFT || pane->kind == PANE_TEXT) {
        pane_close(browser);
        return NULL;
    }
    if (pane->kind == PANE_OUTLINE)
        return outline_press(browser, pane, key);
    return pane->kind == PANE_MENU ? press_in_menu(browser, pane, key)
                                   : listing_pane_press(browser, pane, key);
}
