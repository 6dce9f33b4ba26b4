/* Reads /proc/PID/maps now and then, for mremap and the like, which the kernel does not record. */
#include "record/evidence/gathering.h"

#include "record/proc_maps.h"

#include <sys/mman.h>

/* Past this, a process's code changes too fast for snapshot entries to help. */
enum { MAPS_ENTRY_LIMIT = 1 << 20 };

struct snapshot {
    struct gathering *gathering;
    struct tracked_process *process;
    struct table seen;
};

static uint64_t mapping_hash(const struct mmap_record *mapping)
{
    /* A region may be given a name, or another, at any time. A renamed file stays the same. */
    uint64_t identity = is_named_region_path(mapping->path)
                            ? hash_bytes(mapping->path, strlen(mapping->path))
                            : mapping->inode;
    return hash_pair(hash_pair(mapping->start, mapping->size),
                     hash_pair(mapping->offset, identity));
}

/* Returns false if the memory cannot be read. */
static bool read_probes(const struct mmap_record *mapping, uint8_t *probes)
{
    bool any = false;
    for (unsigned i = 0; i < PROBE_COUNT; i++) {
        uint64_t address = maps_entry_probe_address(mapping, i);
        any |= procfs_page_is_present(mapping->pid, address) &&
               procfs_read_memory(mapping->pid, address, probes + i * PROBE_SIZE, PROBE_SIZE);
    }
    return any;
}

static struct error *visit_mapping(void *context, const struct mmap_record *mapping)
{
    struct snapshot *snapshot = context;
    struct evidence *evidence = &snapshot->gathering->evidence;
    bool is_kernels = !strcmp(mapping->path, "[vsyscall]") || !strcmp(mapping->path, "[uprobes]");
    bool is_code = mapping->prot & PROT_EXEC;
    if (is_kernels || !(is_code || (snapshot->gathering->wants_data && mapping->prot & PROT_WRITE)))
        return NULL;
    uint64_t hash = mapping_hash(mapping);
    TRY_ALLOC(table_put(&snapshot->seen, hash, true));
    if (table_get(&snapshot->process->mappings_seen, hash) ||
        evidence->maps_entries.count >= MAPS_ENTRY_LIMIT)
        return NULL;
    struct maps_entry entry = {.mmap = *mapping, .absent_at = snapshot->process->mappings_seen_at};
    TRY_ALLOC(entry.mmap.path = intern(&snapshot->gathering->paths, mapping->path));
    if (is_code && is_anonymous_path(mapping->path))
        entry.has_probes = read_probes(mapping, entry.probes);
    TRY_ALLOC(VEC_PUSH(&evidence->maps_entries, entry));
    /* Its record may have been lost, or it may have been mapped as data and then moved. */
    struct file_key key = file_key_of(mapping);
    const struct file_evidence *known =
        evidence_file_at(evidence, &key, mapping->offset, UINT64_MAX);
    return known && !known->is_released ? NULL
                                        : gather_file(snapshot->gathering, snapshot->process,
                                                      mapping, gathering_now(snapshot->gathering));
}

struct error *gather_maps_snapshot(struct gathering *gathering, struct tracked_process *process)
{
    struct snapshot snapshot = {gathering, process};
    size_t first = gathering->evidence.maps_entries.count;
    uint64_t from = gathering_now(gathering);
    struct error *error = proc_maps_each(process->pid, visit_mapping, &snapshot);
    uint64_t until = gathering_now(gathering);
    for (size_t i = first; i < gathering->evidence.maps_entries.count; i++) {
        gathering->evidence.maps_entries.items[i].read_from = from;
        gathering->evidence.maps_entries.items[i].read_until = until;
    }
    table_cleanup(&process->mappings_seen);
    process->mappings_seen = snapshot.seen;
    process->mappings_seen_at = from;
    /* The process may have gone, or be closed to us. */
    return error_if_fatal(error);
}
