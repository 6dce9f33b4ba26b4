/*
 * A folder in which batches wait for the server, a file each. Files appear whole, and go only once
 * the server has them, so a crash loses nothing. Threads and processes may share a folder.
 */
#pragma once

#include "fleet/upload.h"

/* Makes the folder if it is missing, and checks that nobody else may write to it. */
struct error *spool_prepare(const char *folder);

/*
 * Stores a batch. It then removes the oldest others until all have at most `limit` bytes, and gives
 * their number.
 */
struct error *spool_add(const char *folder, const struct batch *batch, uint64_t limit,
                        size_t *dropped);

/* Sends and removes what waits, the oldest first. A damaged file is set aside, with a warning. */
struct error *spool_send(const char *folder, struct server *server, const struct notes *notes,
                         uint64_t *samples);

/* Returns true for a directory that is no recording. */
bool is_spool(const char *path);
/* Returns how many batches wait. */
size_t spool_count(const char *folder);

/* Appends the contents of a spooled file to `batch`. A damaged one adds nothing. */
struct error *spool_decode(struct bytes file, struct batch *batch);
