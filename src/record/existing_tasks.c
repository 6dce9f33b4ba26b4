/* The threads and mappings that /proc shows. */
#include "base/file.h"
#include "events/system_files.h"
#include "perfdata/writer.h"
#include "record/existing.h"
#include "record/proc_maps.h"

#include <sys/mman.h>

enum { THREAD_NAME_SIZE = 16 };

struct description {
    const struct existing *existing;
    byte_vec records;
    size_t unreadable; /* processes whose mappings are hidden from this user */
};

static void description_cleanup(struct description *description)
{
    vec_cleanup(&description->records);
}

static struct error *add(struct description *description, struct side_record record,
                         struct target_thread thread)
{
    record.origin = (struct record_origin){.event = description->existing->event,
                                           .time = description->existing->time,
                                           .pid = thread.pid,
                                           .tid = thread.tid};
    return side_record_encode(&record, &description->records);
}

static struct error *add_mapping(void *context, const struct mmap_record *mapping)
{
    struct description *description = context;
    bool is_code = mapping->prot & PROT_EXEC;
    if (!is_code && !description->existing->event->attr.mmap_data)
        return NULL;
    struct side_record record = {.type = PERF_RECORD_MMAP2,
                                 .misc = PERF_RECORD_MISC_USER |
                                         (is_code ? 0 : PERF_RECORD_MISC_MMAP_DATA),
                                 .mmap = *mapping};
    return add(description, record, (struct target_thread){mapping->pid, mapping->tid});
}

static struct error *add_thread(struct description *description, struct target_thread thread)
{
    char name[THREAD_NAME_SIZE];
    if (!system_file_line(name, sizeof name, "/proc/%d/task/%d/comm", thread.pid, thread.tid))
        return NULL;
    struct side_record birth = {.type = PERF_RECORD_FORK,
                                .task = {thread.pid, thread.pid, thread.tid, thread.pid}};
    if (thread.tid != thread.pid && !description->existing->time)
        TRY(add(description, birth, thread));
    struct side_record naming = {.type = PERF_RECORD_COMM, .comm = {thread.pid, thread.tid, name}};
    return add(description, naming, thread);
}

static struct error *add_mappings(struct description *description, pid_t pid)
{
    struct error *error = proc_maps_each(pid, add_mapping, description);
    if (!error || error->kind == ERROR_NO_MEMORY)
        return error;
    error_free(error);
    description->unreadable++;
    return NULL;
}

/* `threads` are all of one process. */
static struct error *describe_process(struct description *description,
                                      const struct target_thread *threads, size_t count,
                                      bool with_mappings)
{
    pid_t pid = threads[0].pid;
    description->records.count = 0;
    TRY(add_thread(description, (struct target_thread){pid, pid}));
    if (with_mappings)
        TRY(add_mappings(description, pid));
    for (size_t i = 0; i < count; i++)
        if (threads[i].tid != pid)
            TRY(add_thread(description, threads[i]));
    const struct existing *existing = description->existing;
    return existing->consume(
        existing->context, (struct bytes){description->records.items, description->records.count});
}

struct error *existing_thread(const struct existing *existing, struct target_thread thread,
                              bool with_mappings)
{
    AUTO(description) struct description description = {.existing = existing};
    return describe_process(&description, &thread, 1, with_mappings);
}

static struct error *list_every_thread(thread_vec *threads)
{
    AUTO(vec) u32_vec pids = {0};
    TRY(directory_numbers("/proc", &pids));
    VEC_EACH (pid, &pids)
        TRY(process_list_threads((pid_t)*pid, threads));
    return NULL;
}

static int compare_threads(const void *first, const void *second)
{
    const struct target_thread *a = first, *b = second;
    return COMPARE(a->pid, b->pid) ?: COMPARE(a->tid, b->tid);
}

struct error *existing_tasks(const struct existing *existing, const struct target *target)
{
    AUTO(vec) thread_vec threads = {0};
    TRY(target->kind == TARGET_CPUS ? list_every_thread(&threads)
                                    : target_list_threads(target, &threads));
    VEC_SORT(&threads, compare_threads);
    AUTO(description) struct description description = {.existing = existing};
    /* A command that waits to exec has only our own. */
    bool has_mappings = target->kind != TARGET_COMMAND || workload_is_running(target->workload);
    for (size_t first = 0, end = 0; first < threads.count; first = end) {
        while (end < threads.count && threads.items[end].pid == threads.items[first].pid)
            end++;
        TRY(describe_process(&description, threads.items + first, end - first, has_mappings));
    }
    if (description.unreadable)
        note(existing->notes, NOTE_WARNING,
             "this user may not read the mappings of %zu processes, so their code will have no "
             "names.\nRun as root or with CAP_SYS_PTRACE.",
             description.unreadable);
    return NULL;
}
