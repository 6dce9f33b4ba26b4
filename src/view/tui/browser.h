/*
 * The interactive browser of `report`, `top` and `annotate`: its state, and what each key does to
 * it. It knows no terminal: keys go in, and screens come out.
 */
#pragma once

#include "view/text/listing_text.h"
#include "view/text/report_style.h"
#include "view/tui/screen.h"

/* Other keys are bytes. */
enum press {
    PRESS_TAB = '\t',
    PRESS_ENTER = '\n',
    PRESS_ESCAPE = 27,
    PRESS_UP = 256,
    PRESS_DOWN,
    PRESS_LEFT,
    PRESS_RIGHT,
    PRESS_PAGE_UP,
    PRESS_PAGE_DOWN,
    PRESS_HOME,
    PRESS_END,
    PRESS_BACK_TAB,
    PRESS_BACKSPACE,
    PRESS_HELP,
};

/* What the user has asked of a live profile. */
struct live_controls {
    bool paused;
    bool zeroing; /* Each refresh starts from nothing, in place of decaying. */
    bool ended;   /* The caller sets it when no more samples will come. */
};

/* A list that is not a profile's, such as c2c's lines. The functions write printable text. */
struct browser_outline {
    size_t count;
    void (*title)(const void *context, struct output *out);
    void (*summary)(const void *context, size_t index, struct output *out); /* It is one line. */
    void (*details)(const void *context, size_t index, struct output *out);
    const void *context;
};

/* The options are copied, and what they point to is borrowed. */
struct browser_options {
    struct profile *profile;
    struct layout_spec layout;
    struct rows_options rows; /* Their layout is ignored. */
    struct graph_style graph;
    struct event_grouping grouping;
    struct live_controls *live; /* It is NULL for a recording. */
    struct listing_options listing;
    struct listing_style listing_style;
    const struct profile_function *annotate_only; /* If it is set, there is no table. */
    const struct browser_outline *outline;        /* If it is set, there is no profile either. */
};

enum browser_request { BROWSER_GO_ON, BROWSER_QUIT, BROWSER_SAVE };

struct browser;

struct error *browser_new(const struct browser_options *options, struct browser **out);
void browser_free(struct browser *browser);
DEFINE_CLEANUP(browser, browser_free)

/* This fails only when memory runs out. Other trouble is shown to the user. */
struct error *browser_press(struct browser *browser, int key, enum browser_request *request);
/* Call this after any change of the profile. The selection, the zoom and the open rows stay. */
struct error *browser_refresh(struct browser *browser);
/* `screen` has been reset to the terminal's size. */
struct error *browser_draw(struct browser *browser, struct screen *screen);
/* Writes every line of the table as it is unfolded, for BROWSER_SAVE. */
struct error *browser_text(struct browser *browser, struct output *out);
/* Shows a message on the last line until the next key. */
void browser_say(struct browser *browser, const char *format, ...) PRINTF(2, 3);
