#include "fleet/http.h"

#include "base/late_library.h"

#include <curl/curl.h>

#define LIBCURL(name) LIBRARY_FUNCTION(http->library, name)
#define SET(option, value) (LIBCURL(curl_easy_setopt)(http->handle, option, value) == CURLE_OK)

enum { CONNECT_SECONDS = 10, ANSWER_MAX_MIB = 1024 };

struct http {
    struct http_options options;
    void *library;
    CURL *handle;
    char failure[CURL_ERROR_SIZE];
};

static size_t on_answer(char *data, UNUSED size_t one, size_t size, void *context)
{
    struct output *answer = context;
    if (answer->size + size > (size_t)ANSWER_MAX_MIB << 20)
        return 0;
    output_bytes(answer, data, size);
    return answer->failure ? 0 : size;
}

static int on_progress(void *context, UNUSED curl_off_t to_get, UNUSED curl_off_t got,
                       UNUSED curl_off_t to_send, UNUSED curl_off_t sent)
{
    const struct http_options *options = context;
    return options->is_cancelled && options->is_cancelled(options->context);
}

struct error *http_open(const struct http_options *options, struct http **out)
{
    AUTO(http) struct http *http = calloc(1, sizeof *http);
    TRY_ALLOC(http);
    http->options = *options;
    if (!(http->library = dlopen("libcurl.so.4", RTLD_NOW | RTLD_NODELETE)))
        return error_new(ERROR_UNSUPPORTED, "reaching a server needs libcurl: %s", dlerror());
    TRY_ALLOC(http->handle = LIBCURL(curl_easy_init)());
    TRY_ALLOC(SET(CURLOPT_NOSIGNAL, 1L) && SET(CURLOPT_ERRORBUFFER, http->failure) &&
              SET(CURLOPT_USERAGENT, "locus/" LOCUS_VERSION) &&
              SET(CURLOPT_USERNAME, options->user) && SET(CURLOPT_PASSWORD, options->password) &&
              SET(CURLOPT_CONNECTTIMEOUT, (long)CONNECT_SECONDS) &&
              SET(CURLOPT_LOW_SPEED_LIMIT, 1L) && SET(CURLOPT_WRITEFUNCTION, on_answer) &&
              SET(CURLOPT_XFERINFOFUNCTION, on_progress) &&
              SET(CURLOPT_XFERINFODATA, &http->options) && SET(CURLOPT_NOPROGRESS, 0L));
    TRY_ALLOC(!options->ca_file ||
              (SET(CURLOPT_CAINFO, options->ca_file) && SET(CURLOPT_CAPATH, NULL)));
#if LIBCURL_VERSION_NUM >= 0x075700
    /* Otherwise a cancelled request waits for a name server that does not answer. */
    (void)SET(CURLOPT_QUICK_EXIT, 1L);
#endif
    *out = TAKE(http);
    return NULL;
}

void http_close(struct http *http)
{
    if (http->handle)
        LIBCURL(curl_easy_cleanup)(http->handle);
    if (http->library)
        dlclose(http->library);
    free(http);
}

static bool set_body(struct http *http, const struct http_request *request, curl_mime **form)
{
    const char *data = request->body.size ? (const char *)request->body.data : "";
    if (!request->file_name)
        return SET(CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)request->body.size) &&
               SET(CURLOPT_POSTFIELDS, data);
    *form = LIBCURL(curl_mime_init)(http->handle);
    curl_mimepart *part = *form ? LIBCURL(curl_mime_addpart)(*form) : NULL;
    return part && !LIBCURL(curl_mime_name)(part, request->file_name) &&
           !LIBCURL(curl_mime_filename)(part, request->file_name) &&
           !LIBCURL(curl_mime_data)(part, data, request->body.size) && SET(CURLOPT_MIMEPOST, *form);
}

struct error *http_post(struct http *http, const struct http_request *request, long *status,
                        struct output *answer)
{
    curl_mime *form = NULL;
    CURLcode result = CURLE_OUT_OF_MEMORY;
    if (set_body(http, request, &form) && SET(CURLOPT_URL, request->url) &&
        SET(CURLOPT_LOW_SPEED_TIME, request->silence_seconds) && SET(CURLOPT_WRITEDATA, answer))
        result = LIBCURL(curl_easy_perform)(http->handle);
    (void)SET(CURLOPT_MIMEPOST, NULL);
    LIBCURL(curl_mime_free)(form);
    TRY_ALLOC(result != CURLE_OUT_OF_MEMORY && !answer->failure);
    if (result == CURLE_WRITE_ERROR)
        return error_new(ERROR_LIMIT, "the answer has over %d MiB; choose less", ANSWER_MAX_MIB);
    if (result != CURLE_OK)
        return error_new(ERROR_SYSTEM, "%s",
                         *http->failure ? http->failure : LIBCURL(curl_easy_strerror)(result));
    LIBCURL(curl_easy_getinfo)(http->handle, CURLINFO_RESPONSE_CODE, status);
    return NULL;
}
