/* Running independent tasks on several threads. */
#pragma once

#include "base/error.h"

#include <pthread.h>

enum { WORKERS_MAX = 64 };

/* `requested`, or the CPUs that this process may use when it is 0; at most WORKERS_MAX. */
unsigned workers_count(unsigned requested);

typedef struct error *task_function(void *context, unsigned worker, size_t task);

/*
 * Runs tasks 0 to `task_count` - 1, started in order, on up to `workers` threads of which the
 * caller is worker 0. After an error no task starts; the lowest task's error is returned.
 */
struct error *workers_run(unsigned workers, size_t task_count, task_function *run, void *context);

/* Starts a thread that leaves signals to the threads that already run. */
struct error *thread_start_without_signals(pthread_t *thread, void *(*run)(void *), void *argument);

/* Most locks are held for less time than a sleep and a wake-up take, so this spins first. */
void lock_after_spinning(pthread_mutex_t *mutex);

static inline pthread_mutex_t *held_lock(pthread_mutex_t *mutex)
{
    if (UNLIKELY(pthread_mutex_trylock(mutex)))
        lock_after_spinning(mutex);
    return mutex;
}

static inline void held_cleanup(pthread_mutex_t **mutex)
{
    pthread_mutex_unlock(*mutex);
}

/* Holds `mutex` to the end of the scope. */
#define HOLD(mutex) AUTO(held) UNUSED pthread_mutex_t *held_ = held_lock(mutex)
