#include "debuginfo/globals.h"

#include "debuginfo/die.h"

static struct table *table_for(struct globals *globals, enum storage storage)
{
    return storage == STORAGE_THREAD ? &globals->by_thread_offset : &globals->by_address;
}

/* The number that an operation pushes. Split DWARF keeps it in a table. */
static bool operand_value(Dwarf_Attribute *location, const Dwarf_Op *operation, uint64_t *value)
{
    Dwarf_Attribute entry;
    switch (operation->atom) {
    case DW_OP_addr:
    case DW_OP_const4u:
    case DW_OP_const8u:
        *value = operation->number;
        return true;
    case DW_OP_addrx:
    case DW_OP_GNU_addr_index:
        return !dwarf_getlocation_attr(location, operation, &entry) &&
               !dwarf_formaddr(&entry, value);
    case DW_OP_constx:
    case DW_OP_GNU_const_index:
        return !dwarf_getlocation_attr(location, operation, &entry) &&
               !dwarf_formudata(&entry, value);
    default:
        return false;
    }
}

static struct error *add_variable(struct globals *globals, Dwarf_Die *variable)
{
    Dwarf_Attribute location;
    Dwarf_Block block;
    Dwarf_Op *operations = NULL;
    size_t count = 0;
    uint64_t start = 0;
    /* Most variables are local, and libdw would keep each expression that it parsed. */
    if (dwarf_formblock(dwarf_attr(variable, DW_AT_location, &location), &block) || !block.length ||
        block.data[0] == DW_OP_fbreg || dwarf_getlocation(&location, &operations, &count) ||
        !count || !operand_value(&location, &operations[0], &start))
        return NULL;
    bool in_thread = count == 2 && (operations[1].atom == DW_OP_form_tls_address ||
                                    operations[1].atom == DW_OP_GNU_push_tls_address);
    struct table *table = table_for(globals, in_thread ? STORAGE_THREAD : STORAGE_STATIC);
    if ((count != 1 && !in_thread) || table_get(table, start))
        return NULL;
    TRY_ALLOC(VEC_PUSH(&globals->variables, *variable));
    TRY_ALLOC(table_put(table, start, globals->variables.count));
    return NULL;
}

static struct error *add_scope(struct globals *globals, Dwarf_Die *scope, unsigned depth)
{
    DIE_EACH_CHILD (child, scope) {
        int tag = dwarf_tag(child);
        if (tag == DW_TAG_variable)
            TRY(add_variable(globals, child));
        else if (depth < DIE_DEPTH_MAX && (tag == DW_TAG_namespace || tag == DW_TAG_module ||
                                           tag == DW_TAG_subprogram || tag == DW_TAG_lexical_block))
            TRY(add_scope(globals, child, depth + 1));
    }
    return NULL;
}

struct error *globals_find(struct globals *globals, enum storage storage, uint64_t start,
                           Dwarf_Die *variable, bool *found)
{
    const struct table *table = table_for(globals, storage);
    Dwarf_Die root;
    while (!table_get(table, start) && debuginfo_root(globals->info, globals->units_read, &root)) {
        globals->units_read++;
        TRY(add_scope(globals, &root, 0));
    }
    uint64_t number = table_get(table, start);
    *found = number;
    if (number)
        *variable = globals->variables.items[number - 1];
    return NULL;
}

void globals_cleanup(struct globals *globals)
{
    vec_cleanup(&globals->variables);
    table_cleanup(&globals->by_address);
    table_cleanup(&globals->by_thread_offset);
}
