#include "debuginfo/types_layout.h"

#include "debuginfo/types.h"

#include <limits.h>

enum { NESTING_MAX = 4, MEMBERS_MAX = 4096 };

struct search {
    const char *name;
    uint64_t least_size;
    struct output text;
    struct arena *arena;
    layout_member_vec *members;
};

static void search_cleanup(struct search *search)
{
    output_cleanup(&search->text);
}

static const char *format(struct search *search, Dwarf_Die *type)
{
    search->text.size = 0;
    type_format(type, &search->text);
    return output_text(&search->text);
}

static struct error *add_member(struct search *search, Dwarf_Die *type, struct layout_member member)
{
    const char *type_name = format(search, type);
    TRY_ALLOC(type_name && (member.type = arena_string(search->arena, type_name)) &&
              VEC_PUSH(search->members, member));
    Dwarf_Die record, inner;
    if (member.depth == NESTING_MAX || !type_has_fields(type) || !type_peel(type, &record))
        return NULL;
    DIE_EACH_CHILD (child, &record) {
        uint64_t offset = 0, first_bit = 0, bits = 0;
        if (search->members->count == MEMBERS_MAX || !member_offset(child, &offset) ||
            !die_reference(child, DW_AT_type, &inner))
            continue;
        uint64_t size = type_size(&inner);
        if (member_bits(child, &first_bit, &bits)) {
            offset = first_bit / CHAR_BIT;
            size = (first_bit % CHAR_BIT + bits + CHAR_BIT - 1) / CHAR_BIT;
        }
        TRY(add_member(search, &inner,
                       (struct layout_member){member.offset + offset, size, die_name(child), NULL,
                                              member.depth + 1}));
    }
    return NULL;
}

static bool is_wanted(struct search *search, Dwarf_Die *die)
{
    const char *own = die_name(die);
    size_t length = own ? strlen(own) : 0, wanted = strlen(search->name);
    return own && length <= wanted && !strcmp(search->name + wanted - length, own) &&
           type_has_fields(die) && type_size(die) >= search->least_size &&
           !strcmp(format(search, die) ?: "", search->name);
}

static struct error *search_scope(struct search *search, Dwarf_Die *scope, unsigned depth)
{
    DIE_EACH_CHILD (child, scope) {
        if (search->members->count)
            break;
        if (is_wanted(search, child))
            TRY(add_member(search, child, (struct layout_member){.size = type_size(child)}));
        else if (depth < DIE_DEPTH_MAX && dwarf_haschildren(child) > 0)
            TRY(search_scope(search, child, depth + 1));
    }
    return NULL;
}

struct error *type_layout_find(struct debuginfo *info, const char *name, uint64_t least_size,
                               struct arena *arena, layout_member_vec *members)
{
    AUTO(search) struct search search = {name, least_size, .arena = arena, .members = members};
    Dwarf_Die root;
    for (size_t unit = 0; !members->count && debuginfo_root(info, unit, &root); unit++)
        TRY(search_scope(&search, &root, 0));
    return NULL;
}
