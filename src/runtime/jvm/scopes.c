#include "runtime/jvm/scopes.h"

#include "arch/x86_calls.h"
#include "base/cursor.h"
#include "runtime/jvm/methods.h"

enum {
    INLINING_DEPTH_MAX = 256,
    INSTRUCTIONS_MAX = 512,
    SIDE_EXIT_INSTRUCTIONS_MAX = 16,
    INSTRUCTION_SIZE_MAX = 15,
    SCOPE_HEAD_SIZE = 15
};

static void load_pc_descs(struct hotspot *jvm, struct blob *nmethod)
{
    const struct vm_structs *vm = &jvm->vm;
    uint64_t size = vm->sizes[TYPE_PC_DESC];
    bool ok = true;
    /* This first entry says that the table has been loaded. */
    if (nmethod->scope_at.count ||
        !hotspot_allocated(jvm, VEC_PUSH(&nmethod->scope_at, (struct keyed){0})))
        return;
    for (uint64_t i = 0; ok && i < nmethod->pc_descs.size / size; i++) {
        uint64_t desc = nmethod->pc_descs.start + i * size;
        struct keyed entry = {nmethod->code + vm_field(vm, desc, PC_OFFSET, &ok),
                              vm_field(vm, desc, PC_SCOPE, &ok)};
        if (entry.value && entry.key > VEC_LAST(&nmethod->scope_at).key &&
            entry.key <= nmethod->end)
            ok = hotspot_allocated(jvm, VEC_PUSH(&nmethod->scope_at, entry));
    }
}

/* Returns 0 if there is none. */
static uint64_t scope_at(const struct blob *nmethod, uint64_t pc)
{
    const struct keyed *items = nmethod->scope_at.items;
    size_t count = count_at_or_below(items, nmethod->scope_at.count, sizeof *items, pc);
    return count && items[count - 1].key == pc ? items[count - 1].value : 0;
}

bool nmethod_has_scope_at(struct hotspot *jvm, struct blob *nmethod, uint64_t pc)
{
    load_pc_descs(jvm, nmethod);
    return scope_at(nmethod, pc) != 0;
}

static bool successors_of(struct hotspot *jvm, const struct blob *nmethod, uint64_t pc,
                          struct x86_successors *out)
{
    uint8_t code[INSTRUCTION_SIZE_MAX];
    return pc >= nmethod->frame_complete && pc < nmethod->stubs &&
           remote_read(jvm->vm.memory, pc, code, sizeof code) &&
           x86_successors_of((struct bytes){code, sizeof code}, out);
}

/* A failed check leads straight to a trap or a call, which has the check's own scope. */
static uint64_t scope_of_side_exit(struct hotspot *jvm, const struct blob *nmethod, uint64_t pc)
{
    struct x86_successors after = {0};
    for (size_t i = 0; i < SIDE_EXIT_INSTRUCTIONS_MAX; i++, pc += (uint64_t)after.next) {
        uint64_t scope = scope_at(nmethod, pc);
        if (scope || !successors_of(jvm, nmethod, pc, &after) || after.may_branch)
            return scope;
    }
    return 0;
}

/*
 * Only calls and safepoints have a scope, unless the VM was asked for more, and the next one in the
 * table often belongs to an unrelated block. So this follows the code, once around each loop, to
 * the first scope on its way. It also notes that of the first side exit.
 */
static uint64_t scope_reached_from(struct hotspot *jvm, const struct blob *nmethod, uint64_t pc,
                                   uint64_t *side_exit)
{
    uint64_t looped_at = 0;
    struct x86_successors after;
    for (size_t i = 0; i < INSTRUCTIONS_MAX; i++) {
        uint64_t scope = scope_at(nmethod, pc);
        if (scope || !successors_of(jvm, nmethod, pc, &after))
            return scope;
        bool loops = after.may_branch && after.target <= 0 && pc > looped_at;
        if (after.may_branch && after.target > 0 && !*side_exit)
            *side_exit = scope_of_side_exit(jvm, nmethod, pc + (uint64_t)after.target);
        looped_at = loops ? pc : looped_at;
        pc += (uint64_t)(loops ? after.target : after.next);
    }
    return 0;
}

/* A scope starts with its caller's offset, its method's number, and 1 + its bytecode's index. */
static size_t decode_chain(struct hotspot *jvm, const struct blob *nmethod, uint64_t scope,
                           uint64_t *frames)
{
    const struct vm_structs *vm = &jvm->vm;
    size_t count = 0;
    for (; scope; count++) {
        uint8_t head[SCOPE_HEAD_SIZE];
        size_t size = MIN(sizeof head, nmethod->scopes.size - scope);
        if (count == INLINING_DEPTH_MAX || scope >= nmethod->scopes.size ||
            !remote_read(vm->memory, nmethod->scopes.start + scope, head, size))
            return 0;
        struct cursor in = cursor_over(head, size);
        scope = vm_compressed_integer(vm, &in);
        uint64_t offset = (vm_compressed_integer(vm, &in) - UINT64_C(1)) * sizeof offset;
        uint64_t index = vm_compressed_integer(vm, &in) - UINT64_C(1);
        bool ok = !in.overrun && offset < nmethod->metadata.size;
        uint64_t address = remote_u64(vm->memory, nmethod->metadata.start + offset, &ok);
        const struct method *method = ok ? method_at(jvm, address) : NULL;
        if (!method)
            return 0;
        frames[count] = method_frame(method, index);
    }
    return count;
}

/* Drops the innermost of `count` frames until the rest are also the outermost of another scope. */
static size_t keep_agreed(struct hotspot *jvm, const struct blob *nmethod, uint64_t scope,
                          uint64_t *frames, size_t count)
{
    uint64_t others[INLINING_DEPTH_MAX];
    size_t other_count = decode_chain(jvm, nmethod, scope, others), agreed = 1;
    while (agreed < MIN(count, other_count) &&
           runtime_address_id(frames[count - 1 - agreed]) ==
               runtime_address_id(others[other_count - 1 - agreed]))
        agreed++;
    memmove(frames, frames + count - agreed, agreed * sizeof *frames);
    return agreed;
}

static size_t find_frames(struct hotspot *jvm, const struct blob *nmethod, uint64_t pc,
                          uint64_t *frames)
{
    uint64_t side_exit = 0, scope = scope_reached_from(jvm, nmethod, pc, &side_exit);
    size_t count = decode_chain(jvm, nmethod, scope, frames);
    if (count && side_exit)
        count = keep_agreed(jvm, nmethod, side_exit, frames, count);
    for (size_t i = 0; i < count && !scope_at(nmethod, pc); i++)
        frames[i] = runtime_address_inferred(frames[i]);
    if (count)
        return count;
    const struct method *method = method_at(jvm, nmethod->method);
    if (scope || !method)
        frames[count++] = hotspot_gap(jvm);
    if (method)
        frames[count++] =
            pc < nmethod->frame_complete ? method_frame(method, 0) : runtime_address(method->id, 0);
    return count;
}

const uint64_t *nmethod_frames(struct hotspot *jvm, struct blob *nmethod, uint64_t pc,
                               size_t *count)
{
    static const uint64_t none[1];
    u64_vec *chains = &nmethod->chains;
    uint64_t index = table_get(&nmethod->chain_at, pc);
    if (!index) {
        uint64_t chain[1 + INLINING_DEPTH_MAX];
        load_pc_descs(jvm, nmethod);
        chain[0] = find_frames(jvm, nmethod, pc, chain + 1);
        index = 1 + chains->count;
        *count = COUNT_OF(none);
        if (!hotspot_allocated(jvm, VEC_APPEND(chains, chain, 1 + chain[0]) &&
                                        table_put(&nmethod->chain_at, pc, index)))
            return none;
    }
    *count = chains->items[index - 1];
    return chains->items + index;
}
