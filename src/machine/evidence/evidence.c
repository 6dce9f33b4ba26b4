#include "machine/evidence/evidence.h"

#include "base/clock.h"
#include "base/sort.h"
#include "machine/vdso.h"

#include <sys/stat.h>

/* How many symbols may start between a symbol's start and an address that it covers. */
enum { NESTING_LIMIT = 64 };

bool is_anonymous_path(const char *path)
{
    if (path[0] != '/')
        return !path[0] || (path[0] == '[' && strcmp(path, VDSO_PATH) != 0);
    static const char *const prefixes[] = {"//anon", "/dev/zero", "/anon_hugepage", "/SYSV"};
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (path[1] == prefixes[i][1] && !strncmp(path, prefixes[i], strlen(prefixes[i])))
            return true;
    return false;
}

bool is_named_region_path(const char *path)
{
    return !strncmp(path, "[anon:", strlen("[anon:"));
}

bool is_jitdump_path(const char *path)
{
    const char *name = strrchr(path, '/');
    return name && !strncmp(name, "/jit-", strlen("/jit-")) && strstr(name, ".dump");
}

uint64_t file_key_hash(const struct file_key *key)
{
    return hash_pair(hash_bytes(key->path, strlen(key->path)), key->inode);
}

bool file_key_matches(const struct file_key *a, const struct file_key *b)
{
    return a->inode == b->inode && a->major == b->major && a->minor == b->minor &&
           (!a->generation || !b->generation || a->generation == b->generation) &&
           !strcmp(a->path, b->path);
}

static int compare_symbols(const void *left, const void *right)
{
    const struct symbol *a = left;
    const struct symbol *b = right;
    if (a->start != b->start)
        return COMPARE(a->start, b->start);
    return a->size != b->size ? COMPARE(b->size, a->size) : COMPARE(b->source, a->source);
}

void symbols_sort(symbol_vec *symbols)
{
    VEC_SORT(symbols, compare_symbols);
    size_t kept = 0;
    VEC_EACH (symbol, symbols)
        if (!kept || compare_symbols(&symbols->items[kept - 1], symbol))
            symbols->items[kept++] = *symbol;
    symbols->count = kept;
}

const struct symbol *symbols_find(const symbol_vec *symbols, uint64_t address)
{
    size_t end = count_at_or_below(symbols->items, symbols->count, sizeof(struct symbol), address);
    for (size_t i = end; i > 0 && end - i < NESTING_LIMIT; i--)
        if (address - symbols->items[i - 1].start < symbols->items[i - 1].size)
            return &symbols->items[i - 1];
    return NULL;
}

static int compare_annotations(const void *left, const void *right)
{
    const struct annotation *a = left;
    const struct annotation *b = right;
    return a->address != b->address ? COMPARE(a->address, b->address) : COMPARE(a->kind, b->kind);
}

void file_evidence_sort(struct file_evidence *file)
{
    symbols_sort(&file->symbols);
    VEC_SORT(&file->annotations, compare_annotations);
}

bool file_evidence_is_rewritten(const struct file_evidence *file)
{
    struct stat status;
    if (file->fd < 0 || file->is_copy || file->state != FILE_IS_ELF)
        return false;
    return fstat(file->fd, &status) || file->size != (uint64_t)status.st_size ||
           file->modified != timespec_ns(status.st_mtim);
}

struct file_evidence *evidence_add_file(struct evidence *evidence, const struct file_key *key,
                                        uint64_t since)
{
    struct file_evidence *file = ARENA_NEW(&evidence->arena, struct file_evidence);
    if (!file)
        return NULL;
    uint64_t hash = file_key_hash(key);
    *file = (struct file_evidence){.key = *key, .since = since, .fd = -1, .root_fd = -1};
    file->key.path = arena_string(&evidence->arena, key->path);
    file->earlier = table_get_pointer(&evidence->files_by_hash, hash);
    bool added = file->key.path && VEC_PUSH(&evidence->files, file) &&
                 table_put_pointer(&evidence->files_by_hash, hash, file);
    return added ? file : NULL;
}

struct jit_evidence *evidence_add_jit(struct evidence *evidence, int32_t pid, uint64_t alive_at,
                                      enum symbol_source source)
{
    struct jit_evidence *jit = malloc(sizeof *jit);
    if (!jit || !VEC_PUSH(&evidence->jits, jit)) {
        free(jit);
        return NULL;
    }
    *jit = (struct jit_evidence){.pid = pid, .alive_at = alive_at, .source = source};
    jit->earlier = table_get_pointer(&evidence->jits_by_pid, (uint32_t)pid);
    return table_put_pointer(&evidence->jits_by_pid, (uint32_t)pid, jit) ? jit : NULL;
}

static void jit_free(struct jit_evidence *jit)
{
    vec_cleanup(&jit->entries);
    arena_cleanup(&jit->names);
    free(jit);
}

void evidence_drop_jits_before(struct evidence *evidence, uint64_t time)
{
    size_t kept = 0;
    VEC_EACH (jit, &evidence->jits) {
        (*jit)->earlier = NULL;
        if ((*jit)->ended_at && (*jit)->ended_at < time)
            jit_free(*jit);
        else
            evidence->jits.items[kept++] = *jit;
    }
    evidence->jits.count = kept;
    /* The recorder never looks one up. */
    table_cleanup(&evidence->jits_by_pid);
}

struct file_evidence *evidence_file_at(const struct evidence *evidence, const struct file_key *key,
                                       uint64_t offset, uint64_t time)
{
    if (!evidence->files.count)
        return NULL;
    struct file_evidence *file = table_get_pointer(&evidence->files_by_hash, file_key_hash(key));
    struct file_evidence *whole = NULL;
    for (; file; file = file->earlier) {
        if (file->since > time || !file_key_matches(&file->key, key))
            continue;
        if (zip_member_holds(&file->member, offset))
            return file;
        /* Other parts of an archive may have been mapped since its member was. */
        if (!file->member.size && file->state != FILE_IS_OTHER)
            return whole ?: file;
        if (!file->member.size && !whole)
            whole = file;
    }
    return whole;
}

static uint64_t build_hash(const char *path, const struct build_id *id)
{
    return hash_pair(hash_bytes(path, strlen(path)), hash_bytes(id->bytes, id->size));
}

struct error *evidence_of_mapping(struct evidence *evidence, const struct mmap_record *mmap,
                                  uint64_t time, struct file_evidence **out)
{
    struct file_key key = file_key_of(mmap);
    *out = mmap->build_id.size ? NULL : evidence_file_at(evidence, &key, mmap->offset, time);
    if (!mmap->build_id.size)
        return NULL;
    for (; evidence->files_indexed_by_build < evidence->files.count;
         evidence->files_indexed_by_build++) {
        struct file_evidence *file = evidence->files.items[evidence->files_indexed_by_build];
        uint64_t hash = build_hash(file->key.path, &file->build_id);
        file->earlier_build = table_get_pointer(&evidence->files_by_build, hash);
        TRY_ALLOC(!file->build_id.size || table_put_pointer(&evidence->files_by_build, hash, file));
    }
    *out = table_get_pointer(&evidence->files_by_build, build_hash(mmap->path, &mmap->build_id));
    while (*out && (*out)->since > time && (*out)->earlier_build)
        *out = (*out)->earlier_build;
    return NULL;
}

bool evidence_proves_content(const struct evidence *evidence, const struct file_evidence *file,
                             uint64_t time)
{
    return evidence_file_at(evidence, &file->key, file->member.offset, time) == file;
}

struct jit_evidence *evidence_jit(const struct evidence *evidence, int32_t pid, uint64_t from,
                                  uint64_t until, enum symbol_source source)
{
    struct jit_evidence *jit = table_get_pointer(&evidence->jits_by_pid, (uint32_t)pid);
    while (jit && !(jit->source == source && jit->alive_at >= from && jit->alive_at < until))
        jit = jit->earlier;
    return jit;
}

void evidence_cleanup(struct evidence *evidence)
{
    VEC_EACH (file, &evidence->files) {
        fd_cleanup(&(*file)->fd);
        vec_cleanup(&(*file)->segments);
        vec_cleanup(&(*file)->symbols);
        vec_cleanup(&(*file)->annotations);
    }
    VEC_EACH (jit, &evidence->jits)
        jit_free(*jit);
    vec_cleanup(&evidence->decoded);
    vec_cleanup(&evidence->files);
    vec_cleanup(&evidence->jits);
    vec_cleanup(&evidence->maps_entries);
    vec_cleanup(&evidence->kernel_symbols);
    table_cleanup(&evidence->files_by_hash);
    table_cleanup(&evidence->files_by_build);
    table_cleanup(&evidence->jits_by_pid);
    arena_cleanup(&evidence->increment_arena);
    arena_cleanup(&evidence->arena);
    *evidence = (struct evidence){0};
}
