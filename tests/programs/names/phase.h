/*
 * A phase is a stretch of time in which one known function runs. Each is appended to the file
 * "truth" as "START END PATTERN"; the samples inside it must have a name that matches PATTERN.
 */
#pragma once

#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <dlfcn.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define PAGE 4096UL
#define RW (PROT_READ | PROT_WRITE)
#define RX (PROT_READ | PROT_EXEC)
#define RWX (RW | PROT_EXEC)
#define NO_NAME "\\[(unknown|unnamed.*)\\]"
#define CHECK(ok) ((ok) ? (void)0 : (perror(#ok), exit(1)))

/* x86-64 code that counts its argument down. */
static const unsigned char SPIN[] = {0x48, 0xff, 0xcf, 0x75, 0xfb, 0xc3};

static inline uint64_t nanoseconds(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * UINT64_C(1000000000) + now.tv_nsec;
}

static inline void spin(void *code, uint64_t milliseconds)
{
    CHECK(code);
    uint64_t until = nanoseconds(CLOCK_THREAD_CPUTIME_ID) + milliseconds * 1000000;
    while (nanoseconds(CLOCK_THREAD_CPUTIME_ID) < until)
        ((void (*)(long))code)(5000000);
}

static inline void phase_of(const char *pattern, void *code, uint64_t milliseconds)
{
    uint64_t start = nanoseconds(CLOCK_MONOTONIC);
    spin(code, milliseconds);
    uint64_t end = nanoseconds(CLOCK_MONOTONIC);
    FILE *truth = fopen("truth", "a");
    CHECK(truth);
    fprintf(truth, "%" PRIu64 " %" PRIu64 " %s\n", start, end, pattern);
    fclose(truth);
}

static inline void phase(const char *pattern, void *code)
{
    phase_of(pattern, code, 150);
}

static inline FILE *open_perf_map(const char *mode)
{
    char path[64];
    sprintf(path, "/tmp/perf-%d.map", getpid());
    FILE *map = fopen(path, mode);
    CHECK(map);
    return map;
}

static inline void announce(void *code, const char *name)
{
    FILE *map = open_perf_map("a");
    fprintf(map, "%" PRIxPTR " %zx %s\n", (uintptr_t)code, sizeof SPIN, name);
    fclose(map);
}

static inline char *anonymous(void *at, size_t size, int protection)
{
    void *memory =
        mmap(at, size, protection, MAP_PRIVATE | MAP_ANONYMOUS | (at ? MAP_FIXED : 0), -1, 0);
    CHECK(memory != MAP_FAILED);
    return memory;
}

static inline char *compile_at(void *code)
{
    CHECK(code != MAP_FAILED);
    return memcpy(code, SPIN, sizeof SPIN);
}

/* With ATTACH set, says that it is ready and waits for the file "go". */
static inline void await_profiler(void)
{
    if (!getenv("ATTACH"))
        return;
    close(creat("ready", 0600));
    for (int waited = 0; access("go", F_OK) && waited < 20000; waited++)
        usleep(5000);
}

struct scenario {
    const char *name;
    void (*run)(char **arguments);
};

static inline int run_scenario(const struct scenario *scenarios, char **argv)
{
    for (; scenarios->name; scenarios++)
        if (!strcmp(scenarios->name, argv[1])) {
            scenarios->run(argv + 2);
            return 0;
        }
    return 2;
}
