/*
 * To mark too many entrances costs a few samples, and to mark too few gives wrong addresses. So
 * whatever looks like a jump table, or a pointer into the function, is taken for one.
 */
#include "object/function_flows.h"

#include "object/elf_files.h"

enum { TABLE_ENTRIES_MAX = 1 << 16 };

/* A label is not enough: the code around it may jump into it. */
static struct error *find_bounds(struct elf_object *object, uint64_t address, struct symbol *out)
{
    TRY(elf_object_symbol(object, address, out));
    if (out->source != SOURCE_NONE)
        return NULL;
    TRY(elf_object_guess(object, address, out));
    if (out->source != SOURCE_UNWIND_ENTRY)
        out->source = SOURCE_NONE;
    return NULL;
}

static struct error *decode(struct elf_object *object, const struct symbol *bounds,
                            struct code_flow *out)
{
    struct bytes code = elf_object_bytes_at(object, bounds->start);
    code.size = bounds->size <= code.size ? bounds->size : 0;
    return code_flow_decode(elf_object_arch(object), code, bounds->start, out);
}

static bool jumps_directly(const struct effect *effect)
{
    return effect->control == CONTROL_BRANCH || effect->control == CONTROL_JUMP;
}

static struct error *mark_jumps_from(struct elf_object *object, const struct symbol *other,
                                     struct code_flow *flow)
{
    AUTO(code_flow) struct code_flow part = {0};
    TRY(decode(object, other, &part));
    VEC_EACH (effect, &part.instructions)
        if (jumps_directly(effect) && effect->target != flow->instructions.items[0].address)
            code_flow_mark(flow, effect->target, ENTERED_FROM_OUTSIDE);
    return NULL;
}

/* Compilers move unlikely blocks to a function of their own, from which they jump back. */
static struct error *mark_returns_from_cold_parts(struct elf_object *object,
                                                  const struct symbol *own, struct code_flow *flow)
{
    AUTO(table) struct table seen = {0};
    VEC_EACH (effect, &flow->instructions) {
        if (!jumps_directly(effect) || effect->target - own->start < own->size)
            continue;
        struct symbol other;
        TRY(find_bounds(object, effect->target, &other));
        if (other.source == SOURCE_NONE || table_get(&seen, other.start))
            continue;
        TRY_ALLOC(table_put(&seen, other.start, true));
        TRY(mark_jumps_from(object, &other, flow));
    }
    return NULL;
}

static bool is_code(const struct elf_image *image, uint64_t address)
{
    for (size_t i = 0; i < image->segment_count; i++)
        if (image->segments[i].executable &&
            address - image->segments[i].address < image->segments[i].file_size)
            return true;
    return false;
}

/* This finds the addends of relocations too, as they are loaded with the rest. */
static struct error *collect_code_pointers(struct function_flows *flows)
{
    const struct elf_image *image = elf_object_main_file(flows->object);
    size_t budget = image->bytes.size / sizeof(uint64_t); /* segments may overlap */
    for (size_t i = 0; i < image->segment_count; i++) {
        uint64_t start = ALIGN_UP(image->segments[i].address, sizeof(uint64_t));
        struct cursor in = elf_image_cursor(image, elf_image_bytes_at(image, start));
        for (; budget && cursor_left(&in) >= sizeof(uint64_t); budget--) {
            uint64_t word = cursor_u64(&in);
            if (is_code(image, word))
                TRY_ALLOC(VEC_PUSH(&flows->code_pointers, (struct keyed){word, 0}));
        }
    }
    TRY_ALLOC(sort_keyed(flows->code_pointers.items, flows->code_pointers.count));
    flows->has_code_pointers = true;
    return NULL;
}

/* Position-independent code lists its cases as 32-bit distances from the table. */
static bool mark_relative_table(const struct elf_image *image, uint64_t table,
                                struct code_flow *flow)
{
    struct cursor in = elf_image_cursor(image, elf_image_bytes_at(image, table));
    bool marked = false;
    for (unsigned i = 0; i < TABLE_ENTRIES_MAX; i++) {
        uint64_t target = table + (uint64_t)(int64_t)(int32_t)cursor_u32(&in);
        if (in.overrun || !is_code(image, target))
            break;
        marked |= code_flow_mark(flow, target, ENTERED_FROM_TABLE);
    }
    return marked;
}

static struct error *mark_indirect_targets(struct function_flows *flows, const struct symbol *own,
                                           struct code_flow *flow)
{
    if (!flows->has_code_pointers)
        TRY(collect_code_pointers(flows));
    bool found_table = false;
    const struct keyed *pointers = flows->code_pointers.items;
    size_t count = flows->code_pointers.count;
    for (size_t i = count_at_or_below(pointers, count, sizeof *pointers, own->start);
         i < count && pointers[i].key - own->start < own->size; i++)
        found_table |= code_flow_mark(flow, pointers[i].key, ENTERED_FROM_TABLE);

    VEC_EACH (effect, &flow->instructions) {
        if (effect->defined == NO_REGISTER || effect->definition.base != LOAD_BIAS)
            continue;
        uint64_t address = effect->definition.displacement;
        if (address != own->start && !code_flow_mark(flow, address, ENTERED_FROM_TABLE))
            found_table |= mark_relative_table(elf_object_main_file(flows->object), address, flow);
    }
    /* The tables of aarch64 have several forms, which are not read. */
    if (found_table && flow->arch == ARCH_X86_64)
        flow->has_hidden_targets = false;
    return NULL;
}

static struct error *build_flow(struct function_flows *flows, const struct symbol *bounds,
                                struct code_flow *flow)
{
    TRY(decode(flows->object, bounds, flow));
    if (!flow->instructions.count)
        return NULL;
    TRY(mark_returns_from_cold_parts(flows->object, bounds, flow));
    return flow->indirect_jumps.count ? mark_indirect_targets(flows, bounds, flow) : NULL;
}

struct error *function_flows_find(struct function_flows *flows, uint64_t address,
                                  const struct code_flow **out)
{
    struct symbol bounds;
    TRY(find_bounds(flows->object, address, &bounds));
    *out = bounds.source == SOURCE_NONE ? NULL : table_get_pointer(&flows->by_start, bounds.start);
    if (*out || bounds.source == SOURCE_NONE)
        return NULL;
    AUTO(code_flow) struct code_flow flow = {0};
    TRY(build_flow(flows, &bounds, &flow));
    AUTO(heap) struct code_flow *kept = malloc(sizeof *kept);
    TRY_ALLOC(kept && table_put_pointer(&flows->by_start, bounds.start, kept));
    *kept = flow;
    flow = (struct code_flow){0};
    *out = TAKE(kept);
    return NULL;
}

void function_flows_cleanup(struct function_flows *flows)
{
    TABLE_EACH (slot, &flows->by_start) {
        code_flow_cleanup(table_slot_pointer(slot));
        free(table_slot_pointer(slot));
    }
    table_cleanup(&flows->by_start);
    vec_cleanup(&flows->code_pointers);
}
