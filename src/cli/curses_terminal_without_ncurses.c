/* For a build without ncurses. No terminal opens, so the other functions are never called. */
#include "cli/curses_terminal.h"

struct error *curses_open(UNUSED struct curses_terminal **out)
{
    return error_new(ERROR_UNSUPPORTED,
                     "this locus was built without ncurses, which the browser needs");
}

void curses_close(UNUSED struct curses_terminal *terminal)
{
}

int curses_key_fd(UNUSED const struct curses_terminal *terminal)
{
    return -1;
}

int curses_next_key(UNUSED struct curses_terminal *terminal)
{
    return -1;
}

void curses_measure(UNUSED struct curses_terminal *terminal, UNUSED struct screen *screen)
{
}

void curses_paint(UNUSED const struct curses_terminal *terminal, UNUSED const struct screen *screen)
{
}

bool curses_take_message(UNUSED struct curses_terminal *terminal, UNUSED char *text,
                         UNUSED size_t size)
{
    return false;
}
