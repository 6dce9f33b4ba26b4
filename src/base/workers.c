#include "base/workers.h"

#include "base/clock.h"

#include <sched.h>
#include <signal.h>

struct job {
    task_function *run;
    void *context;
    pthread_mutex_t lock;
    size_t next_task, task_count, failed_task;
    struct error *error;
    cpu_set_t cpus; /* The caller may run on these. */
};

struct worker {
    struct job *job;
    unsigned index;
    pthread_t thread;
};

unsigned workers_count(unsigned requested)
{
    cpu_set_t cpus;
    if (!requested)
        requested = sched_getaffinity(0, sizeof cpus, &cpus) ? WORKERS_MAX : CPU_COUNT(&cpus);
    return MIN(MAX(requested, 1), WORKERS_MAX);
}

void lock_after_spinning(pthread_mutex_t *mutex)
{
    enum { SPIN_NS = 50000, PAUSE_NS = 200 };
    uint64_t start = clock_ns(CLOCK_MONOTONIC);
    for (uint64_t now = start, tried = start; now - start < SPIN_NS;
         now = clock_ns(CLOCK_MONOTONIC)) {
        if (now - tried < PAUSE_NS)
            continue;
        if (!pthread_mutex_trylock(mutex))
            return;
        tried = now;
    }
    pthread_mutex_lock(mutex);
}

static bool claim(struct job *job, size_t *task)
{
    HOLD(&job->lock);
    *task = job->next_task++;
    return !job->error && *task < job->task_count;
}

static void fail(struct job *job, size_t task, struct error *error)
{
    HOLD(&job->lock);
    if (job->error && job->failed_task < task) {
        error_free(error);
        return;
    }
    error_free(job->error);
    job->error = error;
    job->failed_task = task;
}

static void *work(void *argument)
{
    const struct worker *worker = argument;
    struct job *job = worker->job;
    for (size_t task = 0; claim(job, &task);) {
        struct error *error = job->run(job->context, worker->index, task);
        if (error)
            fail(job, task, error);
    }
    return NULL;
}

/* The kernel may leave a new thread waiting behind its creator for milliseconds. */
static void start_on_other_cpus(struct job *job, pthread_attr_t *attributes)
{
    int own = sched_getcpu();
    if (own < 0 || sched_getaffinity(0, sizeof job->cpus, &job->cpus))
        return;
    cpu_set_t others = job->cpus;
    CPU_CLR(own, &others);
    if (CPU_COUNT(&others))
        pthread_attr_setaffinity_np(attributes, sizeof others, &others);
}

static void *start_worker(void *argument)
{
    const struct job *job = ((const struct worker *)argument)->job;
    if (CPU_COUNT(&job->cpus))
        sched_setaffinity(0, sizeof job->cpus, &job->cpus);
    return work(argument);
}

struct error *workers_run(unsigned workers, size_t task_count, task_function *run, void *context)
{
    struct job job = {run, context, PTHREAD_MUTEX_INITIALIZER, .task_count = task_count};
    struct worker crew[WORKERS_MAX] = {{.job = &job}};
    unsigned started = 1;
    size_t wanted = MIN(MIN(workers, WORKERS_MAX), task_count);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    if (wanted > 1)
        start_on_other_cpus(&job, &attributes);
    /* A thread that cannot start only makes the job slower. */
    for (; started < wanted; started++) {
        crew[started] = (struct worker){.job = &job, .index = started};
        if (pthread_create(&crew[started].thread, &attributes, start_worker, &crew[started]))
            break;
    }
    pthread_attr_destroy(&attributes);
    work(&crew[0]);
    for (unsigned i = 1; i < started; i++)
        pthread_join(crew[i].thread, NULL);
    return job.error;
}

struct error *thread_start_without_signals(pthread_t *thread, void *(*run)(void *), void *argument)
{
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    sigdelset(&all, SIGBUS); /* if it is blocked, a fault ends the process without any handler */
    pthread_sigmask(SIG_BLOCK, &all, &before);
    int failure = pthread_create(thread, NULL, run, argument);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return failure ? error_errno(failure, "cannot start a thread") : NULL;
}
