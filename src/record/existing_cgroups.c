/* The cgroups that there are, so that a reader can name the ids in samples. */
#include "perfdata/writer.h"
#include "record/existing.h"

#include <fts.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>

static void walk_cleanup(FTS **walk)
{
    if (*walk)
        fts_close(*walk);
}

/* The perf_event controller has a mount of its own only under the first version of cgroups. */
struct error *existing_cgroups(const struct existing *existing)
{
    char root[] = "/sys/fs/cgroup/perf_event";
    struct statfs mount;
    if (statfs(root, &mount) || mount.f_type != CGROUP_SUPER_MAGIC)
        *strrchr(root, '/') = 0;
    AUTO(walk)
    FTS *walk = fts_open((char *[]){root, NULL}, FTS_PHYSICAL | FTS_NOCHDIR | FTS_XDEV, NULL);
    AUTO(vec) byte_vec records = {0};
    for (const FTSENT *entry; walk && (entry = fts_read(walk));) {
        if (entry->fts_info != FTS_D)
            continue;
        /* A cgroup's id is its directory's inode. */
        struct side_record record = {
            PERF_RECORD_CGROUP, .origin.event = existing->event,
            .cgroup = {entry->fts_statp->st_ino,
                       entry->fts_level ? entry->fts_path + strlen(root) : "/"}};
        TRY(side_record_encode(&record, &records));
    }
    return existing->consume(existing->context, (struct bytes){records.items, records.count});
}
