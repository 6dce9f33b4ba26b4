#include "runtime/dotnet/dotnet.h"

#include "base/file.h"
#include "base/workers.h"
#include "machine/procfs.h"
#include "runtime/dotnet/diagnostics.h"
#include "runtime/dotnet/frames.h"

#include <errno.h>
#include <poll.h>
#include <sys/eventfd.h>

#define NO_SOCKET "no diagnostic socket was found"

enum { FIRST_PAUSE_MS = 2, LONGEST_PAUSE_MS = 1000 };

/* The process may be stopped or slow to answer, so a thread of its own talks to it. */
struct reader {
    struct runtime_process *process;
    struct dotnet_frames frames;
    pthread_t thread;
    int cancel_fd;
    /* The thread owns these until it is joined. */
    struct dotnet_files files;
    bool has_enabled_map;
    int root_fd;
};

static bool await_start(const struct reader *reader)
{
    for (int pause = FIRST_PAUSE_MS; !dotnet_has_started(reader->process->pid);
         pause = MIN(pause + pause / 2, LONGEST_PAUSE_MS))
        if (poll(&(struct pollfd){reader->cancel_fd, POLLIN}, 1, pause) > 0)
            return false;
    return true;
}

/* A process that has ended meanwhile has refused nothing. */
static struct error *refuse(struct runtime_process *process, const char *why)
{
    if (!dotnet_has_started(process->pid))
        return NULL;
    return runtime_refuse(process, &dotnet_runtime, REASON_RUNTIME_REFUSED, "%s", why);
}

static struct error *enable_map(struct reader *reader)
{
    int32_t pid = reader->process->pid;
    TRY(dotnet_find_files(pid, &reader->files));
    if (reader->files.has_map)
        return NULL;
    if (!*reader->files.socket)
        return refuse(reader->process, NO_SOCKET);
    reader->root_fd = procfs_open_root(pid);
    AUTO(fd) int connection = dotnet_send(pid, &reader->files, DOTNET_ENABLE_MAP);
    if (connection < 0)
        return refuse(reader->process, "its diagnostic socket could not be reached");
    enum dotnet_reply reply = dotnet_await(connection, reader->cancel_fd);
    reader->has_enabled_map = reply == DOTNET_DONE;
    if (reply == DOTNET_NOT_UNDERSTOOD)
        return runtime_refuse(reader->process, &dotnet_runtime, REASON_RUNTIME_VERSION,
                              "a version before 8");
    if (reply == DOTNET_FAILED)
        return refuse(reader->process, "it did not turn on its perf map");
    struct dotnet_files now;
    TRY(dotnet_find_files(pid, &now));
    memcpy(reader->files.jitdump, now.jitdump, sizeof now.jitdump);
    return NULL;
}

static void *talk(void *context)
{
    struct reader *reader = context;
    if (await_start(reader))
        error_free(enable_map(reader)); /* The samples then have the reason no-jit-map. */
    return NULL;
}

static struct error *survey(struct runtime_process *process, void **out)
{
    struct dotnet_files files;
    TRY(error_if_fatal(dotnet_find_files(process->pid, &files)));
    if (!files.has_map && !*files.socket)
        return refuse(process, NO_SOCKET);
    struct reader *reader = *out = malloc(sizeof *reader);
    TRY_ALLOC(reader);
    *reader = (struct reader){process, .cancel_fd = -1, .root_fd = -1};
    return NULL;
}

static struct error *recognise(struct runtime_process *process, const struct runtime_image *image,
                               void **out)
{
    if (process->arch != ARCH_X86_64)
        return runtime_refuse(process, &dotnet_runtime, REASON_RUNTIME_VERSION, "a build for %s",
                              arch_name(process->arch));
    if (image->is_survey)
        return survey(process, out);
    AUTO(heap) struct reader *reader = malloc(sizeof *reader);
    TRY_ALLOC(reader);
    AUTO(fd) int cancel_fd = eventfd(0, EFD_CLOEXEC);
    *reader = (struct reader){process, {&process->memory}, .cancel_fd = cancel_fd, .root_fd = -1};
    struct error *error = cancel_fd < 0
                              ? error_errno(errno, "cannot open a descriptor")
                              : thread_start_without_signals(&reader->thread, talk, reader);
    if (error) {
        struct error *fatal = refuse(process, error->message);
        error_free(error);
        return fatal;
    }
    take_fd(&cancel_fd);
    *out = TAKE(reader);
    return NULL;
}

static void disable_map(struct reader *reader)
{
    /* The runtime takes requests in order, and ignores SIGPIPE, so the reply is not awaited. */
    int connection = dotnet_send(reader->process->pid, &reader->files, DOTNET_DISABLE_MAP);
    fd_cleanup(&connection);
    /* The jitdump is large, and its names are in the recording. The map stays, for perf. */
    char *slash = strrchr(reader->files.jitdump, '/');
    if (!slash)
        return;
    *slash = '\0';
    AUTO(fd) int directory = file_locate_beneath(reader->root_fd, reader->files.jitdump);
    unlinkat(directory, slash + 1, 0);
}

static void close_reader(void *context)
{
    struct reader *reader = context;
    if (reader->cancel_fd >= 0) {
        eventfd_write(reader->cancel_fd, 1);
        pthread_join(reader->thread, NULL);
    }
    if (reader->has_enabled_map)
        disable_map(reader);
    fd_cleanup(&reader->cancel_fd);
    fd_cleanup(&reader->root_fd);
    dotnet_frames_cleanup(&reader->frames);
    free(reader);
}

static struct error *step(void *context, struct provider_step *step)
{
    struct reader *reader = context;
    return dotnet_frames_step(&reader->frames, step);
}

const struct runtime dotnet_runtime = {
    .name = ".NET",
    .marker = "g_dacTable",
    .reads_beside_maps = true,
    .is_memory_optional = true,
    .recognise = recognise,
    .close = close_reader,
    .step = step,
};
