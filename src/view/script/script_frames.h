/* The code locations in `script`'s text. Each is formatted once, and copied from then on. */
#pragma once

#include "base/output.h"
#include "session/session.h"

/* Everything but its location that a frame's text depends on. */
struct frame_style {
    uint32_t fields; /* These are bits of enum script_field. */
    bool in_stack, inlines, full_paths, kernel_paths;
};

/* Returns true if a frame's location may stand for its whole function. */
bool frame_style_needs_only_functions(struct frame_style style);

struct text_span {
    uint32_t start, size;
};

/* The two texts around a frame's offset in a function, one after the other. */
struct function_text {
    uint32_t start, size_before, size_after;
    bool shows_offset;
    uint64_t offset; /* It is that of the function's first byte. */
};

/* It caches the texts of one style for one thread. Set the style, and leave the rest zero. */
struct frame_texts {
    struct frame_style style;
    struct output text;
    /* They go by location id: first for frames as they were recorded, then for unwound ones. */
    VEC(struct text_span) spans[2];
    VEC(struct function_text) functions; /* They go by location id. */
};

void frame_texts_cleanup(struct frame_texts *texts);

/* Writes a line for each frame, and one more if the stack was cut short. */
struct error *script_stack(struct frame_texts *texts, const struct stack *stack,
                           struct output *out);
/* Writes the address, function and object of a sample that is shown without a stack. */
struct error *script_ip(struct frame_texts *texts, const struct hit *hit, struct output *out);

/* Writes "[unknown]" or such as "main", with "+0x1c" if `fields` has symoff. */
void script_symbol(const struct location *location, uint32_t fields, struct output *out);
/* Writes such as "(/bin/sh)", with "+0x1c" inside if `fields` has dsoff. */
void script_dso(const struct location *location, uint32_t fields, struct output *out);
