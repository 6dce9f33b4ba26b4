/* Code that is decoded for its accesses, and the annotations that carry the results. */
#include "fuzz.h"

#include "machine/data/data_notes.h"

enum { START = 0x1000, PLANS_MAX = 64 };

static void apply(const struct access_plan *plan)
{
    struct sampled_state state = {.pc = START, .known = UINT64_MAX};
    unsigned arrival = 0;
    uint64_t address = 0;
    inference_name(access_plan_apply(plan, &state, &arrival, &address));
}

static void decode(enum arch arch, struct bytes code)
{
    AUTO(code_flow) struct code_flow flow = {0};
    if (!fuzz_ok(code_flow_decode(arch, code, START, &flow)))
        return;
    for (size_t i = 0; i < MIN(flow.instructions.count, PLANS_MAX); i++) {
        struct access_plan plan = access_plan_before(&flow, flow.instructions.items[i].address);
        AUTO(output) struct output text = {0};
        access_plan_format(&plan, &text);
        if (output_text(&text) && !access_plan_parse(text.data, &plan))
            abort();
        apply(&plan);
        plan = access_plan_at(&flow, flow.instructions.items[i].address);
        apply(&plan);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    decode(ARCH_X86_64, (struct bytes){data, size});
    decode(ARCH_AARCH64, (struct bytes){data, size});

    AUTO(arena) struct arena arena = {0};
    const char *text = arena_text(&arena, (const char *)data, size);
    const struct data_name *name = NULL;
    struct access_plan plan;
    if (text && fuzz_ok(data_name_parse(text, &arena, &name)) && access_plan_parse(text, &plan))
        apply(&plan);
    return 0;
}
