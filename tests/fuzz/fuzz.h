/* What every harness needs: libFuzzer's entry point, and its input as a file. */
#pragma once

#include "base/file.h"

#include <stdio.h>
#include <sys/mman.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* A regular file in memory, for parsers that take a descriptor or a path. */
struct fuzz_file {
    int fd;
    char path[32];
};

static inline struct fuzz_file fuzz_file_of(const uint8_t *data, size_t size)
{
    struct fuzz_file file = {.fd = memfd_create("fuzz", MFD_CLOEXEC)};
    if (file.fd < 0 || pwrite(file.fd, data, size, 0) != (ssize_t)size)
        abort();
    snprintf(file.path, sizeof file.path, "/proc/self/fd/%d", file.fd);
    return file;
}

static inline void fuzz_file_cleanup(const struct fuzz_file *file)
{
    close(file->fd);
}

/* The input as a string, for the caller to free. */
static inline char *fuzz_string_of(const uint8_t *data, size_t size)
{
    char *string = strndup((const char *)data, size);
    if (!string)
        abort();
    return string;
}

/* Refusing an input is fine; only crashes, leaks and hangs are findings. Frees `error`. */
static inline bool fuzz_ok(struct error *error)
{
    bool ok = !error;
    error_free(error);
    return ok;
}
