/* The public view of a location. */
#include "api/common.h"
#include "machine/source.h"

static const struct location *inner(const struct locus_location *location)
{
    return (const struct location *)location;
}

/* An unwind entry gives a function's bounds but not its name. */
static bool is_named(const struct location *location)
{
    return location->function && location->function->source != SOURCE_UNWIND_ENTRY;
}

const char *locus_location_name(const struct locus_location *location)
{
    return is_named(inner(location)) ? function_name(inner(location)->function) : NULL;
}

uint64_t locus_location_offset(const struct locus_location *location)
{
    const struct location *at = inner(location);
    return is_named(at) ? at->address - at->function->start : at->offset;
}

const char *locus_location_module(const struct locus_location *location)
{
    return inner(location)->module->path;
}

const char *locus_location_reason(const struct locus_location *location)
{
    return inner(location)->reason == REASON_NONE ? NULL : reason_name(inner(location)->reason);
}

struct locus_error *locus_location_lines(const struct locus_location *location,
                                         struct locus_line *lines, size_t capacity, size_t *count)
{
    const struct source_frames *frames = NULL;
    struct error *error = location_source(inner(location), &frames);
    if (error)
        return public_error(error);
    *count = MIN(capacity, frames->count);
    for (size_t i = 0; i < *count; i++) {
        const struct source_frame *frame = &frames->items[i];
        bool is_outermost = i + 1 == frames->count;
        lines[i] =
            (struct locus_line){is_outermost ? locus_location_name(location) : frame->function,
                                frame->file, frame->line};
    }
    return NULL;
}
