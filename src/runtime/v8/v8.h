/* Reads V8, the JavaScript engine of Node.js. */
#pragma once

#include "runtime/v8/layout.h"

extern const struct runtime v8_runtime;

/* Makes a reader for a known layout. `path` is the file that holds V8's builtins. */
struct error *v8_reader_new(struct runtime_process *process, const struct v8_layout *layout,
                            const char *path, void **out);
