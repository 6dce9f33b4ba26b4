/* How the library tells its caller about what is not an error. It never prints. */
#pragma once

#include "base/macros.h"

enum note_level {
    NOTE_WARNING, /* The result is affected. */
    NOTE_INFO,    /* It is worth saying unless the user asked for quiet. */
    NOTE_DEBUG,   /* It is shown with -v. */
};

/* Either function may be NULL, and both may be called from any thread. */
struct notes {
    void (*message)(void *context, enum note_level level, const char *text);
    /* `done` == `total` ends the stage. */
    void (*progress)(void *context, const char *stage, uint64_t done, uint64_t total);
    void *context;
};

/* `notes` may be NULL. */
void note(const struct notes *notes, enum note_level level, const char *format, ...) PRINTF(3, 4);
void note_progress(const struct notes *notes, const char *stage, uint64_t done, uint64_t total);
