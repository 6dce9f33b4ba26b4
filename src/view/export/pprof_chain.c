#include "view/export/pprof_chain.h"

/* A stack that was cut short has one more frame, which says so. */
enum { LONGEST_ID = 5, CHAIN_ROOM = (PROFILE_MAX_FRAMES + 1) * LONGEST_ID };

/* Puts a location before the `size` bytes that are there, and gives the new size. */
static uint32_t prepend_location(struct pprof_chain *chain, uint32_t size, uint32_t site)
{
    uint8_t bytes[LONGEST_ID];
    uint32_t count = 0;
    uint32_t id = site + 1;
    for (; id >= 0x80; id >>= 7)
        bytes[count++] = (uint8_t)(id | 0x80);
    bytes[count++] = (uint8_t)id;
    memcpy(chain->room + CHAIN_ROOM - size - count, bytes, count);
    return size + count;
}

bool pprof_chain_pack(struct pprof_chain *chain, const struct profile *profile,
                      const struct profile_entry *entry, struct bytes *out)
{
    if (!chain->room && !(chain->room = malloc(CHAIN_ROOM)))
        return false;
    const struct stack_node *stacks = profile->stacks.items;
    for (uint32_t at = entry->stack;; at = stacks[at].caller) {
        while (chain->links.count && VEC_LAST(&chain->links).stack > at)
            chain->links.count--;
        if (!at || (chain->links.count && VEC_LAST(&chain->links).stack == at))
            break;
        if (!VEC_PUSH(&chain->unlinked, at))
            return false;
    }
    uint32_t size = chain->links.count ? VEC_LAST(&chain->links).size : 0;
    while (chain->unlinked.count) {
        uint32_t at = chain->unlinked.items[--chain->unlinked.count];
        size = prepend_location(chain, size, stacks[at].site);
        if (!VEC_PUSH(&chain->links, (struct pprof_link){at, size}))
            return false;
    }
    if (!entry->stack)
        size = prepend_location(chain, 0, entry->site);
    *out = (struct bytes){chain->room + CHAIN_ROOM - size, size};
    return true;
}

void pprof_chain_cleanup(struct pprof_chain *chain)
{
    free(TAKE(chain->room));
    vec_cleanup(&chain->links);
    vec_cleanup(&chain->unlinked);
}
