/*
 * Fetching files by build id. libdebuginfod brings in curl and TLS, so it is loaded only on need.
 */
#pragma once

#include "object/elf_object.h"

enum debuginfod_file { DEBUGINFOD_EXECUTABLE, DEBUGINFOD_DEBUG_FILE };

/*
 * Returns the malloc'ed path of the file in debuginfod's cache, or NULL. The library takes the
 * servers from $DEBUGINFOD_URLS; `search->debuginfod_urls` only says whether to ask.
 */
char *debuginfod_fetch(const struct search_paths *search, const struct build_id *id,
                       enum debuginfod_file file);
