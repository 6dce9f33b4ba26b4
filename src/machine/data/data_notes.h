/* Data names and decoded accesses as annotations, so that they travel in the recording. */
#pragma once

#include "base/arena.h"
#include "machine/data/code_access.h"

/* These two do nothing outside the recorder's last pass. */
struct error *data_notes_write_name(const struct location *location, const struct data_name *name);
struct error *data_notes_write_access(const struct location *location, enum access_timing timing,
                                      const struct code_access *access);

/* These find what the recorder stored. A malformed annotation counts as none. */
struct error *data_notes_read_name(const struct location *location, struct arena *arena,
                                   const struct data_name **out);
/* Without one, the plan is a refusal for want of code. */
struct error *data_notes_read_access(const struct location *location, enum access_timing timing,
                                     struct arena *arena, struct code_access *out);

/* The text of a name's annotation. `*out` is NULL if it is malformed. */
struct error *data_name_parse(const char *text, struct arena *arena, const struct data_name **out);
