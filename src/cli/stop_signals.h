/* Ctrl-C and its like, for the commands that measure until they are told to stop. */
#pragma once

#include "cli/command.h"
#include "record/recorder.h"

#include <signal.h>

enum { STOP_SIGNAL_COUNT = 3 };

struct saved_handlers {
    struct sigaction actions[STOP_SIGNAL_COUNT];
};

/* `AUTO(saved_handlers)` puts the earlier handlers back. */
struct saved_handlers stop_signals_catch(void);
void saved_handlers_cleanup(const struct saved_handlers *saved);

/* Has a stop signal call recorder_stop on `recorder`, or on none if it is NULL. */
void stop_signals_forward(struct recorder *recorder);
/* Has SIGUSR2 call recorder_switch on that recorder. */
void switch_signal_catch(void);
bool stop_signal_came(void);

/*
 * Waits for the target's command to end. It is signalled only after a stop signal, or with
 * `end_it`: first with SIGTERM, and with SIGKILL if the user insists.
 */
void stop_signals_await_command(struct target *target, bool end_it);
