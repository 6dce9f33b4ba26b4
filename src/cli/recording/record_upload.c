#include "cli/recording/record_upload.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/workers.h"
#include "cli/fleet_server.h"
#include "cli/stop_signals.h"
#include "fleet/spool.h"

#include <inttypes.h>
#include <poll.h>
#include <stdatomic.h>

enum {
    DEFAULT_LIMIT = 256 << 20,
    LONGEST_RETRY_SECONDS = 60,
    /* At the end the server gets so long, or less after Ctrl-C. */
    LAST_WAIT_MS = 10000,
    HURRIED_WAIT_MS = 2000,
    POLL_MS = 10,
};

struct record_upload {
    const struct notes *notes;
    string_vec labels;
    uint64_t limit;
    const char *folder;
    struct server server;
    pthread_t thread;
    bool has_thread;
    atomic_bool is_cancelled, is_done;

    pthread_mutex_t lock; /* It guards the rest. */
    pthread_cond_t wake;
    bool has_news, has_ended;
};

static bool is_cancelled(void *context)
{
    return atomic_load(&((struct record_upload *)context)->is_cancelled);
}

struct error *record_upload_open(const struct upload_request *request, const struct notes *notes,
                                 struct record_upload **out)
{
    if (!request->url)
        return request->labels.count || request->limit
                   ? error_new(ERROR_USAGE, "--label and --upload-limit need --upload")
                   : NULL;
    AUTO(record_upload) struct record_upload *upload = malloc(sizeof *upload);
    TRY_ALLOC(upload);
    *upload = (struct record_upload){notes,
                                     request->labels,
                                     request->limit ?: DEFAULT_LIMIT,
                                     .server.options = {.is_cancelled = is_cancelled, upload},
                                     .lock = PTHREAD_MUTEX_INITIALIZER,
                                     .wake = PTHREAD_COND_INITIALIZER};
    TRY(fleet_url_parse_for_upload(&upload->server.url, request->url));
    TRY(labels_prepare(&upload->labels));
    TRY(fleet_server_open(&upload->server));
    *out = TAKE(upload);
    return NULL;
}

/* After a failure only time counts, so that a fleet does not crowd a server that is in trouble. */
static bool wait_for_turn(struct record_upload *upload, unsigned retry_seconds)
{
    struct timespec retry = {0};
    clock_gettime(CLOCK_MONOTONIC, &retry);
    retry.tv_sec += retry_seconds;
    HOLD(&upload->lock);
    while (!upload->has_ended && !retry_seconds && !upload->has_news)
        pthread_cond_wait(&upload->wake, &upload->lock);
    while (!upload->has_ended && retry_seconds)
        if (pthread_cond_clockwait(&upload->wake, &upload->lock, CLOCK_MONOTONIC, &retry))
            break;
    upload->has_news = false;
    return upload->has_ended;
}

static void *run_thread(void *argument)
{
    struct record_upload *upload = argument;
    unsigned retry_seconds = 0;
    for (bool is_last = false; !is_last && !is_cancelled(upload);) {
        is_last = wait_for_turn(upload, retry_seconds);
        struct error *error =
            spool_send(upload->folder, &upload->server, upload->notes, &(uint64_t){0});
        if (error && !retry_seconds && !is_cancelled(upload))
            note(upload->notes, NOTE_WARNING,
                 "cannot upload: %s\nSegments wait in %s, up to %" PRIu64 " KiB.", error->message,
                 upload->folder, upload->limit >> 10);
        if (!error && retry_seconds)
            note(upload->notes, NOTE_INFO, "the segments that waited have been uploaded");
        retry_seconds = error ? MIN(2 * retry_seconds + 1, LONGEST_RETRY_SECONDS) : 0;
        error_free(error);
    }
    atomic_store(&upload->is_done, true);
    return NULL;
}

struct error *record_upload_start(struct record_upload *upload, const char *output)
{
    /* With a prefix, a pattern for the finished files does not match the folder. */
    const char *name = path_base_name(output);
    TRY_ALLOC(upload->folder = arena_printf(&upload->server.url.arena, "%.*sunsent-%s",
                                            (int)(name - output), output, name));
    TRY(spool_prepare(upload->folder));
    upload->has_news = true;
    TRY(thread_start_without_signals(&upload->thread, run_thread, upload));
    upload->has_thread = true;
    return NULL;
}

static void tell_thread(struct record_upload *upload, bool *what)
{
    HOLD(&upload->lock);
    *what = true;
    pthread_cond_signal(&upload->wake);
}

/* The file carries its names. Reading DWARF for each segment would cost more than recording it. */
static struct error *sum_file(struct record_upload *upload, const char *path, struct batch *batch)
{
    AUTO(session) struct session *session = NULL;
    struct session_options options = {.recording = {path, .notes = upload->notes}, .workers = 1};
    TRY(session_open(&options, &session));
    return batch_add(batch, session, &(struct batch_options){&upload->labels});
}

void record_upload_add(struct record_upload *upload, const char *path)
{
    AUTO(batch) struct batch batch = {0};
    size_t dropped = 0;
    struct error *error = sum_file(upload, path, &batch);
    if (!error && batch.samples)
        error = spool_add(upload->folder, &batch, upload->limit, &dropped);
    if (error)
        note(upload->notes, NOTE_WARNING, "%s will not be uploaded: %s", path, error->message);
    error_free(error);
    if (dropped)
        note(upload->notes, NOTE_WARNING,
             "%s has reached its limit of %" PRIu64
             " KiB, so the oldest segments were dropped: %zu",
             upload->folder, upload->limit >> 10, dropped);
    tell_thread(upload, &upload->has_news);
}

static void finish(struct record_upload *upload)
{
    tell_thread(upload, &upload->has_ended);
    uint64_t start = clock_ns(CLOCK_MONOTONIC);
    while (!atomic_load(&upload->is_done) &&
           clock_ns(CLOCK_MONOTONIC) - start <
               (stop_signal_came() ? HURRIED_WAIT_MS : LAST_WAIT_MS) * NS_PER_MS)
        poll(NULL, 0, POLL_MS);
    atomic_store(&upload->is_cancelled, true);
    pthread_join(upload->thread, NULL);
    size_t count = spool_count(upload->folder);
    if (count)
        note(upload->notes, NOTE_WARNING,
             "segments that are not uploaded yet: %zu\nThe next run sends them, and so does "
             "`locus upload --to URL %s`.",
             count, upload->folder);
    else
        rmdir(upload->folder);
}

void record_upload_free(struct record_upload *upload)
{
    if (upload->has_thread)
        finish(upload);
    server_cleanup(&upload->server);
    free(upload);
}
