#include "debuginfo/probes/probe_variables.h"

#include "debuginfo/types.h"

static const struct variable *find_variable(const struct variable_scope *scope, const char *name,
                                            size_t length)
{
    VEC_EACH (variable, &scope->variables)
        if (!strncmp(variable->name, name, length) && !variable->name[length])
            return variable;
    return NULL;
}

static struct error *add_variables(struct variable_scope *scope, Dwarf_Die *parent, bool is_global)
{
    DIE_EACH_CHILD (child, parent) {
        int tag = dwarf_tag(child);
        if (tag != DW_TAG_variable && tag != DW_TAG_formal_parameter)
            continue;
        struct variable variable = {die_name(child), *child, tag != DW_TAG_variable, is_global};
        if (variable.name && !dwarf_hasattr(child, DW_AT_declaration) &&
            !find_variable(scope, variable.name, strlen(variable.name)))
            TRY_ALLOC(VEC_PUSH(&scope->variables, variable));
    }
    return NULL;
}

/* Whether a variable below `block` has a list of locations with one for `address`. */
static bool is_live_at(Dwarf_Die *block, uint64_t address, unsigned depth)
{
    DIE_EACH_CHILD (child, block) {
        Dwarf_Attribute location;
        Dwarf_Op *operations = NULL;
        size_t count = 0;
        if (dwarf_tag(child) == DW_TAG_lexical_block) {
            if (depth < DIE_DEPTH_MAX && is_live_at(child, address, depth + 1))
                return true;
        } else if (dwarf_attr(child, DW_AT_location, &location) &&
                   dwarf_getlocation(&location, &operations, &count) &&
                   dwarf_getlocation_addr(&location, address, &operations, &count, 1) > 0) {
            return true;
        }
    }
    return false;
}

/* A statement may begin at an instruction that belongs to other source, outside its own block. */
static unsigned nearness(Dwarf_Die *block, uint64_t address)
{
    return 2 * (dwarf_haspc(block, address) > 0) + is_live_at(block, address, 0);
}

static struct error *add_block(struct variable_scope *scope, Dwarf_Die *block, unsigned depth)
{
    DIE_EACH_CHILD (child, block)
        if (dwarf_tag(child) == DW_TAG_lexical_block && depth < DIE_DEPTH_MAX &&
            nearness(child, scope->address))
            TRY(add_block(scope, child, depth + 1));
    return add_variables(scope, block, false);
}

static bool find_instance(const struct variable_scope *scope,
                          const struct source_function *function, Dwarf_Die *out)
{
    unsigned best = 0;
    VEC_EACH (instance, &function->instances) {
        if (instance->host.addr != scope->host.addr)
            continue;
        uint64_t entry = 0;
        unsigned score = 1 + nearness(&instance->die, scope->address);
        if (die_entry_address(&instance->die, &entry) && entry == scope->address)
            score += 2;
        if (score >= best)
            *out = instance->die;
        best = MAX(best, score);
    }
    return best;
}

struct error *variable_scope_open(struct variable_scope *scope, struct function_finder *finder,
                                  const struct source_function *function, uint64_t address)
{
    *scope = (struct variable_scope){finder, address};
    AUTO(vec) die_vec scopes = {0};
    TRY(debuginfo_scopes_at(finder->info, address, &scopes));
    const struct debug_unit *unit = debuginfo_unit_at(finder->info, address);
    if (!scopes.count || !unit)
        return NULL;
    scope->host = scopes.items[0];
    Dwarf_Die instance = scope->host, origin, root = unit->root;
    if (!function || find_instance(scope, function, &instance)) {
        TRY(add_block(scope, &instance, 0));
        /* A function's static variables, and those optimised out, may be only in its original. */
        if (die_reference(&instance, DW_AT_abstract_origin, &origin))
            TRY(add_variables(scope, &origin, false));
    }
    return add_variables(scope, &root, true);
}

void variable_scope_cleanup(struct variable_scope *scope)
{
    vec_cleanup(&scope->variables);
}

static bool find_global(struct debuginfo *info, const char *name, size_t length, Dwarf_Die *out)
{
    Dwarf_Die root;
    for (size_t i = 0; debuginfo_root(info, i, &root); i++) {
        DIE_EACH_CHILD (child, &root) {
            const char *own = dwarf_tag(child) == DW_TAG_variable ? die_name(child) : NULL;
            if (own && !strncmp(own, name, length) && !own[length] &&
                dwarf_hasattr(child, DW_AT_location)) {
                *out = *child;
                return true;
            }
        }
    }
    return false;
}

bool variable_named(const struct variable_scope *scope, const char *name, size_t length,
                    Dwarf_Die *out)
{
    const struct variable *variable = find_variable(scope, name, length);
    if (variable)
        *out = variable->die;
    return variable || find_global(scope->finder->info, name, length, out);
}

static void write_type_of(Dwarf_Die *die, unsigned depth, struct output *out)
{
    Dwarf_Die type;
    if (depth > DIE_DEPTH_MAX || !die_reference(die, DW_AT_type, &type)) {
        output_string(out, "void");
        return;
    }
    die_reference(&type, DW_AT_signature, &type);
    int tag = dwarf_tag(&type);
    const char *name = die_name(&type);
    const char *keyword = type_keyword(&type);
    if (name || *keyword || tag == DW_TAG_subroutine_type) {
        output_printf(out, "%s%s", keyword, name ? name : *keyword ? "{...}" : "(function)");
        return;
    }
    write_type_of(&type, depth + 1, out);
    output_string(out, tag == DW_TAG_pointer_type ? "*"
                       : tag == DW_TAG_array_type ? "[]"
                       : is_reference(tag)        ? "&"
                                                  : "");
}

void variable_type_name(const struct variable *variable, struct output *out)
{
    Dwarf_Die die = variable->die;
    write_type_of(&die, 0, out);
}
