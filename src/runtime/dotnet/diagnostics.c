#include "runtime/dotnet/diagnostics.h"

#include "base/file.h"
#include "base/table.h"
#include "events/system_files.h"
#include "machine/procfs.h"

#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <poll.h>
#include <stdio.h>
#include <sys/socket.h>

enum { PATH_SIZE = 64, SOCKET_LIST_MAX = 256 << 20 };
/* Only the jitdump lists precompiled methods, and some releases of .NET 10 cut that short. */
enum { PROCESS_COMMANDS = 4, REPLY_OK = 0, MAP_AND_JITDUMP = 1, MAP_ALONE = 3 };
/* .NET 8 leaks a descriptor with each jitdump, so a process is asked for only so many. */
enum { LEAKED_JITDUMPS_MAX = 8 };
#define UNKNOWN_COMMAND UINT32_C(0x80131385)

/* Both a request and a reply are this header, and here at most one number. */
struct message {
    char magic[14];
    uint16_t size;
    uint8_t command_set, command;
    uint16_t reserved;
    uint32_t number;
};

/* The runtime starts this thread once its code manager and its domain exist. */
bool dotnet_has_started(int32_t pid)
{
    char path[PATH_SIZE], name[PATH_SIZE];
    snprintf(path, sizeof path, "/proc/%d/task", pid);
    AUTO(vec) u32_vec tids = {0};
    error_free(directory_numbers(path, &tids));
    VEC_EACH (tid, &tids)
        if (system_file_line(name, sizeof name, "%s/%u/comm", path, *tid) &&
            !strcmp(name, ".NET Finalizer"))
            return true;
    return false;
}

/* Notes a map, and puts the inodes of the process's sockets into `sockets`. */
static struct error *list_files(int32_t pid, struct table *sockets, struct dotnet_files *out)
{
    static const char prefix[] = "socket:[";
    char path[PATH_SIZE], target[PATH_MAX];
    int length = snprintf(path, sizeof path, "/proc/%d/fd/", pid);
    AUTO(vec) u32_vec fds = {0};
    TRY(directory_numbers(path, &fds));
    VEC_EACH (fd, &fds) {
        snprintf(path + length, sizeof path - (size_t)length, "%u", *fd);
        ssize_t size = readlink(path, target, sizeof target - 1);
        target[MAX(size, 0)] = '\0';
        if (!strncmp(target, prefix, strlen(prefix)))
            TRY_ALLOC(table_put(sockets, strtoull(target + strlen(prefix), NULL, 10), true));
        /* .NET 8 keeps a jitdump open after it has stopped writing, so a deleted one is no sign. */
        out->has_map |= !fnmatch("*/@(perf-+([0-9]).map*|jit-+([0-9]).dump)", target, FNM_EXTMATCH);
        out->leaked_jitdumps += !fnmatch("*/jit-+([0-9]).dump (deleted)", target, FNM_EXTMATCH);
        if (!fnmatch("/*/jit-+([0-9]).dump", target, FNM_EXTMATCH))
            memcpy(out->jitdump, target, sizeof target);
    }
    return NULL;
}

/* The kernel's list gives the socket's path, whatever the process's TMPDIR and its own pid are. */
struct error *dotnet_find_files(int32_t pid, struct dotnet_files *out)
{
    enum { FIELDS_BEFORE_INODE = 6 };
    *out = (struct dotnet_files){0};
    AUTO(table) struct table sockets = {0};
    TRY(list_files(pid, &sockets, out));
    char path[PATH_SIZE];
    snprintf(path, sizeof path, "/proc/%d/net/unix", pid);
    AUTO(vec) byte_vec text = {0};
    TRY(file_read(path, SOCKET_LIST_MAX, &text));
    for (char *rest = (char *)text.items, *line; (line = strsep(&rest, "\n"));) {
        for (int i = 0; i < FIELDS_BEFORE_INODE; i++) {
            line += strcspn(line, " ");
            line += strspn(line, " ");
        }
        if (table_get(&sockets, strtoull(line, &line, 10)) &&
            !fnmatch(" /*dotnet-diagnostic-*-socket", line, 0))
            snprintf(out->socket, sizeof out->socket, "%s", line + 1);
    }
    return NULL;
}

static int connect_to(int32_t pid, const char *socket_path)
{
    AUTO(fd) int root = procfs_open_root(pid);
    AUTO(fd) int file = root < 0 ? -1 : file_locate_beneath(root, socket_path);
    AUTO(fd)
    int fd = file < 0 ? -1 : socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    struct sockaddr_un address = {AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d", file);
    struct ucred peer = {0};
    socklen_t size = sizeof peer;
    if (fd < 0 || connect(fd, (const struct sockaddr *)&address, sizeof address) ||
        getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size))
        return -1;
    errno = ESRCH;
    return peer.pid == pid ? take_fd(&fd) : -1;
}

int dotnet_send(int32_t pid, const struct dotnet_files *files, enum dotnet_request request)
{
    uint16_t size =
        request == DOTNET_ENABLE_MAP ? sizeof(struct message) : offsetof(struct message, number);
    struct message message = {
        "DOTNET_IPC_V1", htole16(size), PROCESS_COMMANDS, request,
        .number =
            htole32(files->leaked_jitdumps < LEAKED_JITDUMPS_MAX ? MAP_AND_JITDUMP : MAP_ALONE)};
    AUTO(fd) int fd = connect_to(pid, files->socket);
    return fd >= 0 && send(fd, &message, size, MSG_NOSIGNAL) == size ? take_fd(&fd) : -1;
}

enum dotnet_reply dotnet_await(int connection, int cancel_fd)
{
    struct message reply = {0};
    for (size_t size = 0; size < sizeof reply;) {
        struct pollfd fds[] = {{connection, POLLIN}, {cancel_fd, POLLIN}};
        if (poll(fds, COUNT_OF(fds), -1) > 0 && fds[1].revents)
            return DOTNET_DONE;
        ssize_t got = read(connection, (char *)&reply + size, sizeof reply - size);
        if (!got || (got < 0 && errno != EAGAIN))
            return DOTNET_FAILED;
        size += (size_t)MAX(got, 0);
    }
    if (reply.command == REPLY_OK && !reply.number)
        return DOTNET_DONE;
    return le32toh(reply.number) == UNKNOWN_COMMAND ? DOTNET_NOT_UNDERSTOOD : DOTNET_FAILED;
}
