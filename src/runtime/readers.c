#include "runtime/readers.h"

#include "base/clock.h"
#include "base/workers.h"
#include "object/elf_files.h"
#include "runtime/known.h"

#include <errno.h>
#include <sys/mman.h>

#define SWEEP_INTERVAL NS_PER_SECOND

enum { MARKERS_KNOWN = 1 << RUNTIMES_MAX };

struct process_readers {
    pthread_mutex_t lock;
    struct runtime_process process;
    uint32_t code_files; /* The process had mapped so many when it was last searched. */
    uint64_t batch;
    uint32_t tried; /* This has a bit for each runtime that was found in it. */
    void *readers[RUNTIMES_MAX];
    bool has_reader, has_jit_map;
};

struct runtime_readers {
    struct machine *machine;
    struct runtime_names *names;
    void *shared[RUNTIMES_MAX];
    uint64_t batch, swept_at;
    bool is_survey;

    pthread_mutex_t lock;   /* It guards the two tables. */
    struct table processes; /* The key is a process's serial. */
    struct table markers;   /* A module's id leads to MARKERS_KNOWN and a bit for each runtime. */
};

struct error *runtime_readers_open(struct machine *machine, const struct runtime_setup *setup,
                                   struct runtime_readers **out)
{
    AUTO(runtime_readers) struct runtime_readers *readers = calloc(1, sizeof *readers);
    TRY_ALLOC(readers);
    readers->machine = machine;
    readers->is_survey = setup->is_survey;
    pthread_mutex_init(&readers->lock, NULL);
    TRY(runtime_names_new(&readers->names));
    const struct runtime *const *runtimes = known_runtimes();
    for (size_t i = 0; runtimes[i]; i++)
        if (runtimes[i]->start)
            TRY(runtimes[i]->start(setup, &readers->shared[i]));
    *out = TAKE(readers);
    return NULL;
}

static void free_process(struct process_readers *process)
{
    for (size_t i = 0; i < RUNTIMES_MAX; i++)
        if (process->readers[i])
            known_runtimes()[i]->close(process->readers[i]);
    remote_cleanup(&process->process.memory);
    pthread_mutex_destroy(&process->lock);
    free(process);
}

void runtime_readers_close(struct runtime_readers *readers)
{
    TABLE_EACH (slot, &readers->processes)
        free_process(table_slot_pointer(slot));
    for (size_t i = 0; i < RUNTIMES_MAX; i++)
        if (readers->shared[i])
            known_runtimes()[i]->stop(readers->shared[i]);
    table_cleanup(&readers->processes);
    table_cleanup(&readers->markers);
    runtime_names_cleanup(&readers->names);
    pthread_mutex_destroy(&readers->lock);
    free(readers);
}

struct runtime_names *runtime_readers_names(const struct runtime_readers *readers)
{
    return readers->names;
}

void runtime_readers_advance(struct runtime_readers *readers, uint64_t time)
{
    readers->batch++;
    if (time < readers->swept_at + SWEEP_INTERVAL)
        return;
    /* What had ended by the last sweep can have no more samples. */
    AUTO(vec) u64_vec ended = {0};
    TABLE_EACH (slot, &readers->processes) {
        const struct process_readers *process = table_slot_pointer(slot);
        struct process_state state =
            machine_process_state(readers->machine, process->process.pid, readers->swept_at);
        bool has_ended = state.serial != slot->key || state.ended <= readers->swept_at;
        if (has_ended && process->batch + 1 < readers->batch && !VEC_PUSH(&ended, slot->key))
            break;
    }
    VEC_EACH (serial, &ended) {
        free_process(table_get_pointer(&readers->processes, *serial));
        table_remove(&readers->processes, *serial);
        runtime_names_end_process(readers->names, (uint32_t)*serial);
    }
    readers->swept_at = time;
}

/* A search of the dynamic strings spares every other file the loading of its symbols. */
static struct error *search_markers(struct elf_object *elf, uint64_t *markers)
{
    struct elf_image *image = elf_object_main_file(elf);
    struct bytes strings = {0};
    TRY(error_if_fatal(elf_image_contents(image, elf_image_section(image, ".dynstr"), &strings)));
    const struct runtime *const *runtimes = known_runtimes();
    for (size_t i = 0; strings.size && runtimes[i]; i++) {
        const char *marker = runtimes[i]->marker;
        struct symbol symbol = {0};
        if (memmem(strings.data, strings.size, marker, strlen(marker) + 1))
            TRY(elf_object_symbol_named(elf, marker, &symbol));
        *markers |= (uint64_t)(symbol.source != SOURCE_NONE) << i;
    }
    return NULL;
}

static struct error *markers_of(struct runtime_readers *readers, const struct module *module,
                                uint64_t *markers)
{
    HOLD(&readers->lock);
    *markers = table_get(&readers->markers, module->id);
    if (*markers)
        return NULL;
    struct elf_object *elf = NULL;
    uint64_t bias = 0;
    *markers = MARKERS_KNOWN;
    TRY(module_elf(module, &elf, &bias));
    if (elf)
        TRY(search_markers(elf, markers));
    TRY_ALLOC(table_put(&readers->markers, module->id, *markers));
    return NULL;
}

static bool find_bias(const struct elf_object *elf, const struct mapping *mapping, uint64_t *bias)
{
    size_t count = 0;
    const struct segment *segments = elf_object_segments(elf, &count);
    for (const struct segment *segment = segments; segment < segments + count; segment++) {
        *bias = mapping->start - mapping->offset + segment->offset - segment->address;
        if (segment->executable && mapping->offset < segment->offset + segment->file_size &&
            segment->offset < mapping->offset + (mapping->end - mapping->start))
            return true;
    }
    return false;
}

static struct error *recognise(struct runtime_readers *readers, struct process_readers *process,
                               const struct mapping *mapping, size_t index)
{
    const struct runtime *runtime = known_runtimes()[index];
    struct runtime_image image = {.path = mapping->module->path,
                                  .shared = readers->shared[index],
                                  .is_survey = readers->is_survey};
    TRY(module_elf(mapping->module, &image.elf, &image.bias));
    if (!image.elf || !find_bias(image.elf, mapping, &image.bias))
        return NULL;
    process->tried |= 1U << index;
    if (!runtime->recognise)
        return runtime_refuse(&process->process, runtime, REASON_RUNTIME_UNSUPPORTED, "%s",
                              image.path);
    uint8_t byte = 0;
    errno = 0;
    if (!runtime->is_memory_optional &&
        !remote_read_now(&process->process.memory, mapping->start, &byte, 1) && errno == EPERM)
        return runtime_refuse(&process->process, runtime, REASON_RUNTIME_REFUSED, "%s", image.path);
    process->process.arch = elf_object_arch(image.elf);
    /* cppcheck-suppress returnDanglingLifetime */
    TRY(runtime->recognise(&process->process, &image, &process->readers[index]));
    process->has_reader |= process->readers[index] != NULL;
    return NULL;
}

static struct error *search_process(struct runtime_readers *readers,
                                    struct process_readers *process, const struct moment *moment)
{
    for (const struct mapping *mapping = moment_latest_mapping_from(moment, 0); mapping;
         mapping = moment_latest_mapping_from(moment, mapping->end)) {
        uint64_t markers = 0;
        if (mapping->prot & PROT_EXEC && mapping->module->kind == MODULE_FILE)
            TRY(markers_of(readers, mapping->module, &markers));
        for (size_t i = 0; i < RUNTIMES_MAX; i++)
            if ((markers & ~process->tried) >> i & 1)
                TRY(recognise(readers, process, mapping, i));
    }
    return NULL;
}

static struct error *process_for(struct runtime_readers *readers, int32_t pid, uint32_t serial,
                                 struct process_readers **out)
{
    HOLD(&readers->lock);
    *out = table_get_pointer(&readers->processes, serial);
    if (*out)
        return NULL;
    AUTO(heap) struct process_readers *process = malloc(sizeof *process);
    TRY_ALLOC(process && table_put_pointer(&readers->processes, serial, process));
    *process = (struct process_readers){.lock = PTHREAD_MUTEX_INITIALIZER,
                                        .process = {.pid = pid,
                                                    .memory = remote_of_process(pid),
                                                    .names = readers->names,
                                                    .serial = serial},
                                        .code_files = UINT32_MAX};
    *out = TAKE(process);
    return NULL;
}

struct error *runtime_readers_acquire(struct runtime_readers *readers, const struct sample *sample,
                                      const struct moment *moment, struct process_readers **out)
{
    *out = NULL;
    if (!moment->process || sample->pid <= 0)
        return NULL;
    struct process_state state = moment_process_state(moment);
    struct process_readers *found = NULL;
    TRY(process_for(readers, sample->pid, state.serial, &found));
    pthread_mutex_lock(&found->lock);
    AUTO(process_readers) struct process_readers *process = found;
    if (process->batch != readers->batch)
        remote_refresh(&process->process.memory);
    process->batch = readers->batch;
    process->process.moment = moment;
    process->process.memory.is_gone = state.ended != UINT64_MAX;
    if (process->code_files != state.code_files)
        TRY(search_process(readers, process, moment));
    process->code_files = state.code_files;
    if (process->has_reader && !process->has_jit_map)
        TRY(moment_has_jit_map(readers->machine, moment, &process->has_jit_map));
    if (process->has_reader)
        *out = TAKE(process);
    return NULL;
}

void process_readers_release(struct process_readers *process)
{
    pthread_mutex_unlock(&process->lock);
}

/* A map is the runtime's own account, and perf names its code only at the real addresses. */
static bool is_in_use(const struct process_readers *process, size_t index)
{
    return process->readers[index] &&
           (!process->has_jit_map || known_runtimes()[index]->reads_beside_maps);
}

static struct error *step_with_readers(void *context, struct provider_step *step)
{
    struct process_readers *process = context;
    const struct runtime *const *runtimes = known_runtimes();
    for (size_t i = 0; runtimes[i] && !step->outcome && !step->frames->count; i++)
        if (is_in_use(process, i) && runtimes[i]->step)
            TRY(runtimes[i]->step(process->readers[i], step));
    return NULL;
}

struct frame_provider process_readers_provider(struct process_readers *process)
{
    return (struct frame_provider){step_with_readers, process};
}

struct error *process_readers_finish(struct process_readers *process, const struct sample *sample,
                                     u64_vec *frames, enum stack_end *end)
{
    const struct runtime *const *runtimes = known_runtimes();
    for (size_t i = 0; runtimes[i]; i++)
        if (is_in_use(process, i) && runtimes[i]->finish)
            TRY(runtimes[i]->finish(process->readers[i], sample, frames, end));
    return NULL;
}

struct error *process_readers_name_code(struct process_readers *process, bool is_caller,
                                        uint64_t *address)
{
    const struct runtime *const *runtimes = known_runtimes();
    uint64_t frame = is_runtime_address(*address) ? *address : 0;
    for (size_t i = 0; runtimes[i] && !frame; i++)
        if (is_in_use(process, i) && runtimes[i]->name_code)
            /* cppcheck-suppress returnDanglingLifetime */
            TRY(runtimes[i]->name_code(process->readers[i], *address, is_caller, &frame));
    *address = frame ?: *address;
    return NULL;
}
