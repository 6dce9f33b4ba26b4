/* The sockets at which processes offer their regions. It never waits. A zeroed one has none. */
#pragma once

#include "base/error.h"
#include "base/vec.h"
#include "preload/protocol.h"

struct offer {
    int32_t pid;
    struct heap_region *region; /* Its process may change it at any time, so it is untrusted. */
};

struct listener {
    VEC(int) sockets;
    VEC(int) callers;         /* They have connected, but have sent nothing yet. */
    VEC(struct offer) offers; /* Whoever takes one out must close its region. */
};

struct error *listener_add_socket(struct listener *listener, uint64_t number);
/* Adds to `offers` all that have arrived. */
struct error *listener_poll(struct listener *listener);
void listener_cleanup(struct listener *listener);

/* Tells the process to stop writing, and unmaps the region. `region` may be NULL. */
void region_close(struct heap_region *region);
