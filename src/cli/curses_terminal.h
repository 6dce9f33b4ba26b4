/* The whole terminal, through ncurses. It is put back on any exit, a crash included. */
#pragma once

#include "view/tui/screen.h"

struct curses_terminal;

/*
 * ERROR_UNSUPPORTED if the terminal cannot do it. Standard error is held back until it is closed.
 */
struct error *curses_open(struct curses_terminal **out);
void curses_close(struct curses_terminal *terminal);
DEFINE_CLEANUP(curses_terminal, curses_close)

/* Readable when there are keys. */
int curses_key_fd(const struct curses_terminal *terminal);
/* An enum press or a byte; -1 if none is waiting. */
int curses_next_key(struct curses_terminal *terminal);

/* Empties `screen`, and gives it the terminal's present size. */
void curses_measure(struct curses_terminal *terminal, struct screen *screen);
void curses_paint(const struct curses_terminal *terminal, const struct screen *screen);

/* The first line of what standard error has gained since the last call. False if nothing. */
bool curses_take_message(struct curses_terminal *terminal, char *text, size_t size);
