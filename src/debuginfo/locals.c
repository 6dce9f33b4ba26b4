#include "debuginfo/locals.h"

#include "debuginfo/die.h"

struct search {
    enum arch arch;
    uint64_t address;
    struct local frame; /* the function's frame base, as a value */
};

static bool read_place(const struct search *search, Dwarf_Die *die, unsigned name,
                       struct local *out)
{
    Dwarf_Attribute attribute;
    Dwarf_Op *operations = NULL;
    size_t count = 0;
    if (!dwarf_attr(die, name, &attribute) ||
        dwarf_getlocation_addr(&attribute, search->address, &operations, &count, 1) != 1 || !count)
        return false;
    bool is_value = count == 2 && operations[1].atom == DW_OP_stack_value;
    if (count != 1 && !is_value)
        return false;
    unsigned atom = operations[0].atom;
    *out = (struct local){.base = NO_REGISTER};
    if (atom >= DW_OP_reg0 && atom <= DW_OP_reg31) {
        out->base = register_from_dwarf(search->arch, atom - DW_OP_reg0);
    } else if (atom >= DW_OP_breg0 && atom <= DW_OP_breg31) {
        out->base = register_from_dwarf(search->arch, atom - DW_OP_breg0);
        out->offset = operations[0].number;
        out->in_memory = !is_value;
    } else if (atom == DW_OP_fbreg) {
        out->base = search->frame.base;
        out->offset = search->frame.offset + operations[0].number;
        out->in_memory = !is_value;
    } else if (atom == DW_OP_call_frame_cfa) {
        out->base = FRAME_ADDRESS;
    }
    return out->base != NO_REGISTER;
}

static struct error *add_scope(const struct search *search, Dwarf_Die *scope, local_vec *locals)
{
    DIE_EACH_CHILD (child, scope) {
        int tag = dwarf_tag(child);
        struct local local;
        if ((tag != DW_TAG_variable && tag != DW_TAG_formal_parameter) ||
            !read_place(search, child, DW_AT_location, &local) ||
            !die_reference(child, DW_AT_type, &local.type))
            continue;
        local.name = die_name(child);
        TRY_ALLOC(VEC_PUSH(locals, local));
    }
    return NULL;
}

struct error *locals_at(struct debuginfo *info, enum arch arch, uint64_t address, local_vec *locals)
{
    AUTO(vec) die_vec scopes = {0};
    TRY(debuginfo_scopes_at(info, address, &scopes));
    struct search search = {arch, address, {.base = NO_REGISTER}};
    struct local frame;
    if (scopes.count && read_place(&search, &scopes.items[0], DW_AT_frame_base, &frame))
        search.frame = frame;
    locals->count = 0;
    VEC_EACH (scope, &scopes)
        TRY(add_scope(&search, scope, locals));
    return NULL;
}
