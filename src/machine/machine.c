/* A machine's life: it is made, takes records, settles, and is freed. */
#include "base/clock.h"
#include "machine/evidence/maps_snapshots.h"
#include "machine/function_index.h"
#include "machine/gaps.h"
#include "machine/naming/generated.h"
#include "machine/naming/kernel_names.h"
#include "machine/naming/locations.h"
#include "machine/naming/runtime_names.h"
#include "machine/procfs.h"
#include "machine/state.h"
#include "machine/tasks.h"

#include <fcntl.h>
#include <sys/utsname.h>

struct error *machine_new(const struct recording_header *header,
                          const struct naming_options *options, struct machine **out)
{
    AUTO(machine) struct machine *machine = calloc(1, sizeof *machine);
    TRY_ALLOC(machine);
    AUTO(fd) int root = open(options->symfs ? options->symfs : "/", O_PATH | O_CLOEXEC);
    machine->tmp_fd = open_tmp_below(root);
    machine->header = header;
    machine->options = *options;
    machine->search = (struct search_paths){.symfs = options->symfs,
                                            .build_id_cache = options->build_id_cache,
                                            .debuginfod_urls = options->debuginfod_urls,
                                            .notes = options->notes,
                                            .steps = options->steps,
                                            .debuginfod_stalled = &machine->debuginfod_stalled};
    machine->evidence = options->gathered ? options->gathered : &machine->stored_evidence;
    pthread_mutex_init(&machine->lock, NULL);
    pthread_mutex_init(&machine->locations_lock, NULL);
    for (size_t i = 0; i < SHARD_COUNT; i++)
        pthread_mutex_init(&machine->shards[i].lock, NULL);
    TRY(module_named(machine, MODULE_UNKNOWN, "[unknown]", "[unknown]", 0, &machine->unknown));
    TRY(module_named(machine, MODULE_REGION, "[anon]", "[anon]", 0, &machine->anonymous));
    TRY(module_named(machine, MODULE_KERNEL, KERNEL_PATH, KERNEL_PATH, 0, &machine->kernel_proper));
    if (options->gathered)
        running_kernel_build_id(&state_of(machine->kernel_proper)->module.build_id);
    *out = TAKE(machine);
    return NULL;
}

void machine_free(struct machine *machine)
{
    if (!machine)
        return;
    fd_cleanup(&machine->tmp_fd);
    table_cleanup(&machine->pids_with_maps);
    tasks_cleanup(machine);
    modules_cleanup(machine);
    kernel_cleanup(machine);
    locations_cleanup(machine);
    function_indexes_cleanup(&machine->function_indexes);
    maps_snapshots_cleanup(machine);
    evidence_cleanup(&machine->stored_evidence);
    simpleperf_symbols_cleanup(&machine->simpleperf);
    vec_cleanup(&machine->gaps);
    vec_cleanup(&machine->generated);
    table_cleanup(&machine->runtime_functions);
    vec_cleanup(&machine->runtime_notices);
    heap_history_cleanup(&machine->heap);
    interner_cleanup(&machine->strings);
    arena_cleanup(&machine->arena);
    free(machine);
}

enum arch machine_arch(const struct machine *machine)
{
    if (LIKELY(machine->started))
        return machine->arch;
    /* Files too old to say were mostly read where they were made. */
    return machine->header->arch ? arch_from_name(machine->header->arch) : arch_of_host();
}

const struct heap_history *machine_heap_history(const struct machine *machine)
{
    return &machine->heap;
}

void machine_set_stamp(struct machine *machine, const struct recording_stamp *stamp)
{
    machine->stamp = *stamp;
}

bool header_is_timed(const struct recording_header *header)
{
    VEC_EACH (event, &header->events)
        if (!((*event)->attr.sample_type & PERF_SAMPLE_TIME) || !(*event)->attr.sample_id_all)
            return false;
    return header->events.count > 0;
}

bool wall_clock_bounds(const struct machine *machine, uint64_t time, struct span *out)
{
    const struct recording_header *header = machine->header;
    const struct recording_stamp *stamp = &machine->stamp;
    if (machine->timed && header->wall_clock_ns) {
        out->from = out->until = header->wall_clock_ns + (time - header->clock_ns);
        return true;
    }
    if (!stamp->modified)
        return false;
    if (!machine->timed) {
        *out = (struct span){0, stamp->modified};
        return true;
    }
    /* The file was last written after its last record, and maybe copied long after. */
    uint64_t before_end = stamp->last_time - MIN(time, stamp->last_time);
    out->until = stamp->modified - MIN(before_end, stamp->modified);
    /* If it is of this boot, perf's clock is near the monotonic one, give or take some drift. */
    uint64_t if_this_boot = clock_ns(CLOCK_REALTIME) - clock_ns(CLOCK_MONOTONIC) + time;
    out->from = MIN(out->until, if_this_boot) - MIN(out->until, 2 * NS_PER_SECOND);
    return true;
}

/* Passes on only a lack of memory. `*is_read` says whether there was no error. */
static struct error *tolerate_damage(struct machine *machine, struct error *error,
                                     const char *substitute, bool *is_read)
{
    *is_read = !error;
    if (!error || error->kind == ERROR_NO_MEMORY)
        return error;
    note(machine->options.notes, NOTE_WARNING,
         "the names stored in the recording cannot be read: %s.\nNames come from %s instead.",
         error->message, substitute);
    evidence_cleanup(&machine->stored_evidence);
    error_free(error);
    return NULL;
}

static struct error *decode_evidence(struct machine *machine)
{
    static const char files[] = "the files on this machine";
    const struct recording_header *header = machine->header;
    struct evidence *evidence = &machine->stored_evidence;
    /* Only a recording that was read to its end has a stamp, and all of its journal. */
    bool has_journal = header->journal.size && machine->stamp.last_time;
    bool is_read = false;
    if (header->evidence.size)
        TRY(tolerate_damage(machine, evidence_decode(header->evidence, evidence),
                            has_journal ? "its journal" : files, &is_read));
    if (!is_read && has_journal)
        TRY(tolerate_damage(machine, evidence_decode_journal(header->journal, evidence), files,
                            &is_read));
    return is_read ? NULL
                   : simpleperf_read(header, &machine->simpleperf, &evidence->kernel_symbols);
}

/* Deferred to the first record, when the header of a file in the pipe format is complete. */
static struct error *start(struct machine *machine)
{
    const struct recording_header *header = machine->header;
    struct utsname host;
    machine->arch = machine_arch(machine);
    machine->started = true;
    machine->timed = header_is_timed(header);
    VEC_EACH (event, &header->events)
        machine->has_registers |= ((*event)->attr.sample_type & PERF_SAMPLE_REGS_USER) != 0;
    machine->on_this_host =
        !header->hostname || (!uname(&host) && !strcmp(host.nodename, header->hostname));
    if (!machine->options.gathered)
        TRY(decode_evidence(machine));
    return maps_snapshots_index(machine);
}

static bool is_of_runtime(uint32_t extension_kind)
{
    return extension_kind == EXTENSION_RUNTIME_FUNCTION ||
           extension_kind == EXTENSION_RUNTIME_NOTICE;
}

bool machine_wants(const struct perf_event_header *record)
{
    uint32_t type = record->type;
    if (type == RECORD_HEADER_EVENT_TYPE) {
        uint32_t kind = extension_decode(record).kind;
        return is_of_runtime(kind) || extension_is_of_heap(kind) || kind == EXTENSION_GAP;
    }
    return type == PERF_RECORD_MMAP || type == PERF_RECORD_MMAP2 || type == PERF_RECORD_COMM ||
           type == PERF_RECORD_FORK || type == PERF_RECORD_EXIT || type == PERF_RECORD_KSYMBOL ||
           type == PERF_RECORD_LOST;
}

static struct error *apply_mmap(struct machine *machine, const struct side_record *record,
                                uint64_t time)
{
    const struct mmap_record *mmap = &record->mmap;
    unsigned mode = record->misc & PERF_RECORD_MISC_CPUMODE_MASK;
    if (mode == PERF_RECORD_MISC_GUEST_KERNEL || mode == PERF_RECORD_MISC_GUEST_USER)
        return NULL;
    /* Files from before 2010 give no mode, and no pid for the kernel's mappings. */
    if (mode == PERF_RECORD_MISC_KERNEL || (mode != PERF_RECORD_MISC_USER && mmap->pid <= 0))
        return kernel_apply_mmap(machine, mmap, time);
    return tasks_apply_mmap(machine, mmap, time);
}

struct error *machine_apply(struct machine *machine, const struct side_record *record,
                            uint64_t time)
{
    if (!machine->started)
        TRY(start(machine));
    /* A live record that comes late takes effect now. */
    time = machine->now = MAX(machine->now, time);
    switch (record->type) {
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2:
        return apply_mmap(machine, record, time);
    case PERF_RECORD_COMM:
        return tasks_apply_comm(machine, record, time);
    case PERF_RECORD_FORK:
        return tasks_apply_fork(machine, record, time);
    case PERF_RECORD_EXIT:
        return tasks_apply_exit(machine, record, time);
    case PERF_RECORD_KSYMBOL:
        return kernel_apply_ksymbol(machine, &record->ksymbol, time);
    case PERF_RECORD_LOST:
        return gaps_apply_lost(machine, time);
    case RECORD_HEADER_EVENT_TYPE:
        if (record->extension.kind == EXTENSION_GAP)
            return gaps_apply_extension(machine, &record->extension);
        if (extension_is_of_heap(record->extension.kind))
            return heap_history_apply(&machine->heap, machine, &record->extension);
        return is_of_runtime(record->extension.kind) ? runtime_apply(machine, &record->extension)
                                                     : NULL;
    default:
        return NULL;
    }
}

struct error *machine_look_ahead(struct machine *machine, const struct side_record *record)
{
    bool is_mmap = record->type == PERF_RECORD_MMAP || record->type == PERF_RECORD_MMAP2;
    bool samples_kernel = false;
    VEC_EACH (event, &machine->header->events)
        samples_kernel |= !(*event)->attr.exclude_kernel;
    if (!is_mmap || !samples_kernel || machine->header->evidence.size ||
        machine->options.no_kernel_preload)
        return NULL;
    return kernel_start_loading(machine, &record->mmap);
}

struct error *machine_settle(struct machine *machine)
{
    if (!machine->started)
        TRY(start(machine));
    machine->epoch++;
    TRY(maps_snapshots_correct(machine));
    TRY(modules_settle(machine));
    return generated_refresh(machine);
}
