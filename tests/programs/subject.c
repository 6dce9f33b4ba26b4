/*
 * A program to record, whose events are known exactly.
 *
 *   burn MS          uses MS milliseconds of CPU time in burn()
 *   forever          burns until it is ended; says "ready", and "running" after each line of input
 *   family           takes PAGES page faults in touch() in itself, a thread and a child
 *   crowd N          starts N threads; after a line of input each takes PAGES page faults
 *   relay N          the same, but each thread starts the next meanwhile, and says how many ran
 *   write N          writes to `watched` N times
 *   block MS         sleeps for MS in nap(), and for twice as long in doze()
 *   map N            maps and unmaps N executable pages
 *   spawn N          runs N processes that do nothing, one after another
 */
#include <pthread.h>
#include <spawn.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define KEPT __attribute__((noinline))

enum { PAGES = 8, STACK_SIZE = 256 << 10, THREADS_MAX = 20000, SPINS = 200000, RELAY_US = 200 };

volatile long watched;
static pthread_rwlock_t gate = PTHREAD_RWLOCK_INITIALIZER;
static pthread_t threads[THREADS_MAX];
static atomic_int started, relay_limit;

static long cpu_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

KEPT void burn(long ms)
{
    for (long end = cpu_ms() + ms; cpu_ms() < end;)
        for (volatile int spin = 0; spin < SPINS; spin++)
            continue;
}

KEPT void touch(volatile char *pages, long page_size)
{
    for (long page = 0; page < PAGES; page++)
        pages[page * page_size] = 1;
}

static void take_faults(void)
{
    long page_size = sysconf(_SC_PAGESIZE);
    char *pages =
        mmap(NULL, PAGES * page_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    touch(pages, page_size);
    munmap(pages, PAGES * page_size);
}

static void start_thread(void);

static void *member(void *unused)
{
    if (started < relay_limit) {
        usleep(RELAY_US);
        start_thread();
    }
    pthread_rwlock_rdlock(&gate);
    pthread_rwlock_unlock(&gate);
    take_faults();
    return unused;
}

static void start_thread(void)
{
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, STACK_SIZE);
    static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&turn);
    if (started == THREADS_MAX || pthread_create(&threads[started], &small, member, NULL))
        abort();
    started++;
    pthread_mutex_unlock(&turn);
}

static void say(const char *word)
{
    puts(word);
    fflush(stdout);
}

static void join_threads(void)
{
    for (int i = 0; i < started; i++)
        pthread_join(threads[i], NULL);
}

static void gather(int at_once, int limit)
{
    take_faults(); /* so that the code of touch() is in memory */
    pthread_rwlock_wrlock(&gate);
    relay_limit = limit;
    for (int i = 0; i < at_once; i++)
        start_thread();
    say("ready");
    getchar();
    relay_limit = 0;
    pthread_rwlock_unlock(&gate);
    join_threads();
    printf("%d\n", started);
}

static void family(void)
{
    take_faults();
    start_thread();
    join_threads();
    pid_t child = fork();
    if (child == 0) {
        take_faults();
        _exit(0);
    }
    waitpid(child, NULL, 0);
}

static void run_briefly(char *program)
{
    pid_t child = 0;
    if (posix_spawn(&child, program, NULL, NULL, (char *[]){program, "write", NULL}, NULL) != 0)
        abort();
    waitpid(child, NULL, 0);
}

static void *answer(void *unused)
{
    while (getchar() == '\n')
        say("running");
    return unused;
}

static _Noreturn void forever(void)
{
    pthread_create(&threads[0], NULL, answer, NULL);
    say("ready");
    for (;;)
        burn(1);
}

/* The C library has no frame pointers, so the caller of its usleep may be missing from a stack. */
KEPT void sleep_for(long ms)
{
    usleep(ms * 1000);
    watched++;
}

KEPT void pass_on(long ms)
{
    sleep_for(ms);
    watched++;
}

KEPT void nap(long ms)
{
    pass_on(ms);
    watched++;
}

KEPT void doze(long ms)
{
    pass_on(2 * ms);
    watched++;
}

int main(int argc, char **argv)
{
    const char *mode = argc > 1 ? argv[1] : "";
    int number = argc > 2 ? (int)strtol(argv[2], NULL, 10) : 0;
    if (strcmp(mode, "burn") == 0) {
        burn(number);
    } else if (strcmp(mode, "forever") == 0) {
        forever();
    } else if (strcmp(mode, "family") == 0) {
        family();
    } else if (strcmp(mode, "crowd") == 0) {
        gather(number, 0);
    } else if (strcmp(mode, "relay") == 0) {
        gather(4, number);
    } else if (strcmp(mode, "write") == 0) {
        for (int i = 0; i < number; i++)
            watched = i;
    } else if (strcmp(mode, "block") == 0) {
        nap(number);
        doze(number);
    } else if (strcmp(mode, "map") == 0) {
        for (int i = 0; i < number; i++)
            munmap(mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 1);
    } else if (strcmp(mode, "spawn") == 0) {
        for (int i = 0; i < number; i++)
            run_briefly(argv[0]);
    } else {
        return 2;
    }
    return 0;
}
