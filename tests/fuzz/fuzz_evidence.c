/* The evidence section and the journal, whole and behind their compression, and their answers. */
#include "fuzz.h"
#include "machine/evidence/evidence.h"
#include "machine/machine.h"

#include <sys/mman.h>
#include <zstd.h>

enum { PID = 7, START = 0x400000, SIZE = 0x10000, STRIDE = 0x400, FILE_LIMIT = 4 };

static void map(struct machine *machine, struct file_key key, uint64_t start, int32_t pid)
{
    struct side_record record = {PERF_RECORD_MMAP2, PERF_RECORD_MISC_USER,
                                 .mmap = {pid, pid, start, SIZE, 0, key.major, key.minor, key.inode,
                                          .prot = PROT_EXEC | PROT_WRITE, .path = key.path}};
    fuzz_ok(machine_apply(machine, &record, 1));
}

static void ask_about(struct machine *machine, int32_t pid, uint64_t start, uint64_t time)
{
    AUTO(resolver) struct resolver *resolver = NULL;
    struct task task;
    if (!fuzz_ok(resolver_new(machine, &resolver)) ||
        !fuzz_ok(machine_task(machine, pid, pid, time, &task)))
        return;
    for (uint64_t i = 0; i < FILE_LIMIT * SIZE / STRIDE; i++) {
        const struct location *location = NULL;
        if (fuzz_ok(resolve(resolver, &task.moment, PRIVILEGE_USER, i % 3, start + i * STRIDE,
                            &location)) &&
            location->function)
            function_name(location->function);
    }
}

static void use(struct bytes section, bool is_journal)
{
    AUTO(evidence) struct evidence evidence = {0};
    AUTO(vec) byte_vec again = {0};
    if (!fuzz_ok((is_journal ? evidence_decode_journal : evidence_decode)(section, &evidence)))
        return;
    fuzz_ok(evidence_encode(&evidence, &again));
    struct event event = {.attr = {.sample_type = PERF_SAMPLE_TIME, .sample_id_all = true}};
    struct recording_header header = {.events = {(struct event *[]){&event}, 1}};
    *(is_journal ? &header.journal : &header.evidence) = section;
    AUTO(machine) struct machine *machine = NULL;
    if (!fuzz_ok(machine_new(&header, &(struct naming_options){.symfs = "/nonexistent"}, &machine)))
        return;
    machine_set_stamp(machine, &(struct recording_stamp){.last_time = is_journal});
    int32_t pid = evidence.jits.count ? evidence.jits.items[0]->pid : PID;
    if (evidence.maps_entries.count)
        pid = evidence.maps_entries.items[0].mmap.pid;
    for (size_t i = 0; i < MIN(evidence.files.count, FILE_LIMIT); i++)
        map(machine, evidence.files.items[i]->key, START + i * SIZE, pid);
    if (!fuzz_ok(machine_settle(machine)))
        return;
    ask_about(machine, pid, START, 2);
    if (evidence.maps_entries.count)
        ask_about(machine, pid, evidence.maps_entries.items[0].mmap.start, UINT64_MAX / 2);
    if (evidence.jits.count && evidence.jits.items[0]->entries.count)
        ask_about(machine, pid, evidence.jits.items[0]->entries.items[0].start, UINT64_MAX / 2);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char start[] = "LOCUSEVD\1";
    use((struct bytes){data, size}, false);
    use((struct bytes){data, size}, true);
    /* The checksum would stop nearly every change, so the input also serves as the items. */
    size_t bound = ZSTD_compressBound(size);
    AUTO(heap) uint8_t *section = malloc(2 * (sizeof start + bound));
    if (!section)
        return 0;
    memcpy(section, start, sizeof start);
    size_t compressed = ZSTD_compress(section + strlen(start), bound, data, size, -1);
    size_t length = sizeof start - 1 + compressed;
    use((struct bytes){section, length}, false);
    /* As two increments, of which the second may be cut short. */
    memcpy(section + length, section, length);
    use((struct bytes){section, 2 * length - size % 2}, true);
    return 0;
}
