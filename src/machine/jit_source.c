#include "machine/jit_source.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/sort.h"

#define PROMPT_ANNOUNCEMENT (25 * NS_PER_MS)
#define WRITING_A_WHOLE_MAP (2 * NS_PER_SECOND)

static void drop_index(struct jit_source *source)
{
    if (source->table)
        jit_table_free(TAKE(source->table));
    free(TAKE(source->used));
}

struct error *jit_source_index(struct jit_source *source)
{
    drop_index(source);
    if (!source->entries.count)
        return NULL;
    TRY_ALLOC(source->used = calloc(source->entries.count, sizeof *source->used));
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
    atomic_store_explicit(&source->used[match.entry - source->entries.items], true,
                          memory_order_relaxed);
    /* Entries that were announced together in the past have a clear winner: the last. */
    match.ambiguous &= match.announced_later || !match.entry->since;
    if (!match.entry->name)
        match.entry = NULL;
    return match;
}

static uint64_t last_byte(const struct jit_entry *entry)
{
    return entry->start + MIN(MAX(entry->size, 1) - 1, UINT64_MAX - entry->start);
}

struct error *jit_source_keep_used(const struct jit_source *source, struct arena *arena,
                                   jit_entry_vec *kept)
{
    /* By start; each value becomes the last byte that it or any earlier one reaches. */
    AUTO(vec) VEC(struct keyed) used = {0};
    for (size_t i = 0; source->table && i < source->entries.count; i++) {
        const struct jit_entry *entry = &source->entries.items[i];
        if (source->used[i])
            TRY_ALLOC(VEC_PUSH(&used, (struct keyed){entry->start, last_byte(entry)}));
    }
    if (!used.count)
        return NULL;
    TRY_ALLOC(sort_keyed(used.items, used.count));
    for (size_t i = 1; i < used.count; i++)
        used.items[i].value = MAX(used.items[i].value, used.items[i - 1].value);
    VEC_EACH (entry, &source->entries) {
        size_t begun =
            count_at_or_below(used.items, used.count, sizeof *used.items, last_byte(entry));
        if (!begun || used.items[begun - 1].value < entry->start)
            continue;
        struct jit_entry copy = {entry->start, entry->size, entry->since};
        if (entry->name)
            TRY_ALLOC(copy.name = arena_string(arena, entry->name));
        TRY_ALLOC(VEC_PUSH(kept, copy));
    }
    return NULL;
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
