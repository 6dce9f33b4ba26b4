/*
 * The input is a process's memory, from MEMORY_START on. Its first words say what to look up: the
 * release, an instruction, a bytecode array and a JSFunction. seed_v8.py builds such heaps.
 */
#include "fuzz.h"

#include "arch/x86_epilogue.h"
#include "base/cursor.h"
#include "runtime/v8/sites.h"

enum { MEMORY_START = 1 << 20, MEMORY_SIZE = 1 << 16 };

static bool read_input(const struct remote *remote, uint64_t address, void *buffer, size_t size)
{
    const struct bytes *input = remote->context;
    uint64_t offset = address - MEMORY_START;
    if (offset > MEMORY_SIZE || size > MEMORY_SIZE - offset)
        return false;
    memset(buffer, 0, size);
    if (offset < input->size)
        memcpy(buffer, input->data + offset, MIN(size, input->size - offset));
    return true;
}

static struct v8_layout layout_of(uint64_t choice)
{
    static const int32_t versions[][2] = {{10, 2}, {11, 3}, {12, 4}, {13, 6}};
    const int32_t *version = versions[choice % COUNT_OF(versions)];
    struct v8_layout layout = {
        .release = *v8_release_of(version[0], version[1]),
        .type = {129, 130, 131, 132, 133, 134, 135, 136, 137, version[0] < 13 ? 0 : 138, 139, 128},
        .kind_baseline = 10,
        .map_type = 12,
        .function_shared = 24,
        .shared_name = 16,
        .shared_script = 32,
        .bytecode_data = 64,
        .scope_locals = 3,
        .script_source = 8,
        .script_name = 16,
        .bytecode_count = 200};
    memset(layout.bytecode_sizes, 2, sizeof layout.bytecode_sizes);
    return layout;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct bytes input = {data, size};
    struct cursor in = cursor_over(data, size);
    struct v8_layout layout = layout_of(cursor_u64(&in));
    uint64_t pc = cursor_u64(&in), bytecode = cursor_u64(&in), function = cursor_u64(&in);
    struct x86_epilogue epilogue;
    x86_find_v8_epilogue(input, pc - MEMORY_START, &epilogue);

    AUTO(runtime_names) struct runtime_names *names = NULL;
    if (!fuzz_ok(runtime_names_new(&names)))
        return 0;
    struct runtime_process process = {.memory = {read_input, &input}, .names = names};
    struct v8_sites sites;
    if (!v8_sites_init(&sites, &process, &layout))
        return 0;
    for (int batch = 0; batch < 2; batch++) {
        const struct v8_site *site = NULL;
        fuzz_ok(v8_site_in_code(&sites, pc, function, &site));
        fuzz_ok(v8_site_in_bytecode(&sites, bytecode, 2, function, &site));
        remote_refresh(&process.memory);
    }
    v8_sites_cleanup(&sites);
    remote_cleanup(&process.memory);
    return 0;
}
