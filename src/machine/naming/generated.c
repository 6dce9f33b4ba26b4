/* Each process's generated code: which perf map and jitdump are its own, and what it inherits. */
#include "machine/naming/generated.h"
#include "base/clock.h"
#include "machine/map_follower.h"
#include "machine/module_file.h"
#include "machine/naming/jit_source.h"
#include "machine/procfs.h"
#include "machine/state.h"

#include <stdio.h>
#include <sys/mman.h>

#define STEP(machine, ...) note((machine)->options.steps, NOTE_INFO, __VA_ARGS__)

/* A map must be this much older than its process to be called an earlier one's. */
#define STALE_SLACK (50 * NS_PER_MS)

enum { ANCESTOR_LIMIT = 256, FEW_PROCESSES = 256 };

struct generated_code {
    const struct process *process;
    size_t index; /* in the machine's list */
    _Atomic(const struct module *) module;
    pthread_mutex_t lock;
    atomic_bool map_loaded;
    struct jit_source *map;
    struct jit_source *journaled_map; /* is asked first, since its lines are dated; or NULL */
    struct map_follower follower;
    bool follows_disk;
};

/* The recording's end is not known yet, so maps and dumps may still grow. */
static bool is_stream(const struct machine *machine)
{
    return !machine->stamp.last_time;
}

static struct error *generated_of(struct machine *machine, const struct process *process,
                                  struct generated_code **out)
{
    *out = atomic_load_explicit(&process->generated, memory_order_acquire);
    if (LIKELY(*out))
        return NULL;
    HOLD(&machine->lock);
    *out = atomic_load(&process->generated);
    if (*out)
        return NULL;
    AUTO(heap) struct generated_code *code = malloc(sizeof *code);
    TRY_ALLOC(code && VEC_PUSH(&machine->generated, code));
    *code = (struct generated_code){process, machine->generated.count - 1,
                                    .lock = PTHREAD_MUTEX_INITIALIZER,
                                    .follower = map_follower_for(process->pid)};
    *out = TAKE(code);
    atomic_store(&((struct process *)process)->generated, *out);
    return NULL;
}

struct error *generated_module(struct machine *machine, const struct process *process,
                               const struct module **out)
{
    struct generated_code *code = NULL;
    TRY(generated_of(machine, process, &code));
    *out = atomic_load(&code->module);
    if (*out)
        return NULL;
    /* The recorder shows no names, and a module for each process would never be freed. */
    if (machine->options.gathered)
        return module_named(machine, MODULE_GENERATED, "[JIT]", "[JIT]", 0, out);
    char path[32];
    char name[32];
    snprintf(path, sizeof path, "/tmp/perf-%d.map", process->pid);
    snprintf(name, sizeof name, "[JIT] tid %d", process->pid);
    TRY(module_named(machine, MODULE_GENERATED, path, name, process->serial, out));
    atomic_store(&code->module, *out);
    return NULL;
}

static struct jit_evidence *evidence_of(const struct machine *machine,
                                        const struct process *process, enum symbol_source source)
{
    /* While a journal is written, its evidence has only the newest entries. */
    if (machine->options.gathered)
        return NULL;
    struct span held = source == SOURCE_JITDUMP ? (struct span){process->born, process->replaced}
                                                : process->pid_held;
    return evidence_jit(machine->evidence, process->pid, held.from, held.until, source);
}

static bool has_trusted_owner(const struct machine *machine, const struct process *process,
                              uid_t owner)
{
    struct process_identity running;
    return machine->options.any_owner || !owner || owner == geteuid() ||
           owner == machine->stamp.owner ||
           (procfs_identity(process->pid, &running) && running.user == owner);
}

/* On the wall clock, a time before which the process cannot have had its pid; 0 if unknown. */
static uint64_t earliest_birth(const struct machine *machine, const struct process *process)
{
    uint64_t born = machine->options.live ? procfs_start_time(process->pid) : 0;
    uint64_t time = process->pid_held.from ? process->pid_held.from : process->launched;
    struct span wall;
    if (born || !time || !machine->on_this_host || machine->options.symfs ||
        !wall_clock_bounds(machine, time, &wall))
        return born;
    return wall.from;
}

/* Why the map on disk is not this process's, or NULL. */
static const char *objection_to_map(const struct machine *machine, const struct process *process,
                                    const struct stat *status)
{
    uint64_t modified = timespec_ns(status->st_mtim);
    if (machine->evidence->ended_at && !machine->options.symfs) {
        if (modified <= machine->evidence->ended_at)
            return "the recording already carries what this process wrote there";
        if (process->exited || process->replaced != UINT64_MAX)
            return "it was written after this process had ended";
    }
    struct span wall;
    if (modified + STALE_SLACK < earliest_birth(machine, process))
        return "it is older than the process, so an earlier one with the same pid left it";
    if (process->pid_held.until != UINT64_MAX &&
        (!wall_clock_bounds(machine, process->pid_held.until, &wall) || modified > wall.from))
        return "a later process with the same pid may have written it";
    if (has_trusted_owner(machine, process, status->st_uid))
        return NULL;
    note(machine->options.notes, NOTE_WARNING,
         "/tmp/perf-%d.map belongs to user %u, so it is not used. If that is who ran the process, "
         "add -f.",
         process->pid, status->st_uid);
    return "it belongs to another user";
}

/* The /tmp of a running process, which may be a container's; -1 if it is not running. */
static int open_own_map_folder(struct generated_code *code)
{
    int32_t pid = code->process->pid;
    AUTO(fd) int root = procfs_open_root(pid);
    struct process_identity running;
    if (root >= 0 && code->follower.fd < 0 && procfs_identity(pid, &running))
        code->follower = map_follower_for(running.own_pid);
    return root < 0 ? -1 : open_tmp_below(root);
}

/* Adds what the map on disk has gained. */
static struct error *read_map(struct machine *machine, struct generated_code *code, bool *gained)
{
    AUTO(fd) int own_folder = machine->options.live ? open_own_map_folder(code) : -1;
    int folder = own_folder >= 0 ? own_folder : machine->tmp_fd;
    struct stat status;
    const char *name = code->follower.name;
    bool is_absent = machine->knows_all_maps &&
                     !table_get(&machine->pids_with_maps, (uint64_t)code->process->pid);
    if (is_absent || !map_follower_find(&code->follower, folder, &status)) {
        STEP(machine, "there is no /tmp/%s", name);
        return NULL;
    }
    if (!map_follower_has_news(&code->follower, &status))
        return NULL;
    const char *why = objection_to_map(machine, code->process, &status);
    if (why) {
        STEP(machine, "refused: /tmp/%s: %s", name, why);
        map_follower_skip(&code->follower, &status);
        return NULL;
    }
    STEP(machine, "taken: /tmp/%s", name);
    struct map_reading reading = {&code->map->arena, &code->map->entries,
                                  .is_last = !is_stream(machine)};
    /* Live, the newest line for an address is the one in force. Later, nothing tells. */
    if (machine->options.live)
        reading.since = SINCE_BEFORE_RECORDING;
    else if (machine->evidence->ended_at)
        reading.since = machine->stamp.last_time + 1;
    *gained = true;
    return map_follower_read(&code->follower, &status, &reading);
}

static struct error *add_carried(const struct machine *machine, const struct jit_evidence *carried,
                                 struct jit_source *source)
{
    if (machine->evidence->is_partial)
        source->expires = machine->evidence->known_until + 1;
    TRY_ALLOC(VEC_APPEND(&source->entries, carried->entries.items, carried->entries.count));
    return NULL;
}

static struct error *load_journaled_map(const struct machine *machine,
                                        const struct jit_evidence *carried,
                                        struct generated_code *code)
{
    jit_source_free(code->journaled_map);
    TRY_ALLOC(code->journaled_map = calloc(1, sizeof *code->journaled_map));
    TRY(add_carried(machine, carried, code->journaled_map));
    return jit_source_index(code->journaled_map);
}

static struct error *load_map(struct machine *machine, struct generated_code *code)
{
    if (!code->map)
        TRY_ALLOC(code->map = calloc(1, sizeof *code->map));
    const struct jit_evidence *carried = evidence_of(machine, code->process, SOURCE_PERF_MAP);
    if (carried) {
        STEP(machine, "the recording carries this process's perf map");
        TRY(machine->evidence->is_partial ? load_journaled_map(machine, carried, code)
                                          : add_carried(machine, carried, code->map));
    }
    bool gained = false;
    TRY(read_map(machine, code, &gained));
    code->follows_disk = is_stream(machine);
    if (!machine->options.live)
        map_follower_cleanup(&code->follower);
    return jit_source_index(code->map);
}

/* Most processes of a build have no map, and this tells so without keeping anything for each. */
static bool surely_has_no_map(const struct machine *machine, const struct process *process)
{
    return machine->knows_all_maps && !machine->options.steps &&
           !table_get(&machine->pids_with_maps, (uint64_t)process->pid) &&
           !evidence_of(machine, process, SOURCE_PERF_MAP);
}

/* Leaves `*out` NULL if there is none. */
static struct error *maps_of(struct machine *machine, const struct process *process,
                             const struct generated_code **out)
{
    *out = NULL;
    if (surely_has_no_map(machine, process))
        return NULL;
    struct generated_code *code = NULL;
    TRY(generated_of(machine, process, &code));
    if (!atomic_load_explicit(&code->map_loaded, memory_order_acquire)) {
        HOLD(&code->lock);
        if (!atomic_load(&code->map_loaded))
            TRY(load_map(machine, code));
        atomic_store(&code->map_loaded, true);
    }
    *out = code->map->table || code->journaled_map ? code : NULL;
    return NULL;
}

struct error *generated_has_no_map(struct machine *machine, const struct process *process,
                                   bool *out)
{
    *out = true;
    for (unsigned depth = 0; process && *out && depth < ANCESTOR_LIMIT; depth++) {
        const struct generated_code *code = NULL;
        TRY(maps_of(machine, process, &code));
        *out = !code;
        process = process->parent;
    }
    return NULL;
}

struct error *moment_has_jit_map(struct machine *machine, const struct moment *moment, bool *out)
{
    bool has_no_map = true;
    TRY(generated_has_no_map(machine, moment->process, &has_no_map));
    *out = !has_no_map || moment->process->jitdump || moment->process->inherits_jitdump;
    return NULL;
}

static bool samples_are_on_monotonic_clock(const struct machine *machine)
{
    const struct recording_header *header = machine->header;
    return machine->timed && header->events.items[0]->attr.use_clockid &&
           header->events.items[0]->attr.clockid == CLOCK_MONOTONIC;
}

/* A dump that cannot be read costs its names, not the report. */
static struct error *read_dump(struct machine *machine, struct module_state *dump)
{
    AUTO(fd) int fd = -1;
    TRY(module_open_growing(dump, &fd));
    if (fd < 0)
        return NULL;
    struct error *error = jit_source_read_dump(dump->jitdump, fd, dump->key.path,
                                               samples_are_on_monotonic_clock(machine));
    if (error && error->kind == ERROR_NO_MEMORY)
        return error;
    if (error && !is_stream(machine))
        note(machine->options.notes, NOTE_WARNING, "%s", error->message);
    error_free(error);
    return NULL;
}

/* A later run with the same pid, as in a container, writes a dump with the same path. */
static bool is_of_later_run(const struct machine *machine, const struct module_state *dump)
{
    const struct jit_source *source = dump->jitdump;
    const struct jit_entry *first = source->entries.items;
    return source->entries.count && !is_stream(machine) && first->since > machine->stamp.last_time;
}

static struct error *load_dump(struct machine *machine, const struct process *process,
                               struct module_state *dump)
{
    TRY_ALLOC(dump->jitdump = calloc(1, sizeof *dump->jitdump));
    TRY(read_dump(machine, dump));
    struct jit_source *source = dump->jitdump;
    if (source->table && !is_of_later_run(machine, dump)) {
        STEP(machine, "taken: %s", dump->key.path);
        return NULL;
    }
    source->entries.count = 0;
    const struct jit_evidence *carried = evidence_of(machine, process, SOURCE_JITDUMP);
    if (carried) {
        STEP(machine, "the recording carries the names of %s", dump->key.path);
        TRY(add_carried(machine, carried, source));
    }
    return jit_source_index(source);
}

static struct error *dump_of(struct machine *machine, const struct process *process,
                             const struct jit_source **out)
{
    *out = NULL;
    if (!process->jitdump)
        return NULL;
    struct generated_code *listed = NULL;
    TRY(generated_of(machine, process, &listed));
    struct module_state *dump = state_of(process->jitdump);
    HOLD(&dump->file_lock);
    if (!dump->jitdump)
        TRY(load_dump(machine, process, dump));
    *out = dump->jitdump;
    return NULL;
}

static struct error *find_in_maps(struct machine *machine, const struct process *process,
                                  uint64_t address, uint64_t time, struct jit_match *out)
{
    const struct generated_code *code = NULL;
    TRY(maps_of(machine, process, &code));
    struct jit_match journaled = jit_source_find(code ? code->journaled_map : NULL, address, time);
    *out = journaled;
    if (!code)
        return NULL;
    *out = journaled.entry ? journaled : jit_source_find(code->map, address, time);
    out->from = MAX(out->from, journaled.from);
    out->until = MIN(out->until, journaled.until);
    out->start = MAX(out->start, journaled.start);
    out->end = MIN(out->end, journaled.end);
    return NULL;
}

static struct error *find_in_dump(struct machine *machine, const struct process *process,
                                  uint64_t address, uint64_t time, struct jit_match *out)
{
    const struct jit_source *dump = NULL;
    TRY(dump_of(machine, process, &dump));
    *out = jit_source_find(dump, address, time);
    return NULL;
}

static const struct mapping *code_at(const struct process *process, uint64_t time, uint64_t address)
{
    const struct mapping *mapping = moment_mapping(&(struct moment){process, time}, address);
    return mapping && mapping->prot & PROT_EXEC ? mapping : NULL;
}

/* An entry does not outlive its memory: not an exec, nor a file mapped in its place. */
static bool is_outdated(const struct process *process, const struct mapping *mapping,
                        const struct jit_entry *entry, uint64_t address)
{
    if (entry->since > process->replaced)
        return true;
    if (entry->since <= SINCE_BEFORE_RECORDING || !mapping || entry->since >= mapping->since)
        return false;
    if (!process->before_exec || entry->since >= process->born) {
        const struct mapping *then = code_at(process, entry->since, address);
        return then && then->module != mapping->module && mapping->module->kind == MODULE_FILE;
    }
    /* One from a wrapper script, or dated a little early, was for the next code to come there. */
    for (; process->before_exec && entry->since < process->born; process = process->before_exec)
        if (code_at(process->before_exec, process->before_exec->replaced, address))
            return true;
    return false;
}

struct error *generated_find(struct machine *machine, const struct moment *moment,
                             const struct mapping *mapping, enum symbol_source source,
                             uint64_t address, struct generated_match *out, struct scope *scope)
{
    *out = (struct generated_match){0};
    uint64_t time = moment->time;
    const struct process *process = moment->process;
    for (unsigned depth = 0; process && depth < ANCESTOR_LIMIT; depth++) {
        struct jit_match match = {0};
        TRY((source == SOURCE_JITDUMP ? find_in_dump : find_in_maps)(machine, process, address,
                                                                     time, &match));
        scope_narrow(scope, match.start, match.end);
        if (time == moment->time) {
            span_cut(&scope->times, time, match.from);
            span_cut(&scope->times, time, match.until);
        }
        if (match.entry && !is_outdated(process, mapping, match.entry, address)) {
            /* One that was announced late yields to what was known to be inherited. */
            if (!out->entry || !match.announced_later)
                *out = (struct generated_match){match.entry, process, match.ambiguous};
            if (!match.announced_later)
                return NULL;
        }
        /* Private memory is the parent's as it was at the fork; shared memory goes on changing. */
        if (!mapping || !(mapping->flags & MAP_SHARED))
            time = MIN(time, process->born);
        process = process->parent;
        if (process && mapping && !moment_mapping(&(struct moment){process, time}, address))
            break;
    }
    return NULL;
}

struct error *generated_refresh(struct machine *machine)
{
    /* With many processes, one list of the folder is quicker than a look for each one's map. */
    if (machine->process_count > FEW_PROCESSES && !is_stream(machine) && !machine->options.live)
        machine->knows_all_maps =
            map_folder_list(machine->tmp_fd, machine->process_count, &machine->pids_with_maps);
    VEC_EACH (listed, &machine->generated) {
        struct generated_code *code = *listed;
        struct module_state *dump = state_of(code->process->jitdump);
        if (dump && dump->jitdump && is_stream(machine))
            TRY(read_dump(machine, dump));
        bool gained = false;
        if (code->follows_disk)
            TRY(read_map(machine, code, &gained));
        if (gained)
            TRY(jit_source_index(code->map));
        code->follows_disk &= !code->process->exited;
    }
    return NULL;
}

void generated_free(struct machine *machine, struct process *process)
{
    struct generated_code *code = process->generated;
    if (!code)
        return;
    struct generated_code *moved = machine->generated.items[--machine->generated.count];
    machine->generated.items[code->index] = moved;
    moved->index = code->index;
    map_follower_cleanup(&code->follower);
    jit_source_free(code->map);
    jit_source_free(code->journaled_map);
    free(code);
}
