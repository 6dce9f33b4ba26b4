/* Writing a flame graph, for `flame` and `diff --flame`. */
#pragma once

#include "cli/picture_input.h"
#include "view/page/flame.h"

/* Refuses a name that promises another format. */
struct error *flame_check_path(const char *path);
/* A picture if `path` ends in .svg, and else a page. Fills in `flame.paths`, and commits `file`. */
struct error *flame_write(const struct profile *profile, struct flame flame, const char *path,
                          struct picture_file *file);
