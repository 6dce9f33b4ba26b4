/* The input is a JVM's memory. It starts with the exported words, and then a sample's registers. */
#include "flat_memory.h"
#include "fuzz.h"
#include "runtime/jvm/hotspot.h"
#include "runtime/jvm/jvm.h"

enum { FRAMES_MAX = 16, REGISTERS = FLAT_BASE + 2 * sizeof(struct vm_table) };

static struct vm_table table_at(uint64_t at)
{
    return (struct vm_table){at, at + 8, at + 16, at + 24, at + 32, at + 40, at + 48, at + 56};
}

static void unwind(struct hotspot *jvm)
{
    const struct module module = {.kind = MODULE_GENERATED};
    const struct location location = {.module = &module};
    struct frame_state state = flat_registers(jvm->vm.memory, REGISTERS);
    AUTO(vec) u64_vec frames = {0};
    for (size_t depth = 0; depth < FRAMES_MAX; depth++) {
        struct provider_step step = flat_step(&state, depth);
        step.moment = jvm->process->moment;
        step.location = &location;
        step.frames = &frames;
        uint64_t frame = 0;
        if (!fuzz_ok(jvm_runtime.step(jvm, &step)) ||
            !fuzz_ok(jvm_runtime.name_code(jvm, step.pc, false, &frame)) ||
            step.outcome != STEP_TAKEN)
            break;
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO(heap) uint8_t *copy = malloc(size + 1);
    struct bytes input = {data, size};
    AUTO(runtime_names) struct runtime_names *names = NULL;
    struct hotspot *jvm = malloc(sizeof *jvm);
    if (!copy || !jvm || !fuzz_ok(runtime_names_new(&names)))
        abort();
    struct runtime_process process = {
        .memory = {flat_read, &input}, .names = names, .moment = &(struct moment){0}};
    *jvm = (struct hotspot){
        &process,
        {&process.memory, table_at(FLAT_BASE), table_at(FLAT_BASE + sizeof(struct vm_table))}};
    unwind(jvm);

    /* The process then changes the byte that its last two name, and at last it ends. */
    input.data = memcpy(copy, data, size);
    if (size > 2)
        copy[(data[size - 1] << 8 | data[size - 2]) % size]++;
    for (int round = 0; round < 2; round++) {
        remote_refresh(&process.memory);
        process.memory.is_gone = round;
        unwind(jvm);
    }
    jvm_runtime.close(jvm);
    remote_cleanup(&process.memory);
    return 0;
}
