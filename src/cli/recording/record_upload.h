/* `record --upload`: each finished file is summed into a spool, which a thread sends. */
#pragma once

#include "cli/command.h"

/* Zeroed asks for nothing. */
struct upload_request {
    const char *url;
    string_vec labels;
    uint64_t limit; /* So many bytes may wait for the server. With 0 the default holds. */
};

struct record_upload;

/* Checks the request, before the command is forked. `*out` stays NULL if it has no URL. */
struct error *record_upload_open(const struct upload_request *request, const struct notes *notes,
                                 struct record_upload **out);
/* Starts to send, first what an earlier run with the same `output` has left. */
struct error *record_upload_start(struct record_upload *upload, const char *output);
/* Takes a finished file, and never waits for the server. A failure becomes a warning. */
void record_upload_add(struct record_upload *upload, const char *path);
/* Gives the server a few seconds for what is left, and says so if anything still waits. */
void record_upload_free(struct record_upload *upload);
DEFINE_CLEANUP(record_upload, record_upload_free)
