#include "object/debuginfod.h"

#include "base/clock.h"
#include "base/late_library.h"

#include <elfutils/debuginfod.h>
#include <errno.h>
#include <inttypes.h>
#include <string.h>

/* The library's own default is 90 s and three attempts, for each file. */
enum { DEFAULT_PATIENCE_SECONDS = 10 };

struct transfer {
    const struct notes *notes;
    uint64_t patience_seconds, last_progress;
    long received;
    bool stalled;
};

static const char stage[] = "Downloading from debuginfod";

static uint64_t patience_seconds(void)
{
    const char *setting = getenv(DEBUGINFOD_TIMEOUT_ENV_VAR);
    long seconds = setting && setting[0] ? strtol(setting, NULL, 10) : DEFAULT_PATIENCE_SECONDS;
    return seconds > 0 ? (uint64_t)seconds : UINT64_MAX;
}

/* Never unloaded: curl's libraries do not survive that. */
static void *load_library(void)
{
    return dlopen(DEBUGINFOD_SONAME, RTLD_NOW | RTLD_NODELETE);
}

static int on_progress(debuginfod_client *client, long received, long total)
{
    void *library = load_library();
    struct transfer *transfer = LIBRARY_FUNCTION(library, debuginfod_get_user_data)(client);
    bool has_server = LIBRARY_FUNCTION(library, debuginfod_get_url)(client) != NULL;
    dlclose(library);
    uint64_t now = clock_ns(CLOCK_MONOTONIC);
    /* Until a server answers, the library counts its own attempts in place of bytes. */
    if (has_server && received != transfer->received) {
        transfer->received = received;
        transfer->last_progress = now;
        if (received < total)
            note_progress(transfer->notes, stage, (uint64_t)received, (uint64_t)total);
    }
    transfer->stalled |=
        (now - transfer->last_progress) / NS_PER_SECOND >= transfer->patience_seconds;
    return transfer->stalled;
}

static int request(void *library, struct transfer *transfer, const struct build_id *id,
                   enum debuginfod_file file, char **path)
{
    debuginfod_client *client = LIBRARY_FUNCTION(library, debuginfod_begin)();
    if (!client)
        return -ENOMEM;
    LIBRARY_FUNCTION(library, debuginfod_set_user_data)(client, transfer);
    LIBRARY_FUNCTION(library, debuginfod_set_progressfn)(client, on_progress);
    int fd = file == DEBUGINFOD_EXECUTABLE
                 ? LIBRARY_FUNCTION(library, debuginfod_find_executable)(client, id->bytes,
                                                                         id->size, path)
                 : LIBRARY_FUNCTION(library, debuginfod_find_debuginfo)(client, id->bytes, id->size,
                                                                        path);
    LIBRARY_FUNCTION(library, debuginfod_end)(client);
    return fd;
}

/* True if it was the first to, and so should say why. */
static bool give_up(const struct search_paths *search)
{
    return !search->debuginfod_stalled || !atomic_exchange(search->debuginfod_stalled, true);
}

char *debuginfod_fetch(const struct search_paths *search, const struct build_id *id,
                       enum debuginfod_file file)
{
    if (!search->debuginfod_urls || !search->debuginfod_urls[0] || !id->size ||
        (search->debuginfod_stalled && *search->debuginfod_stalled))
        return NULL;
    void *library = load_library();
    if (!library) {
        if (give_up(search))
            note(search->notes, NOTE_WARNING, "DEBUGINFOD_URLS is set, but %s is not installed",
                 DEBUGINFOD_SONAME);
        return NULL;
    }
    struct transfer transfer = {search->notes, patience_seconds(), clock_ns(CLOCK_MONOTONIC)};
    char *path = NULL;
    AUTO(fd) int fd = request(library, &transfer, id, file, &path);
    dlclose(library);
    if (transfer.received)
        note_progress(search->notes, stage, 1, 1);
    if (fd >= 0)
        return path;

    char text[BUILD_ID_TEXT_SIZE];
    bool timed_out = transfer.stalled || fd == -ETIME;
    note(search->steps, NOTE_INFO, "debuginfod, build id %s: %s", build_id_format(id, text),
         timed_out       ? "no answer"
         : fd == -ENOENT ? "not found"
                         : strerror(-fd));
    if (timed_out && give_up(search))
        note(search->notes, NOTE_WARNING,
             "debuginfod (%s) sent nothing for %" PRIu64 " s, so names may be missing. "
             "Raise DEBUGINFOD_TIMEOUT, or unset DEBUGINFOD_URLS.",
             search->debuginfod_urls, transfer.patience_seconds);
    return NULL;
}
