/* What flame, export and diff share: an ordered profile in, and a file out. */
#pragma once

#include "base/file.h"
#include "cli/profile_input.h"

/* Reads the opened recordings. `inlines` defaults to whether they have stacks to unwind. */
struct error *picture_input_read(struct profile_input *input, struct profile_options options,
                                 enum tristate inlines, const struct notes *notes);

/* Finds the event of that name, with or without modifiers; for NULL, the first that has samples. */
struct error *picture_find_event(const struct profile *profile, const char *name, uint32_t *event);

/* Gives the recorded command or target if it is known, and else the recordings' names. */
struct error *picture_title(const struct profile_input *input, struct output *title);

/* A zeroed one is closed. */
struct picture_file {
    struct file_draft draft;
    struct output out;
};

/* Refuses a path that is one of the recordings. */
struct error *picture_file_open(struct picture_file *file, const char *path,
                                const struct input_options *input);
struct error *picture_file_commit(struct picture_file *file);
void picture_file_cleanup(struct picture_file *file);

bool path_has_suffix(const char *path, const char *suffix);
