/* The BPF program that walks a thread's Python frames as its sample is taken. */
#ifdef __bpf__
#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

#include "runtime/cpython/walk.h"

#define KERNEL_TYPE __attribute__((preserve_access_index))

/* libbpf finds the offsets of these fields in the running kernel's BTF. */
struct mm_struct {
    unsigned long start_code, end_code, start_data, end_data, start_stack;
} KERNEL_TYPE;

struct thread_struct {
    unsigned long fsbase;
} KERNEL_TYPE;

struct ns_common {
    unsigned int inum;
} KERNEL_TYPE;

struct pid_namespace {
    struct ns_common ns;
} KERNEL_TYPE;

struct upid {
    int nr;
    struct pid_namespace *ns;
};

struct pid {
    unsigned int level;
    struct upid numbers[1];
} KERNEL_TYPE;

struct task_struct {
    struct pid *thread_pid;
    struct mm_struct *mm;
    struct thread_struct thread;
} KERNEL_TYPE;

struct pt_regs {
    unsigned long ip, sp;
} KERNEL_TYPE;

/* A probe's program can be interrupted by a timer's, so each kind has its own scratch space. */
enum slot { SLOT_EVENT, SLOT_TRACEPOINT, SLOT_PROBE, SLOTS };
enum { PROCESSES_MAX = 4096, SENT_SLOTS = 1 << 15, FOUND_SLOTS = 1 << 12 };
enum { RING_SIZE = 8 << 20, KEEP_SAMPLE = 1 };
enum { PID_LEVELS = 8 };

struct scratch {
    uint64_t is_busy;
    struct walker walker;
    struct code_copy copy;
};

_Static_assert(sizeof(struct scratch) <= 32768 && sizeof(struct python_walk) <= 32768,
               "the kernel allows no larger value in a per-CPU map");

struct found_thread {
    uint64_t tid, thread;
};

struct history {
    uint64_t sent[SENT_SLOTS]; /* These are the digests of code objects that locus has. */
    struct found_thread found[FOUND_SLOTS];
};

#define DEFINE_MAP(name, kind, key_type, value_type, entries)                                      \
    struct {                                                                                       \
        __uint(type, kind);                                                                        \
        __uint(key_size, sizeof(key_type));                                                        \
        __uint(value_size, sizeof(value_type));                                                    \
        __uint(max_entries, entries);                                                              \
    } name SEC(".maps")

DEFINE_MAP(settings, BPF_MAP_TYPE_ARRAY, uint32_t, struct walk_settings, 1);
DEFINE_MAP(processes, BPF_MAP_TYPE_LRU_HASH, struct process_key, struct python, PROCESSES_MAX);
DEFINE_MAP(histories, BPF_MAP_TYPE_ARRAY, uint32_t, struct history, 1);
DEFINE_MAP(scratches, BPF_MAP_TYPE_PERCPU_ARRAY, uint32_t, struct scratch, SLOTS);
DEFINE_MAP(walks, BPF_MAP_TYPE_PERCPU_ARRAY, uint32_t, struct python_walk, SLOTS);

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, RING_SIZE);
} messages SEC(".maps");

/* The kernel lets only programs under a GPL-compatible licence read user memory. */
char licence[] SEC("license") = "Dual MIT/GPL";

struct context {
    struct scratch *scratch;
    struct python_walk *walk;
    struct history *history;
    struct walk_settings *settings;
};

static long search_once(uint32_t index, struct context *context)
{
    return !search_step(&context->scratch->walker);
}

/* Code objects may be freed before locus could read them, so each is sent when it is first met. */
static long walk_once(uint32_t index, struct context *context)
{
    struct walker *walker = &context->scratch->walker;
    struct code_copy *copy = &context->scratch->copy;
    if (!walk_step(walker, context->walk))
        return 1;
    uint64_t *sent = &context->history->sent[(walker->code.digest >> 1) % SENT_SLOTS];
    uint64_t stamp = walker->code.digest + context->settings->epoch;
    if (!context->walk->count || *sent == stamp || !copy_code(walker, copy))
        return 0;
    uint64_t size = offsetof(struct code_copy, lines) + at_most(copy->lines_size, LINE_TABLE_MAX);
    if (bpf_ringbuf_output(&messages, copy, size, BPF_RB_NO_WAKEUP) == 0)
        *sent = stamp;
    return 0;
}

/* Returns the thread's id in locus's pid namespace, or 0 if it has none. */
WALK_INLINE uint32_t tid_of(const struct task_struct *task, uint64_t namespace_inode)
{
    const struct pid *pid = task->thread_pid;
    for (uint32_t level = 0; level < PID_LEVELS && level <= pid->level; level++) {
        struct upid id = {0};
        uint32_t inode = 0;
        bpf_probe_read_kernel(&id, sizeof id, (const char *)&pid->numbers + level * sizeof id);
        bpf_probe_read_kernel(&inode, sizeof inode, &id.ns->ns.inum);
        if (inode == namespace_inode)
            return id.nr;
    }
    return 0;
}

/* With one interpreter a thread has one state, so the search tries first where it last found it. */
WALK_INLINE bool find_thread(const struct context *context, uint32_t tid, uint64_t id)
{
    struct walker *walker = &context->scratch->walker;
    struct found_thread *found = &context->history->found[tid % FOUND_SLOTS];
    begin_search(walker, id);
    if (found->tid == tid &&
        !read_word(walker, walker->interpreter + walker->python.layout.interpreter_next))
        walker->thread = found->thread;
    bpf_loop(WALK_THREADS_MAX, search_once, (void *)context, 0);
    *found = (struct found_thread){walker->found_id == id ? tid : 0, walker->found_thread};
    return walker->found_id == id;
}

WALK_INLINE void send_walk(struct task_struct *task, const struct context *context)
{
    struct walker *walker = &context->scratch->walker;
    struct python_walk *walk = context->walk;
    const struct pt_regs *registers = (const void *)bpf_task_pt_regs(task);
    walk->kind = MESSAGE_WALK;
    walk->tid = tid_of(task, context->settings->namespace_inode);
    walk->runtime = walker->python.runtime;
    walk->sp = registers->sp;
    walk->pc = registers->ip;
    walk->count = walk->is_whole = 0;
    if (!walk->tid)
        return;
    if (find_thread(context, walk->tid, task->thread.fsbase))
        bpf_loop(WALK_STEPS_MAX, walk_once, (void *)context, 0);
    else
        walk->is_whole = !walker->thread && !walker->interpreter;
    walk->ended = bpf_ktime_get_ns();
    uint64_t size = offsetof(struct python_walk, frames) +
                    at_most(walk->count, WALK_FRAMES_MAX) * sizeof(struct walk_frame);
    bpf_ringbuf_output(&messages, walk, size, BPF_RB_NO_WAKEUP);
}

WALK_INLINE void walk_current_thread(uint32_t slot)
{
    uint64_t started = bpf_ktime_get_ns();
    struct task_struct *task = bpf_get_current_task_btf();
    const struct mm_struct *mm = task->mm;
    if (!mm)
        return;
    struct process_key key = {mm->start_code, mm->start_stack};
    uint64_t base = key.start_code;
    const struct python *python = bpf_map_lookup_elem(&processes, &key);
    /* A tracepoint runs its program in every process, also in those that are not recorded. */
    if (!python && slot == SLOT_EVENT) {
        key = (struct process_key){0, 0, mm->end_code - base, mm->end_data - mm->start_data};
        python = bpf_map_lookup_elem(&processes, &key);
    }
    if (!python)
        return;
    uint32_t first = 0;
    struct context context = {
        bpf_map_lookup_elem(&scratches, &slot), bpf_map_lookup_elem(&walks, &slot),
        bpf_map_lookup_elem(&histories, &first), bpf_map_lookup_elem(&settings, &first)};
    if (!context.scratch || !context.walk || !context.history || !context.settings)
        return;
    /* A uprobe's program can also be preempted by another run of itself. */
    if (__sync_lock_test_and_set(&context.scratch->is_busy, 1))
        return;
    struct walker *walker = &context.scratch->walker;
    walker->python = *python;
    walker->python.runtime += base;
    walker->python.code_type += base;
    context.walk->started = started;
    send_walk(task, &context);
    context.scratch->is_busy = 0;
}

SEC("perf_event") int on_event(void *context)
{
    walk_current_thread(SLOT_EVENT);
    return KEEP_SAMPLE;
}

SEC("tracepoint") int on_tracepoint(void *context)
{
    walk_current_thread(SLOT_TRACEPOINT);
    return KEEP_SAMPLE;
}

SEC("kprobe") int on_probe(void *context)
{
    walk_current_thread(SLOT_PROBE);
    return KEEP_SAMPLE;
}
#endif
