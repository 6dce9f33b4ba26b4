#include "runtime/cpython/eval_loop.h"

#include "base/sort.h"

static struct bytes code_of(const struct elf_object *elf, const struct symbol *function)
{
    struct bytes code = elf_object_bytes_at(elf, function->start);
    return (struct bytes){code.data, MIN(code.size, function->size)};
}

/*
 * A stripped file has no symbol for the cold part, but hundreds of conditional jumps lead there.
 * The few other bytes that look like such a jump cannot move the median of the targets. In some
 * builds the cold part is nearly the whole loop, and then few jumps are enough.
 */
static struct error *find_cold_part(struct elf_object *elf, const struct symbol *hot,
                                    struct symbol *cold)
{
    enum { JUMP_SIZE = 6, FEWEST_JUMPS = 32, MUCH_LARGER = 16 };
    struct bytes code = code_of(elf, hot);
    AUTO(vec) VEC(struct keyed) targets = {0};
    for (size_t at = 0; at + JUMP_SIZE <= code.size; at++) {
        if (code.data[at] != 0x0f || code.data[at + 1] >> 4 != 8)
            continue;
        int32_t distance = 0;
        memcpy(&distance, code.data + at + 2, sizeof distance);
        uint64_t target = hot->start + at + JUMP_SIZE + (uint64_t)distance;
        if (target - hot->start >= hot->size && elf_object_bytes_at(elf, target).size)
            TRY_ALLOC(VEC_PUSH(&targets, (struct keyed){target}));
    }
    if (!targets.count)
        return NULL;
    TRY_ALLOC(sort_keyed(targets.items, targets.count));
    uint64_t median = targets.items[targets.count / 2].key;
    TRY(elf_object_symbol(elf, median, cold));
    if (!cold->source)
        TRY(elf_object_guess(elf, median, cold));
    size_t inside = 0;
    VEC_EACH (target, &targets)
        inside += target->key - cold->start < cold->size;
    bool is_enough = targets.count >= FEWEST_JUMPS || cold->size / MUCH_LARGER > hot->size;
    if (!cold->source || !is_enough || inside < targets.count / 2)
        *cold = (struct symbol){0};
    return NULL;
}

/*
 * Each opcode's handler loads the next opcode, and many load their inline caches, with a movzx
 * through the instruction pointer. No other saved register is the base of nearly as many.
 */
static unsigned find_instruction_register(struct bytes code)
{
    enum { LOAD_SIZE = 6, NEAR = 16, FEWEST_LOADS = 32, NEEDS_SIB = 4, IS_RIP = 5 };
    static const uint8_t saved[SAVED_REGISTERS] = {3, 5, 12, 13, 14, 15};
    size_t loads[16] = {0};
    for (size_t i = 0; i + LOAD_SIZE <= code.size; i++) {
        const uint8_t *at = code.data + i;
        unsigned mode = at[3] >> 6, base = at[3] & 7;
        if (at[1] != 0x0f || (at[2] | 1) != 0xb7 || mode > 1 || (!mode && base == IS_RIP))
            continue;
        bool has_sib = base == NEEDS_SIB, is_high = (at[0] & 0xf1) == 0x41;
        if (!mode || abs((int8_t)at[4 + has_sib]) < NEAR)
            loads[(has_sib ? at[4] & 7 : base) + 8 * is_high]++;
    }
    size_t all = 0;
    for (unsigned i = 0; i < SAVED_REGISTERS; i++)
        all += loads[saved[i]];
    unsigned best = 0;
    while (best < SAVED_REGISTERS && loads[saved[best]] < MAX(all * 2 / 3, FEWEST_LOADS))
        best++;
    return best;
}

struct error *eval_loop_find(const struct runtime_image *image, struct eval_loop *out)
{
    *out = (struct eval_loop){0};
    TRY(elf_object_symbol_named(image->elf, EVAL_LOOP_NAME, &out->parts[0]));
    TRY(find_cold_part(image->elf, &out->parts[0], &out->parts[1]));
    const struct symbol *handlers = &out->parts[out->parts[1].size / 2 > out->parts[0].size];
    out->instruction_register = find_instruction_register(code_of(image->elf, handlers));
    for (size_t i = 0; i < COUNT_OF(out->parts); i++)
        out->parts[i].start += image->bias;
    return NULL;
}
