#include "runtime/jvm/scopes.h"

#include "arch/x86_calls.h"
#include "base/cursor.h"
#include "runtime/jvm/methods.h"

enum {
    INLINING_DEPTH_MAX = 256,
    INSTRUCTIONS_MAX = 512,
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

/*
 * Only calls and safepoints have a scope, unless the VM was asked for more. The next in the table
 * may belong to an unrelated block, so this takes the next that the code itself runs into.
 */
static uint64_t scope_reached_from(struct hotspot *jvm, const struct blob *nmethod, uint64_t pc)
{
    for (size_t i = 0; i < INSTRUCTIONS_MAX && pc >= nmethod->frame_complete && pc < nmethod->stubs;
         i++) {
        uint64_t scope = scope_at(nmethod, pc);
        uint8_t code[INSTRUCTION_SIZE_MAX];
        int64_t distance = 0;
        if (scope || !remote_read(jvm->vm.memory, pc, code, sizeof code) ||
            !x86_next_instruction((struct bytes){code, sizeof code}, &distance))
            return scope;
        pc += (uint64_t)distance;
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

const uint64_t *nmethod_frames(struct hotspot *jvm, struct blob *nmethod, uint64_t pc,
                               size_t *count)
{
    static const uint64_t none[1];
    u64_vec *chains = &nmethod->chains;
    uint64_t index = table_get(&nmethod->chain_at, pc);
    if (!index) {
        uint64_t chain[1 + INLINING_DEPTH_MAX];
        load_pc_descs(jvm, nmethod);
        uint64_t scope = scope_reached_from(jvm, nmethod, pc);
        size_t length = decode_chain(jvm, nmethod, scope, chain + 1);
        if (!length) {
            const struct method *method = method_at(jvm, nmethod->method);
            if (scope || !method)
                chain[++length] =
                    hotspot_label(jvm, "[unread Java frames]", REASON_RUNTIME_UNPROVED);
            if (method)
                chain[++length] = pc < nmethod->frame_complete ? method_frame(method, 0)
                                                               : runtime_address(method->id, 0);
        }
        chain[0] = length;
        index = 1 + chains->count;
        *count = COUNT_OF(none);
        if (!hotspot_allocated(jvm, VEC_APPEND(chains, chain, 1 + length) &&
                                        table_put(&nmethod->chain_at, pc, index)))
            return none;
    }
    *count = chains->items[index - 1];
    return chains->items + index;
}
