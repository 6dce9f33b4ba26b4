/* The input is an SBCL core file, and also a running Lisp's memory that ends with registers. */
#include "flat_memory.h"
#include "fuzz.h"
#include "object/lisp/image.h"
#include "runtime/lisp/code_map.h"
#include "runtime/lisp/frames.h"

enum {
    REGISTERS_SIZE = 17 * sizeof(uint64_t),
    FRAMES_MAX = 4,
    CORE_PAGE = 32768,
    HEADER_SIZE = 128,
    STRIDE = 96
};

/*
 * A core's heap starts a page after its header. The padding is put in here, to keep inputs small.
 */
static void read_as_image(struct bytes input)
{
    AUTO(fuzz_file) struct fuzz_file file = fuzz_file_of(input.data, MIN(input.size, HEADER_SIZE));
    AUTO(file_view) struct file_view view = {0};
    AUTO(lisp_image) struct lisp_image *image = NULL;
    if (pwrite(file.fd, input.data, input.size, CORE_PAGE) < 0 ||
        !fuzz_ok(file_view_open(&view, file.path)) || !fuzz_ok(lisp_image_open(&view, &image)) ||
        !image)
        return;
    struct symbol symbol;
    for (size_t at = 0; at < MIN(input.size, 4096); at += STRIDE)
        fuzz_ok(lisp_image_symbol(image, CORE_PAGE + at, &symbol));
}

static void read_as_process(struct bytes input, const struct lisp_dialect *dialect)
{
    AUTO(remote) struct remote memory = {flat_read, &input};
    AUTO(code_map) struct code_map map;
    code_map_init(&map, dialect, &memory);
    struct frame_state state = flat_registers(&memory, FLAT_BASE + input.size - REGISTERS_SIZE);
    for (size_t depth = 0; depth < FRAMES_MAX; depth++) {
        struct provider_step step = flat_step(&state, depth);
        const struct lisp_code *code = NULL;
        fuzz_ok(code_map_find(&map, step.pc, &code));
        enum lisp_code_kind kind = code && lisp_function_at(code, step.pc)
                                       ? LISP_FUNCTION
                                       : sbcl_stub_at(&memory, step.pc);
        if ((dialect == &sbcl_dialect ? sbcl_step : ccl_step)(&memory, &step, kind) != STEP_TAKEN)
            break;
        remote_refresh(&memory);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct bytes input = {data, size};
    read_as_image(input);
    read_as_process(input, &sbcl_dialect);
    read_as_process(input, &ccl_dialect);
    return 0;
}
