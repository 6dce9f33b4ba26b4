/* The kernel's ring buffers: one for each CPU, or for each thread, shared by its counters. */
#pragma once

#include "events/counters.h"

struct ring {
    struct perf_event_mmap_page *control; /* The data follows this page. */
    size_t data_size;
    u32_vec fds;      /* These counters write to it. They are borrowed. */
    size_t fds_ended; /* So many at the front belong to threads that are gone. */
    bool is_side_band;
};

/* Zeroed is empty. */
struct rings {
    VEC(struct ring) all; /* Those of side-band records come first. */
    bool were_full;       /* One had no room left for a large record. */
    byte_vec joined;      /* This holds a record that its ring's end split. */
};

/* `pages` is a power of two, or 0 for the default. Shrinks them to the locked memory allowed. */
struct error *rings_open(struct rings *rings, const struct counters *counters, uint32_t pages,
                         const struct notes *notes);

/* Returns the size that rings for stack copies are likely to get, before any is opened. */
size_t rings_largest_size(size_t ring_count, uint32_t pages);

typedef struct error *records_consumer(void *context, struct bytes records);

/* Hands over all the whole records in one ring, and frees their room. */
struct error *ring_drain(struct rings *rings, struct ring *ring, records_consumer *consume,
                         void *context);
/* The descriptor to poll, or -1. After POLLHUP on it, add one to `fds_ended`. */
int ring_poll_fd(const struct ring *ring);
/* Returns how many bytes of samples all the rings hold. */
size_t rings_sample_size(const struct rings *rings);
bool rings_keep_side_band_apart(const struct rings *rings);
void rings_cleanup(struct rings *rings);
