/* The input is a reply from the diagnostic socket, and also a process's code and its stack. */
#include "fuzz.h"

#include "runtime/dotnet/diagnostics.h"
#include "runtime/dotnet/frames.h"

enum { CODE_START = 1 << 20, STACK_START = 1 << 30, PID = 1, FP = 6, SP = 7, PC = 16 };

static bool read_input(const struct remote *remote, uint64_t address, void *buffer, size_t size)
{
    const struct bytes *input = remote->context;
    memset(buffer, 0, size);
    if (address - CODE_START < input->size)
        memcpy(buffer, input->data + (address - CODE_START),
               MIN(size, input->size - (address - CODE_START)));
    return true;
}

static void unwind(struct bytes input, const struct moment *moment)
{
    struct remote memory = {read_input, &input};
    struct dotnet_frames frames = {&memory};
    struct frame_state state = {.stack = input,
                                .stack_address = STACK_START,
                                .word_size = sizeof(uint64_t),
                                .sp_column = SP,
                                .pc_column = PC};
    frame_set(&state, SP, STACK_START);
    frame_set(&state, FP, STACK_START);
    frame_set(&state, PC, CODE_START);
    const struct module module = {.kind = MODULE_GENERATED};
    const struct location location = {.module = &module};
    struct provider_step step = {.moment = moment, .location = &location, .state = &state};
    for (int depth = 0; depth < 4; depth++) {
        step.pc = state.values[PC];
        step.is_caller = depth > 0;
        fuzz_ok(dotnet_frames_step(&frames, &step));
    }
    dotnet_frames_cleanup(&frames);
    remote_cleanup(&memory);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO(fuzz_file) struct fuzz_file reply = fuzz_file_of(data, size);
    dotnet_await(reply.fd, -1);

    const struct recording_header header = {0};
    const struct naming_options naming = {0};
    const struct side_record code = {
        .type = PERF_RECORD_MMAP2,
        .misc = PERF_RECORD_MISC_USER,
        .mmap = {PID, PID, CODE_START, CODE_START, .prot = PROT_EXEC, .path = "//anon"}};
    AUTO(machine) struct machine *machine = NULL;
    struct task task;
    if (fuzz_ok(machine_new(&header, &naming, &machine)) &&
        fuzz_ok(machine_apply(machine, &code, 1)) && fuzz_ok(machine_settle(machine)) &&
        fuzz_ok(machine_task(machine, PID, PID, 2, &task)))
        unwind((struct bytes){data, size}, &task.moment);
    return 0;
}
