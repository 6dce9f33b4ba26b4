#include "runtime/cpython/program.h"

#include "base/bpf_call.h"
#include "base/file.h"
#include "base/late_library.h"
#include "runtime/cpython/walk_object.gen.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#define LIBBPF(name) LIBRARY_FUNCTION(program->library, name)

struct walk_program {
    const struct notes *notes;
    _Atomic bool *is_needed;
    VEC(int) unattached;  /* These events do not run the stub. */
    int jump_table, stub; /* These and the maps are descriptors, or -1. */
    int processes, settings_map;
    bool has_tried;
    struct walk_settings settings;

    void *library;
    struct bpf_object *object;
    struct ring_buffer *ring; /* This is NULL unless the program runs. */
    __typeof__(ring_buffer__consume) *consume_ring;

    message_consumer *consume; /* These three serve one call of walk_program_drain. */
    void *context;
    struct error *error;
};

/* The stub jumps to the table's one program. While there is none, it keeps the sample. */
static int load_stub(int jump_table)
{
    const struct bpf_insn code[] = {
        {BPF_LD | BPF_DW, BPF_REG_2, BPF_PSEUDO_MAP_FD, .imm = jump_table},
        {0},
        {BPF_ALU64 | BPF_MOV | BPF_K, BPF_REG_3, .imm = 0},
        {BPF_JMP | BPF_CALL, .imm = BPF_FUNC_tail_call},
        {BPF_ALU64 | BPF_MOV | BPF_K, BPF_REG_0, .imm = 1},
        {BPF_JMP | BPF_EXIT},
    };
    return bpf_load(BPF_PROG_TYPE_PERF_EVENT, 0, "locus_stub", code, COUNT_OF(code));
}

/* An event refuses a program of the wrong type, and so stays in the list. */
static void attach(struct walk_program *program, int fd)
{
    size_t kept = 0;
    VEC_EACH (event, &program->unattached)
        if (ioctl(*event, PERF_EVENT_IOC_SET_BPF, fd) != 0)
            program->unattached.items[kept++] = *event;
    program->unattached.count = kept;
}

/*
 * A new task copies its event's program, and no later one reaches it. So inherited events get a
 * stub now, which costs far less than libbpf and the real program, and most recordings never need
 * those.
 */
struct error *walk_program_open(const struct runtime_setup *setup, struct walk_program **out)
{
    *out = NULL;
    if (arch_of_host() != ARCH_X86_64)
        return NULL;
    AUTO(fd) int jump_table = bpf_create_cell(BPF_MAP_TYPE_PROG_ARRAY, sizeof(uint32_t), 0);
    AUTO(fd) int stub = jump_table < 0 ? -1 : load_stub(jump_table);
    if (stub < 0)
        return NULL;
    AUTO(heap) struct walk_program *program = calloc(1, sizeof *program);
    TRY_ALLOC(program &&
              VEC_APPEND(&program->unattached, setup->sampling_fds, setup->sampling_fd_count));
    program->notes = setup->notes;
    program->is_needed = setup->needs_programs;
    program->jump_table = take_fd(&jump_table);
    program->stub = take_fd(&stub);
    if (setup->events_are_inherited)
        attach(program, program->stub);
    *out = TAKE(program);
    return NULL;
}

void walk_program_close(struct walk_program *program)
{
    if (program->ring)
        LIBBPF(ring_buffer__free)(program->ring);
    if (program->object)
        LIBBPF(bpf_object__close)(program->object);
    if (program->library)
        dlclose(program->library);
    close(program->stub);
    close(program->jump_table);
    vec_cleanup(&program->unattached);
    free(program);
}

static int take_message(void *context, void *message, UNUSED size_t size)
{
    struct walk_program *program = context;
    program->error = program->consume(program->context, message);
    return program->error ? -ENOMEM : 0;
}

static struct bpf_program *entry_named(const struct walk_program *program, const char *name)
{
    return LIBBPF(bpf_object__find_program_by_name)(program->object, name);
}

static bool load_object(struct walk_program *program, const char *const *tracing_entries)
{
    program->object =
        LIBBPF(bpf_object__open_mem)(python_walk_object, sizeof python_walk_object, NULL);
    if (!program->object)
        return false;
    for (const char *const *name = tracing_entries; *name; name++)
        LIBBPF(bpf_program__set_autoload)(entry_named(program, *name), program->unattached.count);
    return LIBBPF(bpf_object__load)(program->object) == 0;
}

static bool set_only_entry(int array, const void *value)
{
    const uint32_t index = 0;
    return !bpf_update(array, &index, value);
}

static bool send_settings(const struct walk_program *program)
{
    return set_only_entry(program->settings_map, &program->settings);
}

/* Returns NULL, or why the program cannot run. */
static const char *load(struct walk_program *program)
{
    static const char *const tracing_entries[] = {"on_tracepoint", "on_probe", NULL};
    struct stat pids;
    if (stat("/proc/self/ns/pid", &pids) != 0)
        return "/proc/self/ns/pid cannot be read";
    program->settings = (struct walk_settings){.namespace_inode = pids.st_ino};
    if (!(program->library = dlopen("libbpf.so.1", RTLD_NOW | RTLD_NODELETE)))
        return "libbpf.so.1 is not installed";
    libbpf_print_fn_t print = LIBBPF(libbpf_set_print)(NULL);
    attach(program, program->stub);
    bool is_loaded = load_object(program, tracing_entries);
    LIBBPF(libbpf_set_print)(print);
    if (!is_loaded)
        return "the kernel refused the BPF program, which needs Linux 5.17 and its BTF";

    __typeof__(bpf_object__find_map_fd_by_name) *map = LIBBPF(bpf_object__find_map_fd_by_name);
    program->processes = map(program->object, "processes");
    program->settings_map = map(program->object, "settings");
    int entry = LIBBPF(bpf_program__fd)(entry_named(program, "on_event"));
    if (!send_settings(program) || !set_only_entry(program->jump_table, &entry))
        return "the kernel refused to attach the BPF program";
    /*
     * A tracepoint has one list of programs for all its events, so a late one reaches every task.
     */
    for (const char *const *name = tracing_entries; *name; name++)
        attach(program, LIBBPF(bpf_program__fd)(entry_named(program, *name)));
    program->consume_ring = LIBBPF(ring_buffer__consume);
    program->ring =
        LIBBPF(ring_buffer__new)(map(program->object, "messages"), take_message, program, NULL);
    return program->ring ? NULL : "the BPF program's ring buffer cannot be mapped";
}

/* Gives the fields of /proc/PID/stat under the numbers that proc(5) has for them. */
static bool read_stat(int32_t pid, uint64_t *fields, size_t count)
{
    enum { FIRST_AFTER_NAME = 3 };
    char path[32], line[1024];
    snprintf(path, sizeof path, "/proc/%d/stat", pid);
    const char *at = file_read_line(path, line, sizeof line) ? strrchr(line, ')') : NULL;
    for (size_t i = FIRST_AFTER_NAME; at && i < count; i++)
        if ((at = strchr(at + 1, ' ')))
            fields[i] = strtoull(at, NULL, 10);
    return at;
}

void walk_program_watch(struct walk_program *program, int32_t pid, const struct python *python)
{
    enum { START_CODE = 26, END_CODE, START_STACK, START_DATA = 45, END_DATA, FIELDS };
    uint64_t stat[FIELDS] = {0};
    if (!read_stat(pid, stat, FIELDS) || !stat[START_STACK])
        return;
    const char *problem = program->has_tried ? NULL : load(program);
    program->has_tried = true;
    if (problem)
        note(program->notes, NOTE_WARNING, "Python stacks will have gaps: %s", problem);
    if (!program->ring)
        return;
    *program->is_needed = true;
    struct python relative = *python;
    relative.runtime -= stat[START_CODE];
    relative.code_type -= stat[START_CODE];
    bpf_update(program->processes, &(struct process_key){stat[START_CODE], stat[START_STACK]},
               &relative);
    if (python->runtime >= stat[START_CODE] && python->runtime < stat[END_DATA])
        bpf_update(program->processes,
                   &(struct process_key){.code_size = stat[END_CODE] - stat[START_CODE],
                                         .data_size = stat[END_DATA] - stat[START_DATA]},
                   &relative);
}

struct error *walk_program_drain(struct walk_program *program, message_consumer *consume,
                                 void *context)
{
    program->consume = consume;
    program->context = context;
    if (program->ring)
        program->consume_ring(program->ring);
    return TAKE(program->error);
}

void walk_program_forget_codes(struct walk_program *program)
{
    program->settings.epoch++;
    if (program->ring)
        send_settings(program);
}
