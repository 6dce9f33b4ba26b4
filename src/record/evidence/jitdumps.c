#include "record/evidence/jitdumps.h"

#include "base/file.h"

#include <errno.h>
#include <signal.h>

struct followed_dump {
    const struct file_evidence *file;
    struct jit_evidence *jit;
    struct arena arena;
    jit_entry_vec entries;
    struct jitdump_header header;
    uint64_t position;
    bool has_ended;
};

struct error *dumps_follow(struct followed_dumps *dumps, struct evidence *evidence,
                           const struct mmap_record *mmap, uint64_t time)
{
    struct file_key key = file_key_of(mmap);
    struct followed_dump dump = {.file = evidence_file(evidence, &key, time)};
    if (!dump.file || dump.file->fd < 0)
        return NULL;
    /* A dump that is mapped again is begun again, perhaps by another process. */
    VEC_EACH (earlier, &dumps->all)
        earlier->has_ended |= earlier->file == dump.file;
    dump.jit = evidence_add_jit(evidence, mmap->pid, time, SOURCE_JITDUMP);
    TRY_ALLOC(dump.jit && VEC_PUSH(&dumps->all, dump));
    return NULL;
}

static struct error *read_dump(struct followed_dump *dump, bool is_timed)
{
    const char *path = dump->file->key.path;
    AUTO(file_view) struct file_view view = {0};
    TRY(file_view_of_fd(&view, dump->file->fd, path));
    if (view.size <= dump->position)
        return NULL;
    size_t first = dump->entries.count;
    TRY(jitdump_parse((struct bytes){view.data, view.size}, path, &dump->position, &dump->header,
                      &dump->arena, &dump->entries));
    bool has_times = is_timed && !dump->header.arch_timestamps;
    for (size_t i = first; i < dump->entries.count; i++) {
        struct jit_entry entry = dump->entries.items[i];
        entry.since = has_times ? entry.since : 0;
        if (has_times || entry.name)
            TRY_ALLOC(VEC_PUSH(&dump->jit->entries, entry));
    }
    return NULL;
}

/* Its entries have been written, and their names are about to go. */
static void dump_cleanup(struct followed_dump *dump)
{
    dump->jit->ended_at = 1;
    vec_cleanup(&dump->entries);
    arena_cleanup(&dump->arena);
}

struct error *dumps_read(struct followed_dumps *dumps)
{
    size_t kept = 0;
    VEC_EACH (dump, &dumps->all) {
        if (dump->has_ended)
            dump_cleanup(dump);
        else
            dumps->all.items[kept++] = *dump;
    }
    dumps->all.count = kept;
    VEC_EACH (dump, &dumps->all) {
        dump->has_ended = kill(dump->jit->pid, 0) && errno == ESRCH;
        TRY(error_if_fatal(read_dump(dump, dumps->are_timed)));
    }
    return NULL;
}

void dumps_cleanup(struct followed_dumps *dumps)
{
    VEC_EACH (dump, &dumps->all)
        dump_cleanup(dump);
    vec_cleanup(&dumps->all);
}
