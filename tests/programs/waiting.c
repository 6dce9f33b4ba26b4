/* waiting KIND: threads that lose time in a known way. */
#define _GNU_SOURCE
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define OPAQUE __attribute__((noinline, noipa))

enum { VICTIMS = 3, MS = 1000 };

static pthread_mutex_t ledger_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t *contended = &ledger_lock;
static volatile int sink;

static inline __attribute__((always_inline)) void burn(long us)
{
    struct timespec start, now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &start);
    do {
        for (volatile int i = 0; i < 20000; i++)
            continue;
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    } while ((now.tv_sec - start.tv_sec) * MS * MS + (now.tv_nsec - start.tv_nsec) / MS < us);
}

static void together(int count, void *(*run)(void *))
{
    pthread_t threads[count];
    for (int i = 0; i < count; i++)
        pthread_create(&threads[i], NULL, run, NULL);
    for (int i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
}

OPAQUE static void one_long_wait(void)
{
    sink += usleep(600 * MS);
}

OPAQUE static void many_short_waits(void)
{
    for (int i = 0; i < 20; i++)
        sink += usleep(100);
}

OPAQUE static void nested_nap(int depth)
{
    usleep(10 * MS);
    if (depth)
        nested_nap(depth - 1);
    sink++;
}

OPAQUE static void *victim(void *unused)
{
    pthread_mutex_lock(contended);
    pthread_mutex_unlock(contended);
    sink++;
    return unused;
}

/* syscall() saves no frame pointer, so a function that has one must find it from its own code. */
OPAQUE static void read_directly(int fd)
{
    char bytes[300];
    sink += (int)syscall(SYS_read, fd, bytes, sizeof bytes);
}

/* With `until_input`, it says when the victims exist, and holds the lock until its input ends. */
OPAQUE static void holder(int until_input)
{
    pthread_t threads[VICTIMS];
    pthread_mutex_lock(contended);
    for (int i = 0; i < VICTIMS; i++)
        pthread_create(&threads[i], NULL, victim, NULL);
    usleep(400 * MS);
    if (until_input) {
        puts("ready");
        fflush(stdout);
        read_directly(STDIN_FILENO);
    }
    pthread_mutex_unlock(contended);
    for (int i = 0; i < VICTIMS; i++)
        pthread_join(threads[i], NULL);
}

OPAQUE static void make_lock(void)
{
    contended = calloc(1, sizeof(pthread_mutex_t));
    sink++;
}

/* Each thread prints its tid and the kernel's own account of it. */
OPAQUE static void *work_and_nap(void *unused)
{
    for (int i = 0; i < 60; i++) {
        burn(2 * MS);
        usleep(MS);
    }
    char line[128] = "";
    FILE *file = fopen("/proc/thread-self/schedstat", "r");
    if (file && fgets(line, sizeof line, file))
        printf("%d %s", gettid(), line);
    if (file)
        fclose(file);
    return unused;
}

OPAQUE static void serial_phase(void)
{
    burn(150 * MS);
}

OPAQUE static void *parallel_phase(void *unused)
{
    burn(150 * MS);
    return unused;
}

OPAQUE static void read_from(int fd)
{
    char byte = 0;
    sink += (int)read(fd, &byte, 1);
}

OPAQUE static void write_to(int fd)
{
    sink += (int)write(fd, "", 1);
}

OPAQUE static void reap(void)
{
    sink += wait(NULL);
}

static void causes(void)
{
    int ends[2], sockets[2];
    if (pipe(ends) || socketpair(AF_UNIX, SOCK_STREAM, 0, sockets))
        exit(1);
    if (!fork()) {
        usleep(150 * MS);
        write_to(ends[1]);
        usleep(150 * MS);
        write_to(sockets[1]);
        usleep(150 * MS);
        _exit(0);
    }
    read_from(ends[0]);
    read_from(sockets[0]);
    reap();
}

OPAQUE static void slow_handler(void)
{
    burn(200 * MS);
}

OPAQUE static void event_loop(void)
{
    for (int i = 0; i < 20; i++) {
        poll(NULL, 0, 1);
        if (i == 10)
            slow_handler();
    }
}

/* Two processes take turns, and in the midst of that one makes a single long wait. */
OPAQUE static void storm(void)
{
    enum { TURNS = 30000 };
    int there[2], back[2];
    if (pipe(there) || pipe(back))
        exit(1);
    int is_child = !fork();
    for (int i = 0; i < TURNS; i++) {
        if (!is_child)
            write_to(there[1]);
        read_from(is_child ? there[0] : back[0]);
        if (is_child && i == TURNS / 2)
            one_long_wait();
        if (is_child)
            write_to(back[1]);
    }
    wait(NULL);
}

static void *map_and_unmap(void *unused)
{
    enum { SIZE = 1 << 20 };
    for (int i = 0; i < 200; i++)
        munmap(mmap(NULL, SIZE, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0),
               SIZE);
    return unused;
}

int main(int argc, char **argv)
{
    const char *kind = argv[argc - 1];
    if (!strcmp(kind, "sleeps")) {
        one_long_wait();
        many_short_waits();
    } else if (!strcmp(kind, "nested")) {
        nested_nap(2);
    } else if (!strcmp(kind, "lock") || !strcmp(kind, "stuck")) {
        holder(*kind == 's');
    } else if (!strcmp(kind, "heap-lock")) {
        make_lock();
        holder(0);
    } else if (!strcmp(kind, "crowd")) {
        cpu_set_t one;
        CPU_ZERO(&one);
        CPU_SET(sched_getcpu(), &one);
        sched_setaffinity(0, sizeof one, &one);
        together(4, work_and_nap);
    } else if (!strcmp(kind, "phases")) {
        serial_phase();
        together(2, parallel_phase);
    } else if (!strcmp(kind, "causes")) {
        causes();
    } else if (!strcmp(kind, "loop")) {
        event_loop();
    } else if (!strcmp(kind, "maps")) {
        together(4, map_and_unmap);
    } else if (!strcmp(kind, "storm")) {
        storm();
    }
    return 0;
}
