/* heap_blocks MODE: spends its time on heap blocks whose sites are known by construction. */
#include <atomic>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <string>
#include <sys/mman.h>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>
#include <vector>

#define OPAQUE extern "C" __attribute__((noinline))

struct counters {
    std::atomic<long> left, right;
};

static void *volatile kept;

static long cpu_ms()
{
    timespec now{};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

/* Each user has a constant of its own, so that the linker cannot fold them. */
#define USER(name, field, step)                                                                    \
    OPAQUE void name(counters *block, int rounds)                                                  \
    {                                                                                              \
        for (int i = 0; i < rounds; i++)                                                           \
            block->field += (step);                                                                \
    }
USER(use_first, left, 1)
USER(use_second, left, 2)
USER(use_new, right, 3)
USER(use_vector, left, 4)
USER(use_wrapped, left, 5)
USER(use_mapped, left, 6)
USER(use_inherited, left, 7)
USER(use_freed, left, 8)

static void burn(void (*user)(counters *, int), void *block, long ms)
{
    for (long end = cpu_ms() + ms; cpu_ms() < end;)
        user(static_cast<counters *>(block), 10000);
}

OPAQUE void *xmalloc(size_t size)
{
    void *block = malloc(size);
    if (!block)
        abort();
    return block;
}

#define MAKER(name, call)                                                                          \
    OPAQUE void *name()                                                                            \
    {                                                                                              \
        return kept = (call);                                                                      \
    }
MAKER(make_first, malloc(16))
MAKER(make_second, malloc(20))
MAKER(make_new, new counters)
MAKER(make_wrapped, xmalloc(200))
MAKER(make_vector, (new std::vector<long>(100000))->data())
MAKER(make_mapped,
      mmap(nullptr, 1 << 20, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0))

static void use_each_kind()
{
    burn(use_new, make_new(), 30);
    burn(use_vector, static_cast<long *>(make_vector()) + 50000, 30);
    burn(use_wrapped, make_wrapped(), 30);
    burn(use_mapped, static_cast<char *>(make_mapped()) + 8192, 30);
    /* The same address changes its owner every few hundred nanoseconds. */
    for (long end = cpu_ms() + 150; cpu_ms() < end;)
        for (int i = 0; i < 100; i++) {
            use_first(static_cast<counters *>(make_first()), 50);
            free(kept);
            use_second(static_cast<counters *>(make_second()), 50);
            free(kept);
        }
    char *freed = static_cast<char *>(make_wrapped());
    free(kept);
    burn(use_freed, freed + 64, 30);
    void *inherited = make_first();
    if (!fork()) {
        burn(use_inherited, inherited, 30);
        _exit(0);
    }
    wait(nullptr);
}

static void contend(void *one, void *other)
{
    std::thread partner(burn, use_second, other, 150);
    burn(use_first, one, 150);
    partner.join();
}

static void share_between_blocks()
{
    void *first = make_first(), *second = make_second();
    while (reinterpret_cast<uintptr_t>(first) / 64 != reinterpret_cast<uintptr_t>(second) / 64) {
        kept = malloc(40);
        first = make_first(), second = make_second();
    }
    contend(first, second);
}

static void share_in_two_lives()
{
    long *first = static_cast<long *>(make_first());
    contend(first, first + 1);
    free(first);
    long *second = static_cast<long *>(make_second());
    contend(second, second + 1);
}

int main(int, char **argv)
{
    std::string mode = argv[1];
    if (mode == "kinds")
        use_each_kind();
    else if (mode == "neighbours")
        share_between_blocks();
    else
        share_in_two_lives();
}
