/* A thread that waits for work under a lock, until it is asked to stop. It gets no signals. */
#pragma once

#include "base/workers.h"

/* Initialise it with SERVICE_THREAD_INITIALIZER. */
struct service_thread {
    pthread_t id;
    bool is_running;
    pthread_mutex_t lock; /* It guards `must_stop`, and the owner's queue of work. */
    pthread_cond_t wake;
    bool must_stop;
};

#define SERVICE_THREAD_INITIALIZER                                                                 \
    {                                                                                              \
        .lock = PTHREAD_MUTEX_INITIALIZER, .wake = PTHREAD_COND_INITIALIZER                        \
    }

struct error *service_thread_start(struct service_thread *thread, void *(*run)(void *),
                                   void *argument);
/* Sets `must_stop`, wakes the thread and waits for its end. It does nothing if none is running. */
void service_thread_stop(struct service_thread *thread);
