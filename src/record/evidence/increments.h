/* Turns each batch of records into the evidence that the journal lacks for it. One thread at a
 * time. */
#pragma once

#include "machine/evidence.h"

#include <stdatomic.h>

struct increments;

/* Both are borrowed. Once `*stop` is true, what increments_make gives is of no use. */
struct error *increments_new(const struct recording_header *header, const atomic_bool *stop,
                             struct increments **out);
/* Copies what `gathered` has gained, but borrows its descriptors and strings. */
struct error *increments_supply(struct increments *increments, const struct evidence *gathered);
/* `increment` is left empty if there is nothing to add. */
struct error *increments_make(struct increments *increments, struct bytes records,
                              byte_vec *increment);
void increments_free(struct increments *increments);
DEFINE_CLEANUP(increments, increments_free)
