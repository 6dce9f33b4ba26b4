/*
 * The effects of aarch64 instructions, from their encoding classes. Capstone 4 does not know the
 * atomics of Armv8.1, which are the ones that matter most here. An instruction that is not
 * understood is taken to change every register that it could name.
 */
#include "arch/effect.h"
#include "base/cursor.h"

#include <endian.h>

enum { INSTRUCTION_SIZE = 4, WORD_SIZE = 8, PAGE_SHIFT = 12, ZERO_REGISTER = 31 };
/* The values of an `option` field that say how an index is widened. */
enum { OPTION_UXTW = 2, OPTION_LSL = 3, OPTION_SXTW = 6, OPTION_SXTX = 7 };

/* x0 to x18, and the link register. */
static const uint64_t call_clobbered = ((UINT64_C(1) << 19) - 1) | UINT64_C(1) << AARCH64_LR;

static unsigned bits(uint32_t word, unsigned high, unsigned low)
{
    return word >> low & ((1U << (high - low + 1)) - 1);
}

static bool bit(uint32_t word, unsigned number)
{
    return word >> number & 1;
}

static uint64_t signed_bits(uint32_t word, unsigned high, unsigned low)
{
    uint64_t sign = UINT64_C(1) << (high - low);
    return (bits(word, high, low) ^ sign) - sign;
}

/* The register fields, by the names that the architecture manual gives them. */
#define RD(word) ((int)bits(word, 4, 0))
#define RN(word) ((int)bits(word, 9, 5))
#define RT2(word) ((int)bits(word, 14, 10))
#define RM(word) ((int)bits(word, 20, 16))
#define IS_64_BIT(word) bit(word, 31)
#define IS_VECTOR(word) bit(word, 26)
#define IS_LOAD(word) bit(word, 22)
#define SIZE_SHIFT(word) bits(word, 31, 30)

/* For a field in which 31 means zero, not the stack pointer. */
static int or_zero(int number)
{
    return number == ZERO_REGISTER ? NO_REGISTER : number;
}

static void change(struct effect *out, int number)
{
    if (number != NO_REGISTER)
        out->written |= UINT64_C(1) << number;
}

static void define(struct effect *out, int number, struct register_sum value)
{
    change(out, number);
    out->defined = number;
    out->definition = value;
}

static void use_memory(struct effect *out, struct register_sum address, unsigned size, bool loads)
{
    out->operand = address;
    out->memory = (struct memory_use){.size = size, .reads = loads, .writes = !loads};
}

static bool extend_index(unsigned option, struct register_sum *sum)
{
    sum->extension = option == OPTION_UXTW   ? EXTEND_UNSIGNED_32
                     : option == OPTION_SXTW ? EXTEND_SIGNED_32
                                             : EXTEND_NONE;
    return sum->extension != EXTEND_NONE || option == OPTION_LSL || option == OPTION_SXTX;
}

static void other_memory(uint32_t word, struct effect *out)
{
    use_memory(out, sum_of(RN(word), 0), 0, true);
    out->irregular = true;
    out->written = UINT64_MAX;
}

/* "Single" are the forms of ldr and str. */
static unsigned single_size_shift(uint32_t word)
{
    enum { QUADWORD_SHIFT = 4 };
    return IS_VECTOR(word) && bit(word, 23) ? QUADWORD_SHIFT : SIZE_SHIFT(word);
}

static void single(uint32_t word, struct register_sum address, struct effect *out)
{
    unsigned size = 1U << single_size_shift(word);
    bool extends = !IS_VECTOR(word) && bit(word, 23);
    if (extends && size == WORD_SIZE)
        return; /* a prefetch */
    use_memory(out, address, size, extends || IS_LOAD(word));
    if (IS_VECTOR(word) || !out->memory.reads)
        return;
    change(out, or_zero(RD(word)));
    if (size == WORD_SIZE)
        out->loaded = or_zero(RD(word));
}

static void single_scaled(uint32_t word, struct effect *out)
{
    single(word, sum_of(RN(word), bits(word, 21, 10) << single_size_shift(word)), out);
}

static void single_unscaled(uint32_t word, struct effect *out)
{
    uint64_t offset = signed_bits(word, 20, 12);
    bool writes_back = bit(word, 10), adds_after = writes_back && !bit(word, 11);
    single(word, sum_of(RN(word), adds_after ? 0 : offset), out);
    if (writes_back)
        define(out, RN(word), sum_of(RN(word), offset));
}

static void single_indexed(uint32_t word, struct effect *out)
{
    struct register_sum address = {.base = RN(word),
                                   .index = or_zero(RM(word)),
                                   .scale = bit(word, 12) ? 1 << single_size_shift(word) : 1};
    out->irregular = !extend_index(bits(word, 15, 13), &address);
    single(word, address, out);
}

static void pair(uint32_t word, struct effect *out)
{
    unsigned size = 4U << (IS_VECTOR(word) ? SIZE_SHIFT(word) : IS_64_BIT(word));
    if (!IS_VECTOR(word) && bit(word, 30) && !IS_LOAD(word)) {
        other_memory(word, out); /* a store with a tag */
        return;
    }
    uint64_t offset = signed_bits(word, 21, 15) * size;
    bool writes_back = bit(word, 23), adds_after = writes_back && !bit(word, 24);
    use_memory(out, sum_of(RN(word), adds_after ? 0 : offset), 2 * size, IS_LOAD(word));
    if (IS_LOAD(word) && !IS_VECTOR(word)) {
        change(out, or_zero(RD(word)));
        change(out, or_zero(RT2(word)));
    }
    if (writes_back)
        define(out, RN(word), sum_of(RN(word), offset));
}

/* ldxr and stxr, ldar and stlr, and cas. */
static void ordered(uint32_t word, struct effect *out)
{
    bool exclusive = !bit(word, 23), compares = bit(word, 21);
    if (exclusive && compares) {
        other_memory(word, out); /* the forms with two registers */
        return;
    }
    use_memory(out, sum_of(RN(word), 0), 1U << SIZE_SHIFT(word), IS_LOAD(word));
    out->memory.atomic = exclusive || compares;
    if (compares)
        out->memory.reads = out->memory.writes = true;
    if (compares || (exclusive && !IS_LOAD(word)))
        change(out, or_zero(RM(word)));
    else if (IS_LOAD(word))
        change(out, or_zero(RD(word)));
}

/* ldadd and its kin, swp, and ldapr. */
static void atomic(uint32_t word, struct effect *out)
{
    enum { SWAP = 8, LOAD_ACQUIRE = 12 };
    unsigned operation = bits(word, 15, 12);
    if (operation > SWAP && operation != LOAD_ACQUIRE) {
        other_memory(word, out);
        return;
    }
    use_memory(out, sum_of(RN(word), 0), 1U << SIZE_SHIFT(word), true);
    out->memory.writes = out->memory.atomic = operation != LOAD_ACQUIRE;
    change(out, or_zero(RD(word)));
}

static void pc_relative(uint32_t word, struct effect *out)
{
    uint64_t offset = signed_bits(word, 23, 5) << 2 | bits(word, 30, 29);
    bool of_page = bit(word, 31);
    uint64_t address =
        of_page ? ((out->address >> PAGE_SHIFT) + offset) << PAGE_SHIFT : out->address + offset;
    define(out, or_zero(RD(word)), sum_of(LOAD_BIAS, address));
}

static void add_constant(uint32_t word, struct effect *out)
{
    uint64_t constant = (uint64_t)bits(word, 21, 10) << (bit(word, 22) ? PAGE_SHIFT : 0);
    define(out, RD(word), sum_of(RN(word), bit(word, 30) ? -constant : constant));
}

static void add_register(uint32_t word, struct effect *out)
{
    enum { LARGEST_SHIFT = 30 };
    bool extended = bit(word, 21);
    unsigned shift = extended ? bits(word, 12, 10) : bits(word, 15, 10);
    int target = extended ? RD(word) : or_zero(RD(word));
    struct register_sum sum = sum_of(extended ? RN(word) : or_zero(RN(word)), 0);
    change(out, target);
    if (shift > LARGEST_SHIFT || (extended && !extend_index(bits(word, 15, 13), &sum)))
        return;
    sum.index = or_zero(RM(word));
    sum.scale = (bit(word, 30) ? -1 : 1) * (1 << shift);
    define(out, target, sum);
}

static void move(uint32_t word, struct effect *out)
{
    define(out, or_zero(RD(word)), sum_of(or_zero(RM(word)), 0));
}

static void read_thread_pointer(uint32_t word, struct effect *out)
{
    change(out, or_zero(RD(word)));
    out->is_thread_pointer = true;
}

static void jump(uint32_t word, struct effect *out)
{
    out->control = CONTROL_JUMP;
    out->target = out->address + signed_bits(word, 25, 0) * INSTRUCTION_SIZE;
}

static void branch(uint32_t word, struct effect *out)
{
    out->control = CONTROL_BRANCH;
    out->target = out->address + signed_bits(word, 23, 5) * INSTRUCTION_SIZE;
}

static void branch_on_bit(uint32_t word, struct effect *out)
{
    out->control = CONTROL_BRANCH;
    out->target = out->address + signed_bits(word, 18, 5) * INSTRUCTION_SIZE;
}

static void jump_to_register(uint32_t word, struct effect *out)
{
    out->control = CONTROL_INDIRECT;
    out->jump_register = or_zero(RN(word));
}

static void call(UNUSED uint32_t word, struct effect *out)
{
    out->control = CONTROL_CALL;
    out->written = call_clobbered;
}

static void stop(UNUSED uint32_t word, struct effect *out)
{
    out->control = CONTROL_STOP;
}

/* Pointer authentication hides among the hints. */
static void hint(UNUSED uint32_t word, struct effect *out)
{
    enum { AARCH64_X17 = 17 };
    change(out, AARCH64_X17);
    change(out, AARCH64_LR);
}

static void arithmetic(uint32_t word, struct effect *out)
{
    change(out, or_zero(RD(word)));
}

static void arithmetic_on_sp(uint32_t word, struct effect *out)
{
    change(out, RD(word));
}

/* The first class that matches decides. */
static const struct {
    uint32_t mask, value;
    void (*read)(uint32_t word, struct effect *out);
} classes[] = {
    {0x3b000000, 0x39000000, single_scaled},
    {0x3b200000, 0x38000000, single_unscaled},
    {0x3b200c00, 0x38200800, single_indexed},
    {0x3f200c00, 0x38200000, atomic},
    {0x3a000000, 0x28000000, pair},
    {0x3f000000, 0x08000000, ordered},
    {0x0a000000, 0x08000000, other_memory},
    {0x9e000000, 0x84000000, other_memory}, /* of SVE */
    {0xfe000000, 0xe0000000, other_memory}, /* of SME */
    {0xffffffe0, 0xd50b7420, other_memory}, /* dc zva */
    {0x1f000000, 0x10000000, pc_relative},
    {0xbf800000, 0x91000000, add_constant},
    {0xbfc00000, 0x8b000000, add_register},
    {0xffe0ffe0, 0xaa0003e0, move},
    {0xffffffe0, 0xd53bd040, read_thread_pointer},
    {0xfc000000, 0x14000000, jump},
    {0xfc000000, 0x94000000, call},
    {0xff000000, 0x54000000, branch},
    {0x7e000000, 0x34000000, branch},
    {0x7e000000, 0x36000000, branch_on_bit},
    {0xfee00000, 0xd6000000, jump_to_register},
    {0xfee00000, 0xd6200000, call},
    {0xfe000000, 0xd6000000, stop},
    {0xffe0001f, 0xd4000001, call}, /* svc */
    {0xfffff01f, 0xd503201f, hint},
    {0x3f000000, 0x11000000, arithmetic_on_sp}, /* add and sub that set no flags */
    {0x3f200000, 0x0b200000, arithmetic_on_sp},
    {0x7f800000, 0x72000000, arithmetic},       /* ands */
    {0x1f800000, 0x12000000, arithmetic_on_sp}, /* and, orr and eor with a constant */
    {0x1e000000, 0x04000000, arithmetic_on_sp}, /* SVE */
    {0x00000000, 0x00000000, arithmetic},
};

bool effect_decode_aarch64(struct bytes code, uint64_t address, struct effect *out)
{
    struct cursor in = cursor_over(code.data, code.size);
    uint32_t word = le32toh(cursor_u32(&in));
    if (in.overrun)
        return false;
    *out = effect_at(address, INSTRUCTION_SIZE);
    size_t i = 0;
    while ((word & classes[i].mask) != classes[i].value)
        i++;
    classes[i].read(word, out);
    return true;
}
