/* Takes a page fault on each page of several kinds of region, once a recorder has seen them. */
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

enum { PAGES = 8, PAUSE_NS = 300 * 1000 * 1000, WRITABLE = PROT_READ | PROT_WRITE };

#define DEFINE_USE(name, mark)                                                                     \
    __attribute__((noinline)) void name(volatile char *pages, size_t page)                         \
    {                                                                                              \
        for (size_t i = 0; i < PAGES; i++)                                                         \
            pages[i * page] = (char)(pages[i * page + 1] + (mark));                                \
    }

DEFINE_USE(use_posix, 1)
DEFINE_USE(use_private_code, 2)
DEFINE_USE(use_shared_code, 3)

int main(void)
{
    size_t page = (size_t)getpagesize(), size = PAGES * page;
    char name[32];
    snprintf(name, sizeof name, "/regions-%d", getpid());
    int fd = shm_open(name, O_CREAT | O_EXCL | O_RDWR, 0600);
    if (fd < 0 || shm_unlink(name) || ftruncate(fd, (off_t)size))
        return 1;
    char *posix = mmap(NULL, size, WRITABLE, MAP_SHARED, fd, 0);
    char *private = mmap(NULL, size, WRITABLE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    char *shared = mmap(NULL, size, WRITABLE | PROT_EXEC, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    nanosleep(&(struct timespec){.tv_nsec = PAUSE_NS}, NULL);
    use_posix(posix, page);
    use_private_code(private, page);
    use_shared_code(shared, page);
    return 0;
}
