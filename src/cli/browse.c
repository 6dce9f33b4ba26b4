#include "cli/browse.h"

#include "cli/curses_terminal.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>

enum { SAVED_FILES_MAX = 1000, MESSAGE_SIZE = 512, SAVED_MODE = 0666 };

struct browsing {
    struct browser *browser;
    struct curses_terminal *terminal;
    struct screen screen;
    struct wakeups own_wakeups;
    const struct wakeups *wakeups;
    bool is_over;
};

static void browsing_cleanup(struct browsing *browsing)
{
    curses_terminal_cleanup(&browsing->terminal);
    browser_free(browsing->browser);
    screen_cleanup(&browsing->screen);
    wakeups_cleanup(&browsing->own_wakeups);
}

struct browser_options browser_options_for(const struct display *display, struct profile *profile)
{
    return (struct browser_options){.profile = profile,
                                    .layout = display->layout_spec,
                                    .rows = display->rows,
                                    .graph = display->style.graph,
                                    .grouping = display->grouping};
}

static struct error *save_table(struct browser *browser)
{
    char path[NAME_MAX];
    AUTO(fd) int fd = -1;
    for (int i = 0; i < SAVED_FILES_MAX && fd < 0 && (!i || errno == EEXIST); i++) {
        snprintf(path, sizeof path, "perf.hist.%d", i);
        fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, SAVED_MODE);
    }
    if (fd < 0)
        return error_errno(errno, "cannot create %s", path);
    AUTO(output) struct output out = output_to(fd, path);
    TRY(browser_text(browser, &out));
    TRY(output_flush(&out));
    browser_say(browser, "saved in %s", path);
    return NULL;
}

static struct error *handle_keys(struct browsing *browsing)
{
    struct pollfd keys = {.fd = curses_key_fd(browsing->terminal), .events = POLLIN};
    browsing->is_over =
        wakeups_want_stop(browsing->wakeups) || (poll(&keys, 1, 0) > 0 && (keys.revents & ~POLLIN));
    for (int key = 0; !browsing->is_over && (key = curses_next_key(browsing->terminal)) >= 0;) {
        enum browser_request request = BROWSER_GO_ON;
        TRY(browser_press(browsing->browser, key, &request));
        struct error *error = request == BROWSER_SAVE ? save_table(browsing->browser) : NULL;
        if (error)
            browser_say(browsing->browser, "%s", error->message);
        error_free(error);
        browsing->is_over = request == BROWSER_QUIT;
    }
    return NULL;
}

static struct error *show(struct browsing *browsing)
{
    char message[MESSAGE_SIZE];
    if (curses_take_message(browsing->terminal, message, sizeof message))
        browser_say(browsing->browser, "%s", message);
    curses_measure(browsing->terminal, &browsing->screen);
    TRY(browser_draw(browsing->browser, &browsing->screen));
    curses_paint(browsing->terminal, &browsing->screen);
    return NULL;
}

static struct error *wait_for_change(struct browsing *browsing, const struct browse_feed *feed)
{
    struct pollfd inputs[] = {{.fd = curses_key_fd(browsing->terminal), .events = POLLIN},
                              {.fd = browsing->wakeups->fd, .events = POLLIN}};
    bool changed = false;
    struct error *error = NULL;
    if (feed)
        error = feed->wait(feed->context, inputs[0].fd, &changed);
    else
        poll(inputs, COUNT_OF(inputs), -1);
    return !error && changed ? browser_refresh(browsing->browser) : error;
}

struct error *browse(const struct browser_options *options, const struct browse_feed *feed,
                     const char *greeting, const struct notes *notes, bool *shown)
{
    AUTO(browsing) struct browsing browsing = {0};
    TRY(browser_new(options, &browsing.browser));
    if (greeting)
        browser_say(browsing.browser, "%s", greeting);
    if (!feed)
        TRY(wakeups_open(&browsing.own_wakeups));
    browsing.wakeups = feed ? feed->wakeups : &browsing.own_wakeups;
    struct error *error = curses_open(&browsing.terminal);
    *shown = !error;
    if (error && error->kind == ERROR_UNSUPPORTED) {
        note(notes, NOTE_INFO, "%s, so this is text", error->message);
        error_free(TAKE(error));
    }
    if (!*shown)
        return error;
    while (!browsing.is_over) {
        TRY(show(&browsing));
        TRY(wait_for_change(&browsing, feed));
        TRY(handle_keys(&browsing));
    }
    return NULL;
}
