/* The input is a section of call-frame entries, and also the stack and the code that they meet. */
#include "fuzz.h"

#include "debuginfo/frame_state.h"
#include "unwind/code_rules.h"
#include "unwind/rule_text.h"

enum { STACK_ADDRESS = 0x10000, ENTRIES_MAX = 32, PLACES = 5, CODE_BYTES = 256 };

static void step_by(const struct frame_rule *rule, struct bytes stack, uint8_t word_size)
{
    struct frame_state state = {.stack = stack,
                                .stack_address = STACK_ADDRESS,
                                .word_size = word_size,
                                .sp_column = 7,
                                .pc_column = 16};
    for (unsigned column = 1; column < FRAME_COLUMNS; column++)
        frame_set(&state, column, STACK_ADDRESS + column * word_size);
    struct frame_state before = state;
    if (!frame_step(&state, rule))
        frame_step(&state, rule);
    else if (state.known != before.known ||
             memcmp(state.values, before.values, sizeof state.values) != 0)
        abort();
}

/* A rule must come back from its text as it was. */
static void round_trip(const struct frame_rule *rule)
{
    AUTO(output) struct output first = {0};
    AUTO(output) struct output second = {0};
    AUTO(vec) byte_vec storage = {0};
    struct frame_rule_buffer read;
    enum rule_origin origin = RULE_NONE;
    rule_text_write(&first, RULE_FROM_TABLE, rule);
    if (!fuzz_ok(rule_text_read(output_text(&first), &storage, &origin, &read)))
        return;
    rule_text_write(&second, origin, &read.rule);
    if (strcmp(output_text(&first), output_text(&second)) != 0)
        abort();
}

static void read_as_text(struct bytes input)
{
    AUTO(output) struct output text = {0};
    AUTO(vec) byte_vec storage = {0};
    struct frame_rule_buffer read;
    enum rule_origin origin = RULE_NONE;
    for (size_t i = 0; i < MIN(input.size, CODE_BYTES); i++)
        output_hex(&text, input.data[i], 2, '0');
    if (output_text(&text) &&
        fuzz_ok(rule_text_read(output_text(&text), &storage, &origin, &read)) &&
        origin_has_rule(origin))
        step_by(&read.rule, input, sizeof(uint64_t));
}

static void run_entries(const struct frame_section *section)
{
    struct frame_entry entry;
    struct frame_rule_buffer buffer;
    uint64_t offset = 0;
    for (int i = 0; i < ENTRIES_MAX && frame_section_next(section, &offset, &entry); i++)
        for (uint64_t place = 0; place <= PLACES; place++)
            if (frame_rule_at(section, &entry, entry.start + entry.size / PLACES * place, &buffer))
                step_by(&buffer.rule, section->bytes, section->address_size);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct bytes input = {data, size};
    for (int kind = 0; kind < 4; kind++)
        run_entries(&(struct frame_section){
            .bytes = input, .address_size = kind & 1 ? 4 : 8, .is_debug_frame = kind & 2});

    static const enum arch arches[] = {ARCH_X86_64, ARCH_I386, ARCH_AARCH64};
    struct frame_rule_buffer buffer;
    struct bytes code = {data, MIN(size, CODE_BYTES)};
    if (rule_from_code(arches[size % COUNT_OF(arches)], code, 0, size & 1, &buffer)) {
        step_by(&buffer.rule, input, sizeof(uint64_t));
        round_trip(&buffer.rule);
    }
    read_as_text(input);
    return 0;
}
