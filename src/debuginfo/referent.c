/*
 * Follows a register backwards through a function, along every path, to where its value came from:
 * a variable that DWARF places in it, a constant, or a load from something whose type is known.
 * The paths must agree. What loops and indexes add is kept as an unknown multiple of a stride.
 */
#include "debuginfo/referent.h"

#include "debuginfo/locals.h"
#include "object/elf_files.h"
#include "object/thread_locals.h"

enum {
    STEPS_MAX = 8192,  /* instructions visited for one operand */
    LOOKUPS_MAX = 256, /* of those, the ones at which DWARF is asked */
    NESTING_MAX = 8,   /* of definitions that depend on other definitions */
    RETURN_ADDRESS_SIZE = 8,
    CALL_SEQUENCE_MAX =
        4, /* This many instructions may prepare the call that finds a thread-local. */
};

enum origin {
    ORIGIN_UNSET,
    ORIGIN_NUMBER,
    ORIGIN_FILE,   /* an address in the ELF file */
    ORIGIN_FRAME,  /* relative to the stack pointer at the function's entry */
    ORIGIN_THREAD, /* relative to the thread pointer */
    /* A library learns where its thread-locals are only when it runs. This is the address of one,
     * or its offset from the thread pointer, relative to the file's block or to `imported`. */
    ORIGIN_THREAD_BLOCK,
    ORIGIN_OBJECT, /* relative to an object of `place.type` */
};

struct value {
    enum origin origin;
    struct type_place place;
    const char *imported;
};

static const struct value unknown = {ORIGIN_NUMBER, {.stride = 1}};

struct tracer {
    struct elf_object *object;
    struct globals *globals;
    const struct code_flow *flow;
    unsigned steps, lookups, nesting;
    struct error *error; /* the first; after it, everything is unknown */
};

static bool succeeds(struct tracer *tracer, struct error *error)
{
    if (tracer->error)
        error_free(error);
    else
        tracer->error = error;
    return !tracer->error;
}

static bool allocated(struct tracer *tracer, bool success)
{
    return success || succeeds(tracer, error_no_memory());
}

/* The greatest common divisor of a stride and a step in either direction. */
static uint64_t common_stride(uint64_t stride, uint64_t step)
{
    step = (int64_t)step < 0 ? -step : step;
    while (step) {
        uint64_t rest = stride % step;
        stride = step;
        step = rest;
    }
    return stride;
}

static struct value constant(enum origin origin, uint64_t offset)
{
    return (struct value){origin, {.offset = offset}};
}

static struct value add(struct value first, struct value second)
{
    if (first.origin == ORIGIN_THREAD && second.origin == ORIGIN_THREAD_BLOCK)
        first.origin = ORIGIN_NUMBER;
    if (second.origin == ORIGIN_THREAD && first.origin == ORIGIN_THREAD_BLOCK)
        second.origin = ORIGIN_NUMBER;
    if (first.origin != ORIGIN_NUMBER && second.origin != ORIGIN_NUMBER)
        return unknown;
    struct value sum = first.origin == ORIGIN_NUMBER ? second : first;
    sum.place.offset = first.place.offset + second.place.offset;
    sum.place.stride = common_stride(first.place.stride, second.place.stride);
    return sum;
}

static bool is_same_type(Dwarf_Die *first, Dwarf_Die *second)
{
    AUTO(output) struct output first_name = {0}, second_name = {0};
    type_format(first, &first_name);
    type_format(second, &second_name);
    return output_text(&first_name) && output_text(&second_name) &&
           !strcmp(first_name.data, second_name.data) && type_size(first) == type_size(second);
}

/* What a register holds if it has `first` on some paths and `second` on the others. */
static struct value join(struct value first, struct value second)
{
    if (first.origin == ORIGIN_UNSET)
        return second;
    if (first.origin != second.origin || first.imported != second.imported ||
        (first.origin == ORIGIN_OBJECT && !is_same_type(&first.place.type, &second.place.type)))
        return unknown;
    first.place.stride = common_stride(common_stride(first.place.stride, second.place.stride),
                                       first.place.offset - second.place.offset);
    return first;
}

static bool is_unknown(struct value value)
{
    return value.origin == ORIGIN_NUMBER && value.place.stride == 1;
}

static bool is_thread_local(struct value value)
{
    return value.origin == ORIGIN_THREAD || value.origin == ORIGIN_THREAD_BLOCK;
}

static bool find_locals(struct tracer *tracer, size_t index, local_vec *locals)
{
    const struct code_flow *flow = tracer->flow;
    return tracer->globals->info &&
           succeeds(tracer, locals_at(tracer->globals->info, flow->arch,
                                      flow->instructions.items[index].address, locals));
}

/* Of the pointers that DWARF places in a register, the one to the largest type. */
static struct value declared_pointer(struct tracer *tracer, size_t index, int number)
{
    AUTO(vec) local_vec locals = {0};
    struct value best = unknown;
    if (!find_locals(tracer, index, &locals))
        return best;
    VEC_EACH (local, &locals) {
        Dwarf_Die pointee;
        if (!local->in_memory && local->base == number && type_pointee(&local->type, &pointee) &&
            (is_unknown(best) || type_size(&pointee) > type_size(&best.place.type)))
            best = (struct value){ORIGIN_OBJECT, {pointee, -local->offset, 0}};
    }
    return best;
}

static struct value trace_register(struct tracer *tracer, size_t index, int number);

static struct value trace_index(struct tracer *tracer, size_t index, const struct register_sum *sum)
{
    if (sum->index == NO_REGISTER)
        return constant(ORIGIN_NUMBER, 0);
    struct value value = sum->extension ? unknown : trace_register(tracer, index, sum->index);
    if (sum->scale == 1)
        return value;
    if (value.origin != ORIGIN_NUMBER)
        value = unknown;
    value.place.offset *= (uint64_t)(int64_t)sum->scale;
    value.place.stride = common_stride(0, value.place.stride * (uint64_t)(int64_t)sum->scale);
    return value;
}

static struct value trace_sum(struct tracer *tracer, size_t index, const struct register_sum *sum)
{
    struct value value =
        constant(sum->base == LOAD_BIAS ? ORIGIN_FILE : ORIGIN_NUMBER, sum->displacement);
    if (sum->base != NO_REGISTER && sum->base != LOAD_BIAS)
        value = add(value, trace_register(tracer, index, sum->base));
    return add(value, trace_index(tracer, index, sum));
}

static struct value trace_operand(struct tracer *tracer, size_t index)
{
    const struct effect *effect = &tracer->flow->instructions.items[index];
    struct value address = trace_sum(tracer, index, &effect->operand);
    return effect->memory.thread_relative ? add(constant(ORIGIN_THREAD, 0), address) : address;
}

static struct referent frame_referent(struct tracer *tracer, size_t index, struct value address)
{
    AUTO(vec) local_vec locals = {0};
    struct referent best = {0};
    if (!find_locals(tracer, index, &locals))
        return best;
    /* Tracing is costly, and nearly all variables have one base. */
    int traced = NO_REGISTER;
    struct value base = unknown;
    uint64_t frame_address = tracer->flow->arch == ARCH_X86_64 ? RETURN_ADDRESS_SIZE : 0;
    VEC_EACH (local, &locals) {
        if (!local->in_memory)
            continue;
        if (local->base != traced)
            base = local->base == FRAME_ADDRESS ? constant(ORIGIN_FRAME, frame_address)
                                                : trace_register(tracer, index, local->base);
        traced = local->base;
        uint64_t offset = address.place.offset - base.place.offset - local->offset;
        if (base.origin == ORIGIN_FRAME && !base.place.stride && offset < type_size(&local->type))
            best = (struct referent){.variable = local->name,
                                     .has_type = true,
                                     .place = {local->type, offset, address.place.stride}};
    }
    return best;
}

struct error *referent_of_symbol(struct globals *globals, enum storage storage,
                                 const struct symbol *symbol, uint64_t offset, struct referent *out)
{
    *out = (struct referent){.variable = symbol->name, .place.offset = offset};
    Dwarf_Die variable;
    bool found = false;
    if (globals->info)
        TRY(globals_find(globals, storage, symbol->start, &variable, &found));
    out->has_type = found && die_reference(&variable, DW_AT_type, &out->place.type);
    if (found && die_name(&variable))
        out->variable = die_name(&variable);
    return NULL;
}

static struct error *global_referent(struct tracer *tracer, struct value address,
                                     struct referent *out)
{
    enum storage storage = is_thread_local(address) ? STORAGE_THREAD : STORAGE_STATIC;
    struct symbol symbol = {0};
    uint64_t position = address.place.offset;
    if (address.origin == ORIGIN_THREAD)
        position -= thread_block_offset(tracer->object);
    if (address.imported)
        *out = (struct referent){.variable = address.imported, .place.offset = position};
    else if (storage == STORAGE_THREAD)
        TRY(thread_local_at(tracer->object, position, &symbol));
    else
        TRY(elf_object_symbol(tracer->object, position, &symbol));
    if (symbol.source != SOURCE_NONE)
        TRY(referent_of_symbol(tracer->globals, storage, &symbol, position - symbol.start, out));
    out->place.stride = address.place.stride;
    return NULL;
}

/* A pointer may step through an array of its type. Anything else outside it is left unnamed. */
static struct referent pointed_referent(struct type_place place)
{
    int64_t size = (int64_t)type_size(&place.type);
    bool steps = size > 0 && place.stride % (uint64_t)size == 0 &&
                 (place.stride || !type_has_fields(&place.type));
    if (steps) {
        int64_t rest = (int64_t)place.offset % size;
        place = (struct type_place){place.type, (uint64_t)(rest < 0 ? rest + size : rest), 0};
    }
    return (struct referent){.has_type = true, .place = place};
}

static struct referent referent_at(struct tracer *tracer, size_t index, struct value address)
{
    if (address.origin == ORIGIN_OBJECT)
        return pointed_referent(address.place);
    if (address.origin == ORIGIN_FRAME)
        return frame_referent(tracer, index, address);
    struct referent referent = {0};
    bool is_fixed = elf_object_main_file(tracer->object)->type == ET_EXEC;
    /* With a stride of 1, what was added may be anything, even another pointer. */
    if (address.place.stride != 1 && (address.origin != ORIGIN_NUMBER || is_fixed))
        succeeds(tracer, global_referent(tracer, address, &referent));
    referent.is_thread_local = is_thread_local(address);
    return referent;
}

static struct value slot_value(struct tracer *tracer, struct value address, bool is_argument)
{
    struct thread_slot slot = {0};
    if (address.origin != ORIGIN_FILE || address.place.stride ||
        !succeeds(tracer, thread_slot_at(tracer->object, address.place.offset, &slot)) ||
        slot.kind != (is_argument ? THREAD_SLOT_ARGUMENT : THREAD_SLOT_OFFSET))
        return unknown;
    return (struct value){ORIGIN_THREAD_BLOCK, {.offset = slot.position}, slot.imported};
}

/*
 * Only the calls that find a thread-local take the address of its slot, just before they are made.
 */
static struct value call_result(struct tracer *tracer, size_t index, int number)
{
    bool is_x86 = tracer->flow->arch == ARCH_X86_64;
    int result = is_x86 ? X86_AX : AARCH64_X0, argument = is_x86 ? X86_DI : AARCH64_X0;
    for (size_t at = index; number == result && at && index - at < CALL_SEQUENCE_MAX;) {
        const struct effect *effect = &tracer->flow->instructions.items[--at];
        if (effect->control != CONTROL_NEXT)
            break;
        if (effect->defined == result || effect->defined == argument)
            return slot_value(tracer, trace_sum(tracer, at, &effect->definition), true);
    }
    return unknown;
}

/*
 * On x86-64, a thread-local's offset and the thread pointer are often added straight from memory.
 */
static struct value added_from_memory(struct tracer *tracer, size_t index, int number)
{
    const struct effect *effect = &tracer->flow->instructions.items[index];
    if (!effect->memory.reads || effect->memory.writes || effect->irregular)
        return unknown;
    if (!effect->memory.thread_relative)
        return effect->operand.base == LOAD_BIAS
                   ? slot_value(tracer, trace_operand(tracer, index), false)
                   : unknown;
    if (effect->operand.base != NO_REGISTER || effect->operand.index != NO_REGISTER ||
        effect->operand.displacement)
        return unknown;
    struct value before = trace_register(tracer, index, number);
    return before.origin == ORIGIN_THREAD_BLOCK ? before : unknown;
}

/* The value that the instruction at `index` gives to a register. */
static struct value trace_result(struct tracer *tracer, size_t index, int number)
{
    const struct effect *effect = &tracer->flow->instructions.items[index];
    if (effect->is_thread_pointer)
        return constant(ORIGIN_THREAD, 0);
    if (effect->defined == number)
        return trace_sum(tracer, index, &effect->definition);
    if (effect->zero_bits) {
        struct value multiple = unknown;
        multiple.place.stride = UINT64_C(1) << effect->zero_bits;
        return multiple;
    }
    if (effect->control == CONTROL_CALL)
        return call_result(tracer, index, number);
    if (effect->loaded != number)
        return added_from_memory(tracer, index, number);
    struct value address = trace_operand(tracer, index);
    struct value offset = slot_value(tracer, address, false);
    if (!is_unknown(offset))
        return offset;
    struct referent source = referent_at(tracer, index, address);
    struct type_place field;
    struct value pointer = {ORIGIN_OBJECT};
    bool is_pointer = source.has_type && type_find_field(&source.place, NULL, &field) &&
                      !field.offset && type_pointee(&field.type, &pointer.place.type);
    return is_pointer ? pointer : unknown;
}

/* A search backwards for the definitions of one register. */
struct walk {
    int number;
    struct value result;
    uint64_t stride;             /* of what loops add */
    VEC(struct keyed) visits;    /* before the instruction `key`; `value` is added after it */
    struct table visit_by_index; /* to a position in `visits`, plus 1 */
};

static void walk_cleanup(struct walk *walk)
{
    vec_cleanup(&walk->visits);
    table_cleanup(&walk->visit_by_index);
}

static void arrive(struct walk *walk, struct value value, uint64_t added)
{
    value.place.offset += added;
    walk->result = join(walk->result, value);
}

static void plan_visit(struct tracer *tracer, struct walk *walk, size_t index, uint64_t added)
{
    uint64_t earlier = table_get(&walk->visit_by_index, index);
    if (earlier && earlier <= walk->visits.count)
        walk->stride = common_stride(walk->stride, added - walk->visits.items[earlier - 1].value);
    else
        allocated(tracer, VEC_PUSH(&walk->visits, (struct keyed){index, added}) &&
                              table_put(&walk->visit_by_index, index, walk->visits.count));
}

static void step_back_over(struct tracer *tracer, struct walk *walk, size_t index, uint64_t added)
{
    const struct effect *effect = &tracer->flow->instructions.items[index];
    const struct register_sum *sum = &effect->definition;
    tracer->steps++;
    if (!(effect->written >> walk->number & 1))
        plan_visit(tracer, walk, index, added);
    else if (effect->defined == walk->number && sum->base == walk->number &&
             sum->index == NO_REGISTER)
        plan_visit(tracer, walk, index, added + sum->displacement);
    else
        arrive(walk, trace_result(tracer, index, walk->number), added);
}

static void visit(struct tracer *tracer, struct walk *walk, size_t index, uint64_t added)
{
    const struct code_flow *flow = tracer->flow;
    bool is_stack = walk->number == register_file_of(flow->arch)->sp;
    if (!is_stack && (!index || tracer->lookups++ < LOOKUPS_MAX)) {
        struct value declared = declared_pointer(tracer, index, walk->number);
        if (declared.origin == ORIGIN_OBJECT && (!index || type_has_fields(&declared.place.type))) {
            arrive(walk, declared, added);
            return;
        }
    }
    if (!index)
        arrive(walk, is_stack ? constant(ORIGIN_FRAME, 0) : unknown, added);
    else if (effect_falls_through(&flow->instructions.items[index - 1]))
        step_back_over(tracer, walk, index - 1, added);
    size_t count = 0;
    const struct keyed *jumps = code_flow_jumps_to(flow, index, &count);
    for (size_t i = 0; i < count; i++)
        step_back_over(tracer, walk, jumps[i].value, added);
    if (flow->entrances.items[index] & ENTERED_FROM_TABLE)
        for (size_t i = 0; i < flow->indirect_jumps.count; i++)
            step_back_over(tracer, walk, flow->indirect_jumps.items[i], added);
    if (flow->entrances.items[index] & ENTERED_FROM_OUTSIDE)
        arrive(walk, unknown, 0);
}

/* The value of a register just before the instruction at `index`. */
static struct value trace_register(struct tracer *tracer, size_t index, int number)
{
    if (tracer->nesting == NESTING_MAX)
        return unknown;
    AUTO(walk) struct walk walk = {.number = number};
    tracer->nesting++;
    plan_visit(tracer, &walk, index, 0);
    for (size_t next = 0; next < walk.visits.count && !is_unknown(walk.result); next++) {
        if (tracer->error || tracer->steps > STEPS_MAX)
            walk.result = unknown;
        else
            visit(tracer, &walk, walk.visits.items[next].key, walk.visits.items[next].value);
    }
    tracer->nesting--;
    if (walk.result.origin == ORIGIN_UNSET || is_unknown(walk.result))
        return declared_pointer(tracer, index, number);
    walk.result.place.stride = common_stride(walk.result.place.stride, walk.stride);
    return walk.result;
}

struct error *referent_of_operand(struct elf_object *object, struct globals *globals,
                                  const struct code_flow *flow, size_t index, struct referent *out)
{
    struct tracer tracer = {object, globals, flow};
    *out = referent_at(&tracer, index, trace_operand(&tracer, index));
    return tracer.error;
}
