/* Writing a flame graph, for `flame` and `diff --flame`. */
#pragma once

#include "cli/kept_notes.h"
#include "cli/picture_input.h"
#include "view/page/flame.h"

/* Refuses a name that promises another format. */
struct error *flame_check_path(const char *path);
/* Compares the profile's two recordings, in a picture if `path` ends in .svg, and else a page. */
struct error *flame_write_comparison(const struct profile *profile, uint32_t event,
                                     const struct kept_notes *notes,
                                     const struct input_options *input, const char *path);
