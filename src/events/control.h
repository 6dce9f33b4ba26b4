/*
 * perf's --control protocol. A controller writes one command a line to a FIFO or a descriptor, and
 * may read an acknowledgement of each from a second one.
 */
#pragma once

#include "base/error.h"
#include "base/notes.h"

enum control_command {
    CONTROL_NONE,
    CONTROL_ENABLE,
    CONTROL_DISABLE,
    CONTROL_SNAPSHOT,
    CONTROL_STOP,
    CONTROL_PING,
    CONTROL_EVLIST,
};

enum { CONTROL_LINE_MAX = 512 };

struct control_request {
    enum control_command command;
    /* This is the event of `enable` or `disable`, the flag of `evlist`, or else empty. */
    char argument[CONTROL_LINE_MAX];
};

/* Every function accepts NULL, which is a channel on which nothing ever comes. */
struct control;

/*
 * Opens "fifo:COMMANDS[,ACKS]" or "fd:COMMANDS[,ACKS]". Descriptors that were passed in stay open,
 * but no command that is started afterwards inherits them. `notes` is told of unknown commands.
 */
struct error *control_open(const char *text, const struct notes *notes, struct control **out);
void control_free(struct control *control);
DEFINE_CLEANUP(control, control_free)

/* Returns the descriptor to poll for input, or -1 once the controller has closed its end. */
int control_fd(const struct control *control);
/* Takes the next whole command without blocking. Returns false if none has arrived. */
bool control_next(struct control *control, struct control_request *request);
/* Tells the controller that its command has been carried out. It never blocks or raises SIGPIPE. */
void control_acknowledge(const struct control *control);
