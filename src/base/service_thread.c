#include "base/service_thread.h"

struct error *service_thread_start(struct service_thread *thread, void *(*run)(void *),
                                   void *argument)
{
    TRY(thread_start_without_signals(&thread->id, run, argument));
    thread->is_running = true;
    return NULL;
}

void service_thread_stop(struct service_thread *thread)
{
    if (!thread->is_running)
        return;
    pthread_mutex_lock(&thread->lock);
    thread->must_stop = true;
    pthread_cond_signal(&thread->wake);
    pthread_mutex_unlock(&thread->lock);
    pthread_join(thread->id, NULL);
    thread->is_running = false;
}
