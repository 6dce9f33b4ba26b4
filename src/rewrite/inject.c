/*
 * With -j or -s, records are copied in order of time. Before a sample whose generated code perf
 * would not find, a mapping of that function's ELF file is put in. So only sampled functions get a
 * file, and the recording's clock need not be the jitdump's.
 */
#include "rewrite/inject.h"

#include "base/arena.h"
#include "base/file.h"
#include "base/table.h"
#include "object/elf_object.h"
#include "object/jit_elf.h"
#include "rewrite/sampled_modules.h"
#include "rewrite/sched_stat.h"

#include <inttypes.h>
#include <sys/mman.h>

enum { RECORDS_PER_ROUND = 4096, JIT_FILE_MODE = 0644 };

struct injector {
    const struct inject_options *options;
    struct inject_totals *totals;
    enum arch arch;
    struct recording_header header; /* a shallow copy, with build ids of its own */
    struct writer *writer;
    uint64_t records;
    struct arena arena;
    struct table paths; /* a function's id -> its ELF file */
    /* A pid -> its mappings as perf will see them. Those put in have the `since` of mark_of. */
    struct table spaces;
    byte_vec encoded, last_group_sample;
    const struct recording *recording;
    struct sched_stat sched_stat;
};

static void injector_cleanup(struct injector *injector)
{
    if (injector->writer)
        writer_free(injector->writer);
    TABLE_EACH (slot, &injector->spaces)
        space_release(table_slot_pointer(slot));
    table_cleanup(&injector->spaces);
    table_cleanup(&injector->paths);
    vec_cleanup(&injector->header.build_ids);
    vec_cleanup(&injector->encoded);
    vec_cleanup(&injector->last_group_sample);
    sched_stat_cleanup(&injector->sched_stat);
    arena_cleanup(&injector->arena);
}

static uint64_t mark_of(const struct function *function)
{
    return (uint64_t)function->id + 1;
}

static struct space *space_of(const struct injector *injector, int32_t pid)
{
    return table_get_pointer(&injector->spaces, (uint32_t)pid);
}

static struct error *remember_mapping(struct injector *injector, const struct mmap_record *mmap,
                                      uint64_t mark)
{
    struct mapping mapping = {mmap->start, mmap->start + mmap->size, .since = mark};
    if (mapping.end <= mapping.start)
        return NULL;
    struct space *space = space_of(injector, mmap->pid);
    table_remove(&injector->spaces, (uint32_t)mmap->pid);
    if (space_map(&space, &mapping) &&
        table_put_pointer(&injector->spaces, (uint32_t)mmap->pid, space))
        return NULL;
    space_release(space);
    return error_no_memory();
}

static void forget_mappings(struct injector *injector, int32_t pid)
{
    space_release(space_of(injector, pid));
    table_remove(&injector->spaces, (uint32_t)pid);
}

static struct error *copy_record(struct injector *injector, const void *record, size_t size)
{
    TRY(writer_add(injector->writer, (struct bytes){record, size}));
    return ++injector->records % RECORDS_PER_ROUND ? NULL : writer_end_round(injector->writer);
}

static struct error *write_jit_file(struct injector *injector, const struct function *function,
                                    int32_t pid, const char **path)
{
    struct jit_entry entry = {
        .size = function->size, .name = function->raw_name, .code = function->code};
    AUTO(output) struct output image = {0};
    struct build_id id;
    TRY(jit_elf_build(&entry, injector->arch, &image, &id));
    /* Named by its contents, so that the files of another recording are not overwritten. */
    *path = arena_printf(&injector->arena, "%s/jitted-%" PRId32 "-%" PRIu64 ".so",
                         injector->options->jit_folder, pid, hash_bytes(id.bytes, id.size));
    TRY_ALLOC(*path);
    AUTO(file_draft) struct file_draft draft = {0};
    TRY(file_draft_open(&draft, *path, JIT_FILE_MODE, NULL, 0));
    TRY(file_write_all(draft.fd, *path, image.data, image.size));
    TRY(file_draft_commit(&draft));
    TRY_ALLOC(table_put_pointer(&injector->paths, function->id, *path));
    TRY_ALLOC(VEC_PUSH(&injector->header.build_ids,
                       (struct recorded_build_id){*path, -1, PERF_RECORD_MISC_USER, id}));
    injector->totals->functions++;
    return NULL;
}

static struct error *map_function(struct injector *injector, const struct sample *sample,
                                  struct frame frame)
{
    const struct function *function = frame.location->function;
    if (!function || function->source != SOURCE_JITDUMP)
        return NULL;
    const struct mapping *seen = space_find(
        space_of(injector, sample->pid), frame.address - (frame.location->kind == ADDRESS_RETURN));
    if (seen && seen->since == mark_of(function))
        return NULL;
    const char *path = table_get_pointer(&injector->paths, function->id);
    if (!path)
        TRY(write_jit_file(injector, function, sample->pid, &path));
    struct side_record record = {
        .type = PERF_RECORD_MMAP2,
        .misc = PERF_RECORD_MISC_USER,
        .origin = {sample->event, sample->time, sample->pid, sample->tid, sample->cpu},
        .mmap = {.pid = sample->pid,
                 .tid = sample->tid,
                 .start = frame.address - (frame.location->address - function->start),
                 .size = function->size,
                 .offset = JIT_ELF_CODE_OFFSET,
                 .prot = PROT_READ | PROT_EXEC,
                 .flags = MAP_PRIVATE,
                 .path = path},
    };
    injector->encoded.count = 0;
    TRY(side_record_encode(&record, &injector->encoded));
    TRY(copy_record(injector, injector->encoded.items, injector->encoded.count));
    return remember_mapping(injector, &record.mmap, mark_of(function));
}

static struct error *map_sampled_functions(struct injector *injector, const struct hit *hit)
{
    TRY(map_function(injector, &hit->sample, (struct frame){hit->sample.ip, hit->location}));
    struct stack stack = {0};
    if (event_has_stacks(hit->sample.event))
        TRY(hit_stack(hit, UINT32_MAX, &stack));
    for (uint32_t i = 0; i < stack.count; i++)
        TRY(map_function(injector, &hit->sample, stack.frames[i]));
    return NULL;
}

static struct error *on_hit(void *context, const struct hit *hit, UNUSED struct output *out)
{
    struct injector *injector = context;
    const struct perf_event_header *record = hit->sample.record;
    /* A sample that reads a group comes once for each counter. */
    if (hit->sample.counter_count) {
        byte_vec *last = &injector->last_group_sample;
        if (last->count == record->size && !memcmp(last->items, record, record->size))
            return NULL;
        last->count = 0;
        TRY_ALLOC(VEC_APPEND(last, (const uint8_t *)record, record->size));
    }
    if (injector->options->jit)
        TRY(map_sampled_functions(injector, hit));
    if (injector->options->sched_stat)
        TRY(sched_stat_merge(&injector->sched_stat, injector->recording, &hit->sample, &record));
    return record ? copy_record(injector, record, record->size) : NULL;
}

/* The writer makes the other records of a recorder anew from the header. */
static bool is_copied(const struct perf_event_header *record)
{
    uint32_t type = record->type;
    return extension_is_portable(record) || type < RECORD_HEADER_ATTR || type == RECORD_ID_INDEX ||
           type == RECORD_THREAD_MAP || type == RECORD_CPU_MAP || type == RECORD_TIME_CONV;
}

static struct error *refuse_trace(const struct perf_event_header *record)
{
    if (record->type != RECORD_AUXTRACE && record->type != RECORD_AUXTRACE_INFO)
        return NULL;
    return error_new(ERROR_UNSUPPORTED, "the recording holds an instruction trace, which inject "
                                        "would lose; use perf inject for it");
}

static struct error *encode_block(void *context, struct bytes records, struct output *out)
{
    const struct injector *injector = context;
    struct bytes run = {records.data, 0};
    RECORDS_EACH (record, records) {
        size_t size = ALIGN_UP((size_t)record->size, 8);
        if (LIKELY(record->type < RECORD_HEADER_ATTR) || record->type == RECORD_FINISHED_ROUND ||
            is_copied(record)) {
            run.size += size;
            continue;
        }
        TRY(refuse_trace(record));
        TRY(writer_encode(injector->writer, run, out));
        run = (struct bytes){(const uint8_t *)record + size, 0};
    }
    return writer_encode(injector->writer, run, out);
}

static struct error *write_block(void *context, struct bytes segments)
{
    return writer_add_encoded(((struct injector *)context)->writer, segments);
}

static struct error *on_side(void *context, const struct perf_event_header *record,
                             const struct side_record *decoded, UNUSED const struct task *task,
                             UNUSED struct output *out)
{
    struct injector *injector = context;
    uint32_t type = record->type;
    TRY(refuse_trace(record));
    if ((type == PERF_RECORD_MMAP || type == PERF_RECORD_MMAP2) &&
        space_of(injector, decoded->mmap.pid))
        TRY(remember_mapping(injector, &decoded->mmap, 0));
    else if (type == PERF_RECORD_FORK && decoded->task.pid != decoded->task.parent_pid)
        forget_mappings(injector, decoded->task.pid);
    else if (type == PERF_RECORD_COMM && (record->misc & PERF_RECORD_MISC_COMM_EXEC))
        forget_mappings(injector, decoded->comm.pid);
    return is_copied(record) ? copy_record(injector, record, record->size) : NULL;
}

static bool lists_build_id(const struct recording_header *header, const char *path)
{
    VEC_EACH (listed, &header->build_ids)
        if (!strcmp(listed->path, path))
            return true;
    return false;
}

static struct error *add_build_ids(struct injector *injector, const struct module_search *search)
{
    AUTO(vec) module_vec modules = {0};
    TRY(module_search_list(search, &modules));
    VEC_EACH (item, &modules) {
        const struct module *module = *item;
        if (lists_build_id(&injector->header, module->path))
            continue;
        struct elf_object *file = NULL;
        uint64_t bias = 0;
        if (!module->build_id.size)
            TRY(module_elf(module, &file, &bias));
        bool in_kernel = module->kind == MODULE_KERNEL || module->kind == MODULE_KERNEL_MODULE;
        struct recorded_build_id listed = {
            module->path, -1, in_kernel ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER,
            file ? *elf_object_build_id(file) : module->build_id};
        if (listed.id.size) {
            TRY_ALLOC(VEC_PUSH(&injector->header.build_ids, listed));
            injector->totals->build_ids++;
        }
    }
    return NULL;
}

static struct error *copy_records(struct injector *injector, struct session *session)
{
    const struct inject_options *options = injector->options;
    AUTO(module_search) struct module_search *search = module_search_new(session);
    TRY_ALLOC(search);
    struct visitor marking = module_search_visitor(search);
    bool copies_blocks = !options->jit && !options->sched_stat && session_can_visit_blocks(session);
    /* A pipe has its build ids before its samples, and a file after them. */
    bool marks_later = options->build_ids && copies_blocks && !options->output.pipe_format;
    if (options->build_ids && !marks_later) {
        TRY(session_visit(session, &marking));
        TRY(add_build_ids(injector, search));
    }
    TRY(writer_open(&options->output, &injector->header, &injector->writer));
    TRY(writer_add_journal(injector->writer, injector->header.journal));
    if (!copies_blocks)
        return session_visit(session, &(struct visitor){options->jit ? HIT_EVERYTHING : HIT_PAYLOAD,
                                                        VISIT_SERIAL, .hit = on_hit,
                                                        .side = on_side, .context = injector});
    TRY(session_visit_blocks(session, &(struct block_visitor){encode_block, write_block, injector},
                             marks_later ? &marking : NULL));
    return marks_later ? add_build_ids(injector, search) : NULL;
}

struct error *inject(struct session *session, const struct inject_options *options,
                     struct inject_totals *totals)
{
    const struct recording *recording = session_recording(session);
    const struct recording_header *header = recording_header(recording);
    if (header->storage.swapped)
        return error_new(ERROR_UNSUPPORTED,
                         "%s has the other byte order; run inject on the machine that recorded it",
                         recording_name(recording));
    *totals = (struct inject_totals){0};
    AUTO(injector)
    struct injector injector = {options, totals, machine_arch(session_machine(session)), *header};
    injector.recording = recording;
    memset(&injector.header.build_ids, 0, sizeof injector.header.build_ids);
    TRY_ALLOC(
        VEC_APPEND(&injector.header.build_ids, header->build_ids.items, header->build_ids.count));
    TRY(copy_records(&injector, session));
    return writer_finish(injector.writer);
}
