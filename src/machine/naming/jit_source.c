#include "machine/naming/jit_source.h"

#include "base/clock.h"
#include "base/file.h"

#define PROMPT_ANNOUNCEMENT (25 * NS_PER_MS)
#define WRITING_A_WHOLE_MAP (2 * NS_PER_SECOND)

static void drop_index(struct jit_source *source)
{
    if (source->table)
        jit_table_free(TAKE(source->table));
}

struct error *jit_source_index(struct jit_source *source)
{
    drop_index(source);
    if (!source->entries.count)
        return NULL;
    return jit_table_build(source->entries.items, source->entries.count, &source->table);
}

struct error *jit_source_read_dump(struct jit_source *source, int fd, const char *name, bool timed)
{
    AUTO(file_view) struct file_view file = {0};
    TRY(file_view_of_fd(&file, fd, name));
    if (file.size <= source->position)
        return NULL;
    size_t kept = source->entries.count;
    /* The index points into the entries, which may move. */
    drop_index(source);
    TRY(jitdump_parse((struct bytes){file.data, file.size}, name, &source->position,
                      &source->header, &source->arena, &source->entries));
    if (!timed || source->header.arch_timestamps) {
        for (size_t i = kept; i < source->entries.count; i++) {
            source->entries.items[i].since = 0;
            if (source->entries.items[i].name)
                source->entries.items[kept++] = source->entries.items[i];
        }
        source->entries.count = kept;
    }
    return jit_source_index(source);
}

/* A map that is written long after the fact arrives in pieces, whose dates tell nothing apart. */
static struct jit_match doubt_late_entry(const struct jit_source *source, struct jit_match match,
                                         uint64_t address, uint64_t time)
{
    uint64_t prompt_from = match.entry->since - MIN(match.entry->since, PROMPT_ANNOUNCEMENT);
    if (time >= prompt_from) {
        match.from = MAX(match.from, prompt_from);
        return match;
    }
    match.until = MIN(match.until, prompt_from);
    struct jit_match last =
        jit_table_find(source->table, address, match.entry->since + WRITING_A_WHOLE_MAP);
    match.start = MAX(match.start, last.start);
    match.end = MIN(match.end, last.end);
    if (last.entry && last.entry->name && match.entry->name &&
        strcmp(last.entry->name, match.entry->name) != 0) {
        match.entry = last.entry;
        match.ambiguous = true;
    }
    return match;
}

struct jit_match jit_source_find(const struct jit_source *source, uint64_t address, uint64_t time)
{
    if (!source || !source->table)
        return (struct jit_match){.until = UINT64_MAX, .end = UINT64_MAX};
    if (source->expires && time >= source->expires)
        return (struct jit_match){.from = source->expires, .until = UINT64_MAX, .end = UINT64_MAX};
    struct jit_match match = jit_table_find(source->table, address, time);
    if (source->expires)
        match.until = MIN(match.until, source->expires);
    if (!match.entry)
        return match;
    if (match.announced_later)
        match = doubt_late_entry(source, match, address, time);
    /* Entries that were announced together in the past have a clear winner: the last. */
    match.ambiguous &= match.announced_later || !match.entry->since;
    match.ambiguous |= match.is_in_margin;
    if (!match.entry->name)
        match.entry = NULL;
    return match;
}

void jit_source_free(struct jit_source *source)
{
    if (!source)
        return;
    drop_index(source);
    vec_cleanup(&source->entries);
    arena_cleanup(&source->arena);
    free(source);
}
