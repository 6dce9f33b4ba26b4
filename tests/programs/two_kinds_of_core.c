/*
 * A preload that plays a machine with two kinds of core. sysfs's PMUs come from $PMUS, and
 * task-clock serves every hardware event. With $OLD_ARM it acts as Arm's PMUs before Linux 6.6.
 */
#define _GNU_SOURCE
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <linux/perf_event.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define NEXT(name) ((__typeof__(name) *)dlsym(RTLD_NEXT, #name))
#define MOVED(path) moved(path, (char[PATH_MAX]){0})

int open64(const char *path, int flags, ...);

static const char *moved(const char *path, char *buffer)
{
    static const char devices[] = "/sys/bus/event_source/devices";
    if (strncmp(path, devices, strlen(devices)) != 0)
        return path;
    snprintf(buffer, PATH_MAX, "%s%s", getenv("PMUS"), path + strlen(devices));
    return buffer;
}

int open64(const char *path, int flags, ...)
{
    va_list rest;
    va_start(rest, flags);
    int mode = va_arg(rest, int);
    va_end(rest);
    return NEXT(open64)(MOVED(path), flags, mode);
}

DIR *opendir(const char *name)
{
    return NEXT(opendir)(MOVED(name));
}

int access(const char *name, int type)
{
    return NEXT(access)(MOVED(name), type);
}

long syscall(long sysno, ...)
{
    va_list rest;
    va_start(rest, sysno);
    void *first = va_arg(rest, void *);
    long more[5];
    for (int i = 0; i < 5; i++)
        more[i] = va_arg(rest, long);
    va_end(rest);
    struct perf_event_attr attr;
    if (sysno == SYS_perf_event_open) {
        attr = *(struct perf_event_attr *)first;
        first = &attr;
        if (attr.type == PERF_TYPE_HARDWARE && attr.config >> 32 && getenv("OLD_ARM")) {
            errno = ENOENT;
            return -1;
        }
        if (attr.type != PERF_TYPE_SOFTWARE) {
            attr.type = PERF_TYPE_SOFTWARE;
            attr.config = PERF_COUNT_SW_TASK_CLOCK;
            attr.precise_ip = 0;
        }
    }
    return NEXT(syscall)(sysno, first, more[0], more[1], more[2], more[3], more[4]);
}
