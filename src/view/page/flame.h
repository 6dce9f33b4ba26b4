/* Flame graphs: an interactive page, and a static picture. */
#pragma once

#include "analysis/profile/paths.h"

struct page_data;

struct flame {
    const struct paths *paths; /* of a profile that is by thread */
    const char *title;
    uint32_t event;     /* the one that is shown first */
    bool is_comparison; /* of recording 1, which gives the widths, with recording 0 */
    /* The rest is only for the page. */
    const char *sides[2]; /* These name the compared recordings. */
    string_vec notices;   /* They tell what is wrong with the recordings. */
    const struct page_data *data;
};

/* One HTML file that needs nothing else. Its data decide which views it has. */
struct error *flame_page(const struct flame *flame, struct output *out);
struct error *flame_svg(const struct flame *flame, struct output *out);

/* Returns "user" and so on, or "label" for what is not code. */
static inline const char *flame_frame_kind(const struct named_frame *frame)
{
    return frame->function ? frame_kind_name(frame->function->kind) : "label";
}

/* Appends why a frame has no name or is not code, and what to do; or nothing. */
void flame_explain_frame(const struct paths *paths, uint32_t frame, struct output *out);
