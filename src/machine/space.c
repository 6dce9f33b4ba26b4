/*
 * A treap. A change first makes its path private, which may fail, and then relinks, which cannot.
 */
#include "machine/space.h"

#include "base/table.h"

struct space {
    struct mapping mapping;
    struct space *below, *above;
    uint32_t references;
    uint32_t priority;
};

struct space *space_share(struct space *space)
{
    if (space)
        space->references++;
    return space;
}

void space_release(struct space *space)
{
    while (space && --space->references == 0) {
        struct space *above = space->above;
        space_release(space->below);
        free(space);
        space = above;
    }
}

static bool make_private(struct space **link)
{
    struct space *shared = *link;
    if (shared->references == 1)
        return true;
    struct space *copy = malloc(sizeof *copy);
    if (!copy)
        return false;
    *copy = (struct space){shared->mapping, space_share(shared->below), space_share(shared->above),
                           .references = 1, .priority = shared->priority};
    shared->references--;
    *link = copy;
    return true;
}

static struct space **toward(struct space *node, uint64_t start)
{
    return start < node->mapping.start ? &node->below : &node->above;
}

/* The link that holds, or would hold, the mapping at `start`. NULL when memory runs out. */
static struct space **private_path(struct space **link, uint64_t start)
{
    for (; *link; link = toward(*link, start)) {
        if (!make_private(link))
            return NULL;
        if ((*link)->mapping.start == start)
            break;
    }
    return link;
}

/* A priority from a node's address is one that a recording cannot choose. */
static uint32_t draw_priority(const struct space *node, uint64_t salt)
{
    return (uint32_t)hash_u64(hash_pair((uintptr_t)node, salt));
}

static bool insert(struct space **link, const struct mapping *mapping, uint32_t least_priority)
{
    struct space *added = private_path(link, mapping->start) ? malloc(sizeof *added) : NULL;
    if (!added)
        return false;
    *added = (struct space){*mapping, .references = 1,
                            .priority = MAX(draw_priority(added, 0), least_priority)};
    while (*link && (*link)->priority > added->priority)
        link = toward(*link, mapping->start);
    struct space **below = &added->below;
    struct space **above = &added->above;
    for (struct space *rest = *link; rest;) {
        struct space ***side = rest->mapping.start < mapping->start ? &below : &above;
        **side = rest;
        *side = toward(rest, mapping->start);
        rest = **side;
    }
    *below = *above = NULL;
    *link = added;
    return true;
}

static bool remove_at(struct space **link)
{
    struct space *removed = *link;
    uint64_t start = removed->mapping.start;
    if (!private_path(&removed->below, start) || !private_path(&removed->above, start))
        return false;
    struct space *below = removed->below;
    struct space *above = removed->above;
    while (below && above) {
        struct space **higher = below->priority > above->priority ? &below : &above;
        *link = *higher;
        link = toward(*higher, start);
        *higher = *link;
    }
    *link = below ? below : above;
    free(removed);
    return true;
}

static bool cut_out(struct space **space, uint64_t old_start, uint64_t start, uint64_t end)
{
    struct space **link = private_path(space, old_start);
    if (!link || !*link)
        return false;
    struct mapping *old = &(*link)->mapping;
    struct mapping tail = *old;
    tail.offset += end - tail.start;
    tail.start = end;
    if (old->start < start) {
        old->end = start;
        return tail.end <= end || insert(space, &tail, 0);
    }
    if (tail.end <= end)
        return remove_at(link);
    *old = tail;
    return true;
}

/*
 * Puts a mapping in the place of one with the same bounds. It keeps the higher of two priorities,
 * so that what is often replaced rises toward the root, and each new version copies a shorter path.
 */
static bool replace(struct space **space, const struct mapping *mapping)
{
    struct space **link = private_path(space, mapping->start);
    if (!link || !*link)
        return false;
    uint32_t priority = draw_priority(*link, mapping->since);
    if (priority > (*link)->priority)
        return remove_at(link) && insert(space, mapping, priority);
    (*link)->mapping = *mapping;
    return true;
}

bool space_map(struct space **space, const struct mapping *mapping)
{
    if (mapping->start >= mapping->end)
        return true;
    for (;;) {
        const struct mapping *old = space_next(*space, mapping->start);
        if (!old || old->start >= mapping->end)
            return !mapping->module || insert(space, mapping, 0);
        if (mapping->module && old->start == mapping->start && old->end == mapping->end)
            return replace(space, mapping);
        if (!cut_out(space, old->start, mapping->start, mapping->end))
            return false;
    }
}

const struct mapping *space_find(const struct space *space, uint64_t address)
{
    while (space && address - space->mapping.start >= space->mapping.end - space->mapping.start)
        space = address < space->mapping.start ? space->below : space->above;
    return space ? &space->mapping : NULL;
}

const struct mapping *space_next(const struct space *space, uint64_t address)
{
    const struct mapping *found = NULL;
    for (; space; space = space->mapping.end > address ? space->below : space->above)
        if (space->mapping.end > address)
            found = &space->mapping;
    return found;
}
