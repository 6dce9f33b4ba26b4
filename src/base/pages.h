/* Asking the kernel for memory ahead of its use. */
#pragma once

#include <stddef.h>

/*
 * Faults in memory that is about to be filled. One call costs less than a fault for each page, and
 * a page that is read before it is written faults twice and interrupts the other threads.
 */
void pages_populate(void *memory, size_t size);
