#include "events/control.h"

#include "events/system_files.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <string.h>
#include <sys/stat.h>

struct control {
    int fd, ack_fd;
    const struct notes *notes;
    char line[CONTROL_LINE_MAX];
    size_t length; /* An overlong line counts on past the buffer. */
};

static struct error *open_fifo(const char *path, int *fd)
{
    struct stat status;
    if (stat(path, &status))
        return error_errno(errno, "--control: cannot open %s", path);
    if (!S_ISFIFO(status.st_mode))
        return error_new(ERROR_USAGE, "--control: %s is not a FIFO; make one with mkfifo", path);
    /* Holding both ends lets controllers come and go. */
    *fd = open(path, O_RDWR | O_NONBLOCK | O_CLOEXEC);
    return *fd < 0 ? error_errno(errno, "--control: cannot open %s", path) : NULL;
}

static struct error *adopt_descriptor(const char *text, int *fd)
{
    uint64_t number = 0;
    if (!number_parse(text, &number) || number > INT_MAX)
        return error_new(ERROR_USAGE, "--control: '%s' is not a descriptor's number", text);
    if ((*fd = fcntl((int)number, F_DUPFD_CLOEXEC, 0)) < 0)
        return error_errno(errno, "--control: cannot use descriptor %s", text);
    if (number > STDERR_FILENO)
        fcntl((int)number, F_SETFD, FD_CLOEXEC);
    return NULL;
}

struct error *control_open(const char *text, const struct notes *notes, struct control **out)
{
    AUTO(heap) char *copy = strdup(text);
    TRY_ALLOC(copy);
    char *rest = copy;
    const char *kind = strsep(&rest, ":");
    const char *commands = strsep(&rest, ",");
    bool is_fifo = !strcmp(kind, "fifo");
    if ((!is_fifo && strcmp(kind, "fd") != 0) || !commands || !*commands)
        return error_new(ERROR_USAGE,
                         "--control takes fifo:COMMANDS[,ACKS] or fd:COMMANDS[,ACKS], not '%s'",
                         text);
    AUTO(control) struct control *control = malloc(sizeof *control);
    TRY_ALLOC(control);
    *control = (struct control){.fd = -1, .ack_fd = -1, .notes = notes};
    struct error *(*open_end)(const char *, int *) = is_fifo ? open_fifo : adopt_descriptor;
    TRY(open_end(commands, &control->fd));
    if (rest && *rest)
        TRY(open_end(rest, &control->ack_fd));
    *out = TAKE(control);
    return NULL;
}

void control_free(struct control *control)
{
    if (!control)
        return;
    fd_cleanup(&control->fd);
    fd_cleanup(&control->ack_fd);
    free(control);
}

int control_fd(const struct control *control)
{
    return control ? control->fd : -1;
}

static enum control_command command_named(const char *word)
{
    static const char *const names[] = {
        [CONTROL_ENABLE] = "enable", [CONTROL_DISABLE] = "disable", [CONTROL_SNAPSHOT] = "snapshot",
        [CONTROL_STOP] = "stop",     [CONTROL_PING] = "ping",       [CONTROL_EVLIST] = "evlist"};
    for (enum control_command command = CONTROL_ENABLE; command < COUNT_OF(names); command++)
        if (!strcmp(word, names[command]))
            return command;
    return CONTROL_NONE;
}

static bool end_line(struct control *control, struct control_request *request)
{
    static const char blanks[] = " \t\r";
    bool fits = control->length < sizeof control->line;
    control->line[MIN(control->length, sizeof control->line - 1)] = '\0';
    control->length = 0;
    char *rest = NULL;
    const char *word = strtok_r(control->line, blanks, &rest);
    if (!word)
        return false;
    *request = (struct control_request){fits ? command_named(word) : CONTROL_NONE};
    const char *argument = strtok_r(NULL, blanks, &rest);
    if (argument)
        memcpy(request->argument, argument, strlen(argument));
    if (!request->command)
        note(control->notes, NOTE_WARNING,
             "--control: '%.40s' is not a command; use enable, disable, snapshot, stop, ping or "
             "evlist.",
             word);
    return request->command;
}

/* A descriptor that was passed in may block, and its flags are shared with the controller. */
static short events_of(int fd, short wanted)
{
    struct pollfd entry = {.fd = fd, .events = wanted};
    poll(&entry, 1, 0);
    return entry.revents;
}

bool control_next(struct control *control, struct control_request *request)
{
    /* One byte at a time leaves later commands in the pipe, where poll still sees them. */
    for (int budget = PIPE_BUF; control && budget && events_of(control->fd, POLLIN); budget--) {
        char byte = 0;
        ssize_t got = read(control->fd, &byte, 1);
        if (got < 0 && (errno == EAGAIN || errno == EINTR))
            return false;
        if (got <= 0)
            close(take_fd(&control->fd));
        if (byte && byte != '\n') {
            control->line[MIN(control->length, sizeof control->line - 1)] = byte;
            control->length++;
        } else if (end_line(control, request)) {
            return true;
        }
    }
    return false;
}

void control_acknowledge(const struct control *control)
{
    /* perf sends the NUL too, and some controllers read exactly that many bytes. */
    static const char ack[] = "ack\n";
    if (control && events_of(control->ack_fd, POLLOUT) == POLLOUT &&
        write(control->ack_fd, ack, sizeof ack) < 0)
        note(control->notes, NOTE_WARNING, "--control: cannot acknowledge: %s", strerror(errno));
}
