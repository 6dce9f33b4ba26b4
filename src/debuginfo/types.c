#include "debuginfo/types.h"

#include <inttypes.h>

enum { TYPE_DEPTH_MAX = 64, DIMENSIONS_MAX = 16, SHARERS_SHOWN = 4 };

static bool is_qualifier(int tag)
{
    return tag == DW_TAG_const_type || tag == DW_TAG_volatile_type || tag == DW_TAG_atomic_type ||
           tag == DW_TAG_restrict_type;
}

static bool is_pointer(int tag)
{
    return tag == DW_TAG_pointer_type || tag == DW_TAG_reference_type ||
           tag == DW_TAG_rvalue_reference_type;
}

static bool is_record(int tag)
{
    return tag == DW_TAG_structure_type || tag == DW_TAG_class_type || tag == DW_TAG_union_type;
}

/* Steps past typedefs, qualifiers and references to type units. False for void. */
static bool peel(Dwarf_Die *type, Dwarf_Die *out)
{
    *out = *type;
    for (unsigned depth = 0; depth < TYPE_DEPTH_MAX; depth++) {
        int tag = dwarf_tag(out);
        bool is_stub = dwarf_hasattr(out, DW_AT_signature);
        if (!is_stub && tag != DW_TAG_typedef && !is_qualifier(tag))
            return true;
        if (!die_reference(out, is_stub ? DW_AT_signature : DW_AT_type, out))
            return false;
    }
    return false;
}

/* The length of each dimension, outermost first; 0 where it is open. */
static unsigned array_lengths(Dwarf_Die *array, uint64_t lengths[DIMENSIONS_MAX])
{
    unsigned count = 0;
    DIE_EACH_CHILD(range, array)
    {
        if (dwarf_tag(range) != DW_TAG_subrange_type || count == DIMENSIONS_MAX)
            continue;
        uint64_t length = 0, lower = 0;
        die_unsigned(range, DW_AT_lower_bound, &lower);
        if (!die_unsigned(range, DW_AT_count, &length) &&
            die_unsigned(range, DW_AT_upper_bound, &length))
            length += 1 - lower;
        lengths[count++] = length;
    }
    return count;
}

uint64_t type_size(Dwarf_Die *type)
{
    uint64_t elements = 1, size = 0;
    Dwarf_Die bare = *type;
    for (unsigned depth = 0; depth < TYPE_DEPTH_MAX && peel(&bare, &bare); depth++) {
        if (dwarf_tag(&bare) != DW_TAG_array_type)
            return dwarf_aggregate_size(&bare, &size) ? 0 : size * elements;
        uint64_t lengths[DIMENSIONS_MAX];
        for (unsigned i = array_lengths(&bare, lengths); i--;)
            elements *= lengths[i];
        if (!die_reference(&bare, DW_AT_type, &bare))
            break;
    }
    return 0;
}

static void format_named(Dwarf_Die *type, struct output *out)
{
    int tag = dwarf_tag(type);
    const char *name = die_name(type);
    output_string(out, tag == DW_TAG_structure_type     ? "struct "
                       : tag == DW_TAG_class_type       ? "class "
                       : tag == DW_TAG_union_type       ? "union "
                       : tag == DW_TAG_enumeration_type ? "enum "
                                                        : "");
    output_string(out, name ? name : tag == DW_TAG_subroutine_type ? "(function)" : "(anonymous)");
}

static void format(Dwarf_Die *type, unsigned depth, struct output *out)
{
    Dwarf_Die inner;
    int tag = dwarf_tag(type);
    bool is_stub = dwarf_hasattr(type, DW_AT_signature);
    bool is_derived = is_qualifier(tag) || is_pointer(tag) || tag == DW_TAG_array_type;
    if (depth == TYPE_DEPTH_MAX || (!is_stub && (!is_derived || die_name(type)))) {
        format_named(type, out);
        return;
    }
    if (die_reference(type, is_stub ? DW_AT_signature : DW_AT_type, &inner))
        format(&inner, depth + 1, out);
    else
        output_string(out, "void");
    if (is_pointer(tag)) {
        bool follows_star = out->size && out->data[out->size - 1] == '*';
        output_printf(out, "%s%c", follows_star ? "" : " ", tag == DW_TAG_pointer_type ? '*' : '&');
    }
    uint64_t lengths[DIMENSIONS_MAX];
    unsigned dimensions = tag == DW_TAG_array_type ? array_lengths(type, lengths) : 0;
    for (unsigned i = 0; i < dimensions; i++)
        output_printf(out, "[%.0" PRIu64 "]", lengths[i]);
}

void type_format(Dwarf_Die *type, struct output *out)
{
    format(type, 0, out);
}

bool type_pointee(Dwarf_Die *type, Dwarf_Die *pointee)
{
    Dwarf_Die bare;
    return peel(type, &bare) && is_pointer(dwarf_tag(&bare)) &&
           die_reference(&bare, DW_AT_type, pointee) && peel(pointee, &bare) &&
           dwarf_tag(&bare) != DW_TAG_subroutine_type;
}

/* The insides of the atomics of C++ and Rust mean nothing to their users. */
static bool is_atomic_wrapper(Dwarf_Die *record)
{
    static const char *const prefixes[] = {
        "atomic<",   "__atomic_base<", "AtomicBool", "AtomicPtr<", "AtomicUs",
        "AtomicIs",  "AtomicU8",       "AtomicI8",   "AtomicU16",  "AtomicI16",
        "AtomicU32", "AtomicI32",      "AtomicU64",  "AtomicI64"};
    const char *name = die_name(record);
    for (size_t i = 0; name && i < COUNT_OF(prefixes); i++)
        if (!strncmp(name, prefixes[i], strlen(prefixes[i])))
            return true;
    return false;
}

bool type_has_fields(Dwarf_Die *type)
{
    Dwarf_Die bare;
    return peel(type, &bare) && is_record(dwarf_tag(&bare)) && !is_atomic_wrapper(&bare);
}

/* False for a static member, and for a virtual base, whose place is known only at run time. */
static bool member_offset(Dwarf_Die *member, uint64_t *offset)
{
    Dwarf_Attribute attribute;
    Dwarf_Op *operations = NULL;
    size_t count = 0;
    *offset = 0;
    if (!dwarf_attr(member, DW_AT_data_member_location, &attribute))
        return !dwarf_hasattr(member, DW_AT_declaration);
    if (!dwarf_formudata(&attribute, offset))
        return true;
    if (dwarf_getlocation(&attribute, &operations, &count) || count != 1 ||
        operations[0].atom != DW_OP_plus_uconst)
        return false;
    *offset = operations[0].number;
    return true;
}

static bool has_members(Dwarf_Die *record)
{
    uint64_t offset = 0;
    DIE_EACH_CHILD(child, record)
    if (dwarf_tag(child) == DW_TAG_member && member_offset(child, &offset))
        return true;
    return false;
}

/* Whether `member` holds the byte at `offset` of its record, and if so where. */
static bool member_holds(Dwarf_Die *member, uint64_t offset, struct type_place *inside)
{
    int tag = dwarf_tag(member);
    uint64_t start = 0, first_bit = 0, bit_count = 0;
    Dwarf_Die bare;
    if ((tag != DW_TAG_member && tag != DW_TAG_inheritance) || !member_offset(member, &start) ||
        !die_reference(member, DW_AT_type, &inside->type) || !peel(&inside->type, &bare))
        return false;
    uint64_t size = type_size(&bare);
    if (die_unsigned(member, DW_AT_data_bit_offset, &first_bit) &&
        die_unsigned(member, DW_AT_bit_size, &bit_count)) {
        start = first_bit / CHAR_BIT;
        size = (first_bit % CHAR_BIT + bit_count + CHAR_BIT - 1) / CHAR_BIT;
    }
    /* An empty class has a size of 1, but shares its place with what follows. */
    if (size == 1 && is_record(dwarf_tag(&bare)) && !has_members(&bare))
        return false;
    inside->offset = offset - start;
    bool is_open_ended = !size && dwarf_tag(&bare) == DW_TAG_array_type;
    return offset >= start && (inside->offset < size || is_open_ended);
}

static void append(struct output *path, const char *separator, const char *name)
{
    if (path && name)
        output_printf(path, "%s%s", separator, name);
}

/* Bit fields, and the members of an anonymous union, share bytes: ".ready|closed". */
static void append_sharers(Dwarf_Die *record, uint64_t offset, struct output *path)
{
    unsigned shown = 0;
    struct type_place inside;
    DIE_EACH_CHILD(member, record)
    if (shown < SHARERS_SHOWN && die_name(member) && member_holds(member, offset, &inside))
        append(path, shown++ ? "|" : ".", die_name(member));
}

/* False if no single member holds the place. */
static bool enter_record(Dwarf_Die *record, struct type_place *place, bool *is_named,
                         struct output *path)
{
    struct type_place inside = *place, found = *place;
    const char *name = NULL;
    unsigned count = 0;
    bool is_union = dwarf_tag(record) == DW_TAG_union_type, found_base = false;
    DIE_EACH_CHILD(member, record)
    {
        if (!member_holds(member, place->offset, &inside))
            continue;
        /* A class may put members in the padding at the end of its base. */
        count = found_base ? 1 : count + 1;
        found_base = dwarf_tag(member) == DW_TAG_inheritance;
        found = inside;
        name = die_name(member);
    }
    if (count > 1 && !(is_union && *is_named))
        append_sharers(record, place->offset, path);
    if (count != 1)
        return false;
    append(path, ".", name);
    *place = found;
    *is_named = name;
    return true;
}

static bool enter_array(Dwarf_Die *array, struct type_place *place, struct output *path)
{
    Dwarf_Die element;
    uint64_t lengths[DIMENSIONS_MAX];
    unsigned dimensions = array_lengths(array, lengths);
    if (!die_reference(array, DW_AT_type, &element))
        return false;
    bool varies = place->stride;
    for (unsigned i = 0; i < dimensions; i++) {
        uint64_t step = type_size(&element);
        for (unsigned inner = i + 1; inner < dimensions; inner++)
            step *= lengths[inner];
        if (!step)
            return false;
        if (path && varies)
            output_string(path, "[]");
        else if (path)
            output_printf(path, "[%" PRIu64 "]", place->offset / step);
        place->offset %= step;
        if (place->stride % step == 0)
            place->stride = 0;
        varies = place->stride;
    }
    place->type = element;
    return true;
}

bool type_find_field(const struct type_place *place, struct output *path, struct type_place *field)
{
    size_t path_size = path ? path->size : 0;
    bool is_named = true;
    Dwarf_Die bare;
    *field = *place;
    for (unsigned depth = 0; depth < TYPE_DEPTH_MAX && peel(&field->type, &bare); depth++) {
        bool entered = dwarf_tag(&bare) == DW_TAG_array_type
                           ? enter_array(&bare, field, path)
                           : type_has_fields(&bare) && enter_record(&bare, field, &is_named, path);
        if (!entered)
            break;
    }
    if (!field->stride && (int64_t)place->offset >= 0 && field->offset < type_size(&field->type))
        return true;
    if (path)
        path->size = path_size;
    return false;
}
