/* The text of a listing's source lines. For listing.c. */
#pragma once

#include "analysis/annotate/listing.h"

enum { SOURCE_FILE_MAX = 64 << 20, SOURCE_LINE_MAX = 1024 };

/* Sets each line's `text`, and `source_problem`. `program` is the compiled file's path, or NULL. */
struct error *listing_read_source(struct listing *listing, const struct listing_options *options,
                                  const char *program);
