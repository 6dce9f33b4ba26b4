/* Makes a few system calls with known arguments and results, and exits with 3. */
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <time.h>
#include <unistd.h>

int main(void)
{
    /* On the stack, since the kernel copies a string only from a page that is present. */
    char missing[] = "/no/such\033[2Jfile", made[] = "made";
    if (openat(AT_FDCWD, missing, O_RDONLY | O_CLOEXEC) >= 0)
        return 1;
    int fd = openat(AT_FDCWD, made, O_WRONLY | O_CREAT | O_TRUNC, 0640);
    lseek(fd, 12, SEEK_END);
    close(fd);
    kill(INT_MAX, SIGUSR1);
    clock_nanosleep(CLOCK_MONOTONIC, 0, &(struct timespec){.tv_nsec = 20000000}, NULL);
    return 3;
}
