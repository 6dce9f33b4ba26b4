/* Has a server sum the samples that a URL chooses. */
#pragma once

#include "fleet/answers.h"
#include "fleet/server.h"

/* Open the server, and zero the rest. */
struct query {
    struct server server;
    struct answers answers;
};

/* Finds the chosen events and times, and opens `answers.session`, which stands for them. */
struct error *query_open(struct query *query, const struct session_options *options);
/* Adds the chosen samples to a profile, once. */
struct error *query_add_to(struct query *query, struct profile *profile, const struct notes *notes);
void query_cleanup(struct query *query);
