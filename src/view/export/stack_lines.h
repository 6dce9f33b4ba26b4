/* Writes stacks as runs of texts, one for each frame, which are made once. */
#pragma once

#include "analysis/profile/paths.h"

/*
 * A zeroed one is empty. Write each frame's text to `texts` in turn, and end it with
 * stack_lines_next.
 */
struct stack_lines {
    struct output texts;
    u64_vec ends;
    u32_vec frames;
};

static inline bool stack_lines_next(struct stack_lines *lines)
{
    return !lines->texts.failure && VEC_PUSH(&lines->ends, lines->texts.size);
}

/* Writes the texts from the root to `node`, with `separator` between them. */
static inline bool stack_lines_write(struct stack_lines *lines, const struct paths *paths,
                                     uint32_t node, char separator, struct output *out)
{
    if (!paths_frames(paths, node, &lines->frames))
        return false;
    VEC_EACH (frame, &lines->frames) {
        uint64_t start = *frame ? lines->ends.items[*frame - 1] : 0;
        if (frame != lines->frames.items)
            output_char(out, separator);
        output_bytes(out, lines->texts.data + start, lines->ends.items[*frame] - start);
    }
    return true;
}

static inline void stack_lines_cleanup(struct stack_lines *lines)
{
    output_cleanup(&lines->texts);
    vec_cleanup(&lines->ends);
    vec_cleanup(&lines->frames);
}
