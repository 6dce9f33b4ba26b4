/* Works out the rules by which the library gets past wrappers; see preload/site_rule.h. */
#pragma once

#include "machine/machine.h"
#include "preload/protocol.h"

/*
 * Finishes the walk of a HEAP_MESSAGE_BLOCK_AND_STACK over its body, and gives the site. The rules
 * that it finds go into the region, so that the library needs no help with them again.
 */
struct error *sites_walk(struct resolver *resolver, const struct moment *moment,
                         struct heap_region *region, struct bytes body, uint64_t *site);

/* Withdraws all rules, as when other code may have taken the place of theirs. */
void sites_forget(struct heap_region *region);
