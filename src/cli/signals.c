#include "cli/signals.h"

#include "base/macros.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <termios.h>

/* Most of this runs in a handler, so it neither allocates nor locks. */

enum { MAPS_LINE_MAX = PATH_MAX + 128 };

static struct termios terminal_modes;
static bool has_terminal, children_were_ignored;
static atomic_bool fills_gaps;

static void say(const char *text)
{
    UNUSED ssize_t wrote = write(STDERR_FILENO, text, strlen(text));
}

/* Control characters become '?', since the line will be printed. */
static bool read_line(int fd, char line[MAPS_LINE_MAX])
{
    size_t length = 0;
    unsigned char byte = 0;
    while (read(fd, &byte, 1) == 1 && byte != '\n')
        if (length < MAPS_LINE_MAX - 1)
            line[length++] = byte < ' ' || byte > '~' ? '?' : (char)byte;
    line[length] = 0;
    return length > 0;
}

static const char *file_mapped_at(uintptr_t address, char line[MAPS_LINE_MAX])
{
    AUTO(fd) int maps = open("/proc/self/maps", O_RDONLY | O_CLOEXEC);
    while (read_line(maps, line)) {
        char *rest = NULL;
        uint64_t start = strtoull(line, &rest, 16), end = strtoull(rest + 1, NULL, 16);
        if (address >= start && address < end)
            return strchr(line, '/');
    }
    return NULL;
}

static bool fill_with_zeros(uint8_t *address)
{
    int saved = errno;
    size_t page = (size_t)getpagesize();
    bool filled = mmap(address - (uintptr_t)address % page, page, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != MAP_FAILED;
    errno = saved;
    return filled;
}

static void on_bus_error(int number, siginfo_t *info, UNUSED void *context)
{
    if (info->si_code != BUS_ADRERR) {
        signal(number, SIG_DFL);
        raise(number);
        return;
    }
    if (fills_gaps && fill_with_zeros(info->si_addr))
        return;
    /* Every worker may fault at once; the first speaks. */
    static atomic_flag is_ending = ATOMIC_FLAG_INIT;
    while (atomic_flag_test_and_set(&is_ending))
        pause();
    /* The browser may have left the terminal raw. */
    if (has_terminal && tcgetpgrp(STDOUT_FILENO) == getpgrp())
        tcsetattr(STDOUT_FILENO, TCSANOW, &terminal_modes);
    char line[MAPS_LINE_MAX];
    const char *path = file_mapped_at((uintptr_t)info->si_addr, line);
    say("locus: ");
    say(path ? path : "a file");
    say(" shrank or became unreadable while it was being read.\n"
        "       Run the command again when nothing is rewriting it.\n");
    _exit(EXIT_FAILURE);
}

/* Unlike SIG_IGN, a handler is not inherited across exec. */
static void on_failed_write(UNUSED int number)
{
}

static void let_write_fail(int number)
{
    if (signal(number, on_failed_write) == SIG_IGN)
        signal(number, SIG_IGN);
}

void signals_install(void)
{
    has_terminal = !tcgetattr(STDOUT_FILENO, &terminal_modes);
    sigaction(SIGBUS, &(struct sigaction){.sa_sigaction = on_bus_error, .sa_flags = SA_SIGINFO},
              NULL);
    let_write_fail(SIGPIPE);
    let_write_fail(SIGXFSZ);
    children_were_ignored = signal(SIGCHLD, SIG_DFL) == SIG_IGN;
}

bool signals_children_were_ignored(void)
{
    return children_were_ignored;
}

void signals_outlast_shrinking_files(bool outlast)
{
    fills_gaps = outlast;
}
