#include "record/live_stack.h"

#include "base/file.h"
#include "machine/procfs.h"

#include <stdio.h>
#include <sys/uio.h>

enum {
    SMALL_PAGE = 4096,
    FIRST_STACK_SIZE = 128 << 10, /* The kernel maps so much below a new program's arguments. */
    READ_SIZE = 64 << 10,
    PIECES_MAX = FIRST_STACK_SIZE / SMALL_PAGE + 1,
    PROC_TEXT_MAX = 1 << 16,
    ARGUMENTS_START_FIELD = 48, /* It is a field of /proc/PID/stat. */
};

/* Reads a piece of each page, and returns the bytes read before the first that is not mapped. */
static size_t read_pages(int32_t pid, uint64_t start, size_t size, size_t piece_size, void *buffer)
{
    struct iovec there[PIECES_MAX], here = {buffer};
    size_t count = 0;
    for (uint64_t at = start, next = 0; at - start < size && count < PIECES_MAX; at = next) {
        next = MIN(at - at % SMALL_PAGE + SMALL_PAGE, start + size);
        there[count++] = (struct iovec){(void *)(uintptr_t)at, MIN(next - at, piece_size)};
        here.iov_len += there[count - 1].iov_len;
    }
    ssize_t got = process_vm_readv(pid, &here, 1, there, count, 0);
    return (size_t)MAX(got, 0);
}

static void touch_pages(int32_t pid, uint64_t start, size_t size)
{
    uint8_t bytes[PIECES_MAX];
    read_pages(pid, start, size, 1, bytes);
}

/* It goes down from the root of a thread's stack, so that the guard page stops it. */
static void touch_pages_below(int32_t pid, uint64_t root)
{
    uint8_t bytes[READ_SIZE / SMALL_PAGE];
    struct iovec there[COUNT_OF(bytes)], here = {bytes, sizeof bytes};
    for (size_t i = 0; i < COUNT_OF(there); i++)
        there[i] = (struct iovec){(void *)(uintptr_t)(root - (i + 1) * SMALL_PAGE), 1};
    process_vm_readv(pid, &here, 1, there, COUNT_OF(there), 0);
}

/* Returns NULL if the thread has gone. */
static const char *read_task_file(const struct sample *sample, const char *name, byte_vec *text)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/task/%d/%s", sample->pid, sample->tid, name);
    struct error *error = file_read(path, PROC_TEXT_MAX, text);
    const char *contents = error ? NULL : (const char *)text->items;
    error_free(error);
    return contents;
}

static void touch_first_stack(const struct sample *sample)
{
    AUTO(vec) byte_vec text = {0};
    const char *at = read_task_file(sample, "stat", &text);
    at = at ? strrchr(at, ')') : NULL;
    for (unsigned field = 2; at && field < ARGUMENTS_START_FIELD; field++)
        at = strchr(at + 1, ' ');
    uint64_t arguments = at ? strtoull(at, NULL, 10) : 0;
    if (arguments > FIRST_STACK_SIZE)
        touch_pages(sample->pid, arguments - arguments % SMALL_PAGE - FIRST_STACK_SIZE,
                    FIRST_STACK_SIZE);
}

void live_stacks_prepare(struct live_stacks *stacks, const struct sample *sample,
                         const struct moment *moment, const struct chain_extent *extent)
{
    struct process_state process = moment_process_state(moment);
    if (process.ended != UINT64_MAX || !extent->stack_address)
        return;
    uint64_t thread = hash_pair(process.serial, (uint32_t)sample->tid);
    uint64_t *prepared = &stacks->prepared[thread % PREPARED_THREADS];
    if (*prepared != thread && extent->end == STACK_COMPLETE && extent->needed_size < READ_SIZE) {
        *prepared = thread;
        if (sample->pid == sample->tid)
            touch_first_stack(sample);
        else
            touch_pages_below(sample->pid, extent->stack_address + extent->needed_size);
    }
    uint64_t copy_end = extent->stack_address + sample->user_stack.size;
    uint64_t page_key = hash_pair(copy_end / SMALL_PAGE, process.serial);
    bool ended_at_page = copy_end % SMALL_PAGE == 0 || !sample->user_stack.size;
    if (extent->needed_size > sample->user_stack.size && ended_at_page &&
        page_key != stacks->last_touched) {
        stacks->last_touched = page_key;
        touch_pages(sample->pid, copy_end, READ_SIZE);
    }
}

/* The signal stays blocked until its handler returns, and another delivery rewrites the frame. */
static bool is_still_in_handler(const struct sample *sample, const struct signal_frame *frame)
{
    static const char label[] = "\nSigBlk:";
    AUTO(vec) byte_vec text = {0};
    const char *at = read_task_file(sample, "status", &text);
    at = at ? strstr(at, label) : NULL;
    uint64_t blocked = at ? strtoull(at + strlen(label), NULL, 16) : 0;
    uint8_t now[SIGNAL_FRAME_SIZE_MAX];
    return blocked != frame->blocked_before &&
           (blocked & frame->blocked_before) == frame->blocked_before && at &&
           procfs_read_memory(sample->pid, frame->address, now, frame->bytes.size) &&
           !memcmp(now, frame->bytes.data, frame->bytes.size);
}

static struct error *read_interrupted_stack(void *context, const struct sample *sample,
                                            const struct signal_frame *frame, uint64_t sp,
                                            struct bytes *out)
{
    struct live_stacks *stacks = context;
    byte_vec *stack = &stacks->interrupted;
    if (stacks->interrupted_tid != sample->tid || stacks->signal_frame.count != frame->bytes.size ||
        memcmp(stacks->signal_frame.items, frame->bytes.data, frame->bytes.size) != 0) {
        stacks->signal_frame.count = stack->count = 0;
        TRY_ALLOC(VEC_RESERVE(stack, READ_SIZE) &&
                  VEC_APPEND(&stacks->signal_frame, frame->bytes.data, frame->bytes.size));
        stacks->interrupted_tid = sample->tid;
        size_t size = read_pages(sample->pid, sp, READ_SIZE, SMALL_PAGE, stack->items);
        stack->count = size && is_still_in_handler(sample, frame) ? size : 0;
    }
    *out = (struct bytes){stack->items, stack->count};
    return NULL;
}

struct stack_source live_stacks_source(struct live_stacks *stacks)
{
    return (struct stack_source){read_interrupted_stack, stacks};
}

void live_stacks_cleanup(struct live_stacks *stacks)
{
    vec_cleanup(&stacks->interrupted);
    vec_cleanup(&stacks->signal_frame);
}
