#include "fleet/spool.h"

#include "base/clock.h"
#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>

/* After this a file has a checksum of the rest, its samples, and each table's size and rows. */
static const char MAGIC[8] = "LOCUSUP1";

struct listing {
    struct dirent **entries; /* The oldest is first. */
    int count;
};

static void listing_cleanup(struct listing *listing)
{
    for (int i = 0; i < listing->count; i++)
        free(listing->entries[i]);
    free(listing->entries);
}

static int is_batch(const struct dirent *entry)
{
    return !fnmatch("+([0-9])-+([0-9]).rows", entry->d_name, FNM_EXTMATCH);
}

static struct error *list(const char *folder, struct listing *listing)
{
    listing->count = scandir(folder, &listing->entries, is_batch, versionsort);
    return listing->count < 0 ? error_errno(errno, "cannot read %s", folder) : NULL;
}

static const char *path_of(char path[PATH_MAX], const char *folder, const struct dirent *entry)
{
    return snprintf(path, PATH_MAX, "%s/%s", folder, entry->d_name) < PATH_MAX ? path : "";
}

struct error *spool_prepare(const char *folder)
{
    struct stat status;
    if ((mkdir(folder, S_IRWXU) && errno != EEXIST) || stat(folder, &status))
        return error_errno(errno, "cannot create %s", folder);
    if (!S_ISDIR(status.st_mode) || status.st_uid != geteuid() || status.st_mode & S_IWOTH)
        return error_new(ERROR_PERMISSION, "%s must be a directory of this user's alone", folder);
    return NULL;
}

bool is_spool(const char *path)
{
    /* A recording that is a directory has this file. */
    AUTO(fd) int folder = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    return folder >= 0 && faccessat(folder, "data", F_OK, 0);
}

size_t spool_count(const char *folder)
{
    AUTO(listing) struct listing listing = {0};
    error_free(list(folder, &listing));
    return (size_t)MAX(listing.count, 0);
}

static struct error *trim(const char *folder, uint64_t limit, size_t *dropped)
{
    AUTO(listing) struct listing listing = {0};
    TRY(list(folder, &listing));
    uint64_t size = 0;
    for (int i = listing.count; i--;) {
        char path[PATH_MAX];
        struct stat status;
        if (stat(path_of(path, folder, listing.entries[i]), &status))
            continue;
        size += (uint64_t)status.st_size;
        *dropped += size > limit && i < listing.count - 1 && !unlink(path);
    }
    return NULL;
}

struct error *spool_add(const char *folder, const struct batch *batch, uint64_t limit,
                        size_t *dropped)
{
    AUTO(output) struct output body = {0}, path = {0};
    row_number(&body, batch->samples, sizeof batch->samples);
    for (size_t i = 0; i < TABLE_COUNT; i++) {
        output_uleb(&body, batch->rows[i].size);
        output_bytes(&body, batch->rows[i].data, batch->rows[i].size);
    }
    output_printf(&path, "%s/%" PRIu64 "-%d.rows", folder, clock_ns(CLOCK_REALTIME), getpid());
    TRY_ALLOC(!body.failure && output_text(&path));
    TRY(spool_prepare(folder));
    AUTO(file_draft) struct file_draft draft = {0};
    TRY(file_draft_open(&draft, path.data, S_IRUSR | S_IWUSR, NULL, 0));
    AUTO(output) struct output file = output_to(draft.fd, draft.path);
    output_bytes(&file, MAGIC, sizeof MAGIC);
    row_number(&file, hash_bytes(body.data, body.size), sizeof(uint64_t));
    output_bytes(&file, body.data, body.size);
    TRY(output_flush(&file));
    TRY(file_draft_commit(&draft));
    return trim(folder, limit, dropped);
}

struct error *spool_decode(struct bytes file, struct batch *batch)
{
    struct cursor in = rows_cursor(file), tables[TABLE_COUNT];
    const uint8_t *magic = cursor_take(&in, sizeof MAGIC);
    uint64_t stored = cursor_u64(&in), actual = hash_bytes(in.at, cursor_left(&in));
    uint64_t samples = cursor_u64(&in);
    for (size_t i = 0; i < TABLE_COUNT; i++)
        tables[i] = cursor_slice(&in, cursor_uleb(&in));
    if (in.overrun || memcmp(magic, MAGIC, sizeof MAGIC) != 0 || stored != actual)
        return error_new(ERROR_FORMAT, "it is damaged");
    batch->samples += samples;
    for (size_t i = 0; i < TABLE_COUNT; i++)
        output_bytes(&batch->rows[i], tables[i].at, cursor_left(&tables[i]));
    return NULL;
}

static struct error *load(const char *path, struct batch *batch, const struct notes *notes)
{
    AUTO(file_view) struct file_view view = {0};
    struct error *error = file_view_open(&view, path);
    /* Since it was listed, it may have been sent by another process, or dropped. */
    if (error)
        return error->errno_value == ENOENT ? error_if_fatal(error) : error;
    error = spool_decode((struct bytes){view.data, view.size}, batch);
    if (!error)
        return NULL;
    error_free(error);
    char aside[PATH_MAX + sizeof ".damaged"];
    snprintf(aside, sizeof aside, "%s.damaged", path);
    note(notes, NOTE_WARNING, "%s is damaged, and is set aside; upload its recording again", path);
    return rename(path, aside) ? error_errno(errno, "cannot rename %s", path) : NULL;
}

struct error *spool_send(const char *folder, struct server *server, const struct notes *notes,
                         uint64_t *samples)
{
    AUTO(listing) struct listing listing = {0};
    TRY(list(folder, &listing));
    char path[PATH_MAX];
    for (int start = 0, end = 0; start < listing.count;) {
        AUTO(batch) struct batch batch = {0};
        while (end < listing.count && !batch_is_full(&batch, (size_t)(end - start)))
            TRY(load(path_of(path, folder, listing.entries[end++]), &batch, notes));
        TRY(batch_send(&batch, server));
        *samples += batch.samples;
        while (start < end)
            unlink(path_of(path, folder, listing.entries[start++]));
    }
    return NULL;
}
