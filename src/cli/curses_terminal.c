#include "cli/curses_terminal.h"

#include "base/file.h"
#include "view/tui/browser.h"

#include <curses.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <termios.h>

enum { ESCAPE_WAIT_MS = 50, FAREWELL_MAX = 256, CONTROL_L = 'L' - '@', DELETE = 127 };

static const int CRASH_SIGNALS[] = {SIGSEGV, SIGBUS, SIGABRT, SIGFPE, SIGILL};

struct curses_terminal {
    SCREEN *curses;
    FILE *keys;
    attr_t inks[INK_COUNT];
    struct termios modes;
    char farewell[FAREWELL_MAX]; /* what endwin would write */
    struct sigaction crash_actions[COUNT_OF(CRASH_SIGNALS)];
    int real_stderr, held_stderr;
    off_t message_offset;
};

static struct curses_terminal *volatile open_terminal;

/* Safe in a signal handler. */
static void release_stderr(struct curses_terminal *terminal)
{
    if (terminal->real_stderr < 0)
        return;
    dup2(terminal->real_stderr, STDERR_FILENO);
    close(take_fd(&terminal->real_stderr));
    char buffer[BUFSIZ];
    ssize_t size = 0;
    for (off_t at = 0; (size = pread(terminal->held_stderr, buffer, sizeof buffer, at)) > 0;
         at += size)
        if (write(STDERR_FILENO, buffer, (size_t)size) != size)
            break;
}

static void hold_stderr(struct curses_terminal *terminal)
{
    if (!isatty(STDERR_FILENO) || (terminal->held_stderr = memfd_create("stderr", MFD_CLOEXEC)) < 0)
        return;
    terminal->real_stderr = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0);
    if (terminal->real_stderr >= 0)
        dup2(terminal->held_stderr, STDERR_FILENO);
}

static void restore_crash_actions(const struct curses_terminal *terminal)
{
    for (size_t i = 0; i < COUNT_OF(CRASH_SIGNALS); i++)
        sigaction(CRASH_SIGNALS[i], &terminal->crash_actions[i], NULL);
}

static void on_crash(int number, siginfo_t *info, UNUSED void *context)
{
    struct curses_terminal *terminal = open_terminal;
    UNUSED ssize_t wrote = write(STDOUT_FILENO, terminal->farewell, strlen(terminal->farewell));
    tcsetattr(STDOUT_FILENO, TCSANOW, &terminal->modes);
    release_stderr(terminal);
    restore_crash_actions(terminal);
    /* A fault happens again by itself, and then goes to the earlier handler. */
    if (info->si_code <= 0)
        raise(number);
}

static void prepare_for_crash(struct curses_terminal *terminal)
{
    static const char *const CAPABILITIES[] = {"sgr0", "cnorm", "rmkx", "rmcup"};
    size_t used = 0;
    for (size_t i = 0; i < COUNT_OF(CAPABILITIES); i++) {
        const char *text = tigetstr(CAPABILITIES[i]);
        if (text && !strstr(text, "$<") && used + strlen(text) < sizeof terminal->farewell)
            used += (size_t)snprintf(terminal->farewell + used, sizeof terminal->farewell - used,
                                     "%s", text);
    }
    open_terminal = terminal;
    struct sigaction action = {.sa_sigaction = on_crash, .sa_flags = SA_SIGINFO};
    for (size_t i = 0; i < COUNT_OF(CRASH_SIGNALS); i++)
        sigaction(CRASH_SIGNALS[i], &action, &terminal->crash_actions[i]);
}

static void choose_inks(attr_t inks[INK_COUNT])
{
    inks[INK_HOT] = inks[INK_STRONG] = A_BOLD;
    inks[INK_FAINT] = A_DIM;
    inks[INK_BAR] = inks[INK_SELECTED] = A_REVERSE;
    const char *no_colour = getenv("NO_COLOR");
    if ((no_colour && *no_colour) || !has_colors() || start_color() == ERR ||
        use_default_colors() == ERR)
        return;
    static const struct {
        short ink, text, background;
    } COLOURS[] = {
        {INK_WARM, COLOR_GREEN, -1},
        {INK_HOT, COLOR_RED, -1},
        {INK_BAR, COLOR_WHITE, COLOR_BLUE},
    };
    for (size_t i = 0; i < COUNT_OF(COLOURS); i++)
        if (init_pair(COLOURS[i].ink, COLOURS[i].text, COLOURS[i].background) != ERR)
            inks[COLOURS[i].ink] = COLOR_PAIR(COLOURS[i].ink);
}

struct error *curses_open(struct curses_terminal **out)
{
    AUTO(curses_terminal) struct curses_terminal *terminal = malloc(sizeof *terminal);
    TRY_ALLOC(terminal);
    *terminal = (struct curses_terminal){.real_stderr = -1, .held_stderr = -1};
    /* Standard input may be the recording. */
    terminal->keys = isatty(STDIN_FILENO) ? stdin : fopen("/dev/tty", "re");
    if (!terminal->keys || tcgetattr(STDOUT_FILENO, &terminal->modes))
        return error_new(ERROR_UNSUPPORTED, "there is no terminal to read keys from");
    terminal->curses = newterm(NULL, stdout, terminal->keys);
    if (!terminal->curses || !tigetstr("cup"))
        return error_new(ERROR_UNSUPPORTED, "TERM does not name a terminal that can be drawn on");
    prepare_for_crash(terminal);
    hold_stderr(terminal);
    cbreak();
    noecho();
    nonl();
    curs_set(0);
    keypad(stdscr, true);
    nodelay(stdscr, true);
    set_escdelay(ESCAPE_WAIT_MS);
    choose_inks(terminal->inks);
    *out = TAKE(terminal);
    return NULL;
}

void curses_close(struct curses_terminal *terminal)
{
    if (terminal->curses) {
        endwin();
        delscreen(terminal->curses);
    }
    if (open_terminal)
        restore_crash_actions(terminal);
    open_terminal = NULL;
    release_stderr(terminal);
    fd_cleanup(&terminal->held_stderr);
    if (terminal->keys && terminal->keys != stdin)
        fclose(terminal->keys);
    free(terminal);
}

int curses_key_fd(const struct curses_terminal *terminal)
{
    return fileno(terminal->keys);
}

int curses_next_key(UNUSED struct curses_terminal *terminal)
{
    static const int KEYS[][2] = {
        {KEY_UP, PRESS_UP},         {KEY_DOWN, PRESS_DOWN},
        {KEY_LEFT, PRESS_LEFT},     {KEY_RIGHT, PRESS_RIGHT},
        {KEY_PPAGE, PRESS_PAGE_UP}, {KEY_NPAGE, PRESS_PAGE_DOWN},
        {KEY_HOME, PRESS_HOME},     {KEY_END, PRESS_END},
        {KEY_BTAB, PRESS_BACK_TAB}, {KEY_BACKSPACE, PRESS_BACKSPACE},
        {DELETE, PRESS_BACKSPACE},  {'\b', PRESS_BACKSPACE},
        {KEY_ENTER, PRESS_ENTER},   {'\r', PRESS_ENTER},
        {KEY_F(1), PRESS_HELP},
    };
    for (int key = 0; (key = getch()) != ERR;) {
        for (size_t i = 0; i < COUNT_OF(KEYS); i++)
            if (KEYS[i][0] == key)
                return KEYS[i][1];
        if (key == CONTROL_L)
            clearok(stdscr, true);
        else if (key <= UCHAR_MAX)
            return key;
    }
    return -1;
}

void curses_measure(UNUSED struct curses_terminal *terminal, struct screen *screen)
{
    struct winsize size = {0};
    if (!ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) && is_term_resized(size.ws_row, size.ws_col)) {
        resize_term(size.ws_row, size.ws_col);
        clearok(stdscr, true);
    }
    screen_reset(screen, (unsigned)COLS, (unsigned)LINES);
}

void curses_paint(const struct curses_terminal *terminal, const struct screen *screen)
{
    erase();
    for (size_t i = 0; i < screen->spans.count; i++) {
        const struct screen_span *span = &screen->spans.items[i];
        const char *text = screen->text.data + span->start;
        attrset(terminal->inks[span->ink]);
        move((int)span->row, (int)span->column);
        if (MB_CUR_MAX > 1)
            addnstr(text, (int)span->size);
        else
            for (size_t at = 0; at < span->size; at++)
                addch((signed char)text[at] < 0 ? '?' : (chtype)text[at]);
    }
    attrset(A_NORMAL);
    refresh();
}

bool curses_take_message(struct curses_terminal *terminal, char *text, size_t size)
{
    ssize_t got = pread(terminal->held_stderr, text, size - 1, terminal->message_offset);
    if (got <= 0)
        return false;
    terminal->message_offset = lseek(terminal->held_stderr, 0, SEEK_CUR);
    text[got] = 0;
    text[strcspn(text, "\r\n")] = 0;
    return *text;
}
