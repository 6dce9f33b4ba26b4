/* Running the browser on the terminal. */
#pragma once

#include "cli/display_options.h"
#include "cli/wakeups.h"
#include "view/tui/browser.h"

/* Where a live profile's samples come from. */
struct browse_feed {
    const struct wakeups *wakeups;
    /* Returns when `key_fd` or the wakeups are readable, or once it has `*changed` the profile. */
    struct error *(*wait)(void *context, int key_fd, bool *changed);
    void *context;
};

struct browser_options browser_options_for(const struct display *display, struct profile *profile);

/*
 * Runs until the user leaves. `feed` is NULL for a recording, and `greeting` may be NULL. If the
 * terminal cannot show a browser, a note says why and `*shown` is false, so print text instead.
 */
struct error *browse(const struct browser_options *options, const struct browse_feed *feed,
                     const char *greeting, const struct notes *notes, bool *shown);
