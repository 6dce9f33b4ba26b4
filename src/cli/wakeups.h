/*
 * Signals as something to poll for: those that ask us to stop, and a change of the window's size.
 */
#pragma once

#include "base/error.h"

#include <signal.h>

enum { WAKEUP_SIGNAL_COUNT = 5 };

/* Only one may be open. A zeroed one is safe to clean up. */
struct wakeups {
    bool is_open;
    int fd; /* readable after a signal */
    struct sigaction saved[WAKEUP_SIGNAL_COUNT];
};

struct error *wakeups_open(struct wakeups *wakeups);
void wakeups_cleanup(struct wakeups *wakeups);

/* Makes `fd` unreadable again, and says whether any signal so far has asked us to stop. */
bool wakeups_want_stop(const struct wakeups *wakeups);
