/* Asking the kernel for memory ahead of its use. */
#pragma once

#include "base/cursor.h"
#include "base/error.h"

/*
 * Faults in memory that is about to be filled. One call costs less than a fault for each page, and
 * a page that is read before it is written faults twice and interrupts the other threads.
 */
void pages_populate(void *memory, size_t size);

/* Calls `fill`, while another worker faults in the two ranges that it is about to fill. */
struct error *pages_populate_during(unsigned workers, struct bytes first, struct bytes second,
                                    struct error *(*fill)(void *context), void *context);
