/* Runs statements through ClickHouse's HTTP interface. */
#pragma once

#include "fleet/http.h"
#include "fleet/url.h"

/* Fill in the first two fields, and zero the rest. One thread at a time may use it. */
struct server {
    struct fleet_url url;
    struct http_options options;
    struct http *http;
};

/* Loads libcurl, and contacts nobody. */
struct error *server_open(struct server *server);
void server_cleanup(struct server *server);

/*
 * Each of these fails with ERROR_NOT_FOUND if the database or a table is missing. Errors name the
 * server, and never hold the password.
 */

/* Runs a statement that has no result. `rows` are the data of an INSERT, or else empty. */
struct error *server_change(struct server *server, const char *statement, struct bytes rows);
/* If `ids` is not NULL, the statement is short, and may use them as the table `wanted`. */
struct error *server_select(struct server *server, const char *statement, const struct bytes *ids,
                            struct output *answer);
