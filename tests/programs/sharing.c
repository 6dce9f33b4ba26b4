/*
 * Two workers use counters in a way that is known by construction.
 *
 *     sharing PATTERN atomic|plain global|heap|anonymous|apart|file|sysv threads|processes [MS]
 *
 * Each burns CPU time, not wall time, so a busy machine changes nothing but the wait.
 */
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { LINE = 64, PAGE = 4096, BATCH = 100000, HANDOVERS = 3 };

struct counters {
    _Alignas(LINE) volatile long left;
    volatile long right;
    volatile union {
        int halves[2];
        long whole;
    } lock;
    _Alignas(LINE) volatile long far;
    _Alignas(LINE) struct {
        volatile int hits, misses;
    } slots[2];
};

static struct counters global;
static bool is_atomic;
static long milliseconds = 100;

/* Enough in a row that samples fall among them, wherever a CPU lets an interrupt in. */
#define FOUR_TIMES(statement) statement statement statement statement

#define DEFINE_WRITER(name, field)                                                                 \
    __attribute__((noinline)) static void name(struct counters *counters)                          \
    {                                                                                              \
        if (is_atomic)                                                                             \
            for (int i = 0; i < BATCH; i++)                                                        \
                __atomic_fetch_add(&counters->field, 1, __ATOMIC_RELAXED);                         \
        else                                                                                       \
            for (int i = 0; i < BATCH; i++) {                                                      \
                FOUR_TIMES(counters->field++;)                                                     \
            }                                                                                      \
    }
DEFINE_WRITER(write_left, left)
DEFINE_WRITER(write_right, right)
DEFINE_WRITER(write_far, far)
DEFINE_WRITER(write_first_slot, slots[0].hits)
DEFINE_WRITER(write_second_slot, slots[1].hits)

#define DEFINE_READER(name, field)                                                                 \
    __attribute__((noinline)) static void name(struct counters *counters)                          \
    {                                                                                              \
        for (int i = 0; i < BATCH; i++) {                                                          \
            FOUR_TIMES(FOUR_TIMES((void)counters->field;))                                         \
        }                                                                                          \
    }
DEFINE_READER(read_left, left)
DEFINE_READER(read_right, right)

/* As a mutex is used: both workers write one part of it, and only read another. */
#define DEFINE_LOCKER(name, writer)                                                                \
    static void name(struct counters *counters)                                                    \
    {                                                                                              \
        write_lock(counters);                                                                      \
        read_lock(counters);                                                                       \
        writer(counters);                                                                          \
    }
DEFINE_WRITER(write_lock, lock.halves[0])
DEFINE_READER(read_lock, lock.halves[1])
DEFINE_LOCKER(lock_left, write_left)
DEFINE_LOCKER(lock_right, write_right)

typedef void batch_function(struct counters *counters);

static const struct pattern {
    const char *name;
    batch_function *first, *second;
    bool in_turn;
} patterns[] = {
    {"false", write_left, write_right, false},
    {"true", write_left, write_left, false},
    {"array", write_first_slot, write_second_slot, false},
    {"reader", write_left, read_right, false},
    {"locked", lock_left, lock_right, false},
    {"padded", write_left, write_far, false},
    {"read-only", read_left, read_right, false},
    {"in-turn", write_left, write_right, true},
};

struct job {
    batch_function *batch;
    struct counters *counters;
    atomic_int *busy; /* the workers that have not yet had their time */
};

static long cpu_milliseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

/* Neither stops before the other is done, so they overlap however late one starts. */
static void *work(void *argument)
{
    const struct job *job = argument;
    for (long end = cpu_milliseconds() + milliseconds; cpu_milliseconds() < end;)
        job->batch(job->counters);
    --*job->busy;
    while (*job->busy > 0)
        job->batch(job->counters);
    return NULL;
}

static void *shared_page(int fd)
{
    void *page =
        mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED | (fd < 0 ? MAP_ANONYMOUS : 0), fd, 0);
    if (page == MAP_FAILED)
        abort();
    return page;
}

static struct counters *place_counters(const char *place, int *fd)
{
    if (!strcmp(place, "heap"))
        return memset(aligned_alloc(LINE, sizeof global), 0, sizeof global);
    if (!strcmp(place, "sysv")) {
        int segment = shmget(IPC_PRIVATE, PAGE, SHM_R | SHM_W);
        void *memory = shmat(segment, NULL, 0);
        shmctl(segment, IPC_RMID, NULL);
        return memory;
    }
    if (!strcmp(place, "file")) {
        char path[] = "counters-XXXXXX";
        *fd = mkstemp(path);
        if (ftruncate(*fd, PAGE))
            abort();
    }
    return strcmp(place, "global") != 0 ? shared_page(*fd) : &global;
}

static void run_threads(struct job jobs[2], bool in_turn)
{
    pthread_t second;
    if (in_turn)
        work(&jobs[0]);
    pthread_create(&second, NULL, work, &jobs[1]);
    if (!in_turn)
        work(&jobs[0]);
    pthread_join(second, NULL);
}

static void run_processes(struct job jobs[2], int fd)
{
    if (!fork()) {
        /* The same memory at another address. */
        if (fd >= 0)
            jobs[1].counters = shared_page(fd);
        work(&jobs[1]);
        _exit(0);
    }
    work(&jobs[0]);
    wait(NULL);
}

int main(int argc, char **argv)
{
    if (argc < 5)
        return 2;
    const struct pattern *pattern = patterns;
    while (strcmp(pattern->name, argv[1]) != 0)
        pattern++;
    is_atomic = !strcmp(argv[2], "atomic");
    /* On some CPUs only one sample in twenty-five follows a plain increment's load or store. */
    milliseconds *= is_atomic ? 1 : 5;
    if (argc > 5)
        milliseconds = strtol(argv[5], NULL, 10);
    int fd = -1;
    struct counters *counters = place_counters(argv[3], &fd);
    atomic_int *busy = shared_page(-1);
    struct job jobs[2] = {{pattern->first, counters, busy}, {pattern->second, counters, busy}};
    if (!strcmp(argv[3], "apart"))
        jobs[1].counters = shared_page(-1);
    for (int round = 0; round < (pattern->in_turn ? HANDOVERS : 1); round++) {
        *busy = pattern->in_turn ? 0 : 2;
        if (!strcmp(argv[4], "processes"))
            run_processes(jobs, fd);
        else
            run_threads(jobs, pattern->in_turn);
    }
    return 0;
}
