#include "fleet/http.h"

static struct error *refuse(void)
{
    return error_new(ERROR_UNSUPPORTED,
                     "this locus was built without libcurl, which it needs to reach a server");
}

struct error *http_open(UNUSED const struct http_options *options, UNUSED struct http **out)
{
    return refuse();
}

void http_close(UNUSED struct http *http)
{
}

struct error *http_post(UNUSED struct http *http, UNUSED const struct http_request *request,
                        UNUSED long *status, UNUSED struct output *answer)
{
    return refuse();
}
