/* Finds the process and the time that a user means by an address, without naming anything. */
#pragma once

#include "session/session.h"

struct address_query {
    const char *object; /* a module's name or path, of which `address` is an offset; or NULL */
    uint64_t address;
    int32_t pid;   /* or -1 */
    uint64_t time; /* or 0 */
};

struct address_context {
    int32_t pid;
    struct task task;
    uint64_t address; /* virtual */
    enum privilege privilege;
    enum address_kind kind;
    bool was_sampled;
};

/*
 * Takes the sample nearest the query's time, or the first, that has the address as its own, in its
 * call chain or as its data. Failing that, one whose process has the address mapped.
 */
struct error *address_search(struct session *session, const struct address_query *query,
                             struct address_context *out);
