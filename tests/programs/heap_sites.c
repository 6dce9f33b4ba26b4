/* heap_sites MODE: allocates in ways whose totals are known by construction. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <malloc.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

#define SITE __attribute__((noinline)) static void
#define MB 1000000L

static void *volatile kept;
static volatile size_t too_much = SIZE_MAX / 2;

/* The store after the call keeps it from being a tail call. */
#define SITE_OF(name, call)                                                                        \
    SITE name(void)                                                                                \
    {                                                                                              \
        kept = (call);                                                                             \
    }

static void *map(size_t size, int protection)
{
    return mmap(NULL, size, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

SITE leak(void)
{
    for (int i = 0; i < 20000; i++)
        kept = malloc(1000);
}

SITE churn(void)
{
    for (int i = 0; i < 1000000; i++)
        free(kept = malloc(100));
}

SITE spike(void)
{
    free(kept = malloc(50 * MB));
    kept = NULL;
}

SITE churn_large(void)
{
    for (int i = 0; i < 500000; i++)
        free(kept = malloc(100000));
}

SITE_OF(by_malloc, malloc(1 * MB))
SITE_OF(by_calloc, calloc(2, MB))
SITE_OF(by_realloc, realloc(malloc(100), 3 * MB))
SITE_OF(by_reallocarray, reallocarray(NULL, 4, MB))
SITE_OF(by_aligned_alloc, aligned_alloc(64, 5 * MB))
SITE_OF(by_memalign, memalign(64, 6 * MB))
SITE_OF(by_valloc, valloc(7 * MB))
SITE_OF(by_reserving, map(1 << 30, PROT_NONE))
SITE_OF(by_mremap, mremap(map(1 << 20, PROT_WRITE), 1 << 20, 1 << 24, MREMAP_MAYMOVE))

SITE by_posix_memalign(void)
{
    void *block = NULL;
    kept = posix_memalign(&block, 64, 8 * MB) ? NULL : block;
}

SITE by_failed_realloc(void)
{
    void *block = kept = malloc(9 * MB);
    free(realloc(block, too_much) ?: block);
    kept = NULL;
}

SITE by_partial_munmap(void)
{
    char *start = map(8 << 20, PROT_WRITE);
    munmap(start + (2 << 20), 4 << 20);
    kept = start;
}

static void use_each_function(void)
{
    by_malloc(), by_calloc(), by_realloc(), by_reallocarray(), by_aligned_alloc(), by_memalign();
    by_valloc(), by_reserving(), by_mremap(), by_posix_memalign(), by_failed_realloc();
    by_partial_munmap();
}

static void *volatile handed[4][100];

static void *in_thread(void *blocks)
{
    for (int i = 0; i < 100; i++)
        ((void *volatile *)blocks)[i] = malloc(100000);
    return NULL;
}

SITE_OF(in_child, malloc(2 * MB))
SITE_OF(before_exec, malloc(3 * MB))
SITE_OF(in_fiber, malloc(4 * MB))

/* The fiber's stack ends just below a page that cannot be read. */
static void run_fiber(void)
{
    static ucontext_t fiber, back;
    char *stack = map(1 << 16, PROT_NONE);
    mprotect(stack, 1 << 14, PROT_READ | PROT_WRITE);
    getcontext(&fiber);
    fiber.uc_stack = (stack_t){.ss_sp = stack, .ss_size = 1 << 14};
    fiber.uc_link = &back;
    makecontext(&fiber, in_fiber, 0);
    swapcontext(&back, &fiber);
}

static void use_threads_and_children(const char *program)
{
    pthread_t threads[4];
    for (int i = 0; i < 4; i++)
        pthread_create(&threads[i], NULL, in_thread, (void *)handed[i]);
    for (int i = 0; i < 4; i++)
        pthread_join(threads[i], NULL);
    for (int i = 0; i < 100; i++)
        free(handed[0][i]);
    run_fiber();
    if (!fork()) {
        in_child();
        _exit(0);
    }
    wait(NULL);
    if (!fork()) {
        before_exec();
        execl(program, program, "functions", NULL);
    }
    wait(NULL);
}

static void print_time(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    printf("%ld.%09ld\n", (long)now.tv_sec, now.tv_nsec);
}

SITE_OF(first_phase, malloc(10 * MB))
SITE_OF(second_phase, malloc(20 * MB))

static void run_phases(void)
{
    first_phase();
    void *first = kept;
    print_time();
    print_time();
    free(first);
    second_phase();
}

static void print_addresses(void)
{
    char *first = malloc(1);
    for (size_t size = 1; size < 100000; size *= 3)
        printf("%td\n", (char *)(kept = malloc(size)) - first);
    free(first);
}

/* Prints a line after each round of work, until a file called "stop" is there. */
static void serve(void)
{
    while (access("stop", F_OK) != 0) {
        leak();
        churn();
        puts("served");
        fflush(stdout);
        usleep(50000);
    }
}

int main(int argc, char **argv)
{
    const char *mode = argc > 1 ? argv[1] : "";
    if (!strcmp(mode, "totals"))
        leak(), churn(), spike();
    else if (!strcmp(mode, "functions"))
        use_each_function();
    else if (!strcmp(mode, "family"))
        use_threads_and_children(argv[0]);
    else if (!strcmp(mode, "phases"))
        run_phases();
    else if (!strcmp(mode, "large"))
        churn_large(), leak();
    else if (!strcmp(mode, "addresses"))
        print_addresses();
    else if (!strcmp(mode, "serve"))
        serve();
    else if (argc > 2)
        ((void (*)(void))dlsym(dlopen(argv[2], RTLD_LAZY | RTLD_LOCAL), "use_operators"))();
    return 0;
}
