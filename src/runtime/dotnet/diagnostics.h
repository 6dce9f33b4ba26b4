/* Talks to a .NET process's diagnostic socket, by ipc-protocol.md of dotnet/diagnostics. */
#pragma once

#include "base/error.h"

#include <limits.h>
#include <sys/un.h>

/* What the process's open files say. */
struct dotnet_files {
    char socket[sizeof(((struct sockaddr_un *)0)->sun_path)]; /* This is empty if it has none. */
    char jitdump[PATH_MAX];                                   /* So is this. */
    bool has_map;             /* It is writing a perf map or a jitdump already. */
    unsigned leaked_jitdumps; /* It still holds so many that were deleted. */
};

/* Whether the runtime has started. Before that, a request for its map can crash it. */
bool dotnet_has_started(int32_t pid);
struct error *dotnet_find_files(int32_t pid, struct dotnet_files *out);

enum dotnet_request { DOTNET_ENABLE_MAP = 5, DOTNET_DISABLE_MAP = 6 };

/*
 * Sends a request without waiting, and returns the connection, or -1 with errno set. Nothing is
 * sent unless `pid` is the process that listens.
 */
int dotnet_send(int32_t pid, const struct dotnet_files *files, enum dotnet_request request);

enum dotnet_reply { DOTNET_DONE, DOTNET_NOT_UNDERSTOOD, DOTNET_FAILED };

/* Waits for the reply until it comes, or until `cancel_fd` is readable, which gives DOTNET_DONE. */
enum dotnet_reply dotnet_await(int connection, int cancel_fd);
