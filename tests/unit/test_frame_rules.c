/* Call-frame rules against libdw's reading of the C library, and expressions and steps by hand. */
#include "test.h"

#include "arch/registers.h"
#include "debuginfo/frame_state.h"
#include "object/elf_files.h"
#include "unwind/code_rules.h"

#include <dlfcn.h>
#include <dwarf.h>
#include <elfutils/libdw.h>

enum { STACK = 0x7000, STACK_WORDS = 64, BX = 3, BP = 6, SP = 7, PC = 16, ADDRESSES = 20000 };

#define BYTES(...)                                                                                 \
    ((struct bytes){(const uint8_t[]){__VA_ARGS__}, sizeof((uint8_t[]){__VA_ARGS__})})

static void assert_same_rule(const struct frame_rule *rule, Dwarf_Frame *frame)
{
    Dwarf_Op room[3], *ops = NULL;
    size_t count = 0;
    require(!dwarf_frame_cfa(frame, &ops, &count) && count);
    assert_int_equal(rule->cfa.kind == VALUE_IN_REGISTER, count == 1 && ops->atom == DW_OP_bregx);
    if (rule->cfa.kind == VALUE_IN_REGISTER) {
        assert_int_equal(rule->cfa.source, ops->number);
        assert_int_equal(rule->cfa.offset, ops->number2);
    }
    for (int column = 0; column < FRAME_COLUMNS; column++) {
        const struct value_rule *ours = frame_rule_for(rule, column);
        require(!dwarf_frame_register(frame, column, room, &ops, &count));
        bool in_slot = ops == room && count && ops->atom == DW_OP_call_frame_cfa &&
                       ops[count - 1].atom != DW_OP_stack_value;
        assert_int_equal(ours && ours->kind == VALUE_AT_OFFSET, in_slot);
        if (ours && in_slot)
            assert_int_equal(ours->offset, count > 1 ? ops[1].number : 0);
    }
}

TEST(rules_agree_with_libdw)
{
    Dl_info library;
    require(dladdr(dlsym(RTLD_DEFAULT, "gnu_get_libc_version"), &library));
    AUTO(elf_object) struct elf_object *object = NULL;
    const struct frame_table *table = NULL;
    static const struct search_paths search;
    assert_ok(elf_object_open(library.dli_fname, &search, &object));
    assert_ok(elf_object_eh_frame(object, &table));
    const struct elf_section *text = elf_image_section(elf_object_main_file(object), ".text");
    require(text);

    AUTO(fd) int fd = -1;
    assert_ok(file_open_regular(library.dli_fname, &fd));
    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
    Dwarf_CFI *oracle = dwarf_getcfi_elf(elf);
    uint64_t seed = 1, compared = 0;
    for (int i = 0; i < ADDRESSES; i++) {
        uint64_t address = text->address + random_below(&seed, text->size);
        struct frame_entry entry;
        struct frame_rule_buffer buffer;
        AUTO(heap) Dwarf_Frame *frame = NULL;
        if (!frame_table_find(table, address, &entry) ||
            dwarf_cfi_addrframe(oracle, address, &frame))
            continue;
        require(frame_rule_at(&table->section, &entry, address, &buffer));
        assert_same_rule(&buffer.rule, frame);
        compared++;
    }
    assert_true(compared > ADDRESSES / 2);
    dwarf_cfi_end(oracle);
    elf_end(elf);
}

/* Word i of the stack holds 100 + i. */
static struct frame_state x86_64_state(uint64_t stack[STACK_WORDS])
{
    for (uint64_t i = 0; i < STACK_WORDS; i++)
        stack[i] = htole64(100 + i);
    struct frame_state state = {.stack = {(const uint8_t *)stack, STACK_WORDS * sizeof *stack},
                                .stack_address = STACK,
                                .word_size = sizeof *stack,
                                .sp_column = SP,
                                .pc_column = PC};
    frame_set(&state, SP, STACK);
    frame_set(&state, PC, 0x102b);
    return state;
}

TEST(expressions)
{
    const struct {
        struct bytes code;
        enum frame_result result;
        int64_t value;
    } cases[] = {
        /* What linkers write for a PLT: one more word has been pushed from byte 11 of a stub. */
        {BYTES(DW_OP_breg7, 8, DW_OP_breg16, 0, DW_OP_lit15, DW_OP_and, DW_OP_lit11, DW_OP_ge,
               DW_OP_lit3, DW_OP_shl, DW_OP_plus),
         FRAME_OK, STACK + 16},
        {BYTES(DW_OP_breg7, 16, DW_OP_deref, DW_OP_plus_uconst, 8), FRAME_OK, 110},
        {BYTES(DW_OP_const1s, 0xf7, DW_OP_lit2, DW_OP_div), FRAME_OK, -4},
        {BYTES(DW_OP_const1s, 0xf8, DW_OP_lit1, DW_OP_shra), FRAME_OK, -4},
        {BYTES(DW_OP_lit1, DW_OP_lit2, DW_OP_lit7, DW_OP_rot, DW_OP_minus, DW_OP_minus), FRAME_OK,
         8},
        {BYTES(DW_OP_lit5, DW_OP_lit1, DW_OP_bra, 1, 0, DW_OP_neg), FRAME_OK, 5},
        {BYTES(DW_OP_breg7, 0x78, DW_OP_deref), FRAME_NO_BYTES},
        {BYTES(DW_OP_breg3, 0), FRAME_NO_REGISTER},
        {BYTES(DW_OP_lit1, DW_OP_lit0, DW_OP_mod), FRAME_BAD_RULE},
        {BYTES(DW_OP_lit1, DW_OP_plus), FRAME_BAD_RULE},
        {BYTES(DW_OP_skip, 0xfd, 0xff), FRAME_BAD_RULE},
    };
    uint64_t stack[STACK_WORDS];
    struct frame_state frame = x86_64_state(stack);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        uint64_t value = 0;
        assert_int_equal(frame_evaluate(&frame, cases[i].code, NULL, &value), cases[i].result);
        if (!cases[i].result)
            assert_int_equal(value, cases[i].value);
    }
}

TEST(code_without_rules_is_read_to_its_return)
{
    /* push %rbx; sub $16,%rsp; 1: dec %ecx; jz 2f; jmp 1b; 2: add $16,%rsp; pop %rbx; ret */
    struct bytes code = BYTES(0x53, 0x48, 0x83, 0xec, 0x10, 0xff, 0xc9, 0x74, 0x02, 0xeb, 0xfa,
                              0x48, 0x83, 0xc4, 0x10, 0x5b, 0xc3);
    static const struct {
        size_t offset, words;
    } places[] = {{0, 0}, {1, 1}, {5, 3}, {9, 3}, {15, 1}, {16, 0}};
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        uint64_t stack[STACK_WORDS], words = places[i].words;
        struct frame_state frame = x86_64_state(stack);
        struct frame_rule_buffer buffer;
        frame_set(&frame, BX, 1);
        require(rule_from_code(ARCH_X86_64, code, places[i].offset, false, &buffer));
        assert_int_equal(frame_step(&frame, &buffer.rule), FRAME_OK);
        assert_int_equal(frame.values[PC], 100 + words);
        assert_int_equal(frame.values[BX], words ? 100 + words - 1 : 1);
    }
    struct frame_rule_buffer buffer;
    assert_false(rule_from_code(ARCH_X86_64, BYTES(0xff, 0xe0), 0, false, &buffer)); /* jmp *%rax */
}

TEST(register_lists)
{
    uint64_t mask = 0;
    assert_ok(registers_parse(ARCH_X86_64, "bp,R15", &mask));
    assert_int_equal(mask, 1 << X86_BP | 1 << (X86_R8 + 7));
    assert_ok(registers_parse(ARCH_X86_64, "", &mask));
    assert_int_equal(mask, 0xff0fff);
    assert_fails(registers_parse(ARCH_X86_64, "ax,r1", &mask), "no register \"r1\"");
    assert_fails(registers_parse(ARCH_AARCH64, "?", &mask), "x29 lr sp pc");
    assert_int_equal(register_from_dwarf(ARCH_X86_64, BP), X86_BP);
    assert_int_equal(register_to_dwarf(ARCH_I386, X86_SP), 4);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rules_agree_with_libdw),
        cmocka_unit_test(expressions),
        cmocka_unit_test(code_without_rules_is_read_to_its_return),
        cmocka_unit_test(register_lists),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
