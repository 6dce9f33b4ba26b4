#include "record/evidence/release.h"

#include "base/clock.h"
#include "machine/evidence/evidence.h"
#include "machine/evidence/file_use.h"

/* A thread is sampled for a little while after its EXIT record. */
#define AFTER_EXIT (50 * NS_PER_MS)

struct release {
    struct evidence *copy;
    struct table in_use;
    uint64_t named_until;
};

static void release_cleanup(struct release *release)
{
    table_cleanup(&release->in_use);
}

static struct error *release_gathered(void *context, struct evidence *gathered)
{
    const struct release *release = context;
    for (size_t i = 0; i < release->copy->files.count; i++) {
        struct file_evidence *copy = release->copy->files.items[i];
        struct file_evidence *file = gathered->files.items[i];
        /* The collector may count on it for a mapping that the machine has not had yet. */
        if (!file->pins_mount || table_get(&release->in_use, (uintptr_t)copy) ||
            MAX(file->checked_at, file->needed_at) > release->named_until)
            continue;
        gathered->held_files -= file->fd >= 0;
        gathered->copied_bytes -= file->is_copy ? file->size : 0;
        fd_cleanup(&file->fd);
        file->fd = file->root_fd = copy->fd = copy->root_fd = -1;
        file->pins_mount = copy->pins_mount = false;
        file->is_released = copy->is_released = true;
    }
    return NULL;
}

struct error *release_unused_files(struct evidence_collector *collector, struct evidence *copy,
                                   struct machine *machine, uint64_t named_until)
{
    bool pins_any = false;
    VEC_EACH (file, &copy->files)
        pins_any |= (*file)->pins_mount;
    if (!pins_any)
        return NULL;
    AUTO(release) struct release release = {copy, .named_until = named_until};
    TRY(machine_list_mapped_files(machine, named_until - MIN(named_until, AFTER_EXIT),
                                  &release.in_use));
    TRY(evidence_collector_share(collector, GATHER_RECORDS, release_gathered, &release));
    machine_close_released_files(machine);
    return NULL;
}
