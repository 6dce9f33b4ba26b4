/* Built as a library, and with -DPROGRAM as its user. Each use faults in a page of its own. */
struct pages {
    char before[1 << 16];
    long first;
    char between[1 << 16];
    long second;
    char after[1 << 16];
};

#ifdef PROGRAM
extern __thread struct pages exported;
void use_exported(void), use_hidden(void);

__attribute__((noinline)) void use_imported(void)
{
    __atomic_store_n(&exported.second, 1, __ATOMIC_RELAXED);
}

void drop_pages(void);

int main(void)
{
    drop_pages();
    use_exported(), use_hidden(), use_imported();
    return 0;
}
#else
#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

__thread struct pages exported;
static __thread struct pages hidden, other;

static void drop_page(const void *address)
{
    uintptr_t size = (uintptr_t)getpagesize();
    madvise((void *)((uintptr_t)address / size * size), size, MADV_DONTNEED);
}

/* The loader has touched them all. */
void drop_pages(void)
{
    drop_page(&exported.first), drop_page(&hidden.first), drop_page(&other.first);
    drop_page(&exported.second);
}

void use_exported(void)
{
    __atomic_store_n(&exported.first, 1, __ATOMIC_RELAXED);
}

void use_hidden(void)
{
    __atomic_store_n(&hidden.first, 1, __ATOMIC_RELAXED);
    __atomic_store_n(&other.first, 1, __ATOMIC_RELAXED);
}
#endif
