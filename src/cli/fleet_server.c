#include "cli/fleet_server.h"

#include "base/file.h"

#include <stdio.h>

#define PASSWORD_VARIABLE "LOCUS_FLEET_PASSWORD"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

enum { CREDENTIAL_MAX = 4096 };

static char user[CREDENTIAL_MAX], password[CREDENTIAL_MAX];

static char *variable(const char *name)
{
    char *value = getenv(name);
    return value && *value ? value : NULL;
}

static struct error *read_credentials(const char *path)
{
    AUTO(vec) byte_vec contents = {0};
    TRY(file_read(path, CREDENTIAL_MAX - 1, &contents));
    char *line = (char *)contents.items, *colon = NULL;
    if (contents.count) {
        line +=
            strncmp(line, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) ? 0 : strlen(BYTE_ORDER_MARK);
        line[strcspn(line, "\r\n")] = 0;
        colon = strchr(line, ':');
    }
    if (!colon || colon == line)
        return error_new(ERROR_FORMAT, "%s must have one line, USER:PASSWORD", path);
    snprintf(user, sizeof user, "%.*s", (int)(colon - line), line);
    snprintf(password, sizeof password, "%s", colon + 1);
    return NULL;
}

struct error *fleet_server_open(struct server *server)
{
    char *secret = variable(PASSWORD_VARIABLE);
    if (secret) {
        snprintf(password, sizeof password, "%s", secret);
        explicit_bzero(secret, strlen(secret));
        unsetenv(PASSWORD_VARIABLE);
    }
    /* The file may be a pipe, which can be read only once. */
    const char *path = variable("LOCUS_FLEET_CREDENTIALS");
    if (!*user && path)
        TRY(read_credentials(path));
    if (!*user)
        snprintf(user, sizeof user, "%s",
                 variable("LOCUS_FLEET_USER") ?: (*password ? "default" : ""));
    server->options.user = *user ? user : NULL;
    server->options.password = *user ? password : NULL;
    server->options.ca_file = variable("LOCUS_FLEET_CA_FILE");
    return server_open(server);
}

struct error *fleet_session_open(const struct session_options *options, struct query *query,
                                 struct session **out)
{
    const char *path = options->recording.path;
    if (!is_fleet_url(path))
        return session_open(options, out);
    struct fleet_url *url = &query->server.url;
    TRY(fleet_url_parse(url, path));
    TRY(fleet_server_open(&query->server));
    /* Titles show what follows a name's last slash, which should be the host. */
    struct session_options named = *options;
    int length = (int)strlen(url->server);
    TRY_ALLOC(named.recording.path = arena_printf(
                  &url->arena, "%.*s%s", length - (path[length - 1] == '/'), path, path + length));
    TRY(query_open(query, &named));
    *out = query->answers.session;
    return NULL;
}
