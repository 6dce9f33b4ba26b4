/* Two processes fault in the same pages of each kind of shared memory, at different addresses. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/wait.h>
#include <unistd.h>

enum { SIZE = 1 << 18, USED = (1 << 17) + 8 };

/* The address is made to look like a number, so that no type can be inferred for it. */
#define DEFINE_USE(name, mark)                                                                     \
    __attribute__((noinline)) void name(long start)                                                \
    {                                                                                              \
        *(volatile char *)(start + USED) = (mark);                                                 \
    }

DEFINE_USE(use_sysv, 1)
DEFINE_USE(use_posix, 2)
DEFINE_USE(use_memfd, 3)
DEFINE_USE(use_other_memfd, 4)
DEFINE_USE(use_anonymous, 5)

int main(int argc, char **argv)
{
    int protection = PROT_READ | PROT_WRITE | (argc > 1 && *argv[1] == 'x' ? PROT_EXEC : 0);
    char name[32];
    snprintf(name, sizeof name, "/segments-%d", getpid());
    int id = shmget(IPC_PRIVATE, SIZE, 0700);
    int fds[] = {shm_open(name, O_CREAT | O_EXCL | O_RDWR, 0700), memfd_create("pool", 0),
                 memfd_create("pool", 0)};
    for (int i = 0; i < 3; i++)
        if (ftruncate(fds[i], SIZE))
            return 1;
    void *anonymous = mmap(NULL, SIZE, protection, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    pid_t child = fork();
    /* The parent maps them elsewhere, from an offset, and after the name is gone. */
    long skipped = child ? SIZE / 4 : 0;
    if (child) {
        wait(NULL);
        shm_unlink(name);
        mmap(NULL, SIZE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    }
    void (*const users[])(long) = {use_posix, use_memfd, use_other_memfd};
    use_sysv((long)shmat(id, NULL, protection & PROT_EXEC ? SHM_EXEC : 0));
    for (int i = 0; i < 3; i++) {
        void *start = mmap(NULL, SIZE - skipped, protection, MAP_SHARED, fds[i], skipped);
        if (start == MAP_FAILED) /* /dev/shm is often mounted noexec. */
            start = mmap(NULL, SIZE - skipped, PROT_READ | PROT_WRITE, MAP_SHARED, fds[i], skipped);
        users[i]((long)start - skipped);
    }
    use_anonymous((long)anonymous);
    if (child)
        printf("%d %s\n", id, name + 1);
    return child && shmctl(id, IPC_RMID, NULL);
}
