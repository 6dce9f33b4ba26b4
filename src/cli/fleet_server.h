/* Reaches the server of a URL, as the user that the environment names. */
#pragma once

#include "fleet/query.h"

/*
 * Opens a server whose URL has been parsed. It takes the password out of the environment, where a
 * recorded command would have it on its stack. Call it before that command is forked.
 */
struct error *fleet_server_open(struct server *server);

/*
 * Does what session_open does, but the path may be a URL. Only then is `query` used: it owns
 * the session, and query_add_to gives the samples.
 */
struct error *fleet_session_open(const struct session_options *options, struct query *query,
                                 struct session **out);
