/* POST requests, through libcurl. Certificates are verified, and no redirect is followed. */
#pragma once

#include "base/output.h"

/* The strings are borrowed. All may be NULL. */
struct http_options {
    const char *user, *password;
    const char *ca_file; /* It takes the place of the system's certificate authorities. */
    /* This is asked at least once a second during a request, which it ends by returning true. */
    bool (*is_cancelled)(void *context);
    void *context;
};

struct http_request {
    const char *url;
    struct bytes body;
    const char *file_name; /* If this is set, the body is sent as a form's file of that name. */
    long silence_seconds;  /* The request fails once no byte has moved for so long. */
};

/* One thread at a time may use it. It keeps its connection between requests. */
struct http;

struct error *http_open(const struct http_options *options, struct http **out);
void http_close(struct http *http);
DEFINE_CLEANUP(http, http_close)

/* Appends the answer to `answer`, which is in memory. Any status is a success. */
struct error *http_post(struct http *http, const struct http_request *request, long *status,
                        struct output *answer);
