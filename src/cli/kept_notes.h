/* Keeps a copy of a command's messages, for a page that will be read without them. */
#pragma once

#include "base/intern.h"
#include "cli/command.h"

#include <pthread.h>

/* A zeroed one keeps nothing. */
struct kept_notes {
    struct invocation *invocation;
    const struct notes *shown;
    struct notes keeping;
    pthread_mutex_t lock;
    struct interner texts;
    bool has_failed;
};

/* Replaces the invocation's notes until the cleanup, which must come after its sessions' end. */
void kept_notes_start(struct kept_notes *kept, struct invocation *invocation);
/* Appends each message once, in an order that does not depend on threads. They are borrowed. */
struct error *kept_notes_list(const struct kept_notes *kept, string_vec *texts);
void kept_notes_cleanup(struct kept_notes *kept);
