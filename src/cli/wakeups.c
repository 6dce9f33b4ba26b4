#include "cli/wakeups.h"

#include <errno.h>
#include <sys/eventfd.h>

static const int SIGNALS[WAKEUP_SIGNAL_COUNT] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGWINCH};

static volatile sig_atomic_t wakeup_fd, stop_was_asked;

static void on_signal(int number)
{
    int saved = errno;
    if (number != SIGWINCH)
        stop_was_asked = true;
    UNUSED ssize_t wrote = write(wakeup_fd, &(uint64_t){1}, sizeof(uint64_t));
    errno = saved;
}

struct error *wakeups_open(struct wakeups *wakeups)
{
    wakeup_fd = wakeups->fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (wakeups->fd < 0)
        return error_errno(errno, "cannot create an eventfd");
    wakeups->is_open = true;
    stop_was_asked = false;
    struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESTART};
    for (size_t i = 0; i < COUNT_OF(SIGNALS); i++) {
        sigaction(SIGNALS[i], NULL, &wakeups->saved[i]);
        if (SIGNALS[i] != SIGHUP || wakeups->saved[i].sa_handler != SIG_IGN)
            sigaction(SIGNALS[i], &action, NULL);
    }
    return NULL;
}

void wakeups_cleanup(struct wakeups *wakeups)
{
    if (!wakeups->is_open)
        return;
    for (size_t i = 0; i < COUNT_OF(SIGNALS); i++)
        sigaction(SIGNALS[i], &wakeups->saved[i], NULL);
    close(wakeups->fd);
    wakeups->is_open = false;
}

bool wakeups_want_stop(const struct wakeups *wakeups)
{
    UNUSED ssize_t got = read(wakeups->fd, &(uint64_t){0}, sizeof(uint64_t));
    return stop_was_asked;
}
