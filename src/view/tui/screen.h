/* A screenful of styled text. The browser fills it, and a terminal paints it. */
#pragma once

#include "base/output.h"
#include "base/vec.h"

enum ink { INK_PLAIN, INK_WARM, INK_HOT, INK_FAINT, INK_STRONG, INK_BAR, INK_SELECTED, INK_COUNT };

struct screen_span {
    unsigned row, column;
    enum ink ink;
    size_t start, size; /* They lie in the screen's text. */
};

/* A zeroed screen is empty. A failure to allocate sticks in `text`. */
struct screen {
    unsigned width, height;
    struct output text;
    VEC(struct screen_span) spans;
    /* These describe the line that is being written. */
    unsigned row, column;
    size_t skip;
    enum ink line_ink;
};

void screen_reset(struct screen *screen, unsigned width, unsigned height);
void screen_cleanup(struct screen *screen);

/* A `line_ink` other than INK_PLAIN is the whole line's. The first `skip` columns are left out. */
void screen_start_line(struct screen *screen, unsigned row, enum ink line_ink, size_t skip);
/* `text` is printable. What does not fit is left out. */
void screen_write(struct screen *screen, enum ink ink, const char *text, size_t size);
/* Writes what `pending` holds, and empties it. */
void screen_take(struct screen *screen, enum ink ink, struct output *pending);
void screen_end_line(struct screen *screen);

enum ink ink_of_percent(double percent);
