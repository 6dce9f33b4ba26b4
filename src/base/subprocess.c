#include "base/subprocess.h"

#include <errno.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <sys/wait.h>

static void give_up(UNUSED int signal_number)
{
    _exit(1);
}

/* Leaving from a handler writes no core file and no line in the kernel's log. */
static void catch_crashes(void)
{
    static const int crashes[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGPROF};
    sigset_t allowed;
    sigfillset(&allowed);
    for (size_t i = 0; i < COUNT_OF(crashes); i++) {
        signal(crashes[i], give_up);
        sigdelset(&allowed, crashes[i]);
    }
    sigprocmask(SIG_SETMASK, &allowed, NULL);
    close(STDERR_FILENO);
}

size_t run_in_subprocess(size_t first, size_t count, unsigned cpu_milliseconds,
                         void (*step)(void *context, size_t index), void *context)
{
    volatile size_t *reached =
        mmap(NULL, sizeof *reached, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (reached == MAP_FAILED)
        return count;
    *reached = first;
    struct itimerval limit = {
        .it_value = {cpu_milliseconds / 1000, cpu_milliseconds % 1000 * 1000L}};
    pid_t child = fork();
    if (!child) {
        catch_crashes();
        for (; *reached < count; ++*reached) {
            setitimer(ITIMER_PROF, &limit, NULL);
            step(context, *reached);
        }
        _exit(0);
    }
    while (child > 0 && waitpid(child, NULL, 0) < 0 && errno == EINTR)
        continue;
    size_t failed = child > 0 ? *reached : count;
    munmap((void *)reached, sizeof *reached);
    return failed;
}
