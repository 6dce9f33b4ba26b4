#include "base/notes.h"

#include <stdarg.h>
#include <stdio.h>

void note(const struct notes *notes, enum note_level level, const char *format, ...)
{
    if (!notes || !notes->message)
        return;
    char text[4096];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    notes->message(notes->context, level, text);
}

void note_progress(const struct notes *notes, const char *stage, uint64_t done, uint64_t total)
{
    if (notes && notes->progress)
        notes->progress(notes->context, stage, done, total);
}
