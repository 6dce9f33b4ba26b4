#include "cli/stop_signals.h"

#include <poll.h>

enum { GRACE_MS = 2000 }; /* for a command to act on the Ctrl-C that reached it too */

static const int stop_signals[STOP_SIGNAL_COUNT] = {SIGINT, SIGTERM, SIGHUP};
static struct recorder *volatile running_recorder;
static volatile sig_atomic_t stop_signal, stop_came_from_terminal;

static void on_stop_signal(int number, siginfo_t *info, UNUSED void *context)
{
    stop_signal = number;
    stop_came_from_terminal = info->si_code == SI_KERNEL;
    if (running_recorder)
        recorder_stop(running_recorder);
}

static void on_switch_signal(UNUSED int number)
{
    if (running_recorder)
        recorder_switch(running_recorder);
}

void switch_signal_catch(void)
{
    sigaction(SIGUSR2, &(struct sigaction){.sa_handler = on_switch_signal, .sa_flags = SA_RESTART},
              NULL);
}

struct saved_handlers stop_signals_catch(void)
{
    struct saved_handlers saved = {0};
    struct sigaction action = {.sa_sigaction = on_stop_signal, .sa_flags = SA_SIGINFO | SA_RESTART};
    stop_signal = 0;
    for (size_t i = 0; i < COUNT_OF(stop_signals); i++) {
        sigaction(stop_signals[i], NULL, &saved.actions[i]);
        /* nohup means it; a shell's ignoring of SIGINT in a background job does not. */
        if (stop_signals[i] != SIGHUP || saved.actions[i].sa_handler != SIG_IGN)
            sigaction(stop_signals[i], &action, NULL);
    }
    return saved;
}

void saved_handlers_cleanup(const struct saved_handlers *saved)
{
    for (size_t i = 0; i < COUNT_OF(stop_signals); i++)
        sigaction(stop_signals[i], &saved->actions[i], NULL);
}

void stop_signals_forward(struct recorder *recorder)
{
    running_recorder = recorder;
    if (recorder && stop_signal)
        recorder_stop(recorder);
}

bool stop_signal_came(void)
{
    return stop_signal;
}

static bool command_ends_within(struct target *target, int milliseconds)
{
    poll(&(struct pollfd){.fd = target->end_fd, .events = POLLIN}, 1, milliseconds);
    return !workload_is_running(target->workload);
}

void stop_signals_await_command(struct target *target, bool end_it)
{
    int next_signal = SIGTERM;
    while (target->workload && workload_is_running(target->workload)) {
        if (stop_signal || end_it) {
            bool got_it_too = stop_signal && stop_came_from_terminal && next_signal == SIGTERM;
            stop_signal = end_it = false;
            if (got_it_too && command_ends_within(target, GRACE_MS))
                break;
            workload_signal(target->workload, next_signal);
            next_signal = SIGKILL;
        }
        command_ends_within(target, TARGET_POLL_MS);
    }
}
