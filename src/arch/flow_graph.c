#include "arch/flow_graph.h"

#include "base/cursor.h"
#include "base/sort.h"
#include "base/table.h"

#include <Zydis/Zydis.h>

/* Each decoder returns the instruction's size, or 0. */

static size_t decode_x86(enum arch arch, const struct cursor *code, struct flow_step *step)
{
    bool is_64 = arch == ARCH_X86_64;
    ZydisDecoder decoder;
    ZydisDecodedInstruction instruction;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    ZydisDecoderInit(&decoder, is_64 ? ZYDIS_MACHINE_MODE_LONG_64 : ZYDIS_MACHINE_MODE_LEGACY_32,
                     is_64 ? ZYDIS_STACK_WIDTH_64 : ZYDIS_STACK_WIDTH_32);
    if (!ZYAN_SUCCESS(
            ZydisDecoderDecodeFull(&decoder, code->at, cursor_left(code), &instruction, operands)))
        return 0;

    ZydisInstructionCategory category = instruction.meta.category;
    bool is_jump = category == ZYDIS_CATEGORY_COND_BR || category == ZYDIS_CATEGORY_UNCOND_BR;
    if (is_jump && operands[0].type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
        step->target = step->address + instruction.length + operands[0].imm.value.u;
    step->falls_through = category != ZYDIS_CATEGORY_UNCOND_BR && category != ZYDIS_CATEGORY_RET &&
                          instruction.mnemonic != ZYDIS_MNEMONIC_UD2;
    step->is_padding =
        instruction.mnemonic == ZYDIS_MNEMONIC_NOP || instruction.mnemonic == ZYDIS_MNEMONIC_INT3;
    /* Copies of a test often branch on opposite conditions. */
    step->shape = is_jump ? category : instruction.mnemonic;
    for (unsigned i = 0; i < instruction.operand_count_visible; i++)
        step->shape = (uint32_t)hash_pair(step->shape, operands[i].type);
    return instruction.length;
}

static size_t decode_aarch64(const struct cursor *code, struct flow_step *step)
{
    static const struct {
        uint32_t mask, value;
        unsigned first_bit, bits; /* of the distance to its target, in instructions */
        bool falls_through;
    } branches[] = {
        {0xfc000000, 0x14000000, 0, 26, false}, /* b */
        {0xff000000, 0x54000000, 5, 19, true},  /* b.cond */
        {0x7e000000, 0x34000000, 5, 19, true},  /* cbz, cbnz */
        {0x7e000000, 0x36000000, 5, 14, true},  /* tbz, tbnz */
        {0xfe200000, 0xd6000000, 0, 0, false},  /* br, ret */
        {0xffe0001f, 0xd4200000, 0, 0, false},  /* brk */
    };
    const uint32_t nop = 0xd503201f, opcode_bits = 0xffc00000;
    struct cursor in = *code;
    uint32_t word = cursor_u32(&in);
    step->falls_through = true;
    step->is_padding = word == nop;
    step->shape = word & opcode_bits;
    for (size_t i = 0; i < COUNT_OF(branches); i++) {
        if ((word & branches[i].mask) != branches[i].value)
            continue;
        step->falls_through = branches[i].falls_through;
        step->shape = branches[i].value;
        unsigned unused = 64 - branches[i].bits;
        if (branches[i].bits) {
            int64_t distance =
                (int64_t)((uint64_t)word >> branches[i].first_bit << unused) >> unused;
            step->target = step->address + (uint64_t)distance * sizeof word;
        }
    }
    return in.overrun ? 0 : sizeof word;
}

struct error *flow_graph_add(struct flow_graph *graph, enum arch arch, struct bytes code,
                             uint64_t address)
{
    size_t before = graph->steps.count;
    struct cursor in = cursor_over(code.data, code.size);
    while (cursor_left(&in)) {
        struct flow_step step = {.address = address, .rank = NO_STEP};
        size_t size = arch == ARCH_AARCH64                       ? decode_aarch64(&in, &step)
                      : arch == ARCH_X86_64 || arch == ARCH_I386 ? decode_x86(arch, &in, &step)
                                                                 : 0;
        if (!size)
            break;
        TRY_ALLOC(VEC_PUSH(&graph->steps, step));
        cursor_take(&in, size);
        address += size;
    }
    if (graph->steps.count > before)
        VEC_LAST(&graph->steps).falls_through = false;
    return NULL;
}

uint32_t flow_graph_find(const struct flow_graph *graph, uint64_t address)
{
    size_t count = count_at_or_below(graph->steps.items, graph->steps.count,
                                     sizeof(struct flow_step), address);
    return count && graph->steps.items[count - 1].address == address ? (uint32_t)count - 1
                                                                     : NO_STEP;
}

static bool is_unvisited(const struct flow_graph *graph, uint32_t index)
{
    return index != NO_STEP && graph->steps.items[index].rank == NO_STEP;
}

/* Appends to `by_rank` what can be reached from `root`, each step after all that follow it. */
static struct error *visit_from(struct flow_graph *graph, uint32_t root)
{
    if (!is_unvisited(graph, root))
        return NULL;
    AUTO(vec) u32_vec path = {0};
    TRY_ALLOC(VEC_PUSH(&path, root));
    while (path.count) {
        struct flow_step *step = &graph->steps.items[VEC_LAST(&path)];
        step->rank = 0;
        uint32_t next = step->next[is_unvisited(graph, step->next[1])];
        if (is_unvisited(graph, next)) {
            TRY_ALLOC(VEC_PUSH(&path, next));
        } else {
            TRY_ALLOC(VEC_PUSH(&graph->by_rank, VEC_LAST(&path)));
            path.count--;
        }
    }
    return NULL;
}

static void rank_in_reverse(struct flow_graph *graph)
{
    uint32_t *order = graph->by_rank.items;
    for (size_t low = 0, high = graph->by_rank.count; low < high--; low++) {
        uint32_t early = order[high], late = order[low];
        order[low] = early;
        order[high] = late;
        graph->steps.items[early].rank = (uint32_t)low;
        graph->steps.items[late].rank = (uint32_t)high;
    }
}

static int compare_steps(const void *first, const void *second)
{
    const struct flow_step *a = first, *b = second;
    return COMPARE(a->address, b->address);
}

struct error *flow_graph_link(struct flow_graph *graph, uint64_t entry)
{
    VEC_SORT(&graph->steps, compare_steps);
    for (uint32_t i = 0; i < graph->steps.count; i++) {
        struct flow_step *step = &graph->steps.items[i];
        step->next[0] = step->falls_through && i + 1 < graph->steps.count ? i + 1 : NO_STEP;
        step->next[1] = step->target ? flow_graph_find(graph, step->target) : NO_STEP;
    }
    TRY(visit_from(graph, flow_graph_find(graph, entry)));
    /* What is left is reached through a jump table or by an exception. */
    for (uint32_t i = 0; i < graph->steps.count; i++)
        if (!graph->steps.items[i].is_padding)
            TRY(visit_from(graph, i));
    rank_in_reverse(graph);
    return NULL;
}

void flow_graph_cleanup(struct flow_graph *graph)
{
    vec_cleanup(&graph->steps);
    vec_cleanup(&graph->by_rank);
}
