/*
 * The input is a sampled thread of CPython: a header, and then the process's memory. The memory
 * starts with _PyRuntime, and its end is the thread's stack.
 */
#include "fuzz.h"

#include "base/cursor.h"
#include "runtime/cpython/cpython.h"
#include "runtime/cpython/eval_loop.h"
#include "runtime/cpython/version.h"

enum {
    BASE = 0x100000,
    CODE_TYPE = 0x2000,
    LOOP = 0x3000,
    STACK_SIZE = 512,
    CALLS = 4,
    PAGE = 4096
};

/* Like a real mapping, the memory goes on to the end of a page. */
static bool read_input(const struct remote *remote, uint64_t address, void *buffer, size_t size)
{
    const struct bytes *memory = remote->context;
    uint64_t offset = address - BASE, end = ALIGN_UP(memory->size, PAGE);
    if (offset > end || size > end - offset)
        return false;
    memset(buffer, 0, size);
    if (offset < memory->size)
        memcpy(buffer, memory->data + offset, MIN(size, memory->size - offset));
    return true;
}

/* Each call in the header is a byte of flags, the size of its frame, and its registers' value. */
static void take_sample(void *reader, struct cursor calls, struct bytes memory, bool is_off_cpu)
{
    struct event event = {
        .attr = {.type = PERF_TYPE_SOFTWARE, .config = is_off_cpu ? PERF_COUNT_SW_BPF_OUTPUT : 0}};
    struct sample sample = {.event = &event, .time = UINT64_MAX};
    struct frame_state state = {.stack = {memory.data + memory.size - STACK_SIZE, STACK_SIZE},
                                .stack_address = BASE + memory.size - STACK_SIZE,
                                .word_size = 8,
                                .sp_column = 7,
                                .pc_column = 16};
    struct location location = {.module = &(struct module){.kind = MODULE_GENERATED}};
    AUTO(vec) u64_vec frames = {0};
    uint64_t sp = state.stack_address;
    uint8_t flags = 0;
    for (size_t depth = 0; depth < CALLS; depth++) {
        flags = cursor_u8(&calls);
        uint64_t size = cursor_u8(&calls), value = BASE + cursor_u16(&calls);
        for (unsigned column = 0; column < state.pc_column; column++)
            frame_set(&state, column, column == state.sp_column ? sp : value);
        struct provider_step step = {.sample = &sample,
                                     .location = &location,
                                     .pc = flags & 1 ? LOOP + 1 : value,
                                     .is_caller = depth,
                                     .depth = depth,
                                     .state = &state,
                                     .fp_column = 6};
        if (!fuzz_ok(cpython_runtime.step(reader, &step)) || !VEC_PUSH(&frames, step.pc))
            return;
        sp += size;
    }
    enum stack_end end = flags & 2 ? STACK_CUT_NO_BYTES : STACK_COMPLETE;
    if (fuzz_ok(cpython_runtime.finish(reader, &sample, &frames, &end)) && !frames.count)
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct cursor in = cursor_over(data, size);
    uint8_t minor = cursor_u8(&in);
    struct cursor calls = cursor_slice(&in, CALLS * sizeof(uint32_t));
    struct bytes memory = {in.at, cursor_left(&in)};
    struct python python = {BASE, CODE_TYPE};
    AUTO(runtime_names) struct runtime_names *names = NULL;
    void *shared = NULL, *reader = NULL;
    if (memory.size < STACK_SIZE || python_layout_of(minor, memory, &python.layout) ||
        !fuzz_ok(runtime_names_new(&names)) ||
        !fuzz_ok(cpython_runtime.start(&(struct runtime_setup){.unwinds = true}, &shared)))
        return 0;
    struct runtime_process process = {.memory = {read_input, &memory}, .names = names};
    struct eval_loop loop = {.parts = {{LOOP, 16}}};
    if (fuzz_ok(cpython_reader_new(&process, &python, &loop, shared, &reader))) {
        /* The first sample makes code known, and the second may then name it. */
        for (int i = 0; i < 3; i++)
            take_sample(reader, calls, memory, i == 2);
        cpython_runtime.close(reader);
    }
    cpython_runtime.stop(shared);
    remote_cleanup(&process.memory);
    return 0;
}
