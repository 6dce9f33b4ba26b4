#include "view/tui/screen.h"

#include "view/text/cells.h"
#include "view/text/text_width.h"

#include <errno.h>

void screen_reset(struct screen *screen, unsigned width, unsigned height)
{
    screen->width = width;
    screen->height = height;
    screen->text.size = 0;
    screen->spans.count = 0;
}

void screen_cleanup(struct screen *screen)
{
    output_cleanup(&screen->text);
    vec_cleanup(&screen->spans);
}

void screen_start_line(struct screen *screen, unsigned row, enum ink line_ink, size_t skip)
{
    screen->row = row;
    screen->column = row < screen->height ? 0 : screen->width;
    screen->line_ink = line_ink;
    screen->skip = skip;
}

/* Of what was appended to the text since `start`. */
static void add_span(struct screen *screen, enum ink ink, size_t start, size_t columns)
{
    struct screen_span span = {screen->row, screen->column,
                               screen->line_ink ? screen->line_ink : ink, start,
                               screen->text.size - start};
    if (span.size && !VEC_PUSH(&screen->spans, span))
        screen->text.failure = ENOMEM;
    screen->column += (unsigned)columns;
}

void screen_write(struct screen *screen, enum ink ink, const char *text, size_t size)
{
    size_t columns = screen->skip;
    size_t skipped = columns ? text_fit(text, size, &columns) : 0;
    screen->skip = skipped < size ? 0 : screen->skip - columns;
    if (skipped == size)
        return;
    columns = screen->width - screen->column;
    size_t start = screen->text.size;
    size_t fitting = text_fit(text + skipped, size - skipped, &columns);
    output_bytes(&screen->text, text + skipped, fitting);
    /* Half of a wide character leaves a gap that nothing later may fill. */
    if (skipped + fitting < size) {
        output_repeat(&screen->text, ' ', screen->width - screen->column - columns);
        columns = screen->width - screen->column;
    }
    add_span(screen, ink, start, columns);
}

void screen_take(struct screen *screen, enum ink ink, struct output *pending)
{
    if (pending->failure)
        screen->text.failure = pending->failure;
    screen_write(screen, ink, pending->data, pending->size);
    pending->size = 0;
}

void screen_end_line(struct screen *screen)
{
    if (screen->line_ink != INK_BAR && screen->line_ink != INK_SELECTED)
        return;
    size_t start = screen->text.size;
    output_repeat(&screen->text, ' ', screen->width - screen->column);
    add_span(screen, INK_PLAIN, start, screen->width - screen->column);
}

enum ink ink_of_percent(double percent)
{
    static const enum ink INKS[] = {
        [HEAT_COLD] = INK_PLAIN, [HEAT_WARM] = INK_WARM, [HEAT_HOT] = INK_HOT};
    return INKS[heat_of(percent)];
}
