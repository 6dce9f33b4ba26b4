#include "fleet/server.h"

#include <fnmatch.h>

enum {
    HTTP_OK = 200,
    MESSAGE_MAX = 400,
    /* A server says nothing while it sums. */
    CHANGE_SILENCE_SECONDS = 60,
    SELECT_SILENCE_SECONDS = 600,
};

/* These are the exceptions UNKNOWN_TABLE and UNKNOWN_DATABASE. */
#define MISSING_PATTERN "Code: @(60|81)[,.]*"

struct error *server_open(struct server *server)
{
    return http_open(&server->options, &server->http);
}

void server_cleanup(struct server *server)
{
    http_cleanup(&server->http);
    fleet_url_cleanup(&server->url);
}

static struct error *refusal(const struct server *server, long status, struct output *answer)
{
    TRY_ALLOC(output_text(answer));
    const char *password = server->options.password, *text = answer->data;
    if (status / 100 == 3)
        text = "it redirects, which locus does not follow; use the URL that it leads to";
    else if (password && *password && strstr(text, password))
        text = "its message is left out, since it has the password in it";
    return error_new(fnmatch(MISSING_PATTERN, text, FNM_EXTMATCH) ? ERROR_SYSTEM : ERROR_NOT_FOUND,
                     "%s answers with status %ld: %.*s", server->url.server, status,
                     (int)MIN(strcspn(text, "\r\n"), MESSAGE_MAX), text);
}

/* If the request has a body of its own, the statement goes in the URL. */
static struct error *post(struct server *server, const char *statement, const char *parameters,
                          struct http_request request, struct output *answer)
{
    AUTO(output) struct output url = {0};
    /* Otherwise the server may say that all is well, and fail halfway through the answer. */
    output_printf(&url, "%s?wait_end_of_query=1%s", server->url.server, parameters);
    if (request.body.size || request.file_name) {
        output_string(&url, "&query=");
        for (const char *at = statement; *at; at++)
            output_printf(&url, "%%%02X", (unsigned char)*at);
    } else {
        request.body = (struct bytes){(const uint8_t *)statement, strlen(statement)};
    }
    TRY_ALLOC(request.url = output_text(&url));
    long status = 0;
    struct error *error = http_post(server->http, &request, &status, answer);
    if (error)
        return error_wrap(error, "%s", server->url.server);
    return status == HTTP_OK ? NULL : refusal(server, status, answer);
}

struct error *server_change(struct server *server, const char *statement, struct bytes rows)
{
    AUTO(output) struct output answer = {0};
    struct http_request request = {.body = rows, .silence_seconds = CHANGE_SILENCE_SECONDS};
    /* A Distributed table must not answer before its shards have the rows. */
    TRY(post(server, statement, "&insert_distributed_sync=1", request, &answer));
    /* A page that greets every request has stored nothing. */
    return answer.size ? refusal(server, HTTP_OK, &answer) : NULL;
}

struct error *server_select(struct server *server, const char *statement, const struct bytes *ids,
                            struct output *answer)
{
    struct http_request request = {.silence_seconds = SELECT_SILENCE_SECONDS};
    if (!ids)
        return post(server, statement, "", request, answer);
    request.body = *ids;
    request.file_name = "wanted";
    return post(server, statement, "&wanted_structure=id%20UInt64&wanted_format=RowBinary", request,
                answer);
}
