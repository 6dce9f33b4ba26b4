/* Sends a batch to a server. */
#pragma once

#include "fleet/batch.h"
#include "fleet/server.h"

/* Returns true once a batch that is being filled from `files` recordings should be sent. */
bool batch_is_full(const struct batch *batch, size_t files);

/*
 * Creates the database and the tables if they are missing. After a failure any part of the batch
 * may have been stored, and sending it again is safe.
 */
struct error *batch_send(const struct batch *batch, struct server *server);
