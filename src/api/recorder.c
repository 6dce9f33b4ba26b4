/* The public recorder: the inner one, on a thread of its own, aimed at the calling process. */
#include "record/recorder.h"
#include "api/common.h"
#include "base/file.h"
#include "base/workers.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <sys/stat.h>

struct locus_recorder {
    struct warning_relay relay;
    struct arena strings;
    struct event_list events;
    struct target target;
    struct recorder *recorder;
    struct recorder_output output;
    pthread_t thread;
    sem_t settled; /* posted when sampling has started, and when the thread ends */
    bool has_started;
    struct error *result;
};

static void free_recorder(struct locus_recorder *self)
{
    recorder_cleanup(&self->recorder);
    target_cleanup(&self->target);
    event_list_cleanup(&self->events);
    fd_cleanup(&self->output.fd);
    arena_cleanup(&self->strings);
    sem_destroy(&self->settled);
    free(self);
}
DEFINE_CLEANUP(locus_recorder, free_recorder)

static void on_started(void *context)
{
    struct locus_recorder *self = context;
    self->has_started = true;
    sem_post(&self->settled);
}

static void *run(void *context)
{
    struct locus_recorder *self = context;
    self->result = recorder_run(self->recorder, &self->output);
    sem_post(&self->settled);
    return NULL;
}

static struct error *open_events(struct locus_recorder *self,
                                 const struct locus_recorder_options *given)
{
    warning_relay_init(&self->relay, given->warn, given->warn_context);
    struct recorder_options options = {.events = &self->events,
                                       .target = &self->target,
                                       .sampling.frequency = given->frequency,
                                       .notes = &self->relay.notes,
                                       .started = on_started,
                                       .context = self};
    if (given->events)
        TRY(event_list_parse(&self->events, given->events, NULL));
    if (given->call_graph)
        TRY(call_graph_parse(given->call_graph, &options.sampling.call_graph));
    const struct target_options target = {.pids = arena_printf(&self->strings, "%d", getpid())};
    TRY_ALLOC(target.pids);
    TRY(target_open(&self->target, &target, NULL));
    return recorder_open(&options, &self->recorder);
}

/* A new file, so that it is private and nobody who has the old one mapped sees it shrink. */
static struct error *open_output(struct locus_recorder *self, const char *path)
{
    TRY_ALLOC(self->output.name = arena_string(&self->strings, path));
    AUTO(file_draft) struct file_draft draft = {0};
    TRY(file_draft_open(&draft, path, S_IRUSR | S_IWUSR, NULL, 0));
    self->output.pipe_format = !draft.temporary;
    self->output.fd = fcntl(draft.fd, F_DUPFD_CLOEXEC, 0);
    if (self->output.fd < 0)
        return error_errno(errno, "cannot create %s", path);
    return file_draft_commit(&draft);
}

/* The program's signals are not for our threads. */
static struct error *start_thread(struct locus_recorder *self)
{
    TRY(thread_start_without_signals(&self->thread, run, self));
    while (sem_wait(&self->settled))
        continue;
    if (self->has_started)
        return NULL;
    pthread_join(self->thread, NULL);
    return self->result ? self->result : error_new(ERROR_SYSTEM, "the recorder did not start");
}

static struct error *start(const char *path, const struct locus_recorder_options *options,
                           struct locus_recorder **out)
{
    struct locus_recorder_options given = {0};
    TRY(copy_sized_options(&given, sizeof given, options));
    AUTO(locus_recorder) struct locus_recorder *self = calloc(1, sizeof *self);
    TRY_ALLOC(self);
    self->output.fd = -1;
    sem_init(&self->settled, 0, 0);
    TRY(open_events(self, &given));
    TRY(open_output(self, path));
    TRY(start_thread(self));
    *out = TAKE(self);
    return NULL;
}

struct locus_error *locus_recorder_start(const char *path,
                                         const struct locus_recorder_options *options,
                                         struct locus_recorder **out)
{
    return public_error(start(path, options, out));
}

struct locus_error *locus_recorder_stop(struct locus_recorder *recorder)
{
    if (!recorder)
        return NULL;
    recorder_stop(recorder->recorder);
    pthread_join(recorder->thread, NULL);
    struct error *result = recorder->result;
    free_recorder(recorder);
    return public_error(result);
}
