/* The browser's state, shared by its files. */
#pragma once

#include "view/tui/browser.h"

/* The selected line of a list, and how the list is scrolled. */
struct position {
    size_t selected, top, left;
};

/* A line of the table: a row, or a frame of its call graph. */
struct item {
    uint32_t row;
    uint32_t indent;
    uint64_t identity;               /* It stays the same after a refresh or a zoom. */
    const struct graph_label *label; /* It is NULL on the row's own line. */
    struct tally tally; /* It is zero in a chain, where it is that of the line above. */
    uint64_t whole;     /* `tally` is a share of this period. */
    bool can_open, is_open;
};

enum pane_kind { PANE_TEXT, PANE_MENU, PANE_LISTING, PANE_OUTLINE };

struct pane_line {
    size_t start, size; /* They lie in the pane's text. */
    enum ink ink;
    int key;        /* A menu's line stands for this key, or with 0 zooms into `index`. */
    size_t index;   /* It is a listing's instruction, or in a menu one of `threads`. */
    double percent; /* It is for a listing. */
    bool is_source;
};

/* What covers the table for a while. */
struct pane {
    enum pane_kind kind;
    struct output title, text;
    VEC(struct pane_line) lines;
    struct position position;
    unsigned wrapped_to; /* A text's lines were made for this width. */
    VEC(struct zoom) threads;
    const struct profile_function *function;
    struct listing listing;
};

enum prompt { PROMPT_NONE, PROMPT_SEARCH, PROMPT_FIND, PROMPT_SORT, PROMPT_LIMIT };
enum narrowing {
    NARROWED_BY_THREAD,
    NARROWED_BY_OBJECT,
    NARROWED_BY_SOCKET,
    NARROWED_BY_SEARCH,
    NARROWING_COUNT
};
enum { PANES_MAX = 3, TYPED_MAX = 256, MESSAGE_MAX = 512 };

struct browser {
    struct browser_options options;
    struct layout layout;
    size_t table; /* It says which event or group is shown. */
    size_t table_count;
    unsigned leading_event; /* Unless it is 0, this event of a group, from 1, moves to the front. */
    const char *socket;     /* It lists the CPUs of the socket that is zoomed into, or is NULL. */
    struct rows *rows;      /* It is NULL while there are no samples. */
    unsigned widths[COLUMNS_MAX];
    bool hides_headings;

    VEC(struct item) items;
    struct position position;
    struct table folds; /* They go by an item's identity; see browser_items.c. */
    uint64_t fold_count;
    struct graph graph;

    enum narrowing narrowings[NARROWING_COUNT]; /* They are in the order of their making. */
    unsigned narrowing_count;
    char search[TYPED_MAX], sort[TYPED_MAX], find[TYPED_MAX];

    struct pane panes[PANES_MAX];
    unsigned pane_count;
    enum prompt prompt;
    char typed[TYPED_MAX];
    char message[MESSAGE_MAX];
    size_t page; /* The last screen had room for so many lines of a list. */
    enum browser_request request;
};

/* browser.c */

/* Moves the selection, and returns true, if `key` is one that moves. */
bool position_move(struct position *position, int key, size_t count, size_t page);
void browser_ask(struct browser *browser, enum prompt prompt);
struct error *browser_rebuild(struct browser *browser);

static inline struct item *selected_item(const struct browser *browser)
{
    return browser->items.count ? &browser->items.items[browser->position.selected] : NULL;
}

static inline struct pane *top_pane(struct browser *browser)
{
    return browser->pane_count ? &browser->panes[browser->pane_count - 1] : NULL;
}

/* browser_items.c */

enum fold { FOLD_CLOSED, FOLD_OPEN, FOLD_ALL_OPEN };

/* Lists the rows and what is unfolded, and selects the line that has `identity`, if one has. */
struct error *items_list(struct browser *browser, uint64_t identity);
struct error *items_fold(struct browser *browser, const struct item *item, enum fold fold);
struct error *items_unfold_all(struct browser *browser);

/* browser_table.c */

struct error *table_press(struct browser *browser, int key);
struct error *table_search(struct browser *browser, const char *text);
struct error *table_zoom_into_thread(struct browser *browser, struct zoom thread);
/* Returns the function of the selected line, or NULL if the rows do not say. */
const struct profile_function *selected_function(const struct browser *browser);
const struct profile_module *selected_module(const struct browser *browser);

/* browser_panes.c */

struct pane *pane_open(struct browser *browser, enum pane_kind kind);
void pane_close(struct browser *browser);
/* Makes a line of what was written to the pane's text since the last. */
struct error *pane_end_line(struct pane *pane, struct pane_line line);
struct error *pane_wrap(struct pane *pane, unsigned width);
struct error *pane_press(struct browser *browser, int key);
struct error *open_help(struct browser *browser);
struct error *open_header(struct browser *browser);
struct error *open_explanation(struct browser *browser);
struct error *open_actions(struct browser *browser);
struct error *choose_thread(struct browser *browser);

/* browser_outline.c */

struct error *open_outline(struct browser *browser);
struct error *outline_press(struct browser *browser, const struct pane *pane, int key);

/* browser_samples.c */

struct error *open_samples(struct browser *browser);

/* browser_listing.c */

struct error *open_listing(struct browser *browser, const struct profile_function *function);
struct error *listing_pane_fill(struct browser *browser, struct pane *pane);
struct error *listing_pane_press(struct browser *browser, struct pane *pane, int key);
void listing_pane_find(struct browser *browser, struct pane *pane);
